"""Polls and parses the WTA's calendar, draws and point histories."""

import re
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import zip_longest
from typing import ClassVar
from urllib.parse import quote

from models.domain.observation import Competitor, Observation, PointRecord, TournamentInfo
from models.errors import InputError, quote_value
from models.events.surfaces import parse_surface
from models.tennis.notation import Scoreline
from models.tennis.scoring import increment_count
from models.tennis.types import Level, Pair, Side, Status, Tour
from scrapers.errors import ParseError, SourceError
from scrapers.feed import (
    DrawReceiver,
    DrawReport,
    EventListing,
    Feed,
    FeedConfig,
    PollResult,
    ResponseParsers,
    iterate_page_indexes,
)
from scrapers.http.client import HttpClient
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_records,
)
from scrapers.parsing.scores import (
    MAX_SETS,
    has_games,
    infer_suspension,
    parse_point_labels,
    parse_sets,
    parse_side,
    truncate_to_day,
)
from scrapers.point_history import PointHistory, PointHistoryFetcher
from scrapers.providers.wta import WTA
from scrapers.providers.wta.draws import apply_results, parse_draw

PAGE_SIZE = 100
CALENDAR_REFRESH_INTERVALS = 120
COMPLETED_DRAW_REFRESH_INTERVALS = 10
DRAW_SHEET_REFRESH_INTERVALS = 60
# A draw is completed once every match is over and started at least this long ago.
MIN_COMPLETED_MATCH_AGE = timedelta(hours=12)
# Qualifying starts before an event's published dates, and rain can delay the final past them.
START_DATE_MARGIN = timedelta(days=7)
END_DATE_MARGIN = timedelta(days=3)
# It is unknown whether the calendar lists only events that lie wholly within the requested dates.
MAX_EVENT_DURATION = timedelta(days=16)
# Venues lie between UTC-10 (Hawaii) and UTC+13 (New Zealand).
MAX_WESTERN_UTC_OFFSET = timedelta(hours=10)

_LEVEL_BY_NAME = {
    "grand slam": Level.SLAM,
    "finals": Level.FINALS,
    "wta finals": Level.FINALS,
    "wta 1000": Level.MASTERS,
    "wta 500": Level.FIVE_HUNDRED,
    "wta 250": Level.TWO_FIFTY,
    "wta 125": Level.CHALLENGER,
    "itf": Level.ITF,
}
_STATUS_BY_OPEN_STATE = {
    # Upcoming, time announced, players arrived, on court, warm-up.
    **dict.fromkeys("UTgCW", Status.SCHEDULED),
    # Playing, restarted, toilet break, challenge, correction.
    **dict.fromkeys("PpDRE", Status.LIVE),
    # Suspended, second warm-up, medical timeout. The model knows nothing of an injury, and a
    # suspended match raises no value flag.
    **dict.fromkeys("SwM", Status.SUSPENDED),
}
_OUTCOME_BY_WINNER_CODE: dict[int, tuple[Status, Side]] = {
    2: (Status.FINISHED, 1),
    3: (Status.FINISHED, 2),
    4: (Status.RETIRED, 1),
    5: (Status.RETIRED, 2),
    6: (Status.WALKOVER, 1),
    7: (Status.WALKOVER, 2),
}
# Earlier rounds are omitted: their numbers differ before and after play.
_ROUND_BY_ID = {"Q": "QF", "S": "SF", "F": "F"}


@dataclass(frozen=True, slots=True)
class WtaTournament:
    key: str
    """`ID/YEAR`, as in a URL path."""
    info: TournamentInfo
    start_date: datetime | None
    end_date: datetime | None

    def is_current(self, now: datetime) -> bool:
        earliest = (self.start_date or now) - START_DATE_MARGIN
        return earliest <= now <= (self.end_date or now) + END_DATE_MARGIN


def parse_tournaments(body: bytes) -> ParseResult[WtaTournament]:
    records = JsonRecord.from_body(body).require_list("content")
    return parse_records(records, "title", _parse_tournament)


