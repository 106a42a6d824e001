"""Whole tables as CSV rows. Each function yields lazily from one snapshot, in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Date,
    Executable,
    Row,
    String,
    case,
    select,
    type_coerce,
)

from app.matches.history import HistoryRow, load_history
from app.matches.views import MatchView
from app.queries.ledger import LedgerEntry
from app.queries.match_pricing import MatchPricing
from app.queries.matches import load_price_history
from app.queries.ratings import RatingRow, RatingTable
from app.queries.reader import Reader
from app.queries.results import (
    RESULT_VIEW_COLUMNS,
    ResultFilter,
    build_results_query,
    iterate_results_queries,
)
from app.ratings.snapshot import load_bundled_ratings
from app.storage.database import Database
from app.storage.tables.markets import ledger, quotes
from app.storage.tables.matches import matches
from app.storage.tables.results import players, results
from models.tennis.types import Origin, Tour

type CsvRows = Iterator[Sequence[object]]

_FETCH_SIZE = 500
_MATCH_FIELDS = (
    *("tour", "tournament", "level", "round", "qualifying", "surface", "indoor", "format"),
    *("starts_at", "status", "score", "winner", "model_version", "opening", "probability"),
    *("origin", "source"),
)
_QUOTE_FIELDS = ("source", "venue", "at", "history_id", "probability", "odds1", "odds2")
_MATCH_LABELS = ("player1", "player2", "simulated", "match_id", "player1_id", "player2_id")
_RESULT_COLUMN_NAMES = [column.name for column in RESULT_VIEW_COLUMNS]

RESULTS_HEADER = ("winner", "loser", *_RESULT_COLUMN_NAMES)
RATINGS_HEADER = (*RatingRow.model_fields, "tour")
MATCHES_HEADER = (*_MATCH_LABELS, *_MATCH_FIELDS)
# The columns of earlier releases keep their indexes.
PRICES_HEADER = (
    *(name for name in HistoryRow.__annotations__ if name != "restores"),
    *(*_MATCH_LABELS[:3], "restores", *_MATCH_LABELS[3:]),
)
QUOTES_HEADER = (*_QUOTE_FIELDS, *_MATCH_LABELS)
LEDGER_HEADER = (*LedgerEntry.model_fields, "player_id", "opponent_id")


def build_match_conditions(
    tour: Tour | None, since: date | None, until: date | None
) -> list[ColumnElement[bool]]:
    """Return the conditions on `matches` for a tour and a range of UTC start dates."""
    conditions = [matches.c.tour == tour.value] if tour else []
    if since:
        conditions.append(matches.c.starts_at >= datetime.combine(since, time.min, UTC))
    if until:
        conditions.append(matches.c.starts_at <= datetime.combine(until, time.max, UTC))
    return conditions


def iterate_result_rows(
    database: Database, result_filter: ResultFilter, *, in_playing_order: bool = False
) -> CsvRows:
    """`in_playing_order` lists each tour as it is stored, which needs no sort."""
    # SQLite's dates are already ISO text: parsing and formatting them would take seconds.
    columns = [
        type_coerce(column, String) if isinstance(column.type, Date) else column
        for column in RESULT_VIEW_COLUMNS
    ]
    # Access by name is slower, which matters for a million rows.
    winner_index, loser_index = map(_RESULT_COLUMN_NAMES.index, ("winner_id", "loser_id"))
    with database.read() as connection:
        names = dict(connection.execute(select(players.c.id, players.c.name)).all())
        queries = (
            [build_results_query(result_filter).order_by(None).order_by(results.c.id)]
            if in_playing_order
            else iterate_results_queries(connection, result_filter)
        )
        for query in queries:
            for row in _stream_rows(connection, query.with_only_columns(*columns)):
                winner_id, loser_id = row[winner_index], row[loser_index]
                winner = names.get(winner_id) or _find_bundled_name(winner_id)
                yield winner, names.get(loser_id) or _find_bundled_name(loser_id), *row


def build_rating_rows(tables: Iterable[RatingTable]) -> CsvRows:
    return ((*vars(row).values(), table.tour) for table in tables for row in table.ratings)


def iterate_match_rows(database: Database, *conditions: ColumnElement[bool]) -> CsvRows:
    with database.read() as connection:
        for match in _stream_matches(connection, conditions):
            cells = _build_match_labels(match) | match.model_dump(
                mode="json", include=set(_MATCH_FIELDS)
            )
            yield [cells[name] for name in MATCHES_HEADER]


def iterate_price_rows(database: Database, *conditions: ColumnElement[bool]) -> CsvRows:
    with database.read() as connection:
        for match in _stream_matches(connection, conditions):
            yield from _build_price_rows(match, load_history(connection, match.id))


def load_match_price_rows(reader: Reader, match_id: str, pricing: MatchPricing) -> CsvRows:
    history = load_price_history(reader, match_id, 0, pricing).history
    return _build_price_rows(MatchView.model_validate_json(reader.load_payload(match_id)), history)


def load_match_quote_rows(reader: Reader, match_id: str) -> CsvRows:
    reader.load_payload(match_id)  # Raises if the id is unknown or merged.
    return iterate_quote_rows(reader.database, matches.c.id == match_id)


def iterate_quote_rows(database: Database, *conditions: ColumnElement[bool]) -> CsvRows:
    query = select(*quotes.c[_QUOTE_FIELDS]).order_by(quotes.c.source, quotes.c.venue, quotes.c.at)
    with database.read() as connection:
        for match in _stream_matches(connection, conditions):
            labels = _build_match_labels(match).values()
            for source, venue, at, *cells in connection.execute(query.filter_by(match_id=match.id)):
                yield source, venue, at.isoformat(), *cells, *labels


def iterate_ledger_rows(
    database: Database,
    *conditions: ColumnElement[bool],
    origin: Origin | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> CsvRows:
    """Yield the newest entry first."""
    is_first, ids = ledger.c.side == 1, (matches.c.player1_id, matches.c.player2_id)
    query = (
        select(ledger, *(case((is_first, own), else_=other) for own, other in (ids, ids[::-1])))
        .join_from(ledger, matches)
        .where(*conditions, *([ledger.c.origin == origin] if origin else []))
        .order_by(ledger.c.id.desc())
        .limit(limit)
        .offset(offset)
    )
    with database.read() as connection:
        for row in _stream_rows(connection, query):
            entry = LedgerEntry.model_validate(row, from_attributes=True)
            yield *entry.model_dump(mode="json").values(), *row[-2:]


def _find_bundled_name(player_id: str) -> str | None:
    """A scoreboard's result can have a player whom only the snapshot knows."""
    found_players = (load_bundled_ratings(tour).players.get(player_id) for tour in Tour)
    return next((player.name for player in found_players if player), None)


def _stream_rows(connection: Connection, query: Executable) -> Iterator[Row[*tuple[Any, ...]]]:
    with connection.execute(query.execution_options(yield_per=_FETCH_SIZE)) as result:
        for rows in result.partitions():
            yield from rows


def _stream_matches(
    connection: Connection, conditions: Sequence[ColumnElement[bool]]
) -> Iterator[MatchView]:
    query = select(matches.c.body).where(matches.c.merged_into.is_(None), *conditions)
    for row in _stream_rows(connection, query.order_by(matches.c.starts_at, matches.c.id)):
        yield MatchView.model_validate_json(row.body)


def _build_price_rows(match: MatchView, history: Sequence[HistoryRow]) -> CsvRows:
    labels = _build_match_labels(match)
    for row in history:
        cells = {**row, "at": row["at"].isoformat(), **labels}
        yield [cells[name] for name in PRICES_HEADER]


def _build_match_labels(match: MatchView) -> dict[str, object]:
    player1, player2 = match.players
    cells = player1.name, player2.name, match.simulated, match.id, player1.id, player2.id
    return dict(zip(_MATCH_LABELS, cells, strict=True))
