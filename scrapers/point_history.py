"""Fetches the earlier points of a match first observed in play, or after a gap in its scores."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from models.domain.observation import Observation, PointRecord
from models.tennis.notation import Scoreline
from models.tennis.types import Status
from scrapers.errors import ParseError, SourceError
from scrapers.feed import PollResult, iterate_until_deadline
from scrapers.parsing.scores import has_play

FETCH_BUDGET_SECONDS = 2.0
FAILURE_PAUSE_SECONDS = 1800.0
MAX_POINTS = 1500
"""Maximum points per match; the record is 980."""

type PointHistory = tuple[PointRecord, ...]


class PointHistoryFetcher:
    """Requests a history once per gap, a few per poll, so that live scores are barely delayed."""

    def __init__(self, fetch_history: Callable[[Observation], Awaitable[PointHistory]]) -> None:
        self._fetch_history = fetch_history
        self._live_scores: dict[str, Scoreline] = {}
        self._pending_ids: set[str] = set()
        # Keyed by source id and player 1's name: a history is invalid once the players are swapped.
        self._histories: dict[tuple[str, str], PointHistory] = {}
        self._paused_until = 0.0

    async def attach_histories(self, result: PollResult) -> None:
        """Set `point_history` on the observations in `result` whose scores have a gap."""
        matches, previous_scores = result.observations, self._live_scores
        self._live_scores = scores = {
            match.source_id: match.scoreline
            for match in matches
            if match.status is Status.LIVE and match.scoreline
        }
        self._pending_ids &= scores.keys()
        self._pending_ids |= {
            match_id
            for match_id, score in scores.items()
            if _has_gap(previous_scores.get(match_id), score)
        }
        pending = [match for match in matches if match.source_id in self._pending_ids]
        try:
            for match in iterate_until_deadline(pending, FETCH_BUDGET_SECONDS):
                if time.monotonic() >= self._paused_until:
                    await self._request_history(match, result)
        finally:
            for index, match in enumerate(matches):
                history = self._histories.get(_get_history_key(match))
                if history and match.source_id in scores:
                    matches[index] = replace(match, point_history=history)
            # The pipeline rebuilds a match from its history only when the score is unchanged, so
            # retain each history until it has been sent with an unchanged score.
            self._histories = {
                (match_id, name): history
                for (match_id, name), history in self._histories.items()
                if match_id in scores and scores[match_id] != previous_scores.get(match_id)
            }

    async def _request_history(self, match: Observation, result: PollResult) -> None:
        self._pending_ids.remove(match.source_id)
        try:
            history = await self._fetch_history(match)
            self._histories[_get_history_key(match)] = history[:MAX_POINTS]
        except SourceError as error:
            if error.status == 404:  # The source has no history for this match.
                return
            if error.status == 429 or error.retry_seconds is not None:
                self._pending_ids.add(match.source_id)
                raise
            result.errors.append(f"point history of {match.source_id}: {error}")
            # The score requests succeeded, so a timeout, 401 or 403 pauses only history requests.
            if error.status in (None, 401, 403) and not isinstance(error, ParseError):
                self._paused_until = time.monotonic() + FAILURE_PAUSE_SECONDS


def _get_history_key(match: Observation) -> tuple[str, str]:
    return match.source_id, match.players[0].name


def _has_gap(previous: Scoreline | None, current: Scoreline) -> bool:
    if previous is None:
        return has_play(current)
    return _count_total_games(current) > _count_total_games(previous) + 1


def _count_total_games(scoreline: Scoreline) -> int:
    return sum(map(sum, scoreline.sets))
