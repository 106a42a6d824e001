"""The valuation of a bet at odds that the user enters."""

from pydantic import BaseModel, Field

from app.settings import Settings
from models.markets.book import (
    compute_capped_kelly_stake,
    compute_expected_value,
    compute_kelly_stake,
)
from models.markets.entered_odds import EnteredOdds
from models.markets.odds import OddsStyle, format_odds


class StakeValuation(BaseModel):
    expected_value: float = Field(description="Expected profit per unit at risk.", examples=[0.14])
    kelly: float = Field(
        description="The full Kelly fraction of a bankroll; 0 if the expected value is negative.",
        examples=[0.1556],
    )
    stake: float = Field(description="The capped fractional Kelly stake.", examples=[0.02])


class BetValuation(StakeValuation):
    """The valuation of backing player 1, after fees and commission."""

    market: float = Field(
        description="The implied probability, with the margin removed proportionally; with lay "
        "odds, the midpoint.",
        examples=[0.5],
    )
    edge: float = Field(description="`probability` minus `market`.", examples=[0.1])
    margin: float = Field(description="The overround of the two best prices.", examples=[0.0526])
    odds: dict[OddsStyle, str] = Field(
        description="`odds1` in each style.",
        examples=[{"decimal": "1.90", "fractional": "9/10", "american": "-111"}],
    )
    lay: StakeValuation | None = Field(
        description="Laying player 1 at `lay1`, if given. Each amount refers to the liability."
    )


def compute_bet_valuation(
    probability: float,
    odds: EnteredOdds,
    settings: Settings,
    *,
    fee_rate: float = 0.0,
    commission: float = 0.0,
) -> BetValuation:
    """Value backing and laying player 1. Without back odds, backing means laying player 2."""
    book = odds.build_book(fee_rate, commission)

    def value_stake(win_probability: float, ask: float) -> StakeValuation:
        cost = book.compute_cost(ask)
        return StakeValuation(
            expected_value=compute_expected_value(win_probability, cost),
            kelly=compute_kelly_stake(win_probability, cost),
            stake=compute_capped_kelly_stake(
                win_probability, cost, settings.kelly_fraction, settings.kelly_cap
            ),
        )

    back_ask, lay_ask = odds.back_asks[0] or odds.lay_asks[0], odds.lay_asks[1]
    # `parse_entered_odds` rejects odds without these.
    assert back_ask is not None and book.probability is not None and book.margin is not None
    return BetValuation(
        **vars(value_stake(probability, back_ask)),
        market=book.probability,
        edge=probability - book.probability,
        margin=book.margin,
        odds={style: format_odds(1 / back_ask, style) for style in OddsStyle},
        lay=value_stake(1 - probability, lay_ask) if lay_ask else None,
    )
