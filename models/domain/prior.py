"""The inputs and the output of in-play pricing: prior, evidence and price."""

from dataclasses import dataclass, field
from typing import NamedTuple

from models.tennis.types import ModelName, Pair, Surface, Tour


@dataclass(frozen=True, slots=True)
class Prior:
    """One model's pre-match estimate. It is stored with the match, and frozen when play starts."""

    model: ModelName
    version: str
    """Identifies the model and its parameters, such as `netcord-2/2023`."""
    fitted_until: int
    """The last season of the training data. In-play pricing uses parameters of the same cutoff."""
    tour: Tour
    surface: Surface
    probability: float
    """Player 1's win probability in the match's format; for `beta`, the ranking grid's value."""
    log_odds_sd: float = 0.0
    """The standard deviation of the log-odds of `probability`, scaled to fit recent third sets."""
    contributions: dict[str, float] = field(default_factory=dict)
    """Terms that sum to `probability - 0.5`: ratings, surface, form and other."""
    rates: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For `beta`: player 1's win rate and its pseudo-count, by kind of pre-match evidence."""
    serve_level: float = 0.0
    """The expected offset of both players' serve-point probabilities from the tour average."""
    retirement_probabilities: tuple[float, float] = (0.0, 0.0)
    """Each player's probability of retiring, given that the match starts."""


class Evidence(NamedTuple):
    """The known outcomes on each player's serve. No point or game is counted twice."""

    serve_won: Pair = (0, 0)
    serve_lost: Pair = (0, 0)
    holds: Pair = (0, 0)
    """Service games won whose points were not observed."""
    breaks: Pair = (0, 0)
    """Service games lost whose points were not observed."""
    unknown_server_games: Pair = (0, 0)
    """Games won for which neither the points nor the server are known. Excludes tiebreaks."""
    recent_won: Pair = (0, 0)
    """`serve_won` in thousandths of a point, with exponential decay on each later serve."""
    recent_lost: Pair = (0, 0)
    holds_by_first_server: Pair = (0, 0)
    """For each player, how many `unknown_server_games` were holds if that player served first.

    This is evidence about the server only. It excludes games whose order is unknown.
    """


class Price(NamedTuple):
    """Player 1's match win probability and its interquartile range."""

    probability: float
    low: float
    high: float
