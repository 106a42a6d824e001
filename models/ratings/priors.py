"""Each model's prior from both players' ratings, for live matches and backtests alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from models.domain.prior import Prior
from models.ratings import elo
from models.ratings.arrays import SURFACES
from models.ratings.beta import compute_win_rates
from models.ratings.kalman import FORM, INDOOR, SKILL, STREAK
from models.ratings.matchups import Matchups
from models.ratings.parameters import PrematchParameters
from models.ratings.player_stats import compute_serve_bias
from models.ratings.retirement import compute_retirement_probabilities
from models.solver.advance import compute_opening_exposure
from models.solver.numerics import Floats, compute_logistic
from models.solver.probabilities import compute_win_probabilities, solve_serve_probabilities
from models.tennis.formats import MatchFormat, get_default_format
from models.tennis.scoring import LOVE_ALL
from models.tennis.types import ModelName, Tour

MODEL_REVISION = 2
"""Increment this when the same parameters would give different prices."""
CONTRIBUTION_NAMES = ("ratings", "surface", "form", "other")
MAX_LOG_ODDS = 7.0


def compute_priors(
    model: ModelName,
    tour: Tour,
    matchups: Matchups,
    formats: Sequence[MatchFormat],
    parameters: PrematchParameters,
) -> list[Prior]:
    """Return each match's prior for its first player.

    The win probabilities of `elo` and `beta` ignore `formats`.
    """
    _set_best_of_five(matchups, formats)
    season = parameters.until.year
    build_prior = partial(Prior, model, f"{model}-{MODEL_REVISION}/{season}", season, tour)
    if model is ModelName.ELO:
        priors = _compute_elo_priors(build_prior, matchups)
    elif model is ModelName.BETA:
        priors = _compute_beta_priors(build_prior, matchups, parameters)
    else:
        priors = _compute_netcord_priors(build_prior, matchups, formats, parameters)
    retirements = compute_format_retirement_probabilities(matchups, formats, parameters).tolist()
    return [
        replace(prior, retirement_probabilities=(first, second))
        for prior, (first, second) in zip(priors, retirements, strict=True)
    ]


def compute_netcord_probabilities(
    matchups: Matchups, formats: Sequence[MatchFormat], parameters: PrematchParameters
) -> Floats:
    """Return only the `probability` of each prior of the model `netcord`."""
    _set_best_of_five(matchups, formats)
    return _compute_format_forecasts(matchups, formats, parameters)[0][:, -1]


def compute_format_retirement_probabilities(
    matchups: Matchups, formats: Sequence[MatchFormat], parameters: PrematchParameters
) -> Floats:
    """Return each player's probability of retiring, with shape (match, player).

    `formats` has one item per match, or one for all. A short format scales that of best of three.
    """
    best_of_three_exposure = compute_opening_exposure(get_default_format(3))
    factors = [
        1 if _has_standard_sets(item) else compute_opening_exposure(item) / best_of_three_exposure
        for item in formats
    ]
    probabilities = compute_retirement_probabilities(matchups, parameters.retirement_weights)
    scaled: Floats = probabilities * np.array(factors)[:, None]
    return scaled


def _compute_elo_priors(build_prior: partial[Prior], matchups: Matchups) -> Iterator[Prior]:
    ratings = matchups.elo[..., elo.OVERALL_RATING]
    for surface_index, overall, blended in zip(
        matchups.fixtures["surface"].tolist(),
        elo.compute_expected_score(ratings[:, 0] - ratings[:, 1]).tolist(),
        elo.predict_win_probabilities(matchups.elo).tolist(),
        strict=True,
    ):
        contributions = _compute_contributions([overall, blended])
        yield build_prior(SURFACES[surface_index], blended, contributions=contributions)


def _compute_beta_priors(
    build_prior: partial[Prior], matchups: Matchups, parameters: PrematchParameters
) -> Iterator[Prior]:
    base_probabilities, rates_by_kind = compute_win_rates(matchups, parameters.ranking_grid)
    for surface_index, probability, rates in zip(
        matchups.fixtures["surface"].tolist(),
        base_probabilities.tolist(),
        np.transpose(list(rates_by_kind.values()), (2, 0, 1)).tolist(),
        strict=True,
    ):
        yield build_prior(
            SURFACES[surface_index],
            probability,
            contributions={"ratings": probability - 0.5},
            rates=dict(zip(rates_by_kind, map(tuple, rates), strict=True)),
        )


def _compute_netcord_priors(
    build_prior: partial[Prior],
    matchups: Matchups,
    formats: Sequence[MatchFormat],
    parameters: PrematchParameters,
) -> Iterator[Prior]:
    partial_probabilities, log_odds_sds = _compute_format_forecasts(matchups, formats, parameters)
    for surface_index, probabilities, log_odds_sd, serve_level in zip(
        matchups.fixtures["surface"].tolist(),
        partial_probabilities.tolist(),
        log_odds_sds.tolist(),
        compute_serve_bias(matchups.player_stats).sum(axis=1).tolist(),
        strict=True,
    ):
        yield build_prior(
            SURFACES[surface_index],
            probabilities[-1],
            log_odds_sd,
            contributions=_compute_contributions(probabilities),
            serve_level=serve_level,
        )


def _set_best_of_five(matchups: Matchups, formats: Sequence[MatchFormat]) -> None:
    matchups.fixtures["best_of_five"] = [
        match_format.best_of == 5 and _has_standard_sets(match_format) for match_format in formats
    ]


def _compute_format_forecasts(
    matchups: Matchups, formats: Sequence[MatchFormat], parameters: PrematchParameters
) -> tuple[Floats, Floats]:
    """Return `compute_netcord_forecasts`, converted for each format without standard sets."""
    probabilities, log_odds_sds = compute_netcord_forecasts(matchups, parameters)
    for match_format, indexes in groupby(range(len(formats)), formats.__getitem__):
        for index in () if _has_standard_sets(match_format) else indexes:
            serve_mean = float(parameters.serve_averages[matchups.fixtures["surface"][index]])
            probabilities[index] = [
                _convert_from_best_of_three(probability, serve_mean, match_format)
                for probability in probabilities[index].tolist()
            ]
    return probabilities, log_odds_sds


def compute_netcord_forecasts(
    matchups: Matchups, parameters: PrematchParameters
) -> tuple[Floats, Floats]:
    """Return the probability after each of CONTRIBUTION_NAMES, and the log-odds deviation."""
    components, variance = matchups.estimate
    slope = matchups.estimate.compute_slope(matchups.fixtures, parameters.hyperparameters)
    slope = slope.astype(float)
    first, second = components[:, 0, :, 0].astype(float), components[:, 1, :, 0]
    terms = (first - second) * slope
    log_odds = terms.cumsum(axis=1)[:, [SKILL, INDOOR, max(FORM, STREAK), -1]]
    log_odds[:, -1] += parameters.correction.compute_offsets(matchups, log_odds[:, -1])
    probabilities = compute_logistic(log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
    lead_variances = variance.sum(axis=1)[:, 0]
    lead_sds = np.sqrt(lead_variances)
    log_odds_sds = slope[:, 0] * lead_sds
    weeks = matchups.fixtures["week"]
    sd_factors = matchups.third_sets.compute_sd_factors(weeks, parameters.third_set_surplus)
    return probabilities, log_odds_sds * sd_factors


def _compute_contributions(probabilities: Sequence[float]) -> dict[str, float]:
    """Return the successive differences of `probabilities`, starting from 0.5."""
    steps = zip(CONTRIBUTION_NAMES, probabilities, (0.5, *probabilities), strict=False)
    return {name: after - before for name, after, before in steps}


def _has_standard_sets(match_format: MatchFormat) -> bool:
    """Return whether the format resembles the training data: several full-length sets."""
    return (
        match_format.best_of > 1
        and match_format.regular == get_default_format(3).regular
        and match_format.final.games == match_format.regular.games
    )


def _convert_from_best_of_three(
    probability: float, serve_mean: float, match_format: MatchFormat
) -> float:
    """Return the probability in `match_format` for the serve probabilities that it implies."""
    serve1, serve2 = solve_serve_probabilities(probability, serve_mean, get_default_format(3))
    return compute_win_probabilities(serve1, serve2, match_format, LOVE_ALL, None).match
