"""Running statistics of each player's career, which are inputs to the next forecast."""

from typing import NamedTuple

import numpy as np

from models.ratings.arrays import CIRCUITS, QUALIFYING_DRAW, SURFACES, TOUR_DRAW, IndependentBatches
from models.solver.numerics import Floats, Ints, Records

DEFAULT_RANK = 1500
"""Used for a player without a ranking."""
ITF_LEVEL_RANK = 500
RECENT_GAMES_DECAY_WEEKS = 4
SEASON_DECAY_ACTIVE_WEEKS = 40
WEEKS_MISSED_WINDOW_MATCHES = 6
RUNNING_MEAN_WINDOW_MATCHES = 15
SERVE_BIAS_WINDOW_MATCHES = 40
SERVE_BIAS_PRIOR_MATCHES = 5
# A rank that changes by both this ratio and this difference within this period is presumed a typo.
MAX_RANK_JUMP_RATIO, MAX_RANK_JUMP, RANK_JUMP_WEEKS = 4, 20, 3
_BLOCK_SIZE = 4000

_LOG_TOUR_CIRCUIT_RANKS = np.log([60, 160])
"""Between these rankings, a player's schedule changes from the tour to Challenger level."""
_LOG_ITF_CIRCUIT_RANKS = np.log([250, ITF_LEVEL_RANK])
"""Between these rankings, it changes from Challenger level to the ITF."""

_ACTIVE_WEEK_FIELDS = tuple(f"{circuit}_active_weeks" for circuit in CIRCUITS)
_FIELD_NAMES = (
    # From the player record.
    "birth_week",  # 0 if unknown.
    "left_handed",
    # The last match.
    "week",
    *_ACTIVE_WEEK_FIELDS,  # The fixture's `active_week_counts`.
    "surface",
    "draw_type",
    "games",
    "retired",
    "champion",
    "wild_card",
    "qualifier",
    "advanced",  # The player won it, and it was not a final.
    # The last event.
    "event_wins",
    "event_games",
    # The last reported official ranking; 0 if there is none.
    "rank",
    "rank_points",
    "rank_week",
    "best_rank",
    "mean_log_rank",
    # Lifetime totals.
    "matches",
    *(f"{surface}_wins" for surface in SURFACES),
    "retirements",
    # Exponentially decaying sums and means.
    "recent_games",
    "season_matches",
    "season_wins",
    "season_retirements",
    "recent_weeks_missed",
    "tour_share",
    "serve_bias_sum",
    "serve_bias_weight",
)
PLAYER_STATS_DTYPE = np.dtype([(name, "f4") for name in _FIELD_NAMES])
_ROW_DTYPE = np.dtype((np.float32, len(_FIELD_NAMES)))
_RANK_DTYPE = np.dtype([(name, "f4") for name in ("rank", "rank_points", "rank_week")])
_MEAN_COLUMNS = tuple(map(_FIELD_NAMES.index, ("mean_log_rank", "tour_share")))
_FIRST_SURFACE_COLUMN = _FIELD_NAMES.index("matches") + 1
_TOTAL_COLUMNS = slice(_FIELD_NAMES.index("matches"), _FIELD_NAMES.index("retirements") + 1)


def is_same_event(stats: Records, fixtures: Records) -> Records:
    """Return whether each player's previous match was in the same event as the fixture."""
    elapsed_weeks = fixtures["week"][:, None] - stats["week"]
    # A Slam's qualifying is a separate draw, one week before the main draw.
    has_qualified = (stats["draw_type"] == QUALIFYING_DRAW) & (stats["advanced"] > 0)
    is_same: Records = (elapsed_weeks <= 0) | (has_qualified & (elapsed_weeks == 1))
    return is_same


class Absence(NamedTuple):
    """The weeks since each player's last match."""

    weeks_missed: Floats
    """Those that have results from the player's circuit."""
    weeks_unrecorded: Floats
    """Those of the tour that have no results from the player's circuit."""


def count_absent_weeks(stats: Records, fixtures: Records) -> Absence:
    active_weeks = _count_active_weeks(stats, fixtures)
    tour_weeks = fixtures["active_week_counts"][:, :1] - stats[_ACTIVE_WEEK_FIELDS[0]]
    gap = tour_weeks - np.maximum(active_weeks, 1)
    return Absence(np.maximum(active_weeks - 1, 0), np.maximum(gap, 0) * (stats["matches"] > 0))


