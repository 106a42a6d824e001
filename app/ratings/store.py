"""Rebuilds each tour's ratings from the results, and stores them in the database."""

import logging
from collections.abc import Iterable
from datetime import UTC, date, datetime

from sqlalchemy import Connection, select

from app.process import open_worker, pause_garbage_collection
from app.ratings.checkpoints import CheckpointStore
from app.ratings.rating_set import RatingBuild
from app.ratings.serialization import SCHEMA_FINGERPRINT, deserialize_ratings, serialize_ratings
from app.ratings.snapshot import compute_snapshot_fingerprint
from app.ratings.walk_forward import WalkForwardPass
from app.results.import_lock import acquire_import_lock
from app.results.probabilities import save_probabilities
from app.results.reader import (
    count_published_results,
    load_date_digests,
    load_observed_results,
    load_players,
    load_results,
    load_results_fingerprint,
)
from app.results.replacement import ResultsReplacement
from app.results.table import get_id_range
from app.results.writer import save_fingerprints
from app.storage.bulk import load_blob
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.ratings import ratings
from models.errors import NetcordError
from models.parameters.store import ParameterStore
from models.ratings.parameters import load_all_prematch_parameters
from models.ratings.tour_ratings import TourRatings
from models.tennis.types import Tour

logger = logging.getLogger(__name__)

# Fewer results are rated in about the time that a worker takes to start.
_MIN_WORKER_RESULTS = 30_000


class CorruptRatingsError(NetcordError):
    """A stored archive cannot be deserialised. `rebuild_ratings` replaces it."""


def compute_results_fingerprint(connection: Connection, tour: Tour) -> str:
    """Return a string that changes with any result, and is empty while there are none."""
    return "".join(load_results_fingerprint(connection, tour))


def compute_input_fingerprint(
    connection: Connection, tour: Tour, parameter_store: ParameterStore
) -> str:
    """Return a string that changes with the published results, the parameters and the snapshot."""
    published = load_results_fingerprint(connection, tour).published
    return _format_input_fingerprint(published, tour, parameter_store)


def _format_input_fingerprint(published: str, tour: Tour, parameter_store: ParameterStore) -> str:
    parameter_sets = load_all_prematch_parameters(tour, parameter_store)
    parameters = "+".join(parameters.fingerprint for parameters in parameter_sets)
    return f"{published}/{parameters}/{compute_snapshot_fingerprint(tour)}"


def load_rating_build(connection: Connection, tour: Tour) -> RatingBuild | None:
    """Return None if no ratings are stored, or if another release stored a different schema."""
    query = select(*ratings.c[RatingBuild._fields]).where(
        ratings.c.tour == tour, ratings.c.schema_fingerprint == SCHEMA_FINGERPRINT
    )
    row = connection.execute(query).first()
    return None if row is None else RatingBuild(*row)


def list_incompatible_tours(connection: Connection) -> list[Tour]:
    """Return the tours whose stored ratings have another release's schema."""
    query = select(ratings.c.tour).where(ratings.c.schema_fingerprint != SCHEMA_FINGERPRINT)
    return list(map(Tour, connection.scalars(query)))


def load_stored_ratings(connection: Connection, tour: Tour) -> TourRatings:
    archive = load_blob(connection, ratings.c.archive, tour.value)
    if connection.dialect.name == "postgresql":
        # libpq retains a buffer as large as the archive, so do not return this to the pool.
        connection.detach()
    try:
        return deserialize_ratings(tour, archive)
    except MemoryError:
        raise
    except Exception as error:  # The type depends on which bytes are damaged.
        raise CorruptRatingsError(f"the stored {tour.name} ratings are corrupt: {error}") from error


def _is_archive_readable(connection: Connection, tour: Tour) -> bool:
    try:
        load_stored_ratings(connection, tour)
    except CorruptRatingsError as error:
        logger.warning("Rebuilding from the results, because %s", error)
        return False
    return True


