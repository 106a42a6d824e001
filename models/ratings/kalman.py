"""The `netcord` rating: a Kalman filter for each player, which measures winning margins.

A player's strength is the sum of the state components that apply to the match, and a fitted slope
converts a lead in strength to log-odds. Each player has a mean and a covariance over the
components; different players are assumed independent. The last axis of every array is the trial,
so that a fit can evaluate many hyperparameter sets in one pass.

The updates use the shape (component, match, player, trial), with two component axes for a
covariance. NumPy is several times slower if a short axis, such as the components, is innermost.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.ratings.arrays import (
    DRAW_TYPES,
    SURFACES,
    TOUR_DRAW,
    WEEKS_PER_YEAR,
    IndependentBatches,
)
from models.ratings.player_stats import (
    Absence,
    compute_log_rank,
    compute_season_win_rate,
    count_absent_weeks,
    is_same_event,
)
from models.solver.numerics import Floats, Ints, Records, compute_logistic

STATE_COMPONENTS = ("skill", *SURFACES, "indoor", "form", "streak")
SKILL, INDOOR, FORM, STREAK = map(STATE_COMPONENTS.index, ("skill", "indoor", "form", "streak"))
SURFACE_COMPONENTS = slice(1, 1 + len(SURFACES))
STATE_SIZE = len(STATE_COMPONENTS)

ELO_PER_LOG_ODDS = 400 / np.log(10)
ELO_AT_RANK_100 = 1750
SURFACE_SHARES = (0.6, 0.3, 0.1)
"""The approximate share of the calendar of each of SURFACES."""
TOUR_REGULAR_SKILL_SD = 0.21
DEFAULT_AGE_YEARS = 22.0
DRIFT_AGES = (16, 19, 22, 26, 30, 35)
MAX_DRIFT_WEEKS = 156
_TYPICAL_GAME_COUNT = 22
_BLOCK_SIZE = 1000
_WINNER_LOSER_SIGNS = np.array([1, -1], np.float32)

type Hyperparameters = Mapping[str, Floats]
"""The value of each hyperparameter in every trial."""


def stack_hyperparameters(trials: Sequence[Mapping[str, float]]) -> Hyperparameters:
    return {name: np.array([trial[name] for trial in trials], np.float32) for name in trials[0]}


class FilterEstimate(NamedTuple):
    """The filter's estimate of both players before each match."""

    components: Floats
    """Shape (match, player, component, trial); 0 for a component that does not apply."""
    variance: Floats
    """The variance of each player's strength, with shape (match, player, trial)."""

    def compute_log_odds(self, fixtures: Records, params: Hyperparameters) -> Floats:
        log_odds: Floats = self.compute_lead() * self.compute_slope(fixtures, params)
        return log_odds

    def compute_slope(self, fixtures: Records, params: Hyperparameters) -> Floats:
        """Return log-odds per unit of lead. Best of five raises it, and variance lowers it."""
        slope = params["slope"] * params["best_of_five"] ** fixtures["best_of_five"][:, None]
        return _attenuate_slope(slope, self.variance.sum(axis=1))

    def compute_residuals(
        self, fixtures: Records, outcomes: Records, params: Hyperparameters
    ) -> tuple[Floats, Floats]:
        """Return the margin and outcome residuals of winner and loser; 0 for a retirement."""
        margin_residual = _compute_observed_lead(outcomes, params) - self.compute_lead()
        outcome_residual = compute_logistic(-self.compute_log_odds(fixtures, params))
        signs = ~outcomes["retired"][:, None] * _WINNER_LOSER_SIGNS
        return margin_residual * signs, outcome_residual * signs

    def compute_lead(self) -> Floats:
        strength = self.components.sum(axis=2)
        lead: Floats = strength[:, 0] - strength[:, 1]
        return lead


class FilterBlock(NamedTuple):
    """The filter's output for the matches at `rows`."""

    rows: Ints
    estimate_before: FilterEstimate
    mean_after: Floats
    covariance_after: Floats


class _Measurement(NamedTuple):
    """The filter inputs that are derived from finished matches."""

    rank_skill: Floats
    """The skill that the official ranking implies."""
    rank_precision: Floats
    rank_gain: Floats
    """Per component, the gain implied by a ranking that improved through unrecorded matches."""
    lead: Floats
    """The winner's lead in strength, estimated from the margin alone."""
    win_weight: Floats
    noise: Floats


