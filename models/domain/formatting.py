"""Display formats shared by the pages, the API, the command line and alerts."""

from collections.abc import Iterable
from datetime import date
from typing import Protocol

ADVANCE_PROBABILITY_DESCRIPTION = (
    "Player 1's probability of winning or of the opponent retiring. `probability` assumes that the "
    "match is completed. Neither counts a walkover."
)
RATINGS_OUTDATED_DESCRIPTION = (
    "True if the ratings miss more than `NETCORD_MAX_RATINGS_DAYS` of tour play."
)
CONTRIBUTION_LABELS = {
    "opening": "Starting price",
    "ratings": "Ratings",
    "surface": "Surface",
    "form": "Form",
    "other": "Other factors",
    "serve_chances": "Serve probabilities",
    "score": "The score",
    "serving": "Today's serving",
}
"""The label of each term in the explanation of a price, by the term's API name."""


def format_probability(probability: float, digits: int = 0) -> str:
    """Format an undecided outcome's probability as a percentage, never as 0% or 100%."""
    resolution = 10**-digits
    percentage = round(100 * probability, digits)
    if percentage < resolution:
        return f"<{resolution:.{digits}f}%"
    if percentage >= 100:
        return f">{100 - resolution:.{digits}f}%"
    return f"{percentage:.{digits}f}%"


class RatedPlayer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def last_played(self) -> date | None: ...


def format_outdated_ratings(as_of: date, players: Iterable[RatedPlayer]) -> str:
    """Return the warning that accompanies a price built on outdated ratings."""
    last_matches = ", ".join(
        f"{player.name} {player.last_played or 'unknown'}" for player in players
    )
    return f"Outdated ratings: results after {as_of} are missing. Last rated match: {last_matches}."