def _parse_tournament(record: JsonRecord) -> WtaTournament:
    group = record.get_object("tournamentGroup")
    group_id, year = group.get_count("id"), record.get_count("year")
    if group_id is None or year is None:
        raise ParseError(f"{'tournamentGroup.id' if group_id is None else 'year'} is missing")
    # A title ends with the location, as in "Open of Somewhere - Town, USA".
    title = re.sub(r" - [^-]*,[^,]*$", "", record.get_text("title"))
    info = TournamentInfo(
        title or group.require_text("name").title(),
        city=(record.get_text("city") or group.get_text("name")).title() or None,
        level=_LEVEL_BY_NAME.get((record.get_text("level") or group.get_text("level")).lower()),
        surface=parse_surface(record.get_text("surface")),
        indoor={"I": True, "O": False}.get(record.get_text("inOutdoor")),
    )
    start_date, end_date = map(record.get_scheduled_time, ("startDate", "endDate"))
    return WtaTournament(f"{group_id}/{year}", info, start_date, end_date)


def parse_matches(body: bytes, tournament: WtaTournament | None = None) -> ParseResult[Observation]:
    """Parse a draw. `tournament` defaults to the one described in the response."""
    response = JsonRecord.from_body(body)
    tournament = tournament or _parse_tournament(response.get_object("tournament"))
    records = response.require_list("matches")
    return parse_records(records, "MatchID", partial(_parse_match, tournament))


def _parse_match(tournament: WtaTournament, match: JsonRecord) -> Observation:
    if match.get_text("DrawMatchType") == "D" or match.get_text("PlayerNameLastA2"):
        raise SkippedRecordError(SkipReason.DOUBLES)
    # Women's singles ids start with LS. A mixed team event may also list men's singles.
    if match.get_text("MatchID").startswith("MS"):
        raise SkippedRecordError(SkipReason.OTHER_CONTESTS)
    players = (_parse_player(match, "A"), _parse_player(match, "B"))
    sets = parse_sets(
        (match.get_count(f"ScoreSet{number}A"), match.get_count(f"ScoreSet{number}B"))
        for number in range(1, MAX_SETS + 1)
    )
    status, winner = _parse_outcome(match, has_started=has_games(sets))
    labels = map(match.get_text, ("PointA", "PointB"))
    scoreline = Scoreline(sets, None if status.is_over else parse_point_labels(*labels))
    status = infer_suspension(status, scoreline)
    is_live = status is Status.LIVE
    starts_at, has_start_time = _parse_start(match)
    has_score = is_live or (sets and status is not Status.SCHEDULED)
    is_qualifying = match.get_text("DrawLevelType") == "Q"
    round_code = None if is_qualifying else _ROUND_BY_ID.get(match.get_text("RoundID"))
    return Observation(
        source=WTA.name,
        source_id=f"{tournament.key}/{match.require_text('MatchID')}",
        tour=Tour.WTA,
        players=players,
        tournament_info=replace(tournament.info, round=round_code, qualifying=is_qualifying),
        status=status,
        starts_at=starts_at,
        has_start_time=has_start_time,
        scoreline=scoreline if has_score else None,
        server=parse_side(match.get_text("Serve")) if is_live else None,
        winner=winner,
    )


def _parse_start(match: JsonRecord) -> tuple[datetime | None, bool]:
    """Return `starts_at` and `has_start_time`."""
    starts_at = match.get_scheduled_time("MatchTimeStamp")
    if starts_at is None:
        return None, True
    # The placeholder is 23:59 at the venue, whose UTC offset is some multiple of 30 minutes.
    if starts_at.minute in (29, 59) and match.get_text("CourtID") in ("", "0"):
        return truncate_to_day(starts_at - MAX_WESTERN_UTC_OFFSET), False
    if match.get_bool("Unscheduled"):
        return truncate_to_day(starts_at), False
    return starts_at, True


def _parse_player(match: JsonRecord, team: str) -> Competitor:
    surname = match.get_text(f"PlayerNameLast{team}")
    if surname.upper() in ("", "TBD", "BYE", "QUALIFIER"):
        raise SkippedRecordError(SkipReason.UNKNOWN_PLAYERS)
    return Competitor(
        f"{match.get_text(f'PlayerNameFirst{team}')} {surname}".strip(),
        match.get_text(f"PlayerID{team}") or None,
        country=match.get_text(f"PlayerCountry{team}") or None,
    )


