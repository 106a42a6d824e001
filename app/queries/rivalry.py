"""The head-to-head record and both players' form before a match."""

from collections.abc import Iterable
from datetime import date, timedelta
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.matches.match import Match
from app.queries.players import PastMatch, build_past_matches
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from app.results.reader import (
    load_head_to_head,
    load_player_results,
)
from models.domain.results import Outcome, Result
from models.tennis.types import Origin

MAX_FORM_RESULTS = 10
MAX_LISTED_MEETINGS = 5
# Form is selected from this many results, which may include later rounds and walkovers.
FORM_SEARCH_LIMIT = 40
MAX_EVENT_DURATION = timedelta(days=21)
MAX_CACHED_HEAD_TO_HEADS = 256


class HeadToHead(BaseModel):
    """Computed from the results dated before the match, excluding walkovers."""

    wins: tuple[int, int] = Field(description="Wins in all meetings.", examples=[[6, 10]])
    meetings: list[PastMatch] = Field(
        description=f"The latest {MAX_LISTED_MEETINGS}, from player 1's point of view."
    )
    form: tuple[list[PastMatch], list[PastMatch]] = Field(
        description="Each player's recent results, newest first."
    )


class HeadToHeadKey(NamedTuple):
    """The attributes of a match that its `HeadToHead` depends on. Points do not change them."""

    player1_id: str | None
    player2_id: str | None
    match_date: date
    round: str | None
    has_result: bool
    """True if the match itself may be among the stored results."""


def load_match_head_to_head(provider: RatingsProvider, match: Match) -> HeadToHead:
    player1, player2 = match.players
    is_recorded = match.tracker_state.status.is_over and not match.is_simulated
    has_result = is_recorded or match.origin is Origin.REPLAYED
    key = HeadToHeadKey(
        player1.id, player2.id, match.starts_at.date(), match.conditions.round, has_result
    )
    return _load_cached_head_to_head(provider, key)


@cached(
    LRUCache(MAX_CACHED_HEAD_TO_HEADS),
    # The version of the ratings changes whenever the results do.
    key=lambda provider, key: (provider, provider.current.version, key),
    lock=Lock(),
)
def _load_cached_head_to_head(provider: RatingsProvider, key: HeadToHeadKey) -> HeadToHead:
    ratings, player1_id, player2_id = provider.current, key.player1_id, key.player2_id
    wins: tuple[int, int] = (0, 0)
    meetings: list[PastMatch] = []
    with provider.database.read() as connection:
        if player1_id and player2_id:
            results = _filter_earlier_results(
                load_head_to_head(connection, player1_id, player2_id), key
            )
            win_count = sum(result.winner_id == player1_id for result in results)
            wins = (win_count, len(results) - win_count)
            meetings = build_past_matches(
                connection, ratings, player1_id, results[:MAX_LISTED_MEETINGS]
            )
        form = (
            _load_form(connection, ratings, player1_id, key),
            _load_form(connection, ratings, player2_id, key),
        )
    return HeadToHead(wins=wins, meetings=meetings, form=form)


def _load_form(
    connection: Connection, ratings: RatingSet, player_id: str | None, key: HeadToHeadKey
) -> list[PastMatch]:
    if player_id is None:
        return []
    results = load_player_results(connection, player_id, FORM_SEARCH_LIMIT, until=key.match_date)
    form_results = _filter_earlier_results(results, key)[:MAX_FORM_RESULTS]
    return build_past_matches(connection, ratings, player_id, form_results)


def _filter_earlier_results(results: Iterable[Result], key: HeadToHeadKey) -> list[Result]:
    """Return the results, newest first, that precede the match and are not walkovers.

    Most files date a match by the first day of its event, so the date alone excludes neither the
    match itself nor later rounds. They are removed by locating the match among the results.
    """
    earlier_results = [
        result
        for result in results
        if result.date <= key.match_date and result.outcome is not Outcome.WALKOVER
    ]
    meetings = [
        result
        for result in earlier_results
        if key.match_date - result.date < MAX_EVENT_DURATION
        and {result.winner_id, result.loser_id} == {key.player1_id, key.player2_id}
    ]
    if not (key.has_result and meetings):
        return earlier_results
    # A round robin's players can meet again in the final. Without a round, exclude both meetings.
    in_event = [result for result in meetings if result.event_id == meetings[0].event_id]
    own_result = next((result for result in in_event if result.round == key.round), in_event[-1])
    return earlier_results[earlier_results.index(own_result) + 1 :]