def set_active_week_counts(stats: Records, counts: Ints) -> None:
    """The last axis of `counts` is the circuit."""
    for index, name in enumerate(_ACTIVE_WEEK_FIELDS):
        stats[name] = counts[..., index]


def _count_active_weeks(stats: Records, fixtures: Records) -> Floats:
    """Return the elapsed weeks with results, from the circuits that suit each player's ranking."""
    counts = fixtures["active_week_counts"].astype(np.float32)
    tour, challenger, itf = (
        counts[:, index, None] - stats[name] for index, name in enumerate(_ACTIVE_WEEK_FIELDS)
    )
    log_rank = compute_log_rank(stats)
    below_tour = np.interp(log_rank, _LOG_TOUR_CIRCUIT_RANKS, (0, 1))
    below_challenger = np.interp(log_rank, _LOG_ITF_CIRCUIT_RANKS, (0, 1))
    weeks = tour + below_tour * (challenger - tour) + below_challenger * (itf - challenger)
    elapsed_weeks: Floats = np.maximum(weeks, 0) * (stats["matches"] > 0)
    return elapsed_weeks


def is_itf_level(stats: Records) -> Records:
    """Return whether each player never reached ITF_LEVEL_RANK, and has no recent tour match."""
    best_rank = np.where(stats["best_rank"] > 0, stats["best_rank"], DEFAULT_RANK)
    is_below: Records = (best_rank > ITF_LEVEL_RANK) & (stats["tour_share"] < 0.01)
    return is_below


def compute_log_rank(stats: Records) -> Floats:
    log_rank: Floats = np.log(np.where(stats["rank"] > 0, stats["rank"], DEFAULT_RANK))
    return log_rank


def is_rank_accepted(stats: Records, ranks: Records, weeks: Records) -> Records:
    """Return whether each of `ranks`, reported in `weeks`, replaces the rank in `stats`."""
    low, high = np.minimum(ranks, stats["rank"]), np.maximum(ranks, stats["rank"])
    is_jump = high > np.maximum(MAX_RANK_JUMP_RATIO * low, low + MAX_RANK_JUMP)
    is_recent = weeks - stats["rank_week"] <= RANK_JUMP_WEEKS
    is_accepted: Records = (ranks > 0) & ~(is_jump & is_recent)
    return is_accepted


def compute_season_win_rate(stats: Records) -> Floats:
    """Smooth toward 2 wins in 5, the typical rate of players with few recorded matches."""
    rate: Floats = (stats["season_wins"] + 2) / (stats["season_matches"] + 5)
    return rate


def compute_serve_bias(stats: Records) -> Floats:
    """Return how much each player raises both servers' point rate above the surface average."""
    bias: Floats = stats["serve_bias_sum"] / (stats["serve_bias_weight"] + SERVE_BIAS_PRIOR_MATCHES)
    return bias


def get_surface_wins(stats: Records, fixtures: Records) -> Floats:
    columns = _FIRST_SURFACE_COLUMN + fixtures["surface"][:, None, None]
    return np.take_along_axis(_view_as_floats(stats), columns, axis=2)[..., 0]


def update_player_stats(
    stats: Records, fixtures: Records, outcomes: Records, batches: IndependentBatches
) -> Records:
    """Update `stats` in place, and return both players' statistics before each match.

    `serve_bias_sum` depends on fitted parameters, so it is left to `update_serve_bias`.
    """
    stats_before, table = np.empty((len(fixtures), 2), PLAYER_STATS_DTYPE), _view_as_floats(stats)
    for rows, batch_slices in batches.iterate_blocks(_BLOCK_SIZE):
        block = fixtures.take(rows)
        player_pairs = block["players"].astype(np.intp)
        sequences = _MatchSequences(player_pairs)
        # There are thousands of batches, so they only apply factors that are computed beforehand.
        new = _build_single_match_stats(block, outcomes.take(rows))
        _carry_ranks(stats, new, sequences)
        decay = _compute_decay_factors(sequences.select_previous(stats, new), new, block)
        match_counts = stats["matches"][player_pairs] + sequences.count_matches()
        mean_weights = 1 / np.minimum(match_counts, RUNNING_MEAN_WINDOW_MATCHES)
        new_rows, decay_rows = _view_as_floats(new), _view_as_floats(decay)
        old_rows = np.empty_like(new_rows)
        for batch in batch_slices:
            players, after = player_pairs[batch], new_rows[batch]
            before = table.take(players, 0, old_rows[batch], "clip")
            after += decay_rows[batch] * before
            for column in _MEAN_COLUMNS:
                mean = before[..., column]
                after[..., column] = mean + mean_weights[batch] * (after[..., column] - mean)
            table[players] = after
        _view_as_floats(stats_before)[rows] = old_rows
    return stats_before


