"""Routes for bet valuation, market quotes and the paper ledger."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict, Field, StrictBool, StrictFloat, StrictInt

from app.markets.evaluation import MAX_VENUE_NAME_LENGTH
from app.markets.user_quotes import UserPrice, build_user_quote
from app.matches.views import MatchView
from app.queries.exports import (
    LEDGER_HEADER,
    QUOTES_HEADER,
    iterate_ledger_rows,
    load_match_quote_rows,
)
from app.queries.fields import RequestBody, VisibleText
from app.queries.ledger import Ledger, load_ledger
from app.queries.markets import (
    QuoteHistory,
    ValueList,
    ValueOrder,
    list_value_matches,
    load_quote_history,
)
from app.queries.match_pricing import MatchPricing
from app.queries.side_markets import SideMarketList, load_side_markets
from app.queries.valuation import BetValuation, compute_bet_valuation
from app.web.dependencies import (
    MAX_OFFSET,
    Limit,
    MatchId,
    Offset,
    ReaderDep,
    RequireToken,
    ServiceDep,
    SimulatedFilter,
)
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response, build_json_response
from models.domain.quote import Settlement
from models.markets.book import MAX_COMMISSION
from models.markets.entered_odds import OddsText, parse_entered_odds
from models.markets.odds import MAX_ODDS_LENGTH, OddsStyle
from models.tennis.types import Origin, Tour

router = APIRouter(tags=["value"])

MAX_FEE_RATE = 0.5
MAX_PLAYER_LENGTH = 100
MAX_STAKE_SIZE = 1e12

_ODDS_DESCRIPTION = "Decimal (`2.5`), fractional (`6/4`) or American (`+150`, `-200`)."
_STYLE_DESCRIPTION = "Required only for American odds without a sign."
_FEE_RATE_DESCRIPTION = "An exchange's fee at price `p` is `fee_rate * p * (1 - p)`."
_COMMISSION_DESCRIPTION = "The fraction of winnings that an exchange retains: 0.05 for 5%."
_LAY_DESCRIPTION = "An exchange's odds for laying the player. They can replace the opponent's odds."

_OddsText = Annotated[
    str, Query(max_length=MAX_ODDS_LENGTH, description=_ODDS_DESCRIPTION, examples=["1.9"])
]
_LayText = Annotated[
    str, Query(max_length=MAX_ODDS_LENGTH, description=_LAY_DESCRIPTION, examples=["1.92"])
]
_OddsValue = Annotated[str, Field(max_length=MAX_ODDS_LENGTH)] | StrictFloat | None
_LedgerOrigin = Annotated[
    Origin, Query(description="`record` covers `scoreboard`. User odds count as `pushed`.")
]


class UserPriceRequest(RequestBody):
    player: (
        Annotated[StrictInt, Field(ge=1, le=2)]
        | Annotated[str, Field(max_length=MAX_PLAYER_LENGTH)]
    ) = Field(description="A name, an id, or 1 or 2 in the match's order.", examples=["Sinner"])
    odds: _OddsValue = Field(None, description=_ODDS_DESCRIPTION, examples=["4/6"])
    lay: _OddsValue = Field(None, description=_LAY_DESCRIPTION, examples=[1.7])
    size: float | None = Field(None, ge=0, le=MAX_STAKE_SIZE, description="The available stake.")

    def build_price(self) -> UserPrice:
        odds, lay = ("" if value is None else str(value) for value in (self.odds, self.lay))
        return UserPrice(self.player, odds, self.size, lay)


class UserQuoteRequest(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"prices": [{"player": 1, "odds": "4/6"}, {"player": 2, "odds": "+130"}]}]
        },
    )

    prices: list[UserPriceRequest] = Field(
        min_length=1,
        max_length=2,
        description="One price per player, in any order, or one player's `odds` and `lay`.",
    )
    style: OddsStyle | None = Field(None, description=_STYLE_DESCRIPTION)
    venue: Annotated[str, Field(max_length=MAX_VENUE_NAME_LENGTH), VisibleText] = Field(
        "own odds", description="A later quote with the same venue replaces this one."
    )
    settlement: Settlement = Field(
        Settlement.VOID_BEFORE_A_SET, description="The rule for a retirement or walkover."
    )
    fee_rate: float = Field(0.0, ge=0, le=MAX_FEE_RATE, description=_FEE_RATE_DESCRIPTION)
    commission: float = Field(0.0, ge=0, le=MAX_COMMISSION, description=_COMMISSION_DESCRIPTION)
    opening: StrictBool = Field(
        False,
        description="Store the odds as the match's starting price, also during play. They set "
        "`market.opening`, and raise no flag.",
    )


@router.get("/value", summary="Compute edge, expected value and Kelly stake for any odds")
async def get_value(
    reader: ReaderDep,
    probability: Annotated[
        float, Query(ge=0, le=1, description="Player 1's win probability.", examples=[0.6])
    ],
    odds1: _OddsText,
    odds2: _OddsText = "",
    lay1: _LayText = "",
    lay2: _LayText = "",
    style: Annotated[OddsStyle | None, Query(description=_STYLE_DESCRIPTION)] = None,
    fee_rate: Annotated[
        float, Query(ge=0, le=MAX_FEE_RATE, description=_FEE_RATE_DESCRIPTION)
    ] = 0.0,
    commission: Annotated[
        float, Query(ge=0, le=MAX_COMMISSION, description=_COMMISSION_DESCRIPTION)
    ] = 0.0,
) -> BetValuation:
    odds = parse_entered_odds(
        OddsText(_restore_plus_sign(odds1), _restore_plus_sign(lay1), "odds1", "lay1"),
        OddsText(_restore_plus_sign(odds2), _restore_plus_sign(lay2), "odds2", "lay2"),
        style,
    )
    return compute_bet_valuation(
        probability, odds, reader.settings, fee_rate=fee_rate, commission=commission
    )


@router.get("/value/matches", summary="List live and scheduled matches with their markets")
def get_value_matches(
    reader: ReaderDep,
    sort: Annotated[
        ValueOrder, Query(description="A large edge may reflect information that the model lacks.")
    ] = ValueOrder.START,
    tour: Tour | None = None,
    flagged: Annotated[bool, Query(description="List only flagged matches.")] = False,
    stakes: Annotated[bool, Query(description="Add a Kelly stake to flagged matches.")] = False,
    simulated: SimulatedFilter = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> ValueList:
    return list_value_matches(
        reader,
        sort=sort,
        tour=tour,
        flagged=flagged,
        stakes=stakes,
        simulated=simulated,
        limit=limit,
        offset=offset,
    )


@router.get("/matches/{match_id}/quotes", summary="Get a match's quote history")
def get_quotes(reader: ReaderDep, match_id: MatchId) -> QuoteHistory:
    return load_quote_history(reader.database, match_id)


@router.get(
    "/matches/{match_id}/quotes.csv", summary="Export a quote history as CSV", **CSV_ROUTE_OPTIONS
)
def get_quotes_csv(reader: ReaderDep, match_id: MatchId) -> Response:
    rows = load_match_quote_rows(reader, match_id)
    return build_csv_response(f"netcord-{match_id}-quotes.csv", QUOTES_HEADER, rows)


@router.get(
    "/matches/{match_id}/side-markets",
    summary="Compare a match's totals, handicap and set-winner markets with the model",
)
def get_side_markets(
    reader: ReaderDep, match_id: MatchId, pricing: Annotated[MatchPricing, Query()]
) -> SideMarketList:
    return load_side_markets(reader, match_id, pricing)


@router.post(
    "/matches/{match_id}/quotes",
    summary="Add your own odds to a match",
    dependencies=[RequireToken],
    response_model=MatchView,
)
async def post_quote(
    service: ServiceDep, reader: ReaderDep, match_id: MatchId, body: UserQuoteRequest
) -> Response:
    """Returns the match after the commit. Flags at these odds are excluded from `record`."""
    quote = build_user_quote(
        await asyncio.to_thread(reader.load_match, match_id),
        [price.build_price() for price in body.prices],
        style=body.style,
        venue=body.venue,
        settlement=body.settlement,
        fee_rate=body.fee_rate,
        commission=body.commission,
        is_opening=body.opening,
        aliases=reader.ratings.aliases,
    )
    return build_json_response(await service.pipeline.submit_user_quote(match_id, quote))


@router.get("/ledger", summary="Get the paper ledger and its totals")
def get_ledger(
    reader: ReaderDep,
    origin: _LedgerOrigin = Origin.SCOREBOARD,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Ledger:
    return load_ledger(reader.database, origin=origin, limit=limit, offset=offset)


@router.get("/ledger.csv", summary="Export the ledger as CSV", **CSV_ROUTE_OPTIONS)
def get_ledger_csv(
    reader: ReaderDep,
    origin: _LedgerOrigin = Origin.SCOREBOARD,
    limit: Annotated[
        int | None, Query(ge=1, le=MAX_OFFSET, description="Defaults to every entry.")
    ] = None,
    offset: Offset = 0,
) -> Response:
    rows = iterate_ledger_rows(reader.database, origin=origin, limit=limit, offset=offset)
    return build_csv_response("netcord-ledger.csv", LEDGER_HEADER, rows)


def _restore_plus_sign(text: str) -> str:
    """Undo the URL decoding of an unescaped `+`, so that `+150` is not parsed as decimal odds."""
    digits = text[1:]
    is_american = text.startswith(" ") and digits.isdecimal() and len(digits) >= 3
    return f"+{digits}" if is_american else text
