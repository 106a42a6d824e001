"""The parameters of the match page, and the labels and links that depend on them."""

from typing import NamedTuple

from app.matches.views import MatchView
from app.queries.market_tables import MarketGroup
from app.queries.match_pricing import MatchPricing, ModelChoice
from app.queries.outlook import MatchOutlook, MatchOutlookRequest
from app.web.pages.forms import QueryForm
from models.domain.formatting import format_probability


class MatchForm(QueryForm, MatchOutlookRequest):
    markets: MarketGroup = MarketGroup.HANDICAPS


class PricingView(NamedTuple):
    choice: ModelChoice
    """The selected option, even if it cannot be priced."""
    has_price_form: bool
    description: str
    """Names the source of every price on the page, such as `elo model`."""
    pricing_query: dict[str, object]
    """The API parameters that select the same prices."""
    calculator_query: dict[str, object]


def describe_pricing(
    form: MatchForm, match: MatchView, pricing: MatchOutlook, player1_name: str
) -> PricingView:
    choice = form.get_choice(match.model)
    has_price_form = choice is ModelChoice.MARKET or form.has_starting_price
    has_opening = has_price_form and not pricing.published
    model = match.model if pricing.model is ModelChoice.MARKET else pricing.model
    description = f"{model} model"
    if has_opening:
        description += f", started from {format_probability(pricing.opening, 1)} for {player1_name}"
    # The calculator knows only rated players, so it prices any other match from its opening.
    is_rated = all(player.rated for player in match.players)
    player1_id, player2_id = (player.id if is_rated else None for player in match.players)
    calculator_query: dict[str, object] = {
        "player1": player1_id,
        "player2": player2_id,
        "tour": None if is_rated else match.tour,
        "opening": f"{pricing.opening:.6g}" if has_opening or not is_rated else None,
        "surface": match.surface,
        "indoor": "true" if match.indoor else None,
        "model": model,
        "format": match.format,
        "score": match.score,
        "server": pricing.server,
    }
    pricing_fields = set() if pricing.published else set(MatchPricing.model_fields)
    pricing_query = form.model_dump(mode="json", include=pricing_fields)
    return PricingView(choice, has_price_form, description, pricing_query, calculator_query)