@dataclass(frozen=True)
class KalmanFilter:
    mean: Floats
    covariance: Floats

    @staticmethod
    def create_initial(player_count: int, trial_count: int = 1) -> KalmanFilter:
        return KalmanFilter(
            np.zeros((player_count, STATE_SIZE, trial_count), np.float32),
            np.zeros((player_count, STATE_SIZE, STATE_SIZE, trial_count), np.float32),
        )

    def estimate_players(
        self, fixtures: Records, stats: Records, params: Hyperparameters
    ) -> FilterEstimate:
        """Project both players to the time of each fixture, without changing the filter."""
        mean, covariance = self._load_states(fixtures["players"])
        time_update = _compute_time_update(fixtures, stats, _count_absence(stats, fixtures), params)
        _apply_time_update(mean, covariance, *time_update)
        mask = _build_component_mask(fixtures)
        return _build_estimate(mean, _compute_cross_covariance(covariance, mask), mask)

    def process_matches(
        self,
        fixtures: Records,
        outcomes: Records,
        stats: Records,
        batches: IndependentBatches,
        params: Hyperparameters,
    ) -> Iterator[FilterBlock]:
        """Update the filter in place, recording the estimate before each match's update."""
        for rows, batch_slices in batches.iterate_blocks(_BLOCK_SIZE):
            # For structured arrays, `take` is many times faster than indexing.
            block, block_stats = fixtures.take(rows, 0), stats.take(rows, 0)
            player_pairs, masks = block["players"].astype(np.intp), _build_component_mask(block)
            absence, block_outcomes = _count_absence(block_stats, block), outcomes.take(rows, 0)
            decay, drift, process_noise = _compute_time_update(block, block_stats, absence, params)
            measurement = _build_measurement(block, block_outcomes, block_stats, absence, params)
            means_before, cross_covariances = np.empty_like(decay), np.empty_like(decay)
            means = np.empty((len(rows), 2, *self.mean.shape[1:]), np.float32)
            covariances = np.empty((len(rows), 2, *self.covariance.shape[1:]), np.float32)
            for batch in batch_slices:
                players, mask = player_pairs[batch], masks[:, batch]
                mean, covariance = self._load_states(players)
                _apply_time_update(
                    mean, covariance, decay[:, batch], drift[:, batch], process_noise[:, batch]
                )
                cross_covariance = _compute_cross_covariance(covariance, mask)
                means_before[:, batch], cross_covariances[:, batch] = mean, cross_covariance
                _apply_rank_update(mean, covariance, cross_covariance, measurement, batch)
                _apply_margin_update(mean, covariance, cross_covariance, mask, measurement, batch)
                means[batch] = mean.transpose(1, 2, 0, 3)
                covariances[batch] = covariance.transpose(2, 3, 0, 1, 4)
                self.mean[players], self.covariance[players] = means[batch], covariances[batch]
            estimate = _build_estimate(means_before, cross_covariances, masks)
            yield FilterBlock(rows, estimate, means, covariances)

    def _load_states(self, players: Ints) -> tuple[Floats, Floats]:
        """Return copies of the mean and covariance of `players`, with the component axes first."""
        mean, covariance = self.mean.take(players, 0), self.covariance.take(players, 0)
        return mean.transpose(2, 0, 1, 3).copy(), covariance.transpose(2, 3, 0, 1, 4).copy()


def compute_age(stats: Records, fixtures: Records) -> Floats:
    """Return ages in years.

    Scoreboards report no birth date, so a newcomer gets DEFAULT_AGE_YEARS in backtests too.
    """
    years = (fixtures["week"][:, None] - stats["birth_week"]) / WEEKS_PER_YEAR
    is_known = (stats["birth_week"] > 0) & (stats["matches"] > 0)
    age: Floats = np.where(is_known, np.clip(years, 14, 42), DEFAULT_AGE_YEARS)
    return age


