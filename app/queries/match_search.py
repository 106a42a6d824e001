"""Filtered, paged lists of matches: live first, then scheduled, then ended (newest first).

Ended matches can also be sorted by excitement or by comeback.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, case, exists, func, select

from app.matches.events import load_latest_event_id
from app.matches.sort_keys import is_sort_key_pending
from app.matches.store import build_search_terms
from app.storage.tables.matches import match_sort_keys, match_terms, matches
from models.errors import InputError
from models.tennis.types import OPEN_STATUSES, CaseInsensitiveEnum, Level, Status, Tour

MAX_PAGE_SIZE = 500
ENDED_STATUSES = tuple(status for status in Status if status.is_over)
COMMON_TERM_MATCH_COUNT = 10_000
"""From this count on, testing matches in sort order is faster than sorting all of a term's."""

_STATUS_ORDER = case(
    {status.value: index for index, status in enumerate(OPEN_STATUSES)}, value=matches.c.status
)


class MatchSort(CaseInsensitiveEnum):
    DATE = "date"
    EXCITEMENT = "excitement"
    COMEBACK = "comeback"


class SortKey(NamedTuple):
    value: float
    """The column of `match_sort_keys` that the list is sorted by."""
    is_partial: bool


@dataclass(frozen=True, slots=True)
class MatchFilter:
    """`player` and `event` match whole words of a name. Dates are in UTC and inclusive."""

    statuses: tuple[Status, ...] = ()
    tour: Tour | None = None
    level: Level | None = None
    player: str = ""
    player_id: str | None = None
    event: str = ""
    since: date | None = None
    until: date | None = None
    simulated: bool | None = None
    """None selects the default of the `Reader`."""
    limit: int = 100
    offset: int = 0
    sort: MatchSort = MatchSort.DATE
    """Any other than DATE lists only ended matches."""

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"start date {self.since} is after end date {self.until}", "since")
        open_statuses = [status for status in self.statuses if not status.is_over]
        if self.sort is not MatchSort.DATE and open_statuses:
            raise InputError(
                f"sort={self.sort} lists only ended matches, got status={open_statuses[0]}", "sort"
            )


@dataclass(frozen=True, slots=True)
class MatchPage:
    payloads: list[str]
    """The JSON of each match."""
    cursor: int
    next_offset: int | None
    sort_keys: list[SortKey] = field(default_factory=list)
    """One per payload, unless the sort is by date."""
    unsorted_count: int = 0
    """The number of stored matches that this sort omits until their keys are backfilled."""


def list_matches(
    connection: Connection, match_filter: MatchFilter, is_simulated: bool = False
) -> MatchPage:
    """Return stored payloads. `Reader` resolves `is_simulated` and applies the stale policy."""
    if match_filter.sort is not MatchSort.DATE:
        return _list_sorted_matches(connection, match_filter, is_simulated)
    open_query = _build_query(match_filter, is_simulated=is_simulated, is_over=False)
    ended_query = _build_query(match_filter, is_simulated=is_simulated, is_over=True)
    payloads: list[str] = []
    # The extra row shows whether a next page exists.
    row_limit, offset = match_filter.limit + 1, match_filter.offset
    if open_query is not None:
        payloads += connection.scalars(_limit_query(open_query, row_limit, offset))
        if payloads:
            offset = 0
        elif offset:
            count_query = select(func.count()).select_from(open_query.subquery())
            offset -= connection.scalar(count_query) or 0
    if ended_query is not None and len(payloads) < row_limit:
        payloads += connection.scalars(_limit_query(ended_query, row_limit - len(payloads), offset))
    next_offset = match_filter.offset + match_filter.limit if len(payloads) == row_limit else None
    return MatchPage(payloads[: match_filter.limit], load_latest_event_id(connection), next_offset)


def _list_sorted_matches(
    connection: Connection, match_filter: MatchFilter, is_simulated: bool
) -> MatchPage:
    columns, limit, offset = match_sort_keys.c, match_filter.limit, match_filter.offset
    key, terms = columns[match_filter.sort.value], _build_terms(match_filter)
    query = (
        select(columns.match_id, key, columns.is_partial)
        .where(columns.simulated == is_simulated, key.is_not(None))
        .where(*_build_filter_conditions(match_filter, match_sort_keys, columns.starts_at))
    )
    if match_filter.statuses:
        query = query.where(columns.status.in_([status.value for status in match_filter.statuses]))
    order: ColumnElement[float] = key
    if terms and (rare_term := _find_rare_term(connection, terms)):
        terms.remove(rare_term)
        query = query.where(columns.match_id.in_(_select_match_ids(rare_term)))
        order = key + 0  # Prevents a scan of the key's index, in which few rows would match.
    for term in terms or ():
        # Also joining on `starts_at` would make PostgreSQL underestimate the number of rows.
        query = query.where(exists(_select_match_ids(term).filter_by(match_id=columns.match_id)))
    query = query.order_by(order.desc(), columns.match_id.desc())
    rows = [] if terms is None else connection.execute(query.limit(limit + 1).offset(offset)).all()
    key_by_id = {match_id: SortKey(value, partial) for match_id, value, partial in rows[:limit]}
    payload_query = select(matches.c.id, matches.c.body).where(matches.c.id.in_(key_by_id))
    payload_by_id = {row.id: row.body for row in connection.execute(payload_query)}
    return MatchPage(
        payloads=[payload_by_id[match_id] for match_id in key_by_id],
        cursor=load_latest_event_id(connection),
        next_offset=offset + limit if len(rows) > limit else None,
        sort_keys=list(key_by_id.values()),
        unsorted_count=connection.scalar(select(func.count()).where(is_sort_key_pending)) or 0,
    )