def _parse_outcome(match: JsonRecord, *, has_started: bool) -> tuple[Status, Side | None]:
    """Return the status and the winner."""
    state = match.get_text("MatchState")
    if state in _STATUS_BY_OPEN_STATE:
        return _STATUS_BY_OPEN_STATE[state], None
    if outcome := _OUTCOME_BY_WINNER_CODE.get(match.get_count("Winner") or 0):
        return outcome
    if state == "L":
        return Status.CANCELLED, None
    if state != "F":
        raise ParseError(f"unknown MatchState {quote_value(state)}")
    # The match is over with no winner code, so only the score shows whether it was completed.
    return (Status.FINISHED if has_started else Status.CANCELLED), None


def parse_point_history(body: bytes, player1_id: str | None = None) -> PointHistory:
    """Return the score after each point, stopping at the first game missing from the history.

    The response's set scores and point winners are unreliable, so only point labels are used.
    """
    response = JsonRecord.from_body(body)
    player_id_by_team = {
        contestant.get_text("team"): contestant.get_text("playerId")
        for contestant in response.get_objects("contestants")
    }
    team_a_id = player_id_by_team.get("A")
    if player1_id and team_a_id and team_a_id != player1_id:
        raise ParseError(f"expected first player {player1_id}, got {team_a_id}")
    return tuple(_iterate_point_records(response.get_objects("points")))


def _iterate_point_records(points: list[JsonRecord]) -> Iterator[PointRecord]:
    completed_sets: tuple[Pair, ...] = ()
    games = (0, 0)
    if points and _get_set_and_game(points[0]) == (1, 1):
        yield PointRecord(Scoreline((games,), ("0", "0")), parse_side(points[0].get_text("server")))
    for point, next_point in zip_longest(points, points[1:]):
        set_and_game = _get_set_and_game(point)
        if set_and_game == (len(completed_sets) + 2, 1) and len(completed_sets) + 1 < MAX_SETS:
            completed_sets, games = (*completed_sets, games), (0, 0)
        if set_and_game != (len(completed_sets) + 1, sum(games) + 1):
            return
        score = point.get_object("scoreAfterPoint").get_object("gameScore")
        label1, label2 = score.get_text("teamAScore"), score.get_text("teamBScore")
        labels = None if "G" in (label1, label2) else parse_point_labels(label1, label2)
        if labels is None or (next_point and _get_set_and_game(next_point) != set_and_game):
            if (winner := _get_game_winner(label1, label2, games)) is None:
                return
            games, labels = increment_count(games, winner), ("0", "0")
        server = parse_side(next_point.get_text("server")) if next_point else None
        scoreline = Scoreline((*completed_sets, games), labels)
        yield PointRecord(scoreline, server, point.get_time("timestamp"))


def _get_set_and_game(point: JsonRecord) -> tuple[int | None, int | None]:
    return point.get_count("setNumber"), point.get_count("gameNumber")


def _get_game_winner(label1: str, label2: str, games: Pair) -> Side | None:
    if "G" in (label1, label2):
        return 1 if label1 == "G" else 2
    # No captured response has a tiebreak; its last point may be a plain count instead of "G".
    if games == (6, 6) and label1.isdecimal() and label2.isdecimal():
        lead = int(label1) - int(label2)
        return 1 if lead > 1 else 2 if lead < -1 else None
    return None


class WtaFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {
        "content": parse_tournaments,
        "matches": parse_matches,
        "drawInfo": lambda body: ParseResult([line.entry for line in parse_draw(body)]),
        "points": lambda body: ParseResult(list(parse_point_history(body))),
    }

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        self._tournaments: list[WtaTournament] = []
        self._matches_by_key: dict[str, list[Observation]] = {}
        """The latest match lists whose draw sheets are due."""
        self._history_fetcher = PointHistoryFetcher(self._fetch_point_history)

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        with self.collect_result() as result:
            if self.schedule.is_due("calendar", now):
                with result.capture_errors("calendar"):
                    self._tournaments = await self._fetch_calendar(result, now)
                    self.schedule.schedule_refresh("calendar", now, CALENDAR_REFRESH_INTERVALS)
            await self._add_due_draws(result, now)
            await self._history_fetcher.attach_histories(result)
            if self.draw_receiver:
                await self._submit_next_draw_sheet(self.draw_receiver, result, now)
        yield result

    async def _fetch_calendar(self, result: PollResult, now: datetime) -> list[WtaTournament]:
        query = {
            "pageSize": str(PAGE_SIZE),
            "excludeLevels": "ITF",
            "from": f"{now - END_DATE_MARGIN - MAX_EVENT_DURATION:%Y-%m-%d}",
            "to": f"{now + START_DATE_MARGIN + MAX_EVENT_DURATION:%Y-%m-%d}",
        }
        tournaments: list[WtaTournament] = []
        for page_index in iterate_page_indexes():
            parsed = await self.fetch_and_parse(
                parse_tournaments, "/tournaments/", {"page": page_index, **query}
            )
            tournaments += result.add_parse_result(parsed)
            if len(parsed.items) + len(parsed.errors) < PAGE_SIZE:
                break
        return list({event.key: event for event in tournaments if event.is_current(now)}.values())

    async def _add_due_draws(self, result: PollResult, now: datetime) -> None:
        due = [event for event in self._tournaments if self.schedule.is_due(event.key, now)]
        if due:
            # A valid calendar response alone does not make the poll successful.
            result.has_valid_response = False
        matches: list[Observation] = []
        try:
            for tournament in due:
                with result.capture_errors(tournament.info.tournament):
                    draw = await self._fetch_draw(tournament, now)
                    matches += result.add_parse_result(draw)
                    if self.schedule.is_due(f"{tournament.key}/draw", now):
                        self._matches_by_key[tournament.key] = draw.items
                    if _is_draw_completed(draw, now):
                        self.schedule.schedule_refresh(
                            tournament.key, now, COMPLETED_DRAW_REFRESH_INTERVALS
                        )
        finally:
            result.observations += self.filter_by_date(matches, result, now)

    async def _submit_next_draw_sheet(
        self, receiver: DrawReceiver, result: PollResult, now: datetime
    ) -> None:
        """Request one sheet per poll, so that the scores are not delayed."""
        matches_by_key, self._matches_by_key = self._matches_by_key, {}
        tournament = next((item for item in self._tournaments if item.key in matches_by_key), None)
        if tournament is None:
            return
        resource = f"{tournament.key}/draw"
        self.schedule.schedule_refresh(resource, now, DRAW_SHEET_REFRESH_INTERVALS)
        event = EventListing(Tour.WTA, tournament.info, (tournament.start_date or now).date())
        try:
            if lines := await self.fetch_and_parse(parse_draw, f"/tournaments/{resource}"):
                entries = apply_results(lines, matches_by_key[tournament.key])
                await receiver.submit_draw(DrawReport(WTA.name, event, entries, is_official=True))
        except (InputError, SourceError) as error:
            if isinstance(error, SourceError) and error.requires_backoff:
                raise
            if isinstance(error, InputError) or error.status != 404:
                result.errors.append(f"the draw of {tournament.info.tournament}: {error}")

    async def _fetch_draw(
        self, tournament: WtaTournament, now: datetime
    ) -> ParseResult[Observation]:
        parse = partial(parse_matches, tournament=tournament)
        try:
            return await self.fetch_and_parse(parse, f"/tournaments/{tournament.key}/matches")
        except SourceError as error:
            if error.status == 404 and now < (tournament.start_date or now):
                return ParseResult()  # The draw is not published yet.
            raise

    async def _fetch_point_history(self, match: Observation) -> PointHistory:
        group_id, year, match_id = match.source_id.split("/", 2)
        path = f"/tournaments/{group_id}/{year}/matches/{quote(match_id, safe='')}/point-by-point"
        parse = partial(parse_point_history, player1_id=match.players[0].source_id)
        return await self.fetch_and_parse(parse, path)


def _is_draw_completed(draw: ParseResult[Observation], now: datetime) -> bool:
    return not draw.errors and all(
        match.status.is_over and now - (match.starts_at or now) > MIN_COMPLETED_MATCH_AGE
        for match in draw.items
    )
