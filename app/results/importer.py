"""Add imported or downloaded files to the database, and rebuild the results of changed tours."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import cached_property
from importlib.metadata import version
from operator import attrgetter

from app.process import pause_garbage_collection
from app.results import window
from app.results.aliases import load_alias_table
from app.results.cleaning.row_players import KnownPlayers
from app.results.cleaning.steps import CleanedResults, FileIssues, clean_results
from app.results.cleaning.tours import TourDetector
from app.results.encoding import compute_digest, compute_fingerprint
from app.results.feed.files import find_feed_changes, load_feed_rows, verify_feed_file
from app.results.feed.merging import merge_feed
from app.results.files import (
    FileContents,
    StoredFile,
    check_download_complete,
    compress_table,
    find_superseded_files,
    group_versions,
    load_contents,
    load_stored_files,
    load_table,
    mark_downloaded,
    parse_contents,
    save_file_changes,
    sort_by_precedence,
)
from app.results.import_lock import acquire_import_lock
from app.results.import_report import ImportReport, ProgressReporter, ReportedIssue, TourTotals
from app.results.indexes import create_missing_indexes
from app.results.reader import (
    count_players,
    count_published_results,
    load_all_players,
    load_fingerprints,
    load_player_ids,
    load_results,
)
from app.results.replacement import ResultsReplacement
from app.results.updates import delete_download_version
from app.results.window import CleaningRecord, get_last_dates
from app.results.writer import save_odds
from app.storage.database import Database
from models.domain.results import Player
from models.errors import InputError
from models.tennis.types import Tour
from scrapers.files.odds import parse_odds_table
from scrapers.files.results import ResultsFile, build_all_rows_error
from scrapers.files.table import DataTable

_EMPTY_FINGERPRINT = compute_fingerprint("", [])
_NO_MATCHES_REASON = "the file contains no matches"

type RatingCallback = Callable[[Tour, ResultsReplacement], None]
"""Rates all of a tour's results while they are being stored, and finishes the replacement."""