def _select_match_ids(term: str) -> Select[str]:
    return select(match_terms.c.match_id).filter_by(term=term)


def _find_rare_term(connection: Connection, terms: list[str]) -> str | None:
    """Return the term with the fewest matches, unless it has `COMMON_TERM_MATCH_COUNT` or more."""

    def count_matches(term: str) -> int:
        query = _select_match_ids(term).limit(COMMON_TERM_MATCH_COUNT)
        return connection.scalar(select(func.count()).select_from(query.subquery())) or 0

    match_count, term = min((count_matches(term), term) for term in terms)
    return term if match_count < COMMON_TERM_MATCH_COUNT else None


# Lists of matches repeat their queries, and building one takes longer than executing it.
@lru_cache(maxsize=64)
def _limit_query(query: Select[str], limit: int, offset: int) -> Select[str]:
    return query.limit(limit).offset(offset)


@lru_cache(maxsize=64)
def _build_query(
    match_filter: MatchFilter, *, is_simulated: bool, is_over: bool
) -> Select[str] | None:
    """Return the query for the ended or the open matches, or None if no row can match."""
    statuses = {status for status in match_filter.statuses or Status if status.is_over == is_over}
    terms = _build_terms(match_filter)
    if not statuses or terms is None:
        return None
    query = select(matches.c.body).where(
        matches.c.simulated == is_simulated, matches.c.merged_into.is_(None)
    )
    starts_at, match_id = matches.c.starts_at, matches.c.id
    if is_over and terms:
        # Scan the index of the most selective term, which is already in date order.
        first_term = match_terms.alias()
        query = query.join(first_term, first_term.c.match_id == match_id)
        query = query.where(first_term.c.term == terms.pop(0))
        starts_at, match_id = first_term.c.starts_at, first_term.c.match_id
    query = query.where(
        *_build_status_conditions(statuses, is_over),
        *(_build_term_condition(term, matches.c.starts_at, matches.c.id) for term in terms),
        *_build_filter_conditions(match_filter, matches, starts_at),
    )
    if is_over:
        return query.order_by(starts_at.desc(), match_id.desc())
    return query.order_by(_STATUS_ORDER, starts_at, match_id)


def _build_terms(match_filter: MatchFilter) -> list[str] | None:
    """Return the search terms, most selective first, or None if the search text has no term."""
    terms = build_search_terms(
        player=match_filter.player, event=match_filter.event, player_id=match_filter.player_id
    )
    if not terms and (match_filter.player.strip() or match_filter.event.strip()):
        return None
    return sorted(terms, key=lambda term: (term.startswith("event:"), -len(term), term))


def _build_filter_conditions(
    match_filter: MatchFilter, table: Table, starts_at: ColumnElement[datetime]
) -> Iterator[ColumnElement[bool]]:
    if match_filter.tour:
        yield table.c.tour == match_filter.tour.value
    if match_filter.level:
        yield table.c.level == match_filter.level.value
    if match_filter.since:
        yield starts_at >= datetime.combine(match_filter.since, time.min, UTC)
    if match_filter.until:
        yield starts_at <= datetime.combine(match_filter.until, time.max, UTC)


def _build_status_conditions(statuses: set[Status], is_over: bool) -> list[ColumnElement[bool]]:
    """Return conditions that exactly one index satisfies, with the rows in date order."""
    if len(statuses) == 1:
        return [matches.c.status == min(statuses).value]
    excluded = [status for status in Status if status.is_over == is_over and status not in statuses]
    return [
        matches.c.is_over == is_over,
        *(matches.c.status != status.value for status in excluded),
    ]


def _build_term_condition(
    term: str, starts_at: ColumnElement[datetime], match_id: ColumnElement[str]
) -> ColumnElement[bool]:
    columns = match_terms.alias().c
    return exists().where(
        columns.term == term, columns.starts_at == starts_at, columns.match_id == match_id
    )
