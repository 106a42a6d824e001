"""A starting price that replaces the ratings' forecast: a probability, or a pair of odds."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from models.domain.prior import Prior
from models.errors import InputError, quote_value
from models.inplay.forecast import compute_opening_price, replace_prior_probability
from models.markets.book import remove_margin
from models.markets.odds import parse_odds_pair
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat

_OPENING_TOLERANCE = 1e-9
_OPENING_PATTERN = re.compile(r"(\d*[.,]?\d{1,24}(?:e-\d\d?)?) ?(%)?", re.ASCII)
_MAX_OPENING_LENGTH = 40

_OddsText = Annotated[
    str, Field(description="Decimal, fractional or American odds before the match.")
]


class StartingPrice(BaseModel):
    opening: str = Field(
        "",
        description="Start from this probability for player 1 instead of the ratings: 0.62 or 62%. "
        "Alternatively give `odds1` and `odds2`, whose margin is removed.",
    )
    odds1: _OddsText = ""
    odds2: _OddsText = ""

    @property
    def has_starting_price(self) -> bool:
        return bool((self.opening + self.odds1 + self.odds2).strip())

    def parse_opening(self) -> float | None:
        """Return player 1's probability before the first point, or None if no price is given."""
        opening, odds1, odds2 = self.opening.strip(), self.odds1.strip(), self.odds2.strip()
        if not (odds1 or odds2):
            return _parse_probability(opening) if opening else None
        if opening:
            raise InputError("give either a probability or a pair of odds, not both", "opening")
        if not (odds1 and odds2):
            raise InputError("both players' odds are required", "odds2" if odds1 else "odds1")
        decimal_odds1, decimal_odds2 = parse_odds_pair((odds1, odds2))
        return remove_margin(1 / decimal_odds1, 1 / decimal_odds2)

    def apply_starting_price(
        self, prior: Prior, match_format: MatchFormat, parameter_store: ParameterStore
    ) -> Prior:
        """Return `prior` itself if no price is given."""
        if (opening := self.parse_opening()) is None:
            return prior
        field = "odds1" if self.odds1.strip() else "opening"
        return build_opening_prior(prior, opening, match_format, parameter_store, field)


def build_opening_prior(
    prior: Prior,
    opening: float,
    match_format: MatchFormat,
    parameter_store: ParameterStore,
    field: str,
) -> Prior:
    """Return a prior whose price before the toss is `opening`, or raise InputError for `field`."""
    prior = replace_prior_probability(prior, opening)
    nearest = compute_opening_price(prior, match_format, parameter_store).probability
    if abs(nearest - opening) > _OPENING_TOLERANCE:
        raise InputError(
            f"the {prior.model} model cannot start from a probability of {opening:.6g} in this "
            f"format: its limit is {nearest:.6g}",
            field,
        )
    return prior


def _parse_probability(text: str) -> float:
    # A bare number above 1 could be a percentage or decimal odds, so it is rejected.
    if len(text) <= _MAX_OPENING_LENGTH and (fields := _OPENING_PATTERN.fullmatch(text)):
        probability = float(fields[1].replace(",", ".")) / (100 if fields[2] else 1)
        if 0 < probability < 1:
            return probability
    raise InputError(
        f"opening must be a probability above 0 and below 1, such as 0.62 or 62%, "
        f"got {quote_value(text)}",
        "opening",
    )
