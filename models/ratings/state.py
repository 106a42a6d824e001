"""One tour's rating state under all three models, and its update from results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from models.domain.observation import MatchConditions
from models.domain.results import Outcome, Player, Result
from models.ratings import elo, kalman
from models.ratings.arrays import (
    FIXTURE_DTYPE,
    LEVELS,
    NEWCOMER_INDEX,
    SURFACES,
    IndependentBatches,
    build_fixtures,
    build_outcomes,
    get_draw_type,
    get_monday,
    get_week_index,
)
from models.ratings.coverage import ActiveWeeks
from models.ratings.elo import EloTable
from models.ratings.kalman import (
    STATE_SIZE,
    FilterBlock,
    FilterEstimate,
    Hyperparameters,
    KalmanFilter,
)
from models.ratings.matchups import HeadToHeadIndex, Matchups
from models.ratings.player_stats import (
    PLAYER_STATS_DTYPE,
    set_active_week_counts,
    update_player_stats,
    update_serve_bias,
)
from models.ratings.residuals import (
    RESIDUAL_FEATURE_DECAY,
    ThirdSetHistory,
    compute_context_weights,
    update_residual_features,
)
from models.solver.numerics import Floats, Records
from models.tennis.types import Level

# Days from the Monday of an event's week to its last day, including one day for rain delays.
_MAX_EVENT_DAYS_BY_LEVEL = {Level.SLAM: 14, Level.MASTERS: 14}
_DEFAULT_MAX_EVENT_DAYS = 7

_get_event_start = attrgetter("event_start")


class PreparedMatches(NamedTuple):
    """The part of a rating pass that does not depend on the filter's hyperparameters."""

    fixtures: Records
    outcomes: Records
    batches: IndependentBatches
    player_stats: Records
    elo_before: Floats
    elo_after: Floats


class RatingPass(NamedTuple):
    """The output of rating a list of matches. Player axes list the winner first."""

    matchups: Matchups
    prepared: PreparedMatches
    ratings_after: Floats
    """Shape (match, player, 3, rating category): `netcord` rating, its deviation, `elo` rating."""


