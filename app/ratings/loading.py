"""Loads the current ratings: the stored ones or the snapshot, plus the observed results."""

import logging
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from app.process import open_worker
from app.ratings.rating_set import RatingSet, TourRatingEntry
from app.ratings.snapshot import load_bundled_ratings
from app.ratings.store import (
    CorruptRatingsError,
    compute_results_fingerprint,
    list_incompatible_tours,
    load_rating_build,
    load_stored_ratings,
    rebuild_ratings,
)
from app.results.aliases import load_alias_table
from app.results.reader import load_observed_results
from app.storage.database import Database
from models.parameters.store import ParameterStore
from models.tennis.types import Tour

logger = logging.getLogger(__name__)


def load_rating_set(connection: Connection, previous: RatingSet | None = None) -> RatingSet:
    """Reuse the unchanged parts of `previous`, and return `previous` itself if nothing changed."""
    previous_entries = previous.entries if previous else {}
    entries = {tour: _load_entry(connection, tour, previous_entries.get(tour)) for tour in Tour}
    aliases = load_alias_table(connection)
    if (
        previous
        and previous.aliases == aliases
        and all(entries[tour] is previous.entries[tour] for tour in Tour)
    ):
        return previous
    return RatingSet(entries, previous, aliases)


def load_or_rebuild_rating_set(
    database: Database, parameter_store: ParameterStore, previous: RatingSet | None = None
) -> RatingSet:
    """Call `load_rating_set`, first rebuilding an unreadable archive: the snapshot may be outdated.

    Only the first load rebuilds another release's archive, which that release may still be writing.
    """
    with suppress(CorruptRatingsError), database.read() as connection:
        if previous or not list_incompatible_tours(connection):
            return load_rating_set(connection, previous)
    logger.info("Rebuilding the ratings, which this release cannot read")
    # Memory that a rebuild frees would remain allocated to this process.
    with open_worker() as worker:
        worker.submit(rebuild_ratings, database, parameter_store).result()
    with database.read() as connection:
        return load_rating_set(connection, previous)


def _load_entry(
    connection: Connection, tour: Tour, previous: TourRatingEntry | None
) -> TourRatingEntry:
    build = load_rating_build(connection, tour)
    results_fingerprint = compute_results_fingerprint(connection, tour)
    if previous and previous.build == build:
        if previous.results_fingerprint == results_fingerprint:
            return previous
        base = previous.base
    else:
        base = load_stored_ratings(connection, tour) if build else load_bundled_ratings(tour)
    entry = TourRatingEntry(base, build, base, results_fingerprint)
    if results_fingerprint == (build.results_fingerprint if build else ""):
        return entry
    observed = load_observed_results(connection, tour)
    unprocessed = base.filter_unprocessed(observed)
    is_exact = build is None or build.observed_count + len(unprocessed) == len(observed)
    return replace(entry, current=base.apply_results(unprocessed, {}), is_exact=is_exact)
