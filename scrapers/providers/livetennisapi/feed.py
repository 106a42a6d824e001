"""Polls and parses Live Tennis API, spreading the user's request quota over the day."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from datetime import datetime
from itertools import zip_longest
from typing import ClassVar, NamedTuple
from urllib.parse import quote

from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import quote_value
from models.events.rounds import parse_round
from models.events.surfaces import parse_surface
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Pair, Side, Status, Tour
from scrapers.errors import ParseError, SourceError
from scrapers.feed import Feed, FeedConfig, PollResult, ResponseParsers, iterate_page_indexes
from scrapers.http.client import MAX_RETRY_SECONDS, HttpClient, HttpStatusError, QueryParams
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_count,
    parse_json,
    parse_records,
    parse_text,
    require_list,
    require_pair,
)
from scrapers.parsing.scores import (
    infer_final_status,
    infer_suspension,
    parse_point_labels,
    parse_sets,
    parse_side,
)
from scrapers.providers.livetennisapi import FREE_DAILY_CALLS, LIVE_TENNIS_API

PAGE_SIZE = 200
# The rest of the quota is reserved for `netcord sources` and the user's own requests.
POLLING_QUOTA_FRACTION = 0.96
UPCOMING_REFRESH_POLLS = 24
MAX_LOOKUPS_PER_MATCH = 3
# Each lookup postpones the next poll, by 15 minutes on the free plan.
MAX_LOOKUPS_PER_FREE_POLL = 1
MAX_LOOKUPS_PER_PAID_POLL = 10
MAX_PENDING_RESULTS = 200

_STATUS_BY_NAME = {
    "upcoming": Status.SCHEDULED,
    "live": Status.LIVE,
    "completed": Status.FINISHED,
    "cancelled": Status.CANCELLED,
}
_STATUS_BY_EVENT_STATUS = {
    "retired": Status.RETIRED,
    "walk over": Status.WALKOVER,
    "interrupted": Status.SUSPENDED,
    "postponed": Status.SCHEDULED,
    "cancelled": Status.CANCELLED,
}
_TOUR_PATTERNS = ((Tour.WTA, r"\b(?:wta|women|w\d{2,3})\b"), (Tour.ATP, r"\b(?:atp|men|m\d\d)\b"))
_LEVEL_PATTERNS = (
    (Level.ITF, r"\b(?:itf|[mw](?:\d\d|100))\b"),
    (Level.EXHIBITION, r"\b(?:utr|exhibition)\b"),
    (Level.CHALLENGER, r"\b(?:challenger|125k?)\b"),
)


class LiveTennisApiPage(NamedTuple):
    matches: ParseResult[Observation]
    record_count: int
    has_more: bool


def parse_matches(body: bytes) -> LiveTennisApiPage:
    response = JsonRecord.from_body(body)
    records, meta = response.require_list("data"), response.get_object("meta")
    has_more = meta.get_bool("has_more")
    if has_more is None:
        has_more = len(records) >= (meta.get_count("limit") or PAGE_SIZE)
    return LiveTennisApiPage(parse_records(records, "id", _parse_match), len(records), has_more)


def parse_match_detail(body: bytes) -> ParseResult[Observation]:
    return parse_records([parse_json(body)], "id", _parse_match)


def _parse_match(match: JsonRecord) -> Observation:
    if match.get_bool("is_doubles"):
        raise SkippedRecordError(SkipReason.DOUBLES)
    players = [match.get_object("players").get_object(key) for key in ("p1", "p2")]
    tournament, round_name = match.require_text("tournament"), match.get_text("round")
    description = " ".join((tournament, round_name, match.get_text("tour"))).lower()
    if re.search(r"\b(?:juniors?|boys|girls|wheelchair)\b", description):
        raise SkippedRecordError(SkipReason.OTHER_CONTESTS)
    scoreline, sets_won, server = _parse_score(match.get_object("score"))
    best_of = {"BO3": 3, "BO5": 5}.get(match.get_text("format"))
    status, winner = _parse_status(match), parse_side(match.get_text("winner"))
    if status is Status.FINISHED:
        status = infer_final_status(scoreline.sets, sets_won, winner, best_of)
    status = infer_suspension(status, scoreline)
    if status is not Status.LIVE:
        # The vendor may leave the last points and server in a match that is no longer live.
        scoreline, server = Scoreline(scoreline.sets), None
    round_code, is_qualifying = parse_round(round_name.rpartition(" - ")[2])
    levels = (level for level, pattern in _LEVEL_PATTERNS if re.search(pattern, description))
    return Observation(
        source=LIVE_TENNIS_API.name,
        source_id=match.require_text("id"),
        tour=_infer_tour([*(player.get_text("tour").lower() for player in players), description]),
        players=(_parse_player(players[0]), _parse_player(players[1])),
        tournament_info=TournamentInfo(
            tournament,
            level=next(levels, None),
            round=round_code,
            qualifying=is_qualifying or "qualif" in description,
            surface=parse_surface(match.get_text("surface")),
            # Without a surface, `indoor` is only the vendor's default value.
            indoor=match.get_bool("indoor") if match.get_text("surface") else None,
            best_of=best_of,
        ),
        status=status,
        starts_at=match.get_scheduled_time("scheduled_time"),
        scoreline=scoreline if scoreline.sets else None,
        server=server,
        winner=winner if status.is_over else None,
    )


def _parse_player(player: JsonRecord) -> Competitor:
    return Competitor(player.require_text("name"), player.get_text("id") or None)


def _parse_score(score: JsonRecord) -> tuple[Scoreline, Pair, Side | None]:
    """Return the scoreline, the sets won and the server."""
    # `games` has one list per player, not one per set.
    game_lists = [_parse_counts(values, "games") for values in score.get_list("games")]
    games1, games2 = require_pair(game_lists, "lists of games") if game_lists else ([], [])
    labels = [parse_text(label, "points") for label in score.get_list("points")]
    points = parse_point_labels(*require_pair(labels, "points")) if labels else None
    sets_won = [count or 0 for count in _parse_counts(score.get_list("sets"), "sets")] or [0, 0]
    scoreline = Scoreline(parse_sets(zip_longest(games1, games2)), points)
    return scoreline, require_pair(sets_won, "set counts"), parse_side(score.get_text("server"))


def _parse_counts(values: object, name: str) -> list[int | None]:
    return [parse_count(value, name) for value in require_list(values, name)]


def _parse_status(match: JsonRecord) -> Status:
    name, event_status = match.get_text("status"), match.get_text("event_status").lower()
    if status := _STATUS_BY_EVENT_STATUS.get(event_status) or _STATUS_BY_NAME.get(name):
        return status
    raise ParseError(f"unknown status {quote_value(name)}")


def _infer_tour(texts: list[str]) -> Tour:
    for text in texts:
        for tour, pattern in _TOUR_PATTERNS:
            if re.search(pattern, text):
                return tour
    raise ParseError(f"cannot infer the tour from the players or the tournament, got {texts}")


def parse_error_response(error: HttpStatusError, now: datetime) -> SourceError:
    """Add the vendor's reason to `error`, and the delay until an exhausted quota resets."""
    with suppress(ParseError):
        response, retry_seconds = JsonRecord.from_body(error.response.body), error.retry_seconds
        if resets_at := response.get_time("resets_at"):
            reset_seconds = (resets_at - now).total_seconds()
            retry_seconds = min(max(reset_seconds, retry_seconds or 0.0), MAX_RETRY_SECONDS)
        reason = response.get_text("detail") or response.require_text("error")
        return SourceError(f"{error}: {reason}", error.status, retry_seconds)
    return error


class LiveTennisApiFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {
        "data": lambda body: parse_matches(body).matches,
        "is_doubles": parse_match_detail,
    }

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        daily_calls = int(config.options["daily_calls"])
        self._seconds_per_request = 86_400 / (POLLING_QUOTA_FRACTION * daily_calls)
        is_paid = daily_calls > FREE_DAILY_CALLS
        self._lookups_per_poll = MAX_LOOKUPS_PER_PAID_POLL if is_paid else MAX_LOOKUPS_PER_FREE_POLL
        self._poll_count = 0
        # For each match that left the live list, how many more requests may seek its result.
        self._remaining_lookups: dict[str, int] = {}

    @property
    def quota_reservation_seconds(self) -> float:
        return self._seconds_per_request

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.config.key}"}

    def dump_state(self) -> str:
        """Include the pending results, which `load_state` restores as matches observed in play."""
        return "\n".join(sorted(self.started_match_ids | self._remaining_lookups.keys()))

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        # Upcoming matches are prepended: the last observation of a match is the one that is used.
        matches: list[Observation] = []
        with self.collect_result() as result:
            try:
                matches += await self._fetch_matches("live", result, now)
                self._update_remaining_lookups(matches)
                for match_id in list(self._remaining_lookups)[: self._lookups_per_poll]:
                    with result.capture_errors(f"result of match {match_id}"):
                        matches += await self._fetch_result(match_id, result, now)
                self._poll_count += 1
                if self._poll_count % UPCOMING_REFRESH_POLLS == 1:
                    with result.capture_errors("upcoming matches"):
                        matches[:0] = await self._fetch_matches("upcoming", result, now)
            finally:
                result.observations += self.filter_by_level(matches, result)
        yield result

    def _update_remaining_lookups(self, live_matches: list[Observation]) -> None:
        live_ids = {match.source_id for match in live_matches}
        lookups = self._remaining_lookups | dict.fromkeys(
            sorted(self.started_match_ids), MAX_LOOKUPS_PER_MATCH
        )
        pending_ids = [match_id for match_id in lookups if match_id not in live_ids]
        self._remaining_lookups = {
            match_id: lookups[match_id] for match_id in pending_ids[-MAX_PENDING_RESULTS:]
        }
        self.started_match_ids = {
            match.source_id
            for match in self.filter_by_level(live_matches, PollResult())
            if match.status.is_in_play
        }

    async def _fetch_result(
        self, match_id: str, result: PollResult, now: datetime
    ) -> list[Observation]:
        """Request one match by id. Unless it is over or unknown, it moves to the queue's end."""
        if remaining_count := self._remaining_lookups.pop(match_id) - 1:
            self._remaining_lookups[match_id] = remaining_count
        path = f"/matches/{quote(match_id, safe='')}"
        try:
            parsed = await self._send_request(parse_match_detail, path, None, result, now)
        except SourceError as error:
            if error.status not in (403, 404, 410):
                raise
            self._remaining_lookups.pop(match_id, None)
            result.errors.append(f"result of match {match_id}: {error}")
            return []
        if any(match.status.is_over for match in parsed.items):
            self._remaining_lookups.pop(match_id, None)
        return result.add_parse_result(parsed)

    async def _fetch_matches(
        self, status: str, result: PollResult, now: datetime
    ) -> list[Observation]:
        matches: list[Observation] = []
        offset = 0
        for _ in iterate_page_indexes():
            query = {"status": status, "limit": str(PAGE_SIZE), "offset": str(offset)}
            page = await self._send_request(parse_matches, "/matches", query, result, now)
            matches += result.add_parse_result(page.matches)
            offset += page.record_count
            if not (page.has_more and page.record_count):
                break
        return matches

    async def _send_request[T](
        self,
        parse: Callable[[bytes], T],
        path: str,
        query: QueryParams | None,
        result: PollResult,
        now: datetime,
    ) -> T:
        result.quota_delay_seconds += self._seconds_per_request
        try:
            return await self.fetch_and_parse(parse, path, query)
        except HttpStatusError as error:
            raise parse_error_response(error, now) from None
