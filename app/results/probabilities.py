"""Store the pre-match probability of each result."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.results.table import IdRange, get_start_range, refresh_summaries
from app.storage.database import Database, Lock
from app.storage.tables.results import results

type ResultKey = tuple[object, ...]

_KEY_FIELDS = ("winner_id", "loser_id", "date", "round", "score")
_ROWS_PER_TRANSACTION = 5000
# Separate passes over the same results can differ by rounding.
_TOLERANCE = 1e-7
# `winner_id` guards against a scoreboard's correction since the row was read.
_SQLITE_UPDATE = "UPDATE results SET winner_probability = ? WHERE id = ? AND winner_id = ?"
_POSTGRES_UPDATE = (
    "UPDATE results SET winner_probability = probability "
    "FROM unnest(%s::float8[], %s::bigint[], %s::text[]) AS changes(probability, row_id, winner) "
    "WHERE id = row_id AND winner_id = winner"
)

get_result_key = attrgetter(*_KEY_FIELDS)


class _Change(NamedTuple):
    probability: float | None
    result_id: int
    winner_id: str


def save_probabilities(
    database: Database,
    probabilities: Mapping[ResultKey, float],
    id_range: IdRange,
    *,
    is_observed: bool = False,
) -> None:
    """Update the results in `id_range` that differ. The caller must hold the import lock."""
    # Finding the next changes takes long enough to let other writers in.
    for changes in filter(None, _find_changes(database, probabilities, id_range, is_observed)):
        with database.write(Lock.LIVE if is_observed else Lock.RESULTS) as connection:
            _save_changes(connection, changes)


def _find_changes(
    database: Database,
    probabilities: Mapping[ResultKey, float],
    id_range: IdRange,
    is_observed: bool,
) -> Iterator[list[_Change]]:
    """Read each batch in a transaction of its own, so that SQLite can truncate its log."""
    min_id, max_id = id_range
    query = select(*results.c["id", "winner_probability", *_KEY_FIELDS]).order_by(results.c.id)
    while True:
        page = query.where(results.c.id.between(min_id, max_id)).limit(_ROWS_PER_TRANSACTION)
        with database.read() as connection:
            rows = connection.execute(page).all()
        if not rows:
            return
        changes = []
        for result_id, old, *key in rows:
            # The ratings may assign an observed result to a draw that started before the range.
            new = probabilities.get(tuple(key), old if is_observed else None)
            if abs((new or 0) - (old or 0)) > _TOLERANCE:
                changes.append(_Change(new, result_id, winner_id=key[0]))
        yield changes
        min_id = rows[-1].id + 1


def _save_changes(connection: Connection, changes: Sequence[_Change]) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(_SQLITE_UPDATE, list(changes))
    else:
        connection.exec_driver_sql(_POSTGRES_UPDATE, tuple(map(list, zip(*changes, strict=True))))
    refresh_summaries(connection, {get_start_range(change.result_id) for change in changes})
