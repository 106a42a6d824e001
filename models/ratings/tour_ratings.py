"""One tour's ratings, with the players and events needed to identify and price a match."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache, partial
from itertools import compress, pairwise

import numpy as np

from models.domain.results import Player, Result
from models.events.calendar import EventEdition, build_editions
from models.ratings.arrays import SURFACES, get_week_index
from models.ratings.coverage import MAX_RESULT_DELAY_WEEKS, count_season_matches
from models.ratings.freshness import count_tour_days
from models.ratings.history import HISTORY_DTYPE, build_history, select_player_rows
from models.ratings.kalman import SURFACE_SHARES
from models.ratings.parameters import PrematchParameters
from models.ratings.player_stats import is_itf_level
from models.ratings.ranking import compute_current_ratings, select_active_rows
from models.ratings.state import RatingPass, RatingState, filter_played, filter_ratable
from models.solver.numerics import Floats, Records
from models.tennis.types import Tour

MAX_RESULT_GAP_TOUR_DAYS = 21
"""Results are dated by the start of their event, so complete data has gaps of up to 3 weeks."""
GAP_RECOVERY_DAYS = 180


@dataclass(frozen=True, eq=False)
class TourRatings:
    tour: Tour
    parameters: PrematchParameters
    state: RatingState = field(default_factory=RatingState)
    players: dict[str, Player] = field(default_factory=dict)
    """In order of player index, which starts at 1."""
    editions: list[EventEdition] = field(default_factory=list)
    history: Records = field(default_factory=lambda: np.zeros(0, HISTORY_DTYPE))
    season_match_counts: Counter[tuple[int, bool]] = field(default_factory=Counter)
    """By season, and by whether the matches are from the main tour."""
    full_history_since: date = date.min
    """The snapshot's last date, if `history` has only its sample of the time before."""

    @property
    def is_from_snapshot(self) -> bool:
        return self.full_history_since > date.min

    @cached_property
    def effective_date(self) -> date:
        """The date of the latest result, or the date before a long gap that ended recently.

        A few observed results must not make ratings that are weeks old appear current.
        """
        days = np.flatnonzero(np.bincount(self.history["day"]))
        for before, after in pairwise(map(date.fromordinal, days.tolist())):
            is_recent = (self.state.as_of - after).days < GAP_RECOVERY_DAYS
            if is_recent and count_tour_days(self.tour, before, after) > MAX_RESULT_GAP_TOUR_DAYS:
                return before
        return self.state.as_of

    @cached_property
    def player_list(self) -> list[Player]:
        """The player with index `i` is at `i - 1`."""
        return list(self.players.values())

    def list_itf_level_ids(self) -> list[str]:
        return list(compress(self.players, is_itf_level(self.state.player_stats[1:]).tolist()))

    def get_player_history(self, player_index: int) -> Records:
        return self._player_history_cache(player_index)

    def get_active_rows(self, as_of_date: date | None = None) -> Records:
        """Return each active player's last history row on `as_of_date`; None means the latest."""
        return self._active_rows_cache(as_of_date or self.state.as_of, as_of_date is None)

    def get_active_row(self, player_id: str) -> Records | None:
        """Return the player's row of `get_active_rows`, or None for an inactive player."""
        index = self._row_index_by_player.get(self.state.player_indexes.get(player_id, 0))
        return None if index is None else self.get_active_rows()[index]

    def get_official_rank(self, player_id: str) -> int | None:
        """Return None if the rank is unknown or outdated."""
        row = self.get_active_row(player_id)
        return None if row is None else int(row["rank"]) or None

    def get_current_ratings(self, category_index: int, today: date) -> Floats:
        """Return the strength that prices use on `today`, for each of `get_active_rows`."""
        if category_index:
            return self._current_ratings_cache(category_index - 1, today)
        by_surface = [self._current_ratings_cache(index, today) for index in range(len(SURFACES))]
        overall: Floats = np.dot(SURFACE_SHARES, by_surface)
        return overall

    # These queries scan the whole history, so they are cached. A cache must not reference `self`:
    # the cycle would retain outdated ratings until the next full garbage collection.
    @cached_property
    def _player_history_cache(self) -> Callable[[int], Records]:
        return lru_cache(maxsize=256)(partial(select_player_rows, self.history))

    @cached_property
    def _active_rows_cache(self) -> Callable[[date, bool], Records]:
        return lru_cache(maxsize=16)(partial(select_active_rows, self.history))

    @cached_property
    def _row_index_by_player(self) -> dict[int, int]:
        return {player: i for i, player in enumerate(self.get_active_rows()["player"].tolist())}

    @cached_property
    def _current_ratings_cache(self) -> Callable[[int, date], Floats]:
        rows = self.get_active_rows()
        return lru_cache(maxsize=8)(
            partial(
                compute_current_ratings, self.state, self.parameters, rows, rows["player"].tolist()
            )
        )

    def apply_results(
        self, results: Sequence[Result], new_players: Mapping[str, Player]
    ) -> TourRatings:
        """Return the ratings after later `results`, skipping any with an unknown player."""
        players = {**new_players, **self.players}
        results = filter_ratable(results, players)
        if not results:
            return self
        ratings, _ = self.rate_results(results, players)
        for result in results if self.players else ():
            for player_id in self.players.keys() & (result.winner_id, result.loser_id):
                player = ratings.players[player_id]
                ratings.players[player_id] = _update_player(player, result, ratings.state)
        return ratings

    def rate_results(
        self, results: Sequence[Result], players: Mapping[str, Player]
    ) -> tuple[TourRatings, RatingPass]:
        """Return the ratings after later played `results`, and the forecast inputs of each.

        `players` replaces the attributes of every rated player, old and new.
        """
        state = self.state.copy()
        prepared = state.prepare_matches(results, players, self.parameters.serve_averages)
        rating_pass = state.process_matches(prepared, self.parameters.hyperparameters)
        ratings = replace(
            self,
            state=state,
            players={player_id: players[player_id] for player_id in state.player_indexes},
            history=np.concatenate([self.history, build_history(rating_pass, results)]),
            season_match_counts=self.season_match_counts + count_season_matches(results),
        )
        return ratings, rating_pass

    def add_editions(self, results: Sequence[Result]) -> TourRatings:
        editions = dict.fromkeys([*self.editions, *build_editions(results, self.tour)])
        return replace(self, editions=list(editions))

    def filter_unrated_pairs(self, results: Sequence[Result]) -> list[Result]:
        """Return the results that exceed MAX_RESULT_DELAY_WEEKS but involve no rated player."""
        return [
            result
            for result in results
            if get_week_index(result.event_start) < self.state.week - MAX_RESULT_DELAY_WEEKS
            and result.winner_id not in self.players
            and result.loser_id not in self.players
        ]

    def filter_unprocessed(self, results: Sequence[Result]) -> list[Result]:
        """Return the results within MAX_RESULT_DELAY_WEEKS that these ratings do not include.

        A match is identified by winner, loser and week. Two sources may differ by one week.
        """
        first_week = self.state.week - MAX_RESULT_DELAY_WEEKS
        head_to_head, indexes = self.state.head_to_head, self.state.player_indexes
        is_recent = head_to_head.weeks >= first_week - 1
        pairs = map(tuple, head_to_head.players[is_recent].tolist())
        processed_counts = Counter(zip(pairs, head_to_head.weeks[is_recent].tolist(), strict=True))

        def consume_match(result: Result, week_offset: int) -> bool:
            """Pair `result` with a processed match, and return whether one was available."""
            pair = indexes.get(result.winner_id), indexes.get(result.loser_id)
            key = pair, get_week_index(result.event_start) + week_offset
            processed_counts[key] -= 1
            return processed_counts[key] >= 0

        remaining = [
            result
            for result in filter_played(results)
            if get_week_index(result.event_start) >= first_week
        ]
        for week_offset in (0, -1, 1):
            remaining = [result for result in remaining if not consume_match(result, week_offset)]
        return remaining


def compute_ratings(
    tour: Tour,
    results: Sequence[Result],
    players: Mapping[str, Player],
    parameters: PrematchParameters,
) -> TourRatings:
    """Rate `results`, which are in playing order, from an empty state."""
    return TourRatings(tour, parameters).apply_results(results, players).add_editions(results)


def _update_player(player: Player, result: Result, state: RatingState) -> Player:
    stats = state.player_stats[state.player_indexes[player.id]]
    return replace(
        player,
        last_played=max(result.date, player.last_played or result.date),
        matches=int(stats["matches"]),
        rank=int(stats["rank"]) or player.rank,
    )