def update_serve_bias(
    stats: Records,
    stats_before: Records,
    fixtures: Records,
    outcomes: Records,
    batches: IndependentBatches,
    serve_averages: Floats,
) -> None:
    """Update `serve_bias_sum` in `stats`, and set it in the output of `update_player_stats`."""
    serve_rates = (outcomes["serve_won"] / np.maximum(outcomes["serve_points"], 1)).mean(axis=1)
    excess_rates = (serve_rates - serve_averages[fixtures["surface"]]).astype(np.float32)
    weights = _has_serve_data(outcomes).astype(np.float32)
    sums = stats["serve_bias_sum"]
    for rows, batch_slices in batches.iterate_blocks(_BLOCK_SIZE):
        player_pairs, weight = fixtures["players"][rows].astype(np.intp), weights[rows, None]
        excess, decay = weight * excess_rates[rows, None], 1 - weight / SERVE_BIAS_WINDOW_MATCHES
        divisors = stats_before["serve_bias_weight"][rows] + SERVE_BIAS_PRIOR_MATCHES
        block_before = np.empty((len(rows), 2), np.float32)
        for batch in batch_slices:
            players = player_pairs[batch]
            block_before[batch] = old = sums[players]
            # The observed serve rate includes the opponent's bias, so that is subtracted.
            opponent_bias = weight[batch] * (old / divisors[batch])[:, ::-1]
            sums[players] = excess[batch] + (decay[batch] * old - opponent_bias)
        stats_before["serve_bias_sum"][rows] = block_before


def _has_serve_data(outcomes: Records) -> Records:
    has_data: Records = (outcomes["serve_points"][:, 0] > 0) & ~outcomes["retired"]
    return has_data


def _view_as_floats(stats: Records) -> Floats:
    """Return an unstructured view, which numpy copies much faster than records."""
    view: Floats = stats.view(_ROW_DTYPE)
    return view


def _build_single_match_stats(fixtures: Records, outcomes: Records) -> Records:
    """Return the statistics after each match as if it were both players' first."""
    new = np.zeros((len(fixtures), 2), PLAYER_STATS_DTYPE)
    for name in ("week", "surface", "draw_type"):
        new[name] = fixtures[name][:, None]
    set_active_week_counts(new, fixtures["active_week_counts"][:, None])
    for name in ("rank", "rank_points", "wild_card", "qualifier"):
        new[name] = outcomes[name]
    new["rank_week"] = new["week"]
    games = outcomes["games"].sum(axis=1, keepdims=True)
    new["games"] = new["event_games"] = new["recent_games"] = np.where(games > 0, games, 20)
    new["matches"] = new["season_matches"] = 1
    for name in ("retired", "retirements", "season_retirements"):
        new[name][:, 1] = outcomes["retired"]
    new["champion"][:, 0] = outcomes["final"]
    new["advanced"][:, 0] = ~outcomes["final"]
    new["season_wins"][:, 0] = 1
    for index, surface in enumerate(SURFACES):
        new[f"{surface}_wins"][:, 0] = fixtures["surface"] == index
    is_qualifying = fixtures["draw_type"] == QUALIFYING_DRAW
    new["event_wins"][:, 0] = ~is_qualifying
    new["qualifier"][is_qualifying] = 1
    new["tour_share"] = fixtures["draw_type"][:, None] <= TOUR_DRAW
    new["serve_bias_weight"] = _has_serve_data(outcomes)[:, None]
    return new