class ResultsImporter:
    """Collects file changes; `apply_changes` then rebuilds the results of each changed tour."""

    def __init__(
        self,
        database: Database,
        bundled_players: Sequence[Player],
        now: datetime,
        progress: ProgressReporter,
    ) -> None:
        self.report = ImportReport()
        self._database = database
        self._bundled_players = bundled_players
        self._now = now
        self._progress = progress
        with database.read() as connection:
            self._aliases = load_alias_table(connection)
            self.initial_counts = {tour: count_published_results(connection, tour) for tour in Tour}
        self._known_players: dict[Tour, KnownPlayers] = {}
        self._label_by_digest: dict[str, str] = {}
        self._removed_files: list[StoredFile] = []
        self._first_feed_change = date.max
        self._load_files()

    def _load_files(self) -> None:
        with self._database.read() as connection:
            self._file_by_digest = {file.digest: file for file in load_stored_files(connection)}
        # A stored fingerprint differs from these after an upgrade, an alias or a killed import.
        self._initial_fingerprints = {
            tour: self._compute_input_fingerprint(tour, self._get_tour_files(tour)) for tour in Tour
        }

    def add_imported_file(
        self, label: str, table: DataTable, requested_tour: Tour | None
    ) -> Tour | None:
        """Add a results file or a player list, and return its tour; None if it has no rows.

        `label` identifies the file in the report.
        """
        digest = compute_digest(table.text.encode())
        if stored_file := self._mark_unchanged(digest):
            return stored_file.tour
        contents = parse_contents(table, self._now)
        if not isinstance(contents, ResultsFile):
            tour = Tour.ATP
        elif contents.rows:
            tour = self._tour_detector.detect_tour(table.name, contents.rows, requested_tour)
        elif contents.rejected_rows:
            raise build_all_rows_error(contents.rejected_rows)
        else:
            self.report.skipped_files[label] = _NO_MATCHES_REASON
            return None
        self._add_file(label, digest, table, contents, tour, is_downloaded=False)
        return tour

    def add_downloaded_file(self, table: DataTable, tour: Tour) -> None:
        """Add a download. Raise InputError if it appears truncated."""
        digest = compute_digest(table.text.encode())
        if stored_file := self._mark_unchanged(digest):
            mark_downloaded(self._database, stored_file)
            return
        contents = parse_contents(table, self._now)
        versions = [file for file in self._get_tour_files(tour) if file.name == table.name]
        for file in versions:
            load_contents(self._database, file)
        previous_contents = group_versions(versions)[0][0].contents if versions else None
        check_download_complete(table.name, contents, previous_contents)
        if isinstance(contents, ResultsFile) and not contents.rows:
            self.report.unchanged_file_count += 1
        else:
            self._add_file(table.name, digest, table, contents, tour, is_downloaded=True)

    def add_feed_file(self, label: str, table: DataTable, *, is_downloaded: bool) -> None:
        """Store a file of the feed, replacing the one with its name, or raise InputError."""
        digest = compute_digest(table.text.encode())
        if digest in self._file_by_digest:
            self.report.unchanged_file_count += 1
            return
        database = self._database
        versions = [file for file in self._get_tour_files(None) if file.name == table.name]
        previous_table = load_table(database, versions[0]) if versions else None
        added, first_changed_date = find_feed_changes(table, previous_table, self._now)
        if first_changed_date is None:
            if versions or is_downloaded:
                self.report.unchanged_file_count += 1
            else:
                self.report.skipped_files[label] = _NO_MATCHES_REASON
            return
        if not versions and any(file.compressed_text for file in self._file_by_digest.values()):
            # The results that verify a whole season may be in the other files of this run.
            self._rebuild_changed_tours()
        verify_feed_file(database, table, first_changed_date, self._load_known_players)
        file = StoredFile(digest, table.name, None, is_downloaded, self._now, compress_table(table))
        self._replace_feed_files([file], versions)
        self._first_feed_change = min(self._first_feed_change, first_changed_date)
        self._label_by_digest[digest] = label
        self.report.file_count += 1
        self.report.row_count += len(added.rows) + len(added.rejected_rows)
        self.report.add_issues(label, added.rejected_rows, added.repaired_rows)

    def import_odds_file(
        self, label: str, table: DataTable, results_tour: Tour | None = None
    ) -> None:
        """Store odds immediately; they do not affect the results.

        `results_tour` is set if the same file was added as results, and so is already counted.
        """
        file, report = parse_odds_table(table), self.report
        odds = [row._replace(tour=row.tour or results_tour) for row in file.odds]
        added_count = save_odds(self._database, odds)
        report.added_odds_count = (report.added_odds_count or 0) + added_count
        if results_tour is None:
            report.file_count += 1
            report.row_count += file.row_count
            report.add_issues(label, file.rejected_rows, file.repaired_rows)
        else:
            warnings = [
                issue._replace(reason=f"odds dropped: {issue.reason}")
                for issue in file.rejected_rows
            ]
            report.add_issues(label, [], [*warnings, *file.repaired_rows])

    def get_unsaved_files(self) -> dict[str, StoredFile]:
        """Return the added files that no rebuild has stored, by label."""
        files = (file for file in self._file_by_digest.values() if file.compressed_text)
        return {self._label_by_digest[file.digest]: file for file in files}

    def resume_imports(self, unsaved_files: dict[str, StoredFile]) -> None:
        """Continue after other importers under the same lock, with their `get_unsaved_files`."""
        self._load_files()
        for label, file in unsaved_files.items():
            if self._file_by_digest.setdefault(file.digest, file) is file:
                self._label_by_digest[file.digest] = label

    def has_file(self, name: str) -> bool:
        return any(file.name == name for file in self._file_by_digest.values())

    def remove_file(self, name: str) -> None:
        """Remove every version of `name`. The next update downloads it again."""
        versions = [file for file in self._file_by_digest.values() if file.name == name]
        if not versions:
            raise InputError("no results file with this name has been imported")
        self._initial_fingerprints.clear()
        self._replace_feed_files([], [file for file in versions if file.tour is None])
        self._removed_files += [
            self._file_by_digest.pop(file.digest) for file in versions if file.tour
        ]
        delete_download_version(self._database, name)

    def apply_changes(self, rate_results: RatingCallback | None = None) -> ImportReport:
        self._rebuild_changed_tours(rate_results)
        for tour, previous_count in self.initial_counts.items():
            with self._database.read() as connection:
                match_count = count_published_results(connection, tour)
                player_count = count_players(connection, tour)
            if match_count or previous_count:
                totals = TourTotals(match_count, match_count - previous_count, player_count)
                self.report.tour_totals[tour] = totals
        return self.report

    def apply_tour_changes(self, tour: Tour, rate_results: RatingCallback | None) -> None:
        files = self._get_tour_files(tour)
        with self._database.read() as connection:
            fingerprints = load_fingerprints(connection, tour)
        stored = fingerprints.get("files", _EMPTY_FINGERPRINT)
        is_changed = self._compute_input_fingerprint(tour, files) != stored
        if is_changed and not self._rebuild_window(tour, files, fingerprints):
            self._rebuild_results(tour, files, rate_results)

    def _rebuild_changed_tours(self, rate_results: RatingCallback | None = None) -> None:
        feed_files = self._get_tour_files(None)
        # The smaller tour runs first, so that its memory is freed before the larger tour's peak.
        for tour in Tour.WTA, Tour.ATP:
            self.apply_tour_changes(tour, rate_results)
        if self._get_tour_files(None) != feed_files:
            # A file that one tour rejected must leave the other tour too.
            self._rebuild_changed_tours(rate_results)

    def _replace_feed_files(self, added: list[StoredFile], removed: list[StoredFile]) -> None:
        save_file_changes(self._database, added, removed)
        for file in removed:
            del self._file_by_digest[file.digest]
        self._file_by_digest |= {file.digest: file for file in added}

    def _get_tour_files(self, tour: Tour | None) -> list[StoredFile]:
        """Return the files of `tour`, or those of the feed if it is None."""
        return [file for file in self._file_by_digest.values() if file.tour is tour]

    def _mark_unchanged(self, digest: str) -> StoredFile | None:
        """If a file with `digest` is already known, count it as unchanged and return it."""
        if file := self._file_by_digest.get(digest):
            # Treat it as new in this run, so that another version in the run is not more recent.
            file.stored_at = self._now
            self.report.unchanged_file_count += 1
        return file

    def _add_file(
        self,
        label: str,
        digest: str,
        table: DataTable,
        contents: FileContents,
        tour: Tour,
        *,
        is_downloaded: bool,
    ) -> None:
        self._file_by_digest[digest] = StoredFile(
            digest, table.name, tour, is_downloaded, self._now, compress_table(table), contents
        )
        self._label_by_digest[digest] = label
        self.report.file_count += 1
        if isinstance(contents, ResultsFile):
            self.report.row_count += len(contents.rows) + len(contents.rejected_rows)
            self.report.add_issues(label, contents.rejected_rows, contents.repaired_rows)
        else:
            self.report.row_count += len(contents)

    def _rebuild_results(
        self, tour: Tour, files: list[StoredFile], rate_results: RatingCallback | None
    ) -> None:
        self._progress.start_stage(f"Comparing {tour.upper()} files", len(files) + 1)
        for file in files:
            load_contents(self._database, file)
            self._progress.advance_stage(1)
        superseded_files = find_superseded_files(files, self._now)
        record = CleaningRecord(
            full_cleaning_date=self._now.date(), last_dates=get_last_dates(files)
        )
        known = self._load_known_players(tour)
        active_files = [file for file in files if file not in superseded_files]
        for file in superseded_files:
            file.contents = None
        cleaned, issues_by_file = _clean_files(tour, active_files, known)
        cleaned, feed_issues, errors = self._merge_feed(tour, cleaned, known, record)
        self._report_file_issues(issues_by_file | feed_issues)
        # These files contradict results that arrived after them.
        for file, message in errors.items():
            self.report.file_errors[self._label_by_digest.get(file.digest, file.name)] = message
            self._initial_fingerprints.clear()
            self._replace_feed_files([], [file])
            delete_download_version(self._database, file.name)
        if len(cleaned.results) < window.MIN_RESULT_COUNT:
            record = CleaningRecord()
        self._save_results(
            tour, superseded_files, cleaned, known, record, rate_results=rate_results
        )

    def _rebuild_window(
        self, tour: Tour, files: list[StoredFile], fingerprints: dict[str, str]
    ) -> bool:
        """Rebuild only the weeks that changed. Return False, saving nothing, if that is unsafe."""
        database = self._database
        record = CleaningRecord.model_validate_json(fingerprints.get("cleaning", "{}"))
        if (
            fingerprints.get("files") != self._initial_fingerprints.pop(tour, "")
            or abs(self._now.date() - record.full_cleaning_date) > window.FULL_CLEANING_INTERVAL
        ):
            return False
        changed_names = {file.name for file in files if file.compressed_text}
        versions = [file for file in files if file.name in changed_names]
        for file in versions:
            load_contents(database, file)
        superseded_files = find_superseded_files(versions, self._now)
        changed_date = window.find_first_changed_date(
            (file for file in versions if not file.compressed_text),
            (file for file in versions if file not in superseded_files),
        )
        last_date = max(record.last_dates.values())
        changed_date = min(changed_date, self._first_feed_change, last_date)
        if last_date - changed_date > window.MAX_WINDOW:
            return False
        # A changed row may belong to an earlier draw, whose neighbours are needed to clean it.
        start = changed_date - window.EVENT_DURATION
        since = start - window.EVENT_DURATION
        record.last_dates |= get_last_dates(versions)
        recent_files = record.select_recent(
            (file for file in files if file not in superseded_files), since
        )
        for file in recent_files:
            load_contents(database, file)
        known = self._load_known_players(tour)
        cleaned, issues_by_file = _clean_files(tour, recent_files, known, since)
        with database.read() as connection:
            stored_results = load_results(connection, tour, start, include_observed=False)
        stored_players = self._load_stored_players(tour)
        cleaned = window.restore_stored_ids(cleaned, stored_results, stored_players)
        cleaned, feed_issues, errors = self._merge_feed(tour, cleaned, known, record, since)
        merged = window.merge_window(cleaned, start, stored_results, stored_players, known)
        if errors or merged is None:
            return False
        self._report_file_issues(issues_by_file | feed_issues)
        self._save_results(tour, superseded_files, merged, known, record, start)
        return True

    def _merge_feed(
        self,
        tour: Tour,
        cleaned: CleanedResults,
        known: KnownPlayers,
        record: CleaningRecord,
        since: date = date.min,
    ) -> tuple[CleanedResults, dict[StoredFile, FileIssues], dict[StoredFile, str]]:
        """Add the feed's rows. Also return each file's issues, and why any was left out."""
        # Of two files with the same match, the more recent takes precedence.
        files = sorted(
            self._get_tour_files(None), key=attrgetter("stored_at", "name"), reverse=True
        )
        files = record.select_recent(files, since)
        self._progress.start_stage(f"Linking {tour.upper()} results", len(files) + 1)
        rows_by_file = []
        for file in files:
            rows_by_file.append(rows := load_feed_rows(self._database, file, tour, since))
            if rows:
                record.last_dates[file.digest] = max(row.match_date for row in rows)
            self._progress.advance_stage(1)
        merged, file_issues, errors, player_ids = merge_feed(
            tour, cleaned, rows_by_file, known, record.feed_player_ids
        )
        record.feed_player_ids |= player_ids
        errors_by_file = {files[index]: message for index, message in errors.items()}
        return merged, dict(zip(files, file_issues, strict=True)), errors_by_file

    def _save_results(
        self,
        tour: Tour,
        superseded_files: list[StoredFile],
        cleaned: CleanedResults,
        known: KnownPlayers,
        record: CleaningRecord,
        start: date = date.min,
        rate_results: RatingCallback | None = None,
    ) -> None:
        self._progress.start_stage(f"Storing {tour.upper()} results", 1)
        for file in self._get_tour_files(tour):
            self._label_by_digest.pop(file.digest, None)
        for file in superseded_files:
            del self._file_by_digest[file.digest]
        files = self._get_tour_files(tour)
        added_files = [file for file in files if file.compressed_text]
        removed_files = [file for file in self._removed_files if file.tour is tour]
        save_file_changes(self._database, added_files, superseded_files + removed_files)
        record.last_dates = {
            digest: record.last_dates[digest]
            for digest in sorted(record.last_dates.keys() & self._file_by_digest.keys())
        }
        fingerprints = {
            "files": self._compute_input_fingerprint(tour, files),
            "cleaning": record.model_dump_json(),
        }
        advance = self._progress.advance_stage
        replacement = ResultsReplacement(
            self._database, tour, cleaned, fingerprints, advance, start
        )
        replacement.begin(known.players)
        del self._known_players[tour]
        if rate_results:
            rate_results(tour, replacement)
        else:
            replacement.finish()

    def _report_file_issues(self, issues_by_file: dict[StoredFile, FileIssues]) -> None:
        for file, issues in issues_by_file.items():
            if label := self._label_by_digest.get(file.digest):
                self.report.add_issues(label, issues.rejected_rows, issues.repaired_rows)
            label = label or file.name
            self.report.new_players += [ReportedIssue(label, issue) for issue in issues.new_players]

    def _compute_input_fingerprint(self, tour: Tour, files: list[StoredFile]) -> str:
        """Include the release and the aliases, which can change how the same files are cleaned."""
        files = files + self._get_tour_files(None)
        if not files:
            return _EMPTY_FINGERPRINT
        aliases = [item for item in self._aliases.player_id_by_key.items() if item[0][0] is tour]
        digests = sorted(file.digest for file in files)
        return compute_fingerprint(version("netcord"), digests, *sorted(aliases))

    def _load_known_players(self, tour: Tour) -> KnownPlayers:
        """Return bundled players first: their ids are equal on every installation."""
        if tour not in self._known_players:
            bundled = {player.id: player for player in self._bundled_players if player.tour is tour}
            with self._database.read() as connection:
                stored = {player.id: player for player in load_all_players(connection, tour)}
            self._known_players[tour] = KnownPlayers(
                list((bundled | stored).values()), list(bundled.values()), self._aliases
            )
        return self._known_players[tour]

    def _load_stored_players(self, tour: Tour) -> dict[str, Player]:
        """Return the players who have results, by id."""
        with self._database.read() as connection:
            player_ids = load_player_ids(connection, tour)
        players = self._load_known_players(tour).players
        return {player.id: player for player in players if player.id in player_ids}

    @cached_property
    def _tour_detector(self) -> TourDetector:
        stored = (player for tour in Tour for player in self._load_stored_players(tour).values())
        return TourDetector([*self._bundled_players, *stored])


