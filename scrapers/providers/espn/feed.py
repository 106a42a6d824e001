"""Polls and parses ESPN's ATP and WTA scoreboards."""

import re
from collections.abc import AsyncGenerator
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import ClassVar

from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import quote_value
from models.events.rounds import parse_round
from models.tennis.notation import Scoreline
from models.tennis.types import Pair, Side, Status, Tour
from scrapers.errors import ParseError
from scrapers.feed import Feed, PollResult, ResponseParsers
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    require_pair,
)
from scrapers.parsing.scores import (
    get_flagged_side,
    has_games,
    infer_suspension,
    parse_sets,
    truncate_to_day,
)
from scrapers.providers.espn import ESPN

_TOUR_BY_DRAW = {"mens-singles": Tour.ATP, "womens-singles": Tour.WTA}
# Only the first five appear in captured responses. The rest are ESPN's names in other sports.
_STATUS_BY_NAME = {
    "STATUS_SCHEDULED": Status.SCHEDULED,
    "STATUS_IN_PROGRESS": Status.LIVE,
    "STATUS_FINAL": Status.FINISHED,
    "STATUS_RETIRED": Status.RETIRED,
    "STATUS_WALKOVER": Status.WALKOVER,
    "STATUS_CANCELED": Status.CANCELLED,
    "STATUS_CANCELLED": Status.CANCELLED,
    "STATUS_ABANDONED": Status.CANCELLED,
}
_STATUS_BY_STATE = {"pre": Status.SCHEDULED, "in": Status.LIVE}
_PAUSED_STATUS = re.compile("SUSPEND|DELAY|POSTPON|INTERRUPT")


def parse_scoreboard(body: bytes) -> ParseResult[Observation]:
    """Parse every singles match of every draw in the response, whatever its date."""
    parsed = ParseResult[Observation]()
    for entry in JsonRecord.from_body(body).require_list("events"):
        with parsed.capture_errors("tournament"):
            event = JsonRecord(entry)
            for draw in event.get_list("groupings"):
                with parsed.capture_errors("draw"):
                    _add_draw(event, JsonRecord(draw), parsed)
    return parsed


def _add_draw(event: JsonRecord, draw: JsonRecord, parsed: ParseResult[Observation]) -> None:
    # A combined event appears on both scoreboards, so the draw determines the tour.
    slug, matches = draw.get_object("grouping").require_text("slug"), draw.get_list("competitions")
    if slug not in _TOUR_BY_DRAW:
        reason = SkipReason.DOUBLES if "doubles" in slug else SkipReason.OTHER_CONTESTS
        parsed.skipped_counts[reason] += len(matches)
        return
    location_parts = event.get_object("venue").get_text("displayName").split(", ")
    city = location_parts[max(len(location_parts) - 2, 0)]
    tournament_info = TournamentInfo(event.require_text("name"), city=city or None)
    parsed.add_records(matches, "id", partial(_parse_match, tournament_info, _TOUR_BY_DRAW[slug]))


def _parse_match(tournament_info: TournamentInfo, tour: Tour, match: JsonRecord) -> Observation:
    competitors = sorted(match.get_objects("competitors"), key=_get_order)
    if not competitors:
        raise SkippedRecordError(SkipReason.UNKNOWN_PLAYERS)
    home, away = require_pair(competitors, "competitors")
    players = (_parse_player(home), _parse_player(away))
    sets = _parse_linescores(home, away)
    winner = get_flagged_side(home.get_bool("winner"), away.get_bool("winner"))
    status_type = match.get_object("status").get_object("type")
    status = _parse_status(status_type, winner, has_started=has_games(sets))
    status = infer_suspension(status, Scoreline(sets))
    # Without a valid time, `date` is midnight in New York, which is on the same day in UTC.
    starts_at = match.get_scheduled_time("date")
    has_start_time = match.get_bool("timeValid") is not False
    round_code, is_qualifying = parse_round(match.get_object("round").get_text("displayName"))
    server = get_flagged_side(home.get_bool("possession"), away.get_bool("possession"))
    return Observation(
        source=ESPN.name,
        source_id=match.require_text("id"),
        tour=tour,
        players=players,
        tournament_info=replace(tournament_info, round=round_code, qualifying=is_qualifying),
        status=status,
        starts_at=starts_at if has_start_time else starts_at and truncate_to_day(starts_at),
        has_start_time=has_start_time,
        scoreline=Scoreline(sets) if sets and status is not Status.SCHEDULED else None,
        server=server if status is Status.LIVE else None,
        winner=winner if status.is_over else None,
    )


def _get_order(competitor: JsonRecord) -> int:
    return competitor.get_count("order") or (2 if competitor.get_text("homeAway") == "away" else 1)


def _parse_player(competitor: JsonRecord) -> Competitor:
    if competitor.get_text("type") == "team":
        raise SkippedRecordError(SkipReason.DOUBLES)
    player_id, athlete = competitor.get_text("id"), competitor.get_object("athlete")
    if player_id.startswith("-") or athlete.get_text("displayName").upper() in ("TBD", "BYE"):
        raise SkippedRecordError(SkipReason.UNKNOWN_PLAYERS)
    return Competitor(athlete.require_text("displayName"), player_id or None)


def _parse_linescores(home: JsonRecord, away: JsonRecord) -> tuple[Pair, ...]:
    linescores = zip_longest(
        home.get_objects("linescores"), away.get_objects("linescores"), fillvalue=JsonRecord({})
    )
    return parse_sets(_parse_set(*pair) for pair in linescores)


def _parse_set(home: JsonRecord, away: JsonRecord) -> tuple[int | None, int | None]:
    """Return the games of a set, or the points of a match tiebreak."""
    games = (home.get_count("value"), away.get_count("value"))
    points = (home.get_count("tiebreak"), away.get_count("tiebreak"))
    is_match_tiebreak = games in ((1, 0), (0, 1)) and None not in points and any(points)
    return points if is_match_tiebreak else games


def _parse_status(status_type: JsonRecord, winner: Side | None, *, has_started: bool) -> Status:
    name, state = status_type.get_text("name"), status_type.get_text("state")
    if _PAUSED_STATUS.search(name):
        return Status.SUSPENDED if has_started else Status.SCHEDULED
    status = _STATUS_BY_NAME.get(name) or _STATUS_BY_STATE.get(state)
    if status is Status.LIVE and winner:
        return Status.FINISHED  # A match can remain "in progress" after it has been won.
    if status is not None:
        return status
    # The state "post" is not final without a winner: suspended matches can have it too.
    if state == "post" and winner:
        return Status.RETIRED if has_started else Status.WALKOVER
    raise ParseError(f"unknown status {quote_value(name)}")


class EspnFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {"events.groupings": parse_scoreboard}

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        matches: list[Observation] = []
        with self.collect_result() as result:
            try:
                for tour in Tour:
                    with result.capture_errors(f"{tour.upper()} scoreboard"):
                        parsed = await self.fetch_and_parse(parse_scoreboard, f"/{tour}/scoreboard")
                        matches += result.add_parse_result(parsed)
            finally:
                result.observations += self.filter_by_date(matches, result, now)
        yield result
