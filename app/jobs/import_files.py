"""Import results and odds from local files, and remove imported files."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from app.process import open_worker, pause_garbage_collection
from app.ratings.snapshot import load_bundled_players
from app.ratings.store import rebuild_ratings
from app.results.files import StoredFile
from app.results.import_report import NO_PROGRESS, ImportReport, ProgressReporter
from app.results.importer import RatingCallback, ResultsImporter, open_importer
from app.results.indexes import defer_indexes
from app.storage.database import Database
from models.errors import InputError
from models.parameters.store import ParameterStore
from models.tennis.types import Tour
from scrapers.files.odds import PLAIN_COLUMNS, find_missing_odds_columns
from scrapers.files.results import REQUIRED_COLUMNS, find_missing_result_columns, is_players_table
from scrapers.files.table import FILE_SUFFIXES, DataTable, NotATableError, read_table
from scrapers.files.valuebetennis import is_feed_table

MAX_FILES = 2000

# Fewer results are imported in the time that a worker takes to start.
_MIN_LARGE_TOUR_RESULTS = 20_000
# With more results, two processes together need over 1 GB.
_MAX_PARALLEL_RESULTS = 500_000
_BYTES_PER_RESULT = 200
_GZIP_COMPRESSION_RATIO = 5


@dataclass(frozen=True)
class _FileReader:
    """Adds files to an importer, and reports their errors."""

    explicit_paths: Sequence[Path]
    requested_tour: Tour | None

    def read_files(
        self, importer: ResultsImporter, label_by_path: dict[Path, str], progress: ProgressReporter
    ) -> dict[str, DataTable]:
        """Return the feed's files by label, without adding them."""
        feed_tables, report = {}, importer.report
        progress.start_stage("Reading files", len(label_by_path))
        for path, label in label_by_path.items():
            try:
                if is_feed_table(table := read_table(path)):
                    feed_tables[label] = table
                else:
                    _import_table(importer, label, table, self.requested_tour)
            except InputError as error:
                # A directory may contain unrelated files, but an explicit path must be valid.
                if isinstance(error, NotATableError) and path not in self.explicit_paths:
                    report.skipped_files[label] = str(error)
                else:
                    report.file_errors[label] = str(error)
            progress.advance_stage(1)
        return feed_tables


class _TourImport(NamedTuple):
    report: ImportReport
    other_tour_files: dict[str, StoredFile]
    """By label. A file's name does not determine its tour."""
    feed_tables: dict[str, DataTable]


def import_paths(
    database: Database,
    paths: Sequence[Path],
    now: datetime,
    tour: Tour | None = None,
    progress: ProgressReporter = NO_PROGRESS,
    rate_results: RatingCallback | None = None,
) -> ImportReport:
    """Import files and directories. An invalid file is reported and does not stop the import."""
    reader = _FileReader(paths, tour)
    groups: dict[Tour, dict[Path, str]] = {Tour.WTA: {}, Tour.ATP: {}}
    for path, label in _find_files(paths).items():
        groups[Tour.WTA if Tour.WTA in path.name.lower() else Tour.ATP][path] = label
    with ExitStack() as stack:
        importer = stack.enter_context(
            open_importer(database, load_bundled_players(), now, progress)
        )
        report = importer.report
        new_counts = [_estimate_new_results(importer, group) for group in groups.values()]
        if max(new_counts) >= _MIN_LARGE_TOUR_RESULTS:
            stack.enter_context(defer_indexes(database))
        if min(new_counts) < _MIN_LARGE_TOUR_RESULTS:
            feed_tables = reader.read_files(importer, groups[Tour.WTA] | groups[Tour.ATP], progress)
        else:
            import_tour = partial(_import_tour, database, reader, groups, now, rate_results)
            result_count = sum(new_counts) + sum(importer.initial_counts.values())
            wta, atp = _import_both_tours(import_tour, result_count, progress)
            report.add_report(wta.report)
            report.add_report(atp.report)
            importer.resume_imports(wta.other_tour_files | atp.other_tour_files)
            feed_tables = wta.feed_tables | atp.feed_tables
        # These come last, because the other files' results verify them.
        for label in list(feed_tables):
            try:
                importer.add_feed_file(label, feed_tables.pop(label), is_downloaded=False)
            except InputError as error:
                report.file_errors[label] = str(error)
        return importer.apply_changes(rate_results)


def remove_files(
    database: Database,
    names: Sequence[str],
    now: datetime,
    progress: ProgressReporter = NO_PROGRESS,
) -> ImportReport:
    """Rebuild the results without the files that were imported under `names`."""
    with open_importer(database, load_bundled_players(), now, progress) as importer:
        for name in dict.fromkeys(names):
            try:
                importer.remove_file(name)
            except InputError as error:
                importer.report.file_errors[name] = str(error)
        return importer.apply_changes()


