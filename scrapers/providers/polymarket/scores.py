"""Parses the scores that Polymarket's catalogue and sports socket both send: games, no server."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from models.errors import quote_value
from models.events.rounds import parse_round
from models.tennis.formats import get_default_format
from models.tennis.notation import Scoreline
from models.tennis.score_tokens import tokenize_score
from models.tennis.scoring import get_set_winner
from models.tennis.types import Pair, Side, Tour
from scrapers.errors import ParseError
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_json,
    parse_records,
    require_list,
)
from scrapers.parsing.scores import has_games, parse_sets

_SET_PERIOD = re.compile(r"(?:S|TB)([1-5])")
_TENNIS_LEAGUE = re.compile(r"\b(?:atp|wta|itf|challenger|grand slam|tennis)\b")
_SHORT_SET_GAMES = 4


class ReportPhase(IntEnum):
    """In the order in which they can follow one another at an unchanged score."""

    SCHEDULED = 0
    LIVE = 1
    SUSPENDED = 2
    ENDED = 3
    """No status distinguishes a retirement, so only the score or the settlement names a winner."""


@dataclass(frozen=True, slots=True)
class PolymarketReport:
    phase: ReportPhase
    scoreline: Scoreline | None
    """None if the score is missing or contradicts its period."""

    @property
    def sets(self) -> tuple[Pair, ...]:
        return self.scoreline.sets if self.scoreline else ()

    @property
    def progress(self) -> tuple[int, int, ReportPhase]:
        """A key that increases as the match advances."""
        points = self.scoreline.points if self.scoreline else None
        return sum(map(sum, self.sets)), sum(map(int, points or ())), self.phase

    def swap_players(self) -> PolymarketReport:
        return replace(self, scoreline=self.scoreline and self.scoreline.swap_players())


@dataclass(frozen=True, slots=True)
class SportsFrame:
    """A tennis frame of the sports socket. `report` uses the order of `players`."""

    game_id: str
    players: tuple[str, str]
    report: PolymarketReport
    league: str
    round: str | None
    is_qualifying: bool

    @property
    def tour(self) -> Tour | None:
        if self.league == "challenger":
            return Tour.ATP
        return next((tour for tour in Tour if tour in self.league.split()), None)


def parse_frame_records(body: bytes) -> list[object]:
    """Return the objects of a frame of either socket, which sends one object or a list."""
    document = parse_json(body)
    return [document] if isinstance(document, dict) else require_list(document, "frame")


def parse_sports_frames(body: bytes) -> ParseResult[SportsFrame]:
    return parse_records(parse_frame_records(body), "gameId", _parse_sports_frame)


def _parse_sports_frame(frame: JsonRecord) -> SportsFrame:
    league = frame.get_text("leagueAbbreviation").lower()
    if not _TENNIS_LEAGUE.search(league):
        raise SkippedRecordError(SkipReason.OTHER_CONTESTS)
    players = frame.require_text("homeTeam"), frame.require_text("awayTeam")
    if "/" in "".join(players):
        raise SkippedRecordError(SkipReason.DOUBLES)
    round_name, is_qualifying = parse_round(frame.get_object("eventState").get_text("tennisRound"))
    return SportsFrame(
        frame.require_text("gameId"),
        players,
        parse_report(frame),
        league,
        round_name,
        is_qualifying,
    )


def parse_report(record: JsonRecord) -> PolymarketReport:
    """Parse the score fields of a frame or an event. The home player is first."""
    status, period = record.get_text("status").lower(), record.get_text("period").upper()
    scoreline = _parse_scoreline(record.get_text("score"))
    sets = scoreline.sets
    if status in ("suspended", "postponed") or period == "SUS":
        has_started = has_games(sets) or status != "postponed"
        phase = ReportPhase.SUSPENDED if has_started else ReportPhase.SCHEDULED
    elif record.get_bool("ended") or status in ("finished", "cancelled") or period in ("FT", "CAN"):
        phase = ReportPhase.ENDED
    elif record.get_bool("live") or status == "inprogress":
        phase = ReportPhase.LIVE
    else:
        phase = ReportPhase.SUSPENDED if has_games(sets) else ReportPhase.SCHEDULED
    if set_period := _SET_PERIOD.fullmatch(period):
        is_consistent = len(sets) == int(set_period[1])
    else:
        is_consistent = bool(sets) and phase is not ReportPhase.LIVE
    is_consistent &= all(
        get_standard_set_winner(games) or max(games) == _SHORT_SET_GAMES for games in sets[:-1]
    )
    return PolymarketReport(phase, scoreline if is_consistent else None)


def _parse_scoreline(text: str) -> Scoreline:
    """Parse `6-7(3-7), 6-6(2-1)`. Only the points of a tiebreak in progress are kept."""
    tokens, _, unreadable_text = tokenize_score(text)
    games = [token.counts for token in tokens if token.bracket != "("]
    if unreadable_text or None in games:
        raise ParseError(f"score must be like '6-4, 1-2', got {quote_value(text)}")
    has_points = games[-1:] == [(6, 6)] and tokens[-1].bracket == "(" and tokens[-1].counts
    return Scoreline(parse_sets(filter(None, games)), tokens[-1].labels if has_points else None)


def get_standard_set_winner(games: Pair) -> Side | None:
    return get_set_winner(games, get_default_format(3).get_set_rule(0))
