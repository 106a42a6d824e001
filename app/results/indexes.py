"""Create the indexes of `results` after a first import, which is faster than updating them."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Index, inspect

from app.results.reader import count_published_results
from app.storage.bulk import pause_between_transactions
from app.storage.database import Database, Lock
from app.storage.tables.results import results
from models.tennis.types import Tour


@contextmanager
def defer_indexes(database: Database) -> Iterator[None]:
    """Drop the indexes until exit, if no result is published. The import lock must be held."""
    with database.write(Lock.RESULTS) as connection:
        if not any(count_published_results(connection, tour) for tour in Tour):
            for index in _list_deferrable_indexes():
                index.drop(connection)
    try:
        yield
    finally:
        create_missing_indexes(database)


def create_missing_indexes(database: Database) -> None:
    """Create the indexes that `defer_indexes` dropped, even if its process was killed."""
    with database.read() as connection:
        names = {index["name"] for index in inspect(connection).get_indexes(results.name)}
    for index in _list_deferrable_indexes():
        if index.name not in names:
            with database.write(Lock.RESULTS) as connection:
                index.create(connection)
            pause_between_transactions()


def _list_deferrable_indexes() -> list[Index]:
    # The writer of live prices reads the index on `match_id`.
    return [index for index in results.indexes if "match_id" not in index.columns]
