"""Rebuild the stored results: after an alias changes, an import is killed, or an upgrade."""

import asyncio
import logging
from datetime import UTC, datetime

from app.process import run_in_process, run_periodically
from app.results.aliases import is_name_in_results
from app.results.reader import PENDING_FINGERPRINT, load_fingerprints
from app.storage.database import Database
from models.errors import NetcordError
from models.tennis.types import Tour

PENDING_CHECK_INTERVAL_SECONDS = 600

logger = logging.getLogger(__name__)


def apply_alias(database: Database, name: str) -> bool:
    """Rebuild the results if a stored file has `name`, and return whether one does."""
    if not is_name_in_results(database, name):
        return False
    _import_stored_files(database)
    return True


async def apply_alias_in_worker(database: Database, name: str) -> None:
    """Call `apply_alias` in another process. After a failure, the next update applies the alias."""
    try:
        if await asyncio.to_thread(is_name_in_results, database, name):
            await run_in_process(_import_stored_files, database)
    except NetcordError as error:
        logger.warning("Cannot apply the alias %r to the stored results: %s", name, error)


async def complete_pending_import(database: Database) -> None:
    """Until cancelled, rebuild the results if a migration or a killed import requires it."""

    async def import_if_pending() -> None:
        if await asyncio.to_thread(_is_import_pending, database):
            try:
                await run_in_process(_import_stored_files, database)
            except NetcordError as error:
                logger.warning("Cannot rebuild the results from the stored files: %s", error)

    await run_periodically(import_if_pending, PENDING_CHECK_INTERVAL_SECONDS)


def _is_import_pending(database: Database) -> bool:
    with database.read() as connection:
        fingerprints = [load_fingerprints(connection, tour).get("files") for tour in Tour]
    return PENDING_FINGERPRINT in fingerprints


def _import_stored_files(database: Database) -> None:
    # Deferred: the service imports this module, and only a worker needs the importer.
    from app.jobs.import_files import import_paths

    import_paths(database, [], datetime.now(UTC))