def compute_display_ratings(
    mean: Floats, covariance: Floats, params: Hyperparameters
) -> tuple[Floats, Floats]:
    """Return Elo-scale ratings and standard deviations: overall, then per outdoor surface."""
    weights = np.zeros((1 + len(SURFACES), STATE_SIZE), np.float32)
    weights[:, [SKILL, FORM]] = 1
    weights[0, SURFACE_COMPONENTS] = SURFACE_SHARES
    weights[1:, SURFACE_COMPONENTS] = np.eye(len(SURFACES))
    outer_weights = (weights[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)
    variance = np.tensordot(covariance.reshape(*mean.shape[:-2], STATE_SIZE**2), outer_weights.T, 1)
    # For two tour regulars in a best-of-three, a rating difference means the same as in Elo.
    typical_variance = 2 * (
        params["form_sd"] ** 2 + params["streak_sd"] ** 2 + TOUR_REGULAR_SKILL_SD**2
    )
    scale = ELO_PER_LOG_ODDS * _attenuate_slope(params["slope"], typical_variance)
    rating = ELO_AT_RANK_100 + scale * np.tensordot(mean[..., 0], weights.T, 1)
    return rating, scale * np.sqrt(np.maximum(variance, 0))


def _attenuate_slope(slope: Floats, variance: Floats) -> Floats:
    """Apply the probit approximation to a logistic curve averaged over a normal distribution."""
    attenuated: Floats = slope / np.sqrt(1 + np.pi / 8 * slope**2 * variance)
    return attenuated


def _build_component_mask(fixtures: Records) -> Floats:
    """Return 1 for each state component that applies to the fixture, and 0 for the others."""
    mask = np.ones((STATE_SIZE, len(fixtures), 1), np.float32)
    mask[SURFACE_COMPONENTS, :, 0] = fixtures["surface"] == np.arange(len(SURFACES))[:, None]
    mask[INDOOR, :, 0] = fixtures["indoor"]
    return mask.repeat(2, axis=2)[..., None]


def _compute_cross_covariance(covariance: Floats, mask: Floats) -> Floats:
    """Return each component's covariance with the player's strength in this match."""
    cross_covariance: Floats = np.add.reduce(covariance * mask[:, None])
    return cross_covariance


def _build_estimate(mean: Floats, cross_covariance: Floats, mask: Floats) -> FilterEstimate:
    components = mean * mask
    return FilterEstimate(components.transpose(1, 2, 0, 3), np.add.reduce(cross_covariance * mask))


def _count_absence(stats: Records, fixtures: Records) -> Absence:
    """Return `count_absent_weeks` with a trial axis."""
    counts = count_absent_weeks(stats, fixtures)
    return Absence(*(weeks.astype(np.float32)[..., None] for weeks in counts))


def _compute_time_update(
    fixtures: Records, stats: Records, absence: Absence, params: Hyperparameters
) -> tuple[Floats, Floats, Floats]:
    """Return each component's decay, drift and process noise since the player's last match."""
    is_newcomer = (stats["matches"] == 0)[..., None]
    weeks = np.maximum(fixtures["week"][:, None] - stats["week"], 0).astype(np.float32)[..., None]
    time_constants = ["surface_weeks"] * (len(SURFACES) + 1) + ["form_weeks", "streak_weeks"]
    decay = np.ones((STATE_SIZE, *stats.shape, len(params["slope"])), np.float32)
    exponents = weeks / np.stack([params[name] for name in time_constants])[:, None, None]
    # The bound prevents products of decay factors from becoming subnormal floats, which are slow.
    decay[1:] = np.exp(-np.minimum(exponents, 15))
    stationary_variance = np.stack([params[f"{name}_sd"] ** 2 for name in STATE_COMPONENTS])
    process_noise = (1 - decay**2) * stationary_variance[:, None, None]
    decay[FORM] *= np.exp(-1 / params["form_matches"])

    years = np.minimum(weeks, MAX_DRIFT_WEEKS) / np.float32(WEEKS_PER_YEAR)
    age = compute_age(stats, fixtures).astype(np.float32)
    age_basis = [np.interp(age, DRIFT_AGES, row) for row in np.eye(len(DRIFT_AGES))]
    drift_by_age = np.stack([params[f"drift_at_{knot}"] for knot in DRIFT_AGES])
    annual_drift = np.stack(age_basis, axis=-1).astype(np.float32) @ drift_by_age
    youth = np.exp((18 - age) / 4)[..., None]
    weeks_missed, weeks_unrecorded = absence
    layoff = weeks_missed**2 / (weeks_missed**2 + params["layoff_weeks"] ** 2)
    gap = weeks_unrecorded / (weeks_unrecorded + 10)
    inexperience = 1 / (1 + stats["matches"][..., None] / 20)
    skill_by_draw_type = np.stack([params[f"newcomer_{name}"] for name in DRAW_TYPES])
    initial_skill = skill_by_draw_type[fixtures["draw_type"], None]

    drift = np.zeros_like(decay)
    layoff_skill = layoff * (params["layoff_skill"] + params["layoff_inexperience"] * inexperience)
    learning = inexperience * (params["match_inexperience"] + gap * params["gap_inexperience"])
    skill_drift = years * annual_drift + layoff_skill + learning
    drift[SKILL] = np.where(is_newcomer, initial_skill, skill_drift)
    drift[FORM] = layoff * _compute_layoff_form(stats, age, params) + params["match_form"]
    drift[FORM] += stats["retired"][..., None] * params["retired_form"]
    drift[FORM] += gap * params["gap_form"]
    drift[STREAK] = _compute_streak_drift(fixtures, stats, params)
    skill_noise = years * (params["skill_sd"] ** 2 + youth * params["youth_sd"] ** 2)
    skill_noise += layoff * params["layoff_sd"] ** 2 + params["match_sd"] ** 2
    process_noise[SKILL] = np.where(is_newcomer, params["newcomer_sd"] ** 2, skill_noise)
    return decay, drift, process_noise


def _compute_layoff_form(stats: Records, age: Floats, params: Hyperparameters) -> Floats:
    """Return the change in form after a long layoff.

    An absent top-ranked or older player is probably injured; others often play a lower circuit.
    """
    features = {
        "layoff_rank": compute_log_rank(stats) - np.log(100),
        "layoff_age": (age - 25) / 10,
        "layoff_win_rate": compute_season_win_rate(stats) - 0.45,
    }
    return _combine_features(features, params) + params["layoff_form"]


def _compute_streak_drift(fixtures: Records, stats: Records, params: Hyperparameters) -> Floats:
    same_event, has_played = is_same_event(stats, fixtures), stats["matches"] > 0
    features = {
        "match_streak": same_event,
        "new_surface_streak": has_played & (stats["surface"] != fixtures["surface"][:, None]),
        "home_streak": has_played & fixtures["at_home"] & ~same_event,
    }
    return _combine_features(features, params)


def _combine_features(features: Mapping[str, Records], params: Hyperparameters) -> Floats:
    """Return the sum of each feature times the hyperparameter of its name."""
    weights = np.stack([params[name] for name in features])
    total: Floats = np.stack(list(features.values()), axis=-1, dtype=np.float32) @ weights
    return total


def _apply_time_update(
    mean: Floats, covariance: Floats, decay: Floats, drift: Floats, process_noise: Floats
) -> None:
    mean *= decay
    mean += drift
    covariance *= decay[:, None] * decay
    flattened = covariance.reshape(STATE_SIZE**2, *mean.shape[1:])
    flattened[:: STATE_SIZE + 1] += process_noise  # The diagonal.


def _build_measurement(
    fixtures: Records, outcomes: Records, stats: Records, absence: Absence, params: Hyperparameters
) -> _Measurement:
    log_rank = np.log(np.maximum(outcomes["rank"], 1) / 100)[..., None]
    rank_skill = log_rank * (params["rank_slope"] + log_rank * params["rank_curvature"])
    # A ranking adds information only to the extent that it reflects unrecorded matches.
    weeks_missed, weeks_unrecorded = absence
    precision = params["layoff_rank_precision"] * weeks_missed / (weeks_missed + 20)
    precision += params["gap_rank_precision"] * weeks_unrecorded / (weeks_unrecorded + 20)
    precision = np.where((stats["rank"] == 0)[..., None], params["first_rank_precision"], precision)

    has_serve_data = outcomes["serve_points"][:, :1] > 0
    game_count = outcomes["games"].sum(axis=1, keepdims=True)
    is_retirement = outcomes["retired"][:, None]
    noise = np.where(has_serve_data, params["noise"], params["games_only_noise"])
    noise = noise * (_TYPICAL_GAME_COUNT / np.maximum(game_count, 6)) ** params["length_power"]
    noise = noise * np.where(is_retirement, params["retired_noise"], 1)
    noise = noise * np.where(fixtures["draw_type"][:, None] > TOUR_DRAW, params["minor_noise"], 1)
    win_weight = np.where(has_serve_data, params["win_weight"], params["games_only_win_weight"])
    return _Measurement(
        rank_skill=rank_skill,
        rank_precision=precision * (outcomes["rank"] > 0)[..., None],
        rank_gain=_compute_rank_gain(outcomes, stats, weeks_missed, weeks_unrecorded, params),
        lead=_compute_observed_lead(outcomes, params),
        win_weight=np.where(is_retirement, params["retired_win_weight"], win_weight),
        noise=noise,
    )


def _compute_rank_gain(
    outcomes: Records,
    stats: Records,
    weeks_missed: Floats,
    weeks_unrecorded: Floats,
    params: Hyperparameters,
) -> Floats:
    has_improved = (outcomes["rank"] > 0) & (outcomes["rank"] < stats["rank"])
    log_ratio = np.log(np.where(has_improved, stats["rank"] / np.maximum(outcomes["rank"], 1), 1))
    absence = weeks_missed / (weeks_missed + 6)
    gain = np.zeros((STATE_SIZE, *stats.shape, len(params["slope"])), np.float32)
    gap = weeks_unrecorded / (weeks_unrecorded + 6)
    skill_gain = absence * params["rank_gain_skill"] + gap * params["gap_rank_gain_skill"]
    gain[SKILL] = log_ratio[..., None] * skill_gain
    gain[FORM] = absence * has_improved[..., None] * params["rank_gain_form"]
    return gain


def _compute_observed_lead(outcomes: Records, params: Hyperparameters) -> Floats:
    serve_points, games = outcomes["serve_points"], outcomes["games"]
    serve_rates = outcomes["serve_won"] / np.maximum(serve_points, 1)
    game_count = games.sum(axis=1, keepdims=True)
    serve_margin = serve_rates[:, :1] - serve_rates[:, 1:]
    games_margin = (games[:, :1] - games[:, 1:]) / np.maximum(game_count, 1)
    ace_rates = outcomes["aces"] / np.maximum(serve_points, 1)
    serve_lead = params["serve_weight"] * serve_margin
    serve_lead += params["ace_weight"] * (ace_rates[:, :1] - ace_rates[:, 1:])
    lead = np.where(
        serve_points[:, :1] > 0,
        serve_lead + params["games_weight"] * games_margin,
        params["games_only_weight"] * games_margin,
    )
    lead = params["max_lead"] * np.tanh(lead / params["max_lead"])
    return np.where(game_count > 0, lead, params["no_margin_lead"])


def _apply_rank_update(
    mean: Floats,
    covariance: Floats,
    cross_covariance: Floats,
    measurement: _Measurement,
    batch: slice,
) -> None:
    mean += measurement.rank_gain[:, batch]
    precision, skill_row = measurement.rank_precision[batch], covariance[SKILL]
    gain = skill_row * (precision / (1 + precision * skill_row[SKILL]))
    mean += gain * (measurement.rank_skill[batch] - mean[SKILL])
    covariance -= gain[:, None] * skill_row
    cross_covariance -= gain * cross_covariance[SKILL]


def _apply_margin_update(
    mean: Floats,
    covariance: Floats,
    cross_covariance: Floats,
    mask: Floats,
    measurement: _Measurement,
    batch: slice,
) -> None:
    match_mask = mask[:, :, 0]
    expected_lead = np.add.reduce((mean[:, :, 0] - mean[:, :, 1]) * match_mask)
    variance = np.add.reduce((cross_covariance[:, :, 0] + cross_covariance[:, :, 1]) * match_mask)
    win_term = measurement.win_weight[batch] * compute_logistic(-expected_lead)
    innovation = measurement.lead[batch] - expected_lead + win_term
    innovation_variance = variance + measurement.noise[batch]
    gain = cross_covariance / innovation_variance[:, None].repeat(2, axis=1)
    mean += gain * (_WINNER_LOSER_SIGNS[:, None] * innovation[:, None])
    covariance -= gain[:, None] * cross_covariance