def rebuild_all_ratings(
    database: Database, parameter_store: ParameterStore, progress: ProgressReporter
) -> None:
    progress.start_stage("Rebuilding ratings", len(Tour))
    for tour in Tour:
        rebuild_ratings(database, parameter_store, [tour])
        progress.advance_stage(1)


def _estimate_new_results(importer: ResultsImporter, paths: Iterable[Path]) -> float:
    """Estimate the number of results in those of `paths` whose names have not been imported."""
    byte_count = sum(
        path.stat().st_size * (_GZIP_COMPRESSION_RATIO if path.suffix == ".gz" else 1)
        for path in paths
        if not importer.has_file(path.name)
    )
    return byte_count / _BYTES_PER_RESULT


def _import_both_tours(
    import_tour: Callable[[Tour, ProgressReporter], _TourImport],
    result_count: float,
    progress: ProgressReporter,
) -> tuple[_TourImport, _TourImport]:
    """Return WTA's outcome, then ATP's."""
    if os.process_cpu_count() == 1 or result_count > _MAX_PARALLEL_RESULTS:
        return import_tour(Tour.WTA, progress), import_tour(Tour.ATP, progress)
    with open_worker() as worker:
        future = worker.submit(import_tour, Tour.WTA, NO_PROGRESS)
        atp = import_tour(Tour.ATP, progress)
        progress.start_stage("Finishing the import", 1)
        return future.result(), atp


@pause_garbage_collection()
def _import_tour(
    database: Database,
    reader: _FileReader,
    groups: dict[Tour, dict[Path, str]],
    now: datetime,
    rate_results: RatingCallback | None,
    tour: Tour,
    progress: ProgressReporter,
) -> _TourImport:
    """Read the files in `groups[tour]`, and rebuild only `tour`. The import lock must be held."""
    importer = ResultsImporter(database, load_bundled_players(), now, progress)
    feed_tables = reader.read_files(importer, groups[tour], progress)
    importer.apply_tour_changes(tour, rate_results)
    return _TourImport(importer.report, importer.get_unsaved_files(), feed_tables)


def _import_table(
    importer: ResultsImporter, label: str, table: DataTable, tour: Tour | None
) -> None:
    missing_result_columns = find_missing_result_columns(table)
    missing_odds_columns = find_missing_odds_columns(table)
    if is_players_table(table):
        importer.add_imported_file(label, table, tour)
    elif not missing_result_columns:
        results_tour = None
        try:
            results_tour = importer.add_imported_file(label, table, tour)
        finally:
            # The odds do not depend on the results, so an error in those does not discard them.
            if not missing_odds_columns:
                importer.import_odds_file(label, table, results_tour)
    elif not missing_odds_columns:
        importer.import_odds_file(label, table)
    else:
        raise _build_layout_error(table, missing_result_columns, missing_odds_columns)


def _build_layout_error(
    table: DataTable, missing_result_columns: list[str], missing_odds_columns: list[str]
) -> InputError:
    if table.has_columns("pbp"):
        return NotATableError("point-by-point files are input to `netcord replay` or `backtest`")
    if any(column.startswith(("winner2", "loser2")) for column in table.columns):
        return NotATableError("the file contains doubles; only singles are imported")
    causes = [
        f"the column {columns[0]} is missing for {layout}"
        for layout, columns in (("results", missing_result_columns), ("odds", missing_odds_columns))
        if len(columns) == 1
    ]
    if causes:
        return InputError(", and ".join(causes))
    return NotATableError(
        f"the header matches no layout: results require {', '.join(REQUIRED_COLUMNS)}; "
        f"odds require {', '.join(PLAIN_COLUMNS)}"
    )


def _find_files(paths: Sequence[Path]) -> dict[Path, str]:
    """Expand directories, and map each file to its label in the report."""
    label_by_path: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        files = sorted(islice(_search_directory(path), MAX_FILES + 1)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: the directory contains no {', '.join(FILE_SUFFIXES)} file")
        for file in files:
            label_by_path[file] = str(file if file == path else file.relative_to(path.parent))
        if len(label_by_path) > MAX_FILES:
            raise InputError(f"the paths contain more than {MAX_FILES:,} files; import fewer")
    return label_by_path


def _search_directory(directory: Path) -> Iterator[Path]:
    """Yield table files recursively, except hidden files and spreadsheet lock files (`~$*`)."""
    return (
        path
        for path in directory.rglob("*")
        if path.name.lower().removesuffix(".gz").endswith(FILE_SUFFIXES)
        and not any(part.startswith((".", "~$")) for part in path.relative_to(directory).parts)
        and path.is_file()
    )