def _clean_files(
    tour: Tour, files: list[StoredFile], known: KnownPlayers, since: date = date.min
) -> tuple[CleanedResults, dict[StoredFile, FileIssues]]:
    """Clean the rows dated from `since`. Every file must have contents.

    Cleaning all rows unloads the contents, so that their memory is reused for the results.
    """
    results_by_file, player_records = {}, []
    for file in sort_by_precedence(files):
        if isinstance(file.contents, ResultsFile):
            results_by_file[file] = window.select_rows(file.contents, since)
        else:
            player_records += file.contents or []
        if since == date.min:
            file.contents = None
    results_files = list(results_by_file)
    cleaned = clean_results(tour, map(results_by_file.pop, results_files), player_records, known)
    return cleaned, dict(zip(results_files, cleaned.file_issues, strict=True))


@contextmanager
def open_importer(
    database: Database, bundled_players: Sequence[Player], now: datetime, progress: ProgressReporter
) -> Iterator[ResultsImporter]:
    """Yield an importer under the import lock. `bundled_players` retain their ids."""
    with (
        acquire_import_lock(
            database, lambda: progress.start_stage("Waiting for another import", 1)
        ),
        pause_garbage_collection(),
    ):
        create_missing_indexes(database)
        yield ResultsImporter(database, bundled_players, now, progress)
