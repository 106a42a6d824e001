"""Quote histories and open matches compared with their markets."""

from collections import defaultdict
from datetime import date, datetime
from typing import Annotated, TypedDict

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, exists, select

from app.matches.events import load_latest_event_id
from app.matches.market_state import USER_SOURCE
from app.matches.store import load_payload
from app.matches.venue_views import MarketView, VenueView
from app.matches.views import MatchPlayerView
from app.queries.fields import Cursor, NextOffset
from app.queries.reader import Reader
from app.settings import Settings
from app.storage.database import Database
from app.storage.tables.markets import quotes
from app.storage.tables.matches import matches
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION
from models.markets.book import (
    compute_capped_kelly_stake,
    get_side_probability,
)
from models.tennis.types import CaseInsensitiveEnum, Level, Origin, Status, Tour

# Built once, because a live match page executes it for every point.
_SELECT_QUOTES = (
    select(*quotes.c["source", "venue", "at", "history_id", "probability", "odds1", "odds2"])
    .where(quotes.c.match_id == bindparam("match_id"))
    .order_by(quotes.c.at)
)


class QuoteRow(TypedDict):
    at: datetime
    history_id: Annotated[
        int, Field(description="The id of the latest history row at that time.", examples=[97])
    ]
    probability: Annotated[
        float | None,
        Field(
            description="Player 1's implied probability; null if the book implies none, or the "
            "venue has stopped quoting.",
            examples=[0.555],
        ),
    ]
    odds: Annotated[
        tuple[float | None, float | None],
        Field(description="Each player's decimal odds, before fees.", examples=[[1.7857, 2.2222]]),
    ]


class QuoteSeries(BaseModel):
    venue: str = Field(examples=["polymarket"])
    source: str = Field(examples=["polymarket"])
    quotes: list[QuoteRow] = Field(description="Oldest first. Each is valid until the next.")


class QuoteHistory(BaseModel):
    lines: list[QuoteSeries] = Field(
        description="One series per venue, longest first. Odds entered by the user are last."
    )


class ValueOrder(CaseInsensitiveEnum):
    START = "start"
    EDGE = "edge"


class ValueMatch(BaseModel):
    """A subset of the fields of `MatchView`, plus `stake`."""

    id: str
    tour: Tour
    tournament: str
    level: Level
    round: str | None
    starts_at: datetime
    has_start_time: bool = True
    players: tuple[MatchPlayerView, MatchPlayerView]
    status: Status
    score: str
    probability: float = Field(description="The model's probability for player 1.", examples=[0.6])
    ratings_as_of: date
    ratings_outdated: bool = Field(False, description=RATINGS_OUTDATED_DESCRIPTION)
    stale: bool
    simulated: bool
    origin: Origin
    market: MarketView
    venues: list[VenueView] = []
    stake: float | None = Field(
        None,
        description="The capped fractional Kelly stake, as a fraction of a bankroll. Null unless "
        "the match is flagged and `stakes` is true.",
        examples=[0.016],
    )


class ValueList(BaseModel):
    matches: list[ValueMatch]
    total: int = Field(description="The number of matches on all pages.")
    flagged: int = Field(description="The number of flagged matches on all pages.")
    min_edge: float = Field(description="The minimum edge of a flagged match.", examples=[0.03])
    cursor: Cursor
    next_offset: NextOffset


def load_quote_history(database: Database, match_id: str) -> QuoteHistory:
    with database.read() as connection:
        load_payload(connection, match_id)  # Raises if the id is unknown or merged.
        return QuoteHistory(lines=load_quote_series(connection, match_id))


def load_quote_series(connection: Connection, match_id: str) -> list[QuoteSeries]:
    """Return one series per venue, in the order of `QuoteHistory.lines`."""
    rows_by_venue: defaultdict[tuple[str, str], list[QuoteRow]] = defaultdict(list)
    rows = connection.execute(_SELECT_QUOTES, {"match_id": match_id})
    for source, venue, at, history_id, probability, odds1, odds2 in rows:
        rows_by_venue[source, venue].append(
            {"at": at, "history_id": history_id, "probability": probability, "odds": (odds1, odds2)}
        )
    return sorted(
        (
            QuoteSeries(venue=venue, source=source, quotes=venue_rows)
            for (source, venue), venue_rows in rows_by_venue.items()
        ),
        key=lambda series: (series.source == USER_SOURCE, -len(series.quotes), series.venue),
    )


def list_value_matches(
    reader: Reader,
    *,
    sort: ValueOrder = ValueOrder.START,
    tour: Tour | None = None,
    flagged: bool = False,
    stakes: bool = False,
    simulated: bool | None = None,
    limit: int = 100,
    offset: int = 0,
) -> ValueList:
    """List the open matches that have a quote. The arguments are those of `/value/matches`."""
    query = select(matches.c.body).where(
        matches.c.simulated == reader.resolve_simulated(simulated),
        ~matches.c.is_over,
        matches.c.merged_into.is_(None),
        exists().where(quotes.c.match_id == matches.c.id),
    )
    if tour:
        query = query.where(matches.c.tour == tour.value)
    with reader.database.read() as connection:
        payloads = connection.scalars(query.order_by(matches.c.starts_at, matches.c.id)).all()
        cursor = load_latest_event_id(connection)
    all_matches = list(map(ValueMatch.model_validate_json, reader.apply_stale_policy(payloads)))
    flagged_matches = [match for match in all_matches if match.market.flagged]
    if stakes:
        for match in flagged_matches:
            match.stake = compute_flag_stake(match, match.market, reader.settings)
    selected_matches = flagged_matches if flagged else all_matches
    if sort is ValueOrder.EDGE:
        selected_matches.sort(key=lambda match: -(match.market.edge or 0))
    end = offset + limit
    return ValueList(
        matches=selected_matches[offset:end],
        total=len(selected_matches),
        flagged=len(flagged_matches),
        min_edge=reader.settings.min_edge,
        cursor=str(cursor),
        next_offset=end if end < len(selected_matches) else None,
    )


def compute_flag_stake(match: ValueMatch, venue: VenueView, settings: Settings) -> float | None:
    """Return the capped fractional Kelly stake of a flagged venue; None for any other."""
    side, cost = venue.side, venue.cost
    if not venue.flagged or side is None or cost is None:
        return None
    # The JSON that release 0.1.0 stored has no `model_probability`.
    probability = get_side_probability(venue.model_probability or match.probability, side)
    return compute_capped_kelly_stake(
        probability, cost, settings.kelly_fraction, settings.kelly_cap
    )
