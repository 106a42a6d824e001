"""The paper ledger: the returns of a one-unit bet on every flag."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Select, case, func, select

from app.queries.fields import NextOffset
from app.storage.database import Database
from app.storage.tables.markets import ledger
from app.storage.tables.matches import matches
from models.markets.settlement import MIN_MATCHES_FOR_INTERVAL, BetStatus, ReturnSums
from models.tennis.types import Origin, Phase, Side

# The amount that a ledger row adds to each mean of `LedgerRecord`. NULL excludes the row.
_AMOUNT_BY_MEASURE = {
    "returns": ledger.c.profit,
    "pre_match": case((ledger.c.phase == Phase.PRE_MATCH.value, ledger.c.profit)),
    "in_play": case((ledger.c.phase == Phase.IN_PLAY.value, ledger.c.profit)),
    "closing_value": ledger.c.closing_value,
}

# The totals are unchanged while these indexed queries return the same rows. They include only the
# bets on ended matches, so a point or a quote does not invalidate them.
_FINGERPRINT_QUERIES = (
    # A new bet may be the first of its origin.
    select(func.max(ledger.c.id)),
    # Settling a match, or correcting its result, gives it the highest revision.
    select(matches.c.revision)
    .where(matches.c.is_over)
    .order_by(matches.c.revision.desc())
    .limit(1),
    # Reverting a result adds an open match, and a merge removes one. IN selects the index.
    select(matches.c.id)
    .where(
        matches.c.simulated.in_([False, True]), ~matches.c.is_over, matches.c.merged_into.is_(None)
    )
    .order_by(matches.c.id),
    # Only scoreboard matches are never deleted.
    select(func.count()).where(ledger.c.origin.in_(set(Origin) - {Origin.SCOREBOARD})),
)


class MeanReturn(BaseModel):
    bets: int = Field(examples=[212])
    matches: int = Field(examples=[171])
    total: float = Field(description="In stake units.", examples=[-8.3])
    mean: float | None = Field(description="Per unit; null without bets.", examples=[-0.039])
    low: float | None = Field(
        description="The lower bound of the 95% confidence interval; null below "
        f"{MIN_MATCHES_FOR_INTERVAL} matches.",
        examples=[-0.21],
    )
    high: float | None = Field(examples=[0.13])


class LedgerRecord(BaseModel):
    """Totals over the matches that have ended."""

    returns: MeanReturn = Field(description="Profit after fees.")
    pre_match: MeanReturn
    in_play: MeanReturn
    closing_value: MeanReturn = Field(
        description="The expected profit of pre-match bets at the venue's last implied probability "
        "before the start."
    )
    no_return: int = Field(description="The number of flags that were missed, void or unresolved.")


class LedgerEntry(BaseModel):
    """One flag. Probabilities, prices and the score are from the backed player's point of view."""

    id: int
    match_id: str
    origin: Origin
    phase: Phase
    side: Side
    player: str = Field(examples=["Jannik Sinner"])
    opponent: str = Field(examples=["Carlos Alcaraz"])
    tournament: str = Field(examples=["Roland Garros"])
    score: str = Field(description="Empty before the match.", examples=["6-4 3-2 30-15"])
    venue: str = Field(examples=["kalshi"])
    flagged_at: datetime
    model: float = Field(description="The model's probability at `flagged_at`.", examples=[0.61])
    model_version: str
    market: float = Field(description="The market's probability at `flagged_at`.", examples=[0.55])
    status: BetStatus
    entered_at: datetime | None = Field(description="The time of the venue's next quote.")
    cost: float | None = Field(
        description="The cost of a share at `entered_at`, including fees.", examples=[0.5772]
    )
    size: float | None = Field(
        description="The stake available at `entered_at`, in dollars.", examples=[840]
    )
    settled_at: datetime | None
    profit: float | None = Field(description="Per unit staked.", examples=[0.7325])
    closing_value: float | None = Field(examples=[-0.012])


class Ledger(BaseModel):
    record: LedgerRecord = Field(description="Scoreboard matches, at prices polled from venues.")
    apart: dict[Origin, LedgerRecord] = Field(
        description="Flags of other origins, which are no evidence of the model's performance."
    )
    entries: list[LedgerEntry] = Field(description="Newest first.")
    next_offset: NextOffset