@dataclass
class RatingState:
    """Arrays are indexed by player: row 0 for newcomers, then in order of first appearance."""

    player_indexes: dict[str, int] = field(default_factory=dict)
    player_stats: Records = field(default_factory=lambda: np.zeros(1, PLAYER_STATS_DTYPE))
    elo: EloTable = field(default_factory=lambda: EloTable.create_initial(1))
    filter: KalmanFilter = field(default_factory=lambda: KalmanFilter.create_initial(1))
    residual_features: Floats = field(
        default_factory=lambda: np.zeros((1, len(RESIDUAL_FEATURE_DECAY)), np.float32)
    )
    head_to_head: HeadToHeadIndex = field(
        default_factory=lambda: HeadToHeadIndex(np.zeros((0, 2), np.int32), np.zeros(0, np.int32))
    )
    host_countries: dict[str, str] = field(default_factory=dict)
    """Host country by case-folded tournament name."""
    week: int = 0
    active_weeks: ActiveWeeks = field(default_factory=ActiveWeeks)
    as_of: date = date.min
    third_sets: ThirdSetHistory = field(default_factory=ThirdSetHistory.create_empty)

    def copy(self) -> RatingState:
        """Return a copy that shares the arrays; `prepare_matches` replaces them before writing."""
        return replace(
            self, player_indexes=dict(self.player_indexes), host_countries=dict(self.host_countries)
        )

    def build_upcoming_fixture(
        self,
        players: tuple[Player | None, Player | None],
        conditions: MatchConditions,
        match_date: date,
    ) -> Records:
        """Return a one-row fixture array for a future match. None stands for a newcomer."""
        indexes = [
            self.player_indexes[player.id] if player else NEWCOMER_INDEX for player in players
        ]
        fixtures = np.zeros(1, FIXTURE_DTYPE)
        fixtures["players"] = indexes
        fixtures["earlier_result_count"] = len(self.head_to_head.weeks)
        fixtures["level"] = LEVELS.index(conditions.level)
        fixtures["draw_type"] = get_draw_type(conditions.level, conditions.qualifying)
        fixtures["qualifying"] = conditions.qualifying
        fixtures["surface"] = SURFACES.index(conditions.surface)
        fixtures["indoor"] = conditions.indoor
        if host := self.host_countries.get(conditions.tournament.casefold()):
            fixtures["at_home"] = [bool(player and player.country == host) for player in players]
        stats = self.player_stats.take(indexes)
        fixtures["week"] = _infer_event_week(stats, fixtures[0], conditions.level, match_date)
        fixtures["active_week_counts"] = self.active_weeks.count_before(fixtures["week"])
        return fixtures

    def build_matchups(self, fixtures: Records, hyperparameters: Hyperparameters) -> Matchups:
        """Return the forecast inputs of future matches, without changing the state."""
        stats = self.player_stats.take(fixtures["players"])
        return Matchups(
            fixtures,
            stats,
            self.elo.get_entries(fixtures),
            self.filter.estimate_players(fixtures, stats, hyperparameters),
            self.residual_features[fixtures["players"]],
            self.head_to_head,
            self.third_sets,
        )

    def prepare_matches(
        self, results: Sequence[Result], players: Mapping[str, Player], serve_averages: Floats
    ) -> PreparedMatches:
        """Apply played `results`, in playing order, to everything that is not filter-dependent."""
        fixtures, outcomes = build_fixtures(results), build_outcomes(results)
        player_ids = [id_ for result in results for id_ in (result.winner_id, result.loser_id)]
        self._register_players(dict.fromkeys(player_ids), players)
        indexes = [self.player_indexes[player_id] for player_id in player_ids]
        fixtures["players"] = np.array(indexes, int).reshape(-1, 2)
        self._assign_weeks(fixtures, results)
        self._mark_home_players(fixtures, results, players)
        fixtures["earlier_result_count"] = len(self.head_to_head.weeks) + np.arange(len(results))
        self.head_to_head = HeadToHeadIndex(
            np.concatenate([self.head_to_head.players, fixtures["players"]]),
            np.concatenate([self.head_to_head.weeks, fixtures["week"]]),
        )
        batches = IndependentBatches(fixtures["players"])
        stats = update_player_stats(self.player_stats, fixtures, outcomes, batches)
        update_serve_bias(self.player_stats, stats, fixtures, outcomes, batches, serve_averages)
        elo_before, elo_after = self.elo.process_matches(fixtures, outcomes, batches)
        return PreparedMatches(fixtures, outcomes, batches, stats, elo_before, elo_after)

    def process_matches(
        self, prepared: PreparedMatches, hyperparameters: Hyperparameters
    ) -> RatingPass:
        """Apply the output of `prepare_matches` to the filter and to its residual statistics."""
        ratings = np.empty((len(prepared.fixtures), 2, 3, 1 + len(SURFACES)), np.float32)
        ratings[:, :, 2] = elo.compute_display_ratings(prepared.elo_after)

        def record_ratings(block: FilterBlock) -> None:
            ratings[block.rows, :, 0], ratings[block.rows, :, 1] = kalman.compute_display_ratings(
                block.mean_after, block.covariance_after, hyperparameters
            )

        matchups = self._run_filter(prepared, hyperparameters, record_ratings)
        return RatingPass(matchups, prepared, ratings)

    def _run_filter(
        self,
        prepared: PreparedMatches,
        hyperparameters: Hyperparameters,
        on_block: Callable[[FilterBlock], None] = lambda _: None,
    ) -> Matchups:
        fixtures, outcomes, batches, stats, elo_before, _ = prepared
        estimate = FilterEstimate(
            np.empty((len(fixtures), 2, STATE_SIZE, 1), np.float32),
            np.empty((len(fixtures), 2, 1), np.float32),
        )
        for block in self.filter.process_matches(
            fixtures, outcomes, stats, batches, hyperparameters
        ):
            estimate.components[block.rows], estimate.variance[block.rows] = block.estimate_before
            on_block(block)
        features = update_residual_features(
            self.residual_features,
            fixtures["players"],
            batches,
            compute_context_weights(fixtures, stats, estimate),
            estimate.compute_residuals(fixtures, outcomes, hyperparameters),
        )
        log_odds = estimate.compute_log_odds(fixtures, hyperparameters)[:, 0]
        self.third_sets = self.third_sets.add_matches(fixtures, outcomes, log_odds)
        return Matchups(
            fixtures, stats, elo_before, estimate, features, self.head_to_head, self.third_sets
        )

    def replay_matches(
        self, source: RatingPass, serve_averages: Floats, hyperparameters: Hyperparameters
    ) -> Matchups:
        """Return the matchups of `source` under other parameters, without preparing them again.

        The state must have replayed every earlier pass of the same source. It updates only what
        depends on the parameters, so it has no other use.
        """
        fixtures, outcomes, batches, stats, *_ = prepared = source.prepared
        self._add_rows(max(int(fixtures["players"].max()) + 1 - len(self.player_stats), 0))
        self.head_to_head, stats = source.matchups.head_to_head, stats.copy()
        update_serve_bias(self.player_stats, stats, fixtures, outcomes, batches, serve_averages)
        return self._run_filter(prepared._replace(player_stats=stats), hyperparameters)

    def copy_missing_players(self, source: RatingState) -> None:
        """Add the players that only `source` has, without their head-to-head records."""
        player_ids = [id_ for id_ in source.player_indexes if id_ not in self.player_indexes]
        rows = np.array([source.player_indexes[player_id] for player_id in player_ids], int)
        added = slice(len(self.player_stats), None)
        self._register_players(player_ids, {})
        self.player_stats[added] = source.player_stats[rows]
        self.elo.rows[added] = source.elo.rows[rows]
        self.filter.mean[added] = source.filter.mean[rows]
        self.filter.covariance[added] = source.filter.covariance[rows]
        self.residual_features[added] = source.residual_features[rows]
        stats = self.player_stats[added]
        set_active_week_counts(stats, self.active_weeks.count_before(stats["week"].astype(int)))

    def _register_players(self, player_ids: Iterable[str], players: Mapping[str, Player]) -> None:
        """Replace every per-player array with a copy that has rows for the new players."""
        new_ids = [player_id for player_id in player_ids if player_id not in self.player_indexes]
        for index, player_id in enumerate(new_ids, len(self.player_stats)):
            self.player_indexes[player_id] = index
        self._add_rows(len(new_ids))
        birth_weeks, left_handed = self.player_stats["birth_week"], self.player_stats["left_handed"]
        for player_id in player_ids:
            if player := players.get(player_id):
                index = self.player_indexes[player_id]
                if player.born:
                    birth_weeks[index] = get_week_index(player.born)
                if player.hand:
                    left_handed[index] = player.hand == "L"

    def _add_rows(self, row_count: int) -> None:
        new_stats = np.zeros(row_count, PLAYER_STATS_DTYPE)
        self.player_stats = np.concatenate([self.player_stats, new_stats])
        new_elo = EloTable.create_initial(row_count)
        self.elo = EloTable(np.concatenate([self.elo.rows, new_elo.rows]))
        self.residual_features = np.pad(self.residual_features, ((0, row_count), (0, 0)))
        new_filter = KalmanFilter.create_initial(row_count)
        self.filter = KalmanFilter(
            np.concatenate([self.filter.mean, new_filter.mean]),
            np.concatenate([self.filter.covariance, new_filter.covariance]),
        )

    def _assign_weeks(self, fixtures: Records, results: Sequence[Result]) -> None:
        """Set the fixtures' time fields, and advance the state's time to the last result."""
        fixtures["week"] = list(map(cache(get_week_index), map(_get_event_start, results)))
        self.active_weeks = self.active_weeks.add_fixtures(fixtures)
        fixtures["active_week_counts"] = self.active_weeks.count_before(fixtures["week"])
        self.week = int(fixtures["week"].max(initial=self.week))
        self.as_of = max(self.as_of, max(map(attrgetter("date"), results), default=date.min))

    def _mark_home_players(
        self, fixtures: Records, results: Sequence[Result], players: Mapping[str, Player]
    ) -> None:
        countries = {player_id: player.country for player_id, player in players.items()}
        hosts = [host or "?" for host in self._infer_host_countries(results, countries)]
        by_index = ["", *(countries.get(player_id) or "" for player_id in self.player_indexes)]
        player_countries = np.array(by_index, "U3")[fixtures["players"]]
        fixtures["at_home"] = player_countries == np.array(hosts, "U3")[:, None]

    def _infer_host_countries(
        self, results: Sequence[Result], countries: Mapping[str, str | None]
    ) -> list[str | None]:
        """Return each match's host country according to earlier draws, and update the estimates.

        Results files do not give an event's country, but most wild cards go to local players.
        """
        hosts: list[str | None] = []
        for _, same_start_results in groupby(results, _get_event_start):
            wild_card_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
            for result in same_start_results:
                event = result.tournament.casefold()
                hosts.append(self.host_countries.get(event))
                # Counting only losers counts each wild card once.
                if result.loser_entry == "WC" and (country := countries.get(result.loser_id)):
                    wild_card_counts[event][country] += 1
            for event, counts in wild_card_counts.items():
                if event in self.host_countries:
                    counts[self.host_countries[event]] += 1
                country, count = counts.most_common(1)[0]
                if count >= 2:
                    self.host_countries[event] = country
        return hosts


