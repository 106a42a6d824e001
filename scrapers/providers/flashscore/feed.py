"""Polls Flashscore's feed: the match lists of three days, and the changes between reloads."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import nullcontext
from datetime import datetime
from operator import attrgetter
from typing import ClassVar, NamedTuple
from urllib.parse import quote

from models.domain.observation import Observation
from scrapers.feed import Feed, FeedConfig, PollResult, ResponseParsers, iterate_until_deadline
from scrapers.http.client import HttpClient
from scrapers.parsing.records import ParseResult
from scrapers.point_history import PointHistory, PointHistoryFetcher
from scrapers.providers.flashscore.parsers import (
    FlashscoreRecord,
    RowsById,
    append_current_game,
    parse_current_game,
    parse_finished_games,
    parse_matches,
    parse_rows,
    parse_summary,
)

# A day's list is over a megabyte, so only the changes are requested between reloads.
ACTIVE_LIST_REFRESH_INTERVALS = 6
IDLE_LIST_REFRESH_INTERVALS = 30
MAX_RETAINED_CHANGES = IDLE_LIST_REFRESH_INTERVALS + 10
SUMMARY_BUDGET_SECONDS = 1.0
YESTERDAY, TODAY, TOMORROW = -1, 0, 1

_BY_GENERATION_TIME = attrgetter("generated_at")


class CachedMatchList(NamedTuple):
    generated_at: float
    """The `time.monotonic` time of the response, minus its Age header."""
    rows: RowsById


class FlashscoreFeed(Feed):
    text_parsers: ClassVar[ResponseParsers] = {
        "~ZA÷": lambda body: parse_matches(parse_rows(body).values()),
        "~HC÷": lambda body: ParseResult(list(parse_finished_games(body))),
        "AA÷": lambda body: ParseResult(list(parse_rows(body).values())),
        "TS÷": lambda body: ParseResult(parse_current_game(body)),
        "DA÷": lambda body: ParseResult([parse_summary(body)]),
    }

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        self._day_lists: dict[int, CachedMatchList] = {}
        self._changes: deque[CachedMatchList] = deque(maxlen=MAX_RETAINED_CHANGES)
        self._in_play_rows: RowsById = {}
        self._parse_cache: dict[str, tuple[FlashscoreRecord, Observation]] = {}
        self._history_fetcher = PointHistoryFetcher(self._fetch_point_history)

    @property
    def headers(self) -> dict[str, str]:
        return {"x-fsign": self.config.options["sign"]}

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        with self.collect_result() as result:
            await self._refresh_lists(result, now)
            rows = self._merge_lists()
            if self._in_play_rows.keys() - rows.keys():
                # At midnight, the matches in play move to yesterday's list.
                await self._reload_day(YESTERDAY, result, is_required=False)
                rows = self._merge_lists()
            missing_ids = list(self._in_play_rows.keys() - rows.keys())
            for match_id in iterate_until_deadline(missing_ids, SUMMARY_BUDGET_SECONDS):
                rows |= await self._fetch_final_row(match_id, result)
            parsed = await asyncio.to_thread(self._parse_changed_rows, rows)
            result.observations += self.filter_by_level(result.add_parse_result(parsed), result)
            self._in_play_rows = {
                match_id: row
                for match_id, row in self._in_play_rows.items()
                if match_id not in rows
            } | {
                match.source_id: rows[match.source_id]
                for match in result.observations
                if match.status.is_in_play
            }
            await self._history_fetcher.attach_histories(result)
        yield result

    def _parse_changed_rows(self, rows: RowsById) -> ParseResult[Observation]:
        """Reuse the observations of unchanged rows: of thousands, few change between polls."""
        unchanged = {
            match_id: match
            for match_id, (row, match) in self._parse_cache.items()
            if rows.get(match_id) == row
        }
        parsed = parse_matches(row for match_id, row in rows.items() if match_id not in unchanged)
        parsed.items += unchanged.values()
        self._parse_cache = {
            match.source_id: (rows[match.source_id], match) for match in parsed.items
        }
        return parsed

    async def _refresh_lists(self, result: PollResult, now: datetime) -> None:
        has_changes = False
        if not self.schedule.is_due(str(TODAY), now):
            with result.capture_errors("recent changes"):
                change = await self._fetch_list("/r_2_1")
                self._changes.append(change)
                is_newer = change.generated_at > self._day_lists[TODAY].generated_at
                has_changes = bool(change.rows) and is_newer
        for day in (TOMORROW, YESTERDAY, TODAY):
            day_rows = self._day_lists[day].rows if day in self._day_lists else {}
            is_active = day == TODAY or not self._in_play_rows.keys().isdisjoint(day_rows)
            # An empty response may also mean that the endpoint for changes is broken.
            if self.schedule.is_due(str(day), now) or (is_active and not has_changes):
                await self._reload_day(day, result, is_required=is_active)
                interval_count = (
                    ACTIVE_LIST_REFRESH_INTERVALS if is_active else IDLE_LIST_REFRESH_INTERVALS
                )
                self.schedule.schedule_refresh(str(day), now, interval_count)

    def _merge_lists(self) -> RowsById:
        """Return each match's row from the newest list, with the later changes applied."""
        merged: RowsById = {}
        changes = sorted(self._changes, key=_BY_GENERATION_TIME)
        for generated_at, rows in sorted(self._day_lists.values(), key=_BY_GENERATION_TIME):
            merged |= rows
            for change in changes:
                if change.generated_at > generated_at:
                    merged |= {
                        match_id: merged[match_id] | row
                        for match_id, row in change.rows.items()
                        if match_id in rows
                    }
        return merged

    async def _reload_day(self, day: int, result: PollResult, *, is_required: bool) -> None:
        loaded = CachedMatchList(time.monotonic(), {})
        with nullcontext() if is_required else result.capture_errors(f"match list of day {day}"):
            loaded = await self._fetch_list(f"/f_2_{day}_0_en_1")
        previous = self._day_lists.get(day, loaded)
        self._day_lists[day] = max(loaded, previous, key=_BY_GENERATION_TIME)

    async def _fetch_list(self, path: str) -> CachedMatchList:
        response = await self.fetch_response(path)
        generated_at = time.monotonic() - response.age_seconds
        return CachedMatchList(generated_at, await asyncio.to_thread(parse_rows, response.body))

    async def _fetch_final_row(self, match_id: str, result: PollResult) -> RowsById:
        """Return the row of a match that left the lists in play, if its summary has a winner."""
        last_row = self._in_play_rows.pop(match_id)
        with result.capture_errors(f"summary of {match_id}"):
            summary = await self.fetch_and_parse(parse_summary, f"/dc_1_{quote(match_id, safe='')}")
            if "AS" in summary:
                # Drop the games (keys B*): they are not final, and the summary has none.
                row = {key: value for key, value in last_row.items() if not key.startswith("B")}
                return {match_id: row | summary}
        return {}

    async def _fetch_point_history(self, match: Observation) -> PointHistory:
        match_id = quote(match.source_id, safe="")
        history = await self.fetch_and_parse(parse_finished_games, f"/df_mh_1_{match_id}")
        current_game = await self.fetch_and_parse(parse_current_game, f"/df_mhs_1_{match_id}")
        return append_current_game(history, current_game, match)