def rebuild_ratings(
    database: Database, parameter_store: ParameterStore, tours: Iterable[Tour] = Tour
) -> None:
    """Rebuild the tours whose stored ratings are outdated or corrupt. This takes seconds."""
    # An import changes the ids of the results, under which their probabilities are saved.
    with acquire_import_lock(database):
        remaining_tours = list(tours)
        if sum(_needs_first_rebuild(database, tour) for tour in remaining_tours) < len(Tour):
            for tour in remaining_tours:
                rebuild_tour(database, parameter_store, tour)
            return
        # No price is available until both tours are rated, so they are rated in parallel.
        with open_worker() as worker:
            future = worker.submit(rebuild_tour, database, parameter_store, Tour.WTA)
            rebuild_tour(database, parameter_store, Tour.ATP)
            future.result()


def _needs_first_rebuild(database: Database, tour: Tour) -> bool:
    """Return whether the tour has a long history, but no ratings that this release can read."""
    with database.read() as connection:
        return (
            load_rating_build(connection, tour) is None
            and count_published_results(connection, tour) >= _MIN_WORKER_RESULTS
        )


@pause_garbage_collection()
def rebuild_tour(
    database: Database,
    parameter_store: ParameterStore,
    tour: Tour,
    replacement: ResultsReplacement | None = None,
) -> None:
    """Rebuild the ratings if they are outdated. The caller must hold the import lock.

    `replacement` has all published results before they are stored. They are then rated without
    being loaded, and each row is written once, with its probability. This function finishes it.
    """
    parameter_sets = load_all_prematch_parameters(tour, parameter_store)
    with database.read() as connection:
        fingerprint = load_results_fingerprint(connection, tour)
        if replacement:
            fingerprint = fingerprint._replace(published=replacement.published_fingerprint)
        input_fingerprint = _format_input_fingerprint(fingerprint.published, tour, parameter_store)
        results_fingerprint = "".join(fingerprint)
        stored = load_rating_build(connection, tour)
        if (stored is None and not results_fingerprint) or (
            stored is not None
            and stored.input_fingerprint == input_fingerprint
            and stored.results_fingerprint == results_fingerprint
            and _is_archive_readable(connection, tour)
        ):
            if replacement:
                replacement.finish()
            return
        players = load_players(connection, tour)
        digests = replacement.digests if replacement else load_date_digests(connection, tour)
        checkpoints = CheckpointStore(connection, tour, players, parameter_sets, digests)
        checkpoint = checkpoints.load_checkpoint(connection)
        since = checkpoint.next_start if checkpoint else date.min
        published = replacement.results if replacement else None
        results = load_results(connection, tour, since, published=published)
        observed_count = len(load_observed_results(connection, tour, published))
    on_forecasts = replacement.save_dates if replacement else None
    rating_pass = WalkForwardPass(tour, players, parameter_sets, on_forecasts)
    tour_ratings = rating_pass.rate_results(results, checkpoint)
    del results, checkpoint
    id_ranges = [get_id_range(tour, since)]
    if replacement:
        replacement.finish()
        id_ranges = replacement.list_unchanged_ranges(since)
    # The ratings are saved last, so that an interrupted rebuild is repeated.
    for id_range in id_ranges:
        save_probabilities(database, rating_pass.probabilities, id_range)
    observed_range = get_id_range(tour, since, is_observed=True)
    save_probabilities(database, rating_pass.probabilities, observed_range, is_observed=True)
    if rating_pass.new_checkpoint:
        checkpoints.save_checkpoint(database, rating_pass.new_checkpoint)
    # Each holds a copy of the history, as does the database driver.
    del rating_pass
    archive = serialize_ratings(tour_ratings)
    del tour_ratings
    with database.write(Lock.RATINGS) as connection:
        now = datetime.now(UTC)
        build = RatingBuild(input_fingerprint, results_fingerprint, observed_count, now)
        row = {"tour": tour, "schema_fingerprint": SCHEMA_FINGERPRINT, "archive": archive}
        upsert_rows(connection, ratings, [row | build._asdict()])
        save_fingerprints(connection, tour, probabilities=input_fingerprint + results_fingerprint)
