"""Literal priors, for tests that need no ratings."""

from dataclasses import replace

from hypothesis import strategies as st

from models.domain.prior import Prior
from models.tennis.types import ModelName, Surface, Tour


def build_prior(
    model, probability, tour=Tour.ATP, surface=Surface.HARD, fitted_until=2023, **fields
):
    if model is ModelName.BETA:
        fields.setdefault("rates", {"head_to_head": (0.75, 4.0), "form": (0.4, 5.0)})
    return Prior(model, f"{model}-test", fitted_until, tour, surface, probability, **fields)


def swap_prior_players(prior):
    rates = {kind: (1 - rate, count) for kind, (rate, count) in prior.rates.items()}
    return replace(prior, probability=1 - prior.probability, rates=rates)


prior_strategy = st.builds(
    build_prior,
    st.sampled_from(ModelName),
    st.floats(0.002, 0.998),
    st.sampled_from(Tour),
    st.sampled_from(Surface),
    st.sampled_from([2013, 2023]),
    log_odds_sd=st.floats(0, 1.2),
    serve_level=st.floats(-0.08, 0.15),
)
