"""The fitted parameters of pre-match forecasts, which `netcord fit` writes."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from models.parameters.schema import PREMATCH_KIND, ParameterDocument, validate_keys
from models.parameters.store import ParameterStore, open_parameter_file
from models.ratings.arrays import FIXTURE_DTYPE, SURFACES
from models.ratings.beta import RankingGrid
from models.ratings.correction import LinearCorrection, compute_all_features
from models.ratings.kalman import Hyperparameters, stack_hyperparameters
from models.ratings.retirement import DEFAULT_RETIREMENT_WEIGHTS
from models.ratings.state import RatingState
from models.solver.numerics import Floats
from models.tennis.types import Tour

# The filter's hyperparameters, with the initial values of a fit: rounded from fits up to 2013.
POSITIVE_HYPERPARAMETERS = {
    # Each component's standard deviation and time constant. For skill, the deviation is per year.
    "skill_sd": 0.14,
    "youth_sd": 0.29,
    "match_sd": 0.01,
    "newcomer_sd": 1.5,
    "hard_sd": 0.11,
    "clay_sd": 0.3,
    "grass_sd": 0.29,
    "indoor_sd": 0.15,
    "surface_weeks": 1000.0,
    "form_sd": 0.3,
    "form_weeks": 13.0,
    "form_matches": 12.0,
    "streak_sd": 0.16,
    "streak_weeks": 0.73,
    # A layoff of `layoff_weeks` has half of the maximum effect.
    "layoff_weeks": 5.6,
    "layoff_sd": 0.1,
    # The measurement variance of one match, its multipliers, and the bound on the measured lead.
    "noise": 1.3,
    "games_only_noise": 1.5,
    "retired_noise": 1.7,
    "minor_noise": 0.94,
    "max_lead": 8.7,
    # The precision of a ranking as a measurement of skill: a player's first, after a layoff, and
    # after a gap in the results of their circuit.
    "first_rank_precision": 1.8,
    "layoff_rank_precision": 1.0,
    "gap_rank_precision": 3.7,
    # The match log-odds per unit of lead in strength, and its multiplier for best of five.
    "slope": 3.2,
    "best_of_five": 1.7,
}
SIGNED_HYPERPARAMETERS = {
    # The change in skill per year, by age.
    "drift_at_16": 0.46,
    "drift_at_19": 0.14,
    "drift_at_22": 0.05,
    "drift_at_26": -0.03,
    "drift_at_30": -0.06,
    "drift_at_35": -0.13,
    # A newcomer's skill, by draw type. 0 corresponds to about rank 100.
    "newcomer_elite": -0.79,
    "newcomer_tour": -1.1,
    "newcomer_qualifying": -2.5,
    "newcomer_challenger": -1.9,
    "newcomer_itf": -3.0,
    "newcomer_team": -2.8,
    # The effects of a long layoff. A player with few matches has often played a lower circuit.
    "layoff_skill": 0.04,
    "layoff_inexperience": -0.07,
    "layoff_form": -0.38,
    # Its further effect on form: per log(rank / 100), per decade of age, and per recent win rate.
    "layoff_rank": 0.07,
    "layoff_age": -0.12,
    "layoff_win_rate": -0.02,
    # The effects of a ranking that improved during it: on skill, per log ratio, and on form.
    "rank_gain_skill": 0.16,
    "rank_gain_form": 0.06,
    # The effects of a gap in the results of the player's circuit.
    "gap_inexperience": 0.04,
    "gap_form": 0.15,
    "gap_rank_gain_skill": 0.26,
    # The gain in skill per match of a player with few matches.
    "match_inexperience": 0.0,
    # The effects on the streak of a match in the same event, a change of surface, and a home event.
    "match_streak": 0.0,
    "new_surface_streak": -0.04,
    "home_streak": 0.05,
    # The effect on form of playing a match, and of retiring from one.
    "match_form": 0.03,
    "retired_form": -0.09,
    # The skill implied by log(rank / 100), and by its square.
    "rank_slope": -0.45,
    "rank_curvature": -0.04,
    # The lead implied by the margins in serve points, aces and games, and by the win.
    "serve_weight": 5.0,
    "ace_weight": 0.5,
    "games_weight": 0.83,
    "win_weight": 0.12,
    "games_only_weight": 3.3,
    "games_only_win_weight": 0.08,
    "retired_win_weight": 0.26,
    "no_margin_lead": 1.0,
    "length_power": 0.91,
}
INITIAL_HYPERPARAMETERS = POSITIVE_HYPERPARAMETERS | SIGNED_HYPERPARAMETERS

# The values and features that a file of release 0.1.0 lacks.
_ADDED_FILTER_DEFAULTS = {
    "gap_rank_precision": 2.0,
    "gap_inexperience": 0.0,
    "gap_form": 0.0,
    "gap_rank_gain_skill": 0.2,
    "match_inexperience": 0.0,
    "match_streak": 0.0,
    "new_surface_streak": 0.0,
    "home_streak": 0.0,
    "ace_weight": 0.0,
}
_ADDED_FEATURES = ("first_match_residual", "lead_size")

_KEYS = (
    "until", "filter", "serve_averages", "correction", "ranking_grid", "third_set_surplus",
    "retirement",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class PrematchParameters:
    """One tour's parameters."""

    until: date
    """The training data includes no event that started after this date."""
    filter_values: dict[str, float]
    serve_averages: Floats
    """The share of points won on serve, by surface."""
    correction: LinearCorrection
    ranking_grid: RankingGrid
    third_set_surplus: float
    """The long-term mean surplus of `ThirdSetHistory`."""
    retirement_weights: dict[str, float]

    @cached_property
    def hyperparameters(self) -> Hyperparameters:
        return stack_hyperparameters([self.filter_values])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:12]

    def to_json(self) -> dict[str, Any]:
        return {
            "until": self.until.isoformat(),
            "filter": self.filter_values,
            "serve_averages": dict(zip(SURFACES, self.serve_averages.tolist(), strict=True)),
            "correction": self.correction.to_json(),
            "ranking_grid": self.ranking_grid.to_json(),
            "third_set_surplus": self.third_set_surplus,
            "retirement": self.retirement_weights,
        }

    @staticmethod
    def from_json(values: dict[str, Any]) -> PrematchParameters:
        """Raise ValueError for an unknown or missing key or feature name."""
        values = {"retirement": DEFAULT_RETIREMENT_WEIGHTS} | values
        validate_keys(values, _KEYS)
        validate_keys(values["retirement"], DEFAULT_RETIREMENT_WEIGHTS)
        filter_values = _ADDED_FILTER_DEFAULTS | values["filter"]
        validate_keys(filter_values, INITIAL_HYPERPARAMETERS)
        validate_keys(values["serve_averages"], SURFACES)
        correction = LinearCorrection.from_json(values["correction"])
        validate_keys([*correction.scaler.names, *_ADDED_FEATURES], list_feature_names())
        return PrematchParameters(
            date.fromisoformat(values["until"]),
            {name: float(filter_values[name]) for name in INITIAL_HYPERPARAMETERS},
            np.array([values["serve_averages"][surface] for surface in SURFACES], float),
            correction,
            RankingGrid.from_json(values["ranking_grid"]),
            float(values["third_set_surplus"]),
            {name: float(values["retirement"][name]) for name in DEFAULT_RETIREMENT_WEIGHTS},
        )