def filter_played(results: Iterable[Result]) -> list[Result]:
    """Remove walkovers, which change no rating."""
    return [result for result in results if result.outcome is not Outcome.WALKOVER]


def filter_ratable(results: Iterable[Result], player_ids: Container[str]) -> list[Result]:
    """Return the played results between two of `player_ids`."""
    return [
        result
        for result in filter_played(results)
        if result.winner_id in player_ids and result.loser_id in player_ids
    ]


def _infer_event_week(stats: Records, fixture: Records, level: Level, match_date: date) -> int:
    """Return the week in which the match's event started; scoreboards give only `match_date`.

    A player who advanced in a recent draw of the same type and surface identifies the event.
    """
    max_days = _MAX_EVENT_DAYS_BY_LEVEL.get(level, _DEFAULT_MAX_EVENT_DAYS)
    candidate_weeks = [
        int(row["week"])
        for row in stats
        if row["matches"]
        and (row["advanced"] or level is Level.FINALS)
        and (row["draw_type"], row["surface"]) == (fixture["draw_type"], fixture["surface"])
        and (match_date - get_monday(int(row["week"]))).days <= max_days
    ]
    match_week, latest_week = get_week_index(match_date), int(stats["week"].max())
    week = max(candidate_weeks, default=match_week)
    # A player with a result in a later week is no longer in that event.
    return week if week >= latest_week else max(match_week, latest_week)