def load_ledger(
    database: Database, *, origin: Origin = Origin.SCOREBOARD, limit: int = 100, offset: int = 0
) -> Ledger:
    """Return one page of the entries of `origin`, and the totals of every origin."""
    with database.read() as connection:
        entries = _load_entries(connection, origin, limit + 1, offset)
        totals = _load_totals(connection)
    return Ledger(
        record=_build_record(totals.get(Origin.SCOREBOARD, {})),
        apart={
            other_origin: _build_record(totals[other_origin])
            for other_origin in Origin
            if other_origin is not Origin.SCOREBOARD and other_origin in totals
        },
        entries=entries[:limit],
        next_offset=offset + limit if len(entries) > limit else None,
    )


def _load_entries(
    connection: Connection, origin: Origin, limit: int, offset: int
) -> list[LedgerEntry]:
    query = select(ledger).where(ledger.c.origin == origin).order_by(ledger.c.id.desc())
    rows = connection.execute(query.limit(limit).offset(offset)).mappings()
    return [LedgerEntry.model_validate(dict(row)) for row in rows]


def _load_fingerprint(connection: Connection) -> tuple[object, ...]:
    """Read the cache key from the database, so that it detects the writes of any process."""
    results = (tuple(connection.scalars(query)) for query in _FINGERPRINT_QUERIES)
    return connection.engine, *results


@cached(LRUCache(maxsize=1), key=_load_fingerprint, lock=Lock())
def _load_totals(connection: Connection) -> Mapping[str, Mapping[str, Any]]:
    """Return the rows of the totals query by origin. A cache miss scans the whole ledger."""
    return {row.origin: row._asdict() for row in connection.execute(_build_totals_query())}


@cache
def _build_totals_query() -> Select[*tuple[Any, ...]]:
    """Return a query with one row per origin and a column per measure and field of `ReturnSums`.

    The inner query sums by match, because the bets on one match are one sample.
    """
    # Counts the rows that are settled without a profit.
    match_columns = [
        func.count(case((ledger.c.profit.is_(None), ledger.c.settled_at))).label("no_return")
    ]
    for measure, amount in _AMOUNT_BY_MEASURE.items():
        match_columns += [
            func.count(amount).label(f"{measure}_bets"),
            func.sum(amount).label(f"{measure}_total"),
        ]
    by_match = (
        select(ledger.c.origin, *match_columns)
        .group_by(ledger.c.match_id, ledger.c.origin)
        .subquery()
    )
    origin_columns = [func.sum(by_match.c.no_return).label("no_return")]
    for measure in _AMOUNT_BY_MEASURE:
        bets, total = by_match.c[f"{measure}_bets"], by_match.c[f"{measure}_total"]
        aggregates = {
            "match_count": func.count(total),
            "bet_count": func.sum(bets),
            "total": func.sum(total),
            "bet_count_squared": func.sum(bets * bets),
            "cross_product": func.sum(bets * total),
            "total_squared": func.sum(total * total),
        }
        origin_columns += [value.label(f"{measure}_{name}") for name, value in aggregates.items()]
    return select(by_match.c.origin, *origin_columns).group_by(by_match.c.origin)


def _build_record(totals: Mapping[str, Any]) -> LedgerRecord:
    """Convert a row of the totals query, or an empty mapping if the origin has no entries."""
    means = {}
    for measure in _AMOUNT_BY_MEASURE:
        # SUM returns NULL without rows, and PostgreSQL returns a Decimal for integer columns.
        sums = ReturnSums(
            **{
                name: type(default)(totals.get(f"{measure}_{name}") or 0)
                for name, default in ReturnSums._field_defaults.items()
            }
        )
        low, high = sums.interval or (None, None)
        means[measure] = MeanReturn(
            bets=sums.bet_count,
            matches=sums.match_count,
            total=sums.total,
            mean=sums.mean,
            low=low,
            high=high,
        )
    return LedgerRecord(**means, no_return=totals.get("no_return", 0))