class _MatchSequences:
    """Each player's matches in a block. Inputs and outputs have the shape (match, player)."""

    def __init__(self, players: Ints) -> None:
        self.players = players
        self._order = np.argsort(players, axis=None, kind="stable")
        self._inverse_order = np.empty(players.shape, np.intp)
        self._indexes = np.arange(players.size)
        self._inverse_order.put(self._order, self._indexes)
        self._sorted_players = players.take(self._order)
        is_first = np.diff(self._sorted_players, prepend=-1) > 0
        self._first_indexes = np.maximum.accumulate(self._indexes * is_first)

    def count_matches(self) -> Floats:
        """Return the number of the player's matches in the block, up to and including each."""
        counts: Floats = (self._indexes - self._first_indexes + 1).astype(np.float32)
        return counts[self._inverse_order]

    def select_previous(
        self, initial: Records, values: Records, is_included: Records | None = None
    ) -> Records:
        """Return `values` of the previous included match, or else the player's row of `initial`."""
        previous = self._indexes - 1
        if is_included is not None:
            included = np.where(is_included.take(self._order), self._indexes, -1)
            previous[1:] = np.maximum.accumulate(included[:-1])
        has_previous = (previous >= self._first_indexes).take(self._inverse_order)
        selected = values.take(self._order[previous].take(self._inverse_order))
        selected.put(np.flatnonzero(~has_previous), initial.take(self.players[~has_previous]))
        return selected

    def accumulate_minimum(self, values: Floats) -> Floats:
        """Return the player's minimum so far. `values` must be non-negative integers."""
        # Subtracting the offsets makes each player's values lower than those of earlier players.
        offsets = self._first_indexes * (float(values.max(initial=0)) + 1)
        minimums: Floats = np.minimum.accumulate(values.take(self._order) - offsets) + offsets
        return minimums[self._inverse_order]


def _carry_ranks(stats: Records, new: Records, sequences: _MatchSequences) -> None:
    """Replace each missing or rejected rank in `new`, and set the fields that derive from it."""
    fields = list(_RANK_DTYPE.fields or ())
    initial, reported = stats[fields].astype(_RANK_DTYPE), new[fields].astype(_RANK_DTYPE)
    # A rejection changes the rank that the next one is compared with. Rejections are rare, so
    # this converges in a few iterations.
    is_accepted, was_accepted = reported["rank"] > 0, None
    while was_accepted is None or (is_accepted != was_accepted).any():
        previous = sequences.select_previous(initial, reported, is_accepted)
        was_accepted = is_accepted
        is_accepted = is_rank_accepted(previous, reported["rank"], reported["rank_week"])
    for name in fields:
        new[name] = np.where(is_accepted, reported[name], previous[name])
    ranks, old_best = new["rank"], stats["best_rank"][sequences.players]
    best = sequences.accumulate_minimum(np.where(ranks > 0, ranks, ranks.max(initial=0)))
    best = np.minimum(best, ranks)
    new["best_rank"] = np.where((old_best > 0) & (old_best < best), old_best, best)
    new["mean_log_rank"] = compute_log_rank(new)


def _compute_decay_factors(previous: Records, new: Records, fixtures: Records) -> Records:
    """Return, for each field, the factor by which the old value is added to the new one.

    Also set `recent_weeks_missed` in `new`. Only the last-match fields of `previous` are read.
    """
    active_weeks = _count_active_weeks(previous, fixtures)
    new["recent_weeks_missed"] = np.maximum(active_weeks - 1, 0)
    decay = np.zeros(new.shape, PLAYER_STATS_DTYPE)
    decay["birth_week"] = decay["left_handed"] = _view_as_floats(decay)[..., _TOTAL_COLUMNS] = 1
    decay["event_wins"] = decay["event_games"] = same_event = is_same_event(previous, fixtures)
    decay["qualifier"] = same_event * (1 - new["qualifier"])
    elapsed_weeks = np.maximum(new["week"] - previous["week"], 0)
    decay["recent_games"] = np.exp(elapsed_weeks / -RECENT_GAMES_DECAY_WEEKS)
    decay["recent_weeks_missed"] = 1 - 1 / WEEKS_MISSED_WINDOW_MATCHES
    decay["serve_bias_sum"] = 1
    decay["serve_bias_weight"] = 1 - new["serve_bias_weight"] / SERVE_BIAS_WINDOW_MATCHES
    season_decay = np.exp(active_weeks / -SEASON_DECAY_ACTIVE_WEEKS)
    decay["season_matches"] = decay["season_wins"] = decay["season_retirements"] = season_decay
    return decay
