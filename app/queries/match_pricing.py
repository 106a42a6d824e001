"""The reader's choice of the model or the starting price with which to view a stored match."""

from pydantic import Field

from app.matches.match import Match
from app.queries.starting_price import StartingPrice, build_opening_prior
from models.domain.prior import Prior
from models.errors import InputError
from models.parameters.store import ParameterStore
from models.tennis.types import CaseInsensitiveEnum, ModelName


class ModelChoice(CaseInsensitiveEnum):
    """A model, or `market`: the match's own model, started from the market's opening price."""

    NETCORD = "netcord"
    ELO = "elo"
    BETA = "beta"
    MARKET = "market"


class MatchPricing(StartingPrice):
    model: ModelChoice | None = Field(
        None,
        description="Defaults to the model that prices the match. `market` starts that model from "
        "the stored market opening. The prices of any other choice were never published or scored.",
    )

    def get_choice(self, published_model: ModelName) -> ModelChoice:
        return self.model or ModelChoice("market" if self.has_starting_price else published_model)

    def select_prior(self, match: Match, parameter_store: ParameterStore) -> Prior:
        """Return the chosen prior, which is the object `match.prior` for the published prices."""
        match_format, choice = match.conditions.format, self.get_choice(match.model)
        prior = match.prior if choice is ModelChoice.MARKET else match.priors[ModelName(choice)]
        if self.has_starting_price or choice is not ModelChoice.MARKET:
            return self.apply_starting_price(prior, match_format, parameter_store)
        if (opening := match.market.opening_probability) is None:
            raise InputError(
                "no market opening is stored for this match: give `odds1` and `odds2`, "
                "or `opening`",
                "model",
            )
        return build_opening_prior(prior, opening, match_format, parameter_store, "model")
