"""Selects and caches the in-play model of a prior, for live matches and backtests alike."""

from dataclasses import dataclass, replace
from functools import lru_cache

from models.domain.prior import Price, Prior
from models.inplay.beta import BetaModel, compute_opening_mean
from models.inplay.model import InPlayModel, build_elo_model
from models.inplay.netcord import NetcordModel
from models.inplay.parameters import load_inplay_parameters
from models.inplay.score_rates import load_score_rates
from models.inplay.state import OPENING_STATE
from models.parameters.store import ParameterStore
from models.solver.plan import CACHED_FORMATS
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName


def get_inplay_model(
    prior: Prior, match_format: MatchFormat, parameter_store: ParameterStore
) -> InPlayModel:
    """Return the model of `prior`, with the parameters of the season `prior.fitted_until`."""
    build_model = _build_model if match_format in CACHED_FORMATS else _build_model.__wrapped__
    return build_model(_HashablePrior(prior), match_format, parameter_store)


def compute_opening_price(
    prior: Prior, match_format: MatchFormat, parameter_store: ParameterStore
) -> Price:
    """Return the price before the toss."""
    return get_inplay_model(prior, match_format, parameter_store).compute_price(OPENING_STATE)


def compute_opening_probability(prior: Prior) -> float:
    """Return the probability of `compute_opening_price` without building a model."""
    return compute_opening_mean(prior) if prior.model == ModelName.BETA else prior.probability


def replace_prior_probability(prior: Prior, probability: float) -> Prior:
    """Return `prior` with a different price before the toss, such as a market's."""
    # The opening probability is linear in the prior's; `beta` shrinks it toward 0.5.
    prior = replace(prior, contributions={"opening": probability - 0.5}, rates={})
    low, high = (compute_opening_probability(replace(prior, probability=p)) for p in (0.0, 1.0))
    base_probability = min(max((probability - low) / (high - low), 0.0), 1.0)
    return replace(prior, probability=base_probability, version=f"{prior.version}+opening")


def build_average_prior(prior: Prior, parameter_store: ParameterStore) -> Prior:
    """Return `prior` with the rating uncertainty and the serve level of an average match."""
    parameters = load_inplay_parameters(prior.tour, prior.fitted_until, parameter_store)
    return replace(
        prior, log_odds_sd=parameters.mean_log_odds_sd, serve_level=parameters.mean_serve_level
    )


@dataclass(slots=True)
class _HashablePrior:
    """A cache key for a prior, which is unhashable because it contains dictionaries."""

    prior: Prior

    def __hash__(self) -> int:
        return hash(self.prior.probability)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _HashablePrior) and (
            self.prior is other.prior or self.prior == other.prior
        )


@lru_cache(maxsize=1024)
def _build_model(
    key: _HashablePrior, match_format: MatchFormat, parameter_store: ParameterStore
) -> InPlayModel:
    prior = key.prior
    parameters = load_inplay_parameters(prior.tour, prior.fitted_until, parameter_store)
    if prior.model == ModelName.ELO:
        return build_elo_model(prior, match_format)
    if prior.model == ModelName.BETA:
        rates = load_score_rates(prior.tour, prior.fitted_until, match_format, parameter_store)
        return BetaModel(prior, match_format, parameters, rates)
    return NetcordModel(prior, match_format, parameters)
