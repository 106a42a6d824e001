"""The fitted parameters of in-play pricing, which `netcord fit --points` writes."""

from dataclasses import MISSING, asdict, dataclass, fields
from datetime import date
from functools import lru_cache
from typing import Any

from models.parameters.schema import INPLAY_KIND, validate_keys
from models.parameters.store import ParameterStore, open_parameter_file
from models.tennis.types import Surface, Tour

PARAMETER_BOUNDS = {
    "mean_serve_level": (-0.2, 0.2),
    "mean_log_odds_sd": (0.01, 10.0),
    "edge_sd": (0.05, 0.4),
    "log_odds_scale": (0.5, 2.0),
    # With a negative weight, winning a point could lower the price.
    "point_weight": (0.0, 3.0),
    "recent_weight": (0.0, 3.0),
    "game_weight": (0.0, 3.0),
    "unknown_server_weight": (0.0, 3.0),
    "drift_sd": (0.0, 0.3),
    "set_lead_edge": (0.0, 0.2),
    "best_of_five_sd_factor": (0.5, 1.5),
    "best_of_five_scale_factor": (0.5, 1.5),
}


@dataclass(frozen=True, slots=True)
class InPlayParameters:
    """One tour's parameters. The edge is half the difference of the two serve log-odds."""

    until: date
    """The last date of the training data."""
    serve_average: dict[Surface, float]
    mean_serve_level: float
    """The mean `Prior.serve_level` of the matches that `serve_average` is computed from."""
    mean_log_odds_sd: float
    """The mean `Prior.log_odds_sd` of the same matches."""
    edge_sd: float
    """The standard deviation of a match's edge around its expectation, at `mean_log_odds_sd`."""
    log_odds_scale: float
    """Multiplies the price's log-odds. Above 1, leads hold more often than the solver predicts."""
    point_weight: float
    """The weight of an observed point in the likelihood. The remainder is short-lived form."""
    recent_weight: float
    """The additional weight of the most recent point."""
    game_weight: float
    """The weight of a hold or break whose points were not observed."""
    unknown_server_weight: float
    """The weight of a game for which neither the points nor the server were observed."""
    # Files from release 0.1.0 lack the fields below. The defaults reproduce that release's prices.
    drift_sd: float = 0.0
    """The standard deviation of a set's edge around the match's."""
    set_lead_edge: float = 0.0
    """Added to the edge of a player who leads in sets."""
    best_of_five_sd_factor: float = 1.0
    """Multiplies `edge_sd` in best of five."""
    best_of_five_scale_factor: float = 1.0
    """Multiplies `log_odds_scale` in best of five."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"until": self.until.isoformat()}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> InPlayParameters:
        """Raise ValueError for an unknown or missing key, or a value outside its bounds."""
        defaults = {field.name: field.default for field in fields(cls)}
        values = {name: value for name, value in defaults.items() if value is not MISSING} | values
        validate_keys(values, defaults)
        validate_keys(values["serve_average"], list(Surface))
        averages = {surface: float(values["serve_average"][surface]) for surface in Surface}
        for surface, average in averages.items():
            if not 0 < average < 1:
                raise ValueError(f"serve_average.{surface} must be in (0, 1), got {average}")
        scalars = {name: float(values[name]) for name in PARAMETER_BOUNDS}
        for name, (low, high) in PARAMETER_BOUNDS.items():
            if not low <= scalars[name] <= high:
                raise ValueError(f"{name} must be in [{low}, {high}], got {scalars[name]}")
        return cls(date.fromisoformat(values["until"]), averages, **scalars)


@lru_cache(maxsize=16)
def load_inplay_parameters(
    tour: Tour, season: int, parameter_store: ParameterStore
) -> InPlayParameters:
    """Return the latest parameters fitted up to `season`, or the oldest if there are none."""
    path = parameter_store.find_file(INPLAY_KIND, season)
    with open_parameter_file(INPLAY_KIND, path) as document:
        validate_keys(document, list(Tour), allow_missing=True)
        return InPlayParameters.from_json(document[tour.value])
