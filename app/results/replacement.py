"""Replace a tour's published results where they differ, one start date at a time."""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import date
from itertools import count, groupby, repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from app.results.cleaning.observed import MAX_DAYS_AFTER_START
from app.results.encoding import compute_fingerprint
from app.results.links import link_all_matches
from app.results.probabilities import ResultKey, get_result_key
from app.results.reader import (
    PENDING_FINGERPRINT,
    load_date_digests,
    load_fingerprints,
    subtract_days,
)
from app.results.table import IdRange, build_row, delete_results, get_id_range, refresh_summaries
from app.results.writer import save_fingerprints, save_players
from app.storage.bulk import insert_rows
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.results import result_digests, results
from models.domain.results import Player
from models.names.aliases import build_spelling_key
from models.tennis.types import Tour

if TYPE_CHECKING:
    from app.results.cleaning.steps import CleanedResults

type _Digests = dict[date, str | None]
"""A start date without a digest has no results."""
type _Rows = list[tuple[Any, ...]]

# Transactions are short because live prices wait for SQLite's single write lock.
_ROWS_PER_TRANSACTION = 4000
_DATES_PER_TRANSACTION = 100


class ResultsReplacement:
    """Replaces a tour's players, and its published results from `since`.

    Each start date is replaced atomically. The fingerprints, with those in `fingerprints`, change
    last, so a partial import triggers no rating rebuild. The caller must hold the import lock.
    `on_progress` receives each completed fraction of the work.
    """

    def __init__(
        self,
        database: Database,
        tour: Tour,
        cleaned: CleanedResults,
        fingerprints: dict[str, str],
        on_progress: Callable[[float], None],
        since: date = date.min,
    ) -> None:
        self.tour, self.results = tour, cleaned.results
        self._database, self._cleaned, self._since = database, cleaned, since
        self._fingerprints, self._on_progress = fingerprints, on_progress
        self._results_by_date = {
            start: list(group) for start, group in groupby(self.results, attrgetter("event_start"))
        }
        with database.read() as connection:
            stored_digests = load_date_digests(connection, tour)
        self.digests = {start: digest for start, digest in stored_digests.items() if start < since}
        """The new result of `load_date_digests`."""
        for start, group in self._results_by_date.items():
            self.digests[start] = compute_fingerprint(group)
        digests, players = (
            list(self.digests.values()),
            sorted(cleaned.players, key=attrgetter("id")),
        )
        self.published_fingerprint = compute_fingerprint(digests, players) if digests else ""
        self._changed_dates = {start for start, _ in self.digests.items() ^ stored_digests.items()}
        self._pending_dates = deque(sorted(self._changed_dates))

    def begin(self, known_players: Sequence[Player]) -> None:
        """Mark the tour's import as incomplete until `finish`, and store the players."""
        with self._database.write(Lock.RESULTS) as connection:
            save_fingerprints(connection, self.tour, files=PENDING_FINGERPRINT)
        save_players(self._database, self.tour, self._cleaned, known_players)

    def save_dates(self, probabilities: dict[ResultKey, float], last_start: date) -> None:
        """Store the changed start dates up to `last_start`, with the probability of each result.

        The stored probabilities are removed from `probabilities`, which bounds its memory.
        """
        digests: _Digests = {}
        rows: _Rows = []
        stored_keys: list[ResultKey] = []
        while self._pending_dates and self._pending_dates[0] <= last_start:
            start = self._pending_dates.popleft()
            digests[start] = self.digests.get(start)
            group = self._results_by_date.get(start, ())
            keys = list(map(get_result_key, group))
            ids = count(get_id_range(self.tour, start)[0])
            rows += map(build_row, ids, repeat(self.tour), group, map(probabilities.get, keys))
            stored_keys += keys
            if len(rows) >= _ROWS_PER_TRANSACTION or len(digests) >= _DATES_PER_TRANSACTION:
                self._replace_dates(digests, rows)
                digests, rows = {}, []
        if digests:
            self._replace_dates(digests, rows)
        for key in stored_keys:
            probabilities.pop(key, None)

    def finish(self) -> None:
        """Store the remaining dates and the fingerprints."""
        self.save_dates({}, date.max)
        database, tour = self._database, self.tour
        link_all_matches(database, tour, subtract_days(self._since, MAX_DAYS_AFTER_START))
        spellings = set(map(build_spelling_key, self._cleaned.resolved_spellings))
        with database.write(Lock.RESULTS) as connection:
            if self._since > date.min:
                stored_spellings = load_fingerprints(connection, tour).get("spellings", "")
                spellings.update(stored_spellings.splitlines())
            save_fingerprints(
                connection,
                tour,
                published=self.published_fingerprint,
                spellings="\n".join(sorted(spellings)),
                **self._fingerprints,
            )

    def list_unchanged_ranges(self, since: date) -> list[IdRange]:
        """Return the ids of the results from `since` that this replacement does not store."""
        dates = (start for start in self.digests if start >= since)
        runs = groupby(dates, self._changed_dates.__contains__)
        unchanged_runs = (list(run) for is_changed, run in runs if not is_changed)
        return [get_id_range(self.tour, run[0], run[-1]) for run in unchanged_runs]

    def _replace_dates(self, digests: _Digests, rows: _Rows) -> None:
        tour = self.tour.value
        id_ranges = [get_id_range(self.tour, start, start) for start in digests]
        digest_rows = [
            {"tour": tour, "event_start": start, "digest": digest}
            for start, digest in digests.items()
            if digest
        ]
        is_replaced = result_digests.c.event_start.in_(digests)
        # Building the rows takes long enough to let other writers in between the transactions.
        with self._database.write(Lock.RESULTS) as connection:
            delete_results(connection, id_ranges)
            insert_rows(connection, results, rows)
            refresh_summaries(connection, id_ranges)
            connection.execute(result_digests.delete().filter_by(tour=tour).where(is_replaced))
            upsert_rows(connection, result_digests, digest_rows)
        self._on_progress(len(digests) / len(self._changed_dates))