type PrematchParameterSet = dict[Tour, PrematchParameters]
"""The contents of one file. A user's refit omits a tour that had too few results."""


def load_all_prematch_parameters(
    tour: Tour, parameter_store: ParameterStore
) -> list[PrematchParameters]:
    """Return the tour's parameters from every file, oldest first."""
    paths = parameter_store.list_files(PREMATCH_KIND).values()
    parameter_sets = (_load_parameter_set(path, path.stat().st_mtime_ns) for path in paths)
    return [parameter_set[tour] for parameter_set in parameter_sets if tour in parameter_set]


def load_latest_prematch_parameters(
    tour: Tour, parameter_store: ParameterStore
) -> PrematchParameters:
    return load_all_prematch_parameters(tour, parameter_store)[-1]


def parse_parameter_set(document: ParameterDocument) -> PrematchParameterSet:
    validate_keys(document, list(Tour), allow_missing=True)
    return {Tour(tour): PrematchParameters.from_json(values) for tour, values in document.items()}


@cache
def _load_parameter_set(path: Path, _modified_at_ns: int) -> PrematchParameterSet:
    """The modification time is part of the cache key, so a rewritten file is read again."""
    with open_parameter_file(PREMATCH_KIND, path) as document:
        return parse_parameter_set(document)


@cache
def list_feature_names() -> list[str]:
    """Return the names of the features, by computing them for two newcomers."""
    hyperparameters = stack_hyperparameters([INITIAL_HYPERPARAMETERS])
    matchups = RatingState().build_matchups(np.zeros(1, FIXTURE_DTYPE), hyperparameters)
    return list(compute_all_features(matchups))
