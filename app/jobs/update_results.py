"""Download the results files that changed, on demand or on the service's daily schedule."""

import asyncio
import logging
from collections.abc import Container, Mapping
from datetime import UTC, datetime

from app.process import run_in_process, run_periodically
from app.ratings.snapshot import load_bundled_players
from app.results.import_report import NO_PROGRESS, ImportReport, ProgressReporter
from app.results.importer import RatingCallback, ResultsImporter, open_importer
from app.results.updates import (
    load_download_versions,
    load_update_statuses,
    record_update_attempt,
    save_download_versions,
)
from app.settings import Settings
from app.sources.choices import load_enabled_sources
from app.storage.database import Database, StorageError
from models.errors import InputError, NetcordError
from scrapers.errors import ParseError, SourceError
from scrapers.files.table import parse_table
from scrapers.http.client import HttpClient
from scrapers.http.downloads import RemoteFile, create_client, fetch_if_changed
from scrapers.providers import SourceSpec
from scrapers.providers.tennismylife import TENNISMYLIFE
from scrapers.providers.tennismylife import client as tennismylife_client
from scrapers.providers.valuebetennis import VALUEBETENNIS
from scrapers.providers.valuebetennis import client as valuebetennis_client
from scrapers.registry import SOURCE_REGISTRY

# In order of download: Valuebetennis's files are verified against TennisMyLife's results.
FILE_LISTERS = {
    TENNISMYLIFE.name: tennismylife_client.fetch_file_list,
    VALUEBETENNIS.name: valuebetennis_client.fetch_file_list,
}
CHECK_INTERVAL_SECONDS = 60.0
# Lets the server handle its first requests before the update competes for the CPU.
START_DELAY_SECONDS = 3.0
UPDATE_TIMEOUT_SECONDS = 3600.0

_MAX_FAILED_DOWNLOADS = 5
_MAX_SUMMARIZED_ERRORS = 3

logger = logging.getLogger(__name__)


def update_results(
    database: Database,
    url_by_source: Mapping[str, str],
    contact_url: str | None,
    now: datetime,
    progress: ProgressReporter = NO_PROGRESS,
    rate_results: RatingCallback | None = None,
) -> ImportReport:
    """Update from each source. If a download fails, its last version stays in use."""
    with open_importer(database, load_bundled_players(), now, progress) as importer:
        versions = load_download_versions(database)
        sessions = [
            DownloadSession(
                importer, SOURCE_REGISTRY[name], url_by_source[name], now.year, versions
            )
            for name in FILE_LISTERS
            if name in url_by_source
        ]
        for session in sessions:
            asyncio.run(session.download_files(create_client(contact_url), progress))
        report = importer.apply_changes(rate_results)
        for session in sessions:
            # Saved last, so that an interrupted update downloads the same files again.
            versions = session.downloaded_versions
            save_download_versions(
                database, {name: versions[name] for name in versions.keys() - report.file_errors}
            )
            record_update_attempt(
                database,
                session.source.name,
                now,
                _summarize_errors(report, session.labels),
                has_changes=session.has_changes,
                retry_after_seconds=session.retry_after_seconds,
            )
    return report


def load_source_urls(database: Database, settings: Settings) -> dict[str, str]:
    """Return the base URL of each enabled source of results, by name."""
    with database.read() as connection:
        names = [spec.name for spec in load_enabled_sources(connection, settings)]
    return {name: settings.get_source_url(name) for name in names if name in FILE_LISTERS}


async def run_update_loop(settings: Settings, database: Database, lock: asyncio.Lock) -> None:
    """Update the results whenever a source is due, until cancelled.

    Each enabled source runs this loop. They share `lock`, so that one worker serves all that are
    due. The schedule is stored in the database, so a restart sends no extra request.
    """

    async def update_once() -> None:
        async with lock:
            await _update_if_due(settings, database)

    await asyncio.sleep(START_DELAY_SECONDS)
    await run_periodically(update_once, CHECK_INTERVAL_SECONDS)


def load_due_source_urls(database: Database, settings: Settings) -> dict[str, str]:
    with database.read() as connection:
        statuses = load_update_statuses(connection)
    # A `tried_at` in the future means that the system clock has since been corrected.
    now = datetime.now(UTC)
    return {
        name: url
        for name, url in load_source_urls(database, settings).items()
        if name not in statuses or not statuses[name].tried_at <= now < statuses[name].next_at
    }


class DownloadSession:
    """Downloads one source's changed files, and adds them to the importer."""

    def __init__(
        self,
        importer: ResultsImporter,
        source: SourceSpec,
        base_url: str,
        current_year: int,
        stored_versions: dict[str, str],
    ) -> None:
        self.source = source
        self.labels = {source.title}
        """The keys of the report's `file_errors` that belong to this source."""
        self.downloaded_versions: dict[str, str] = {}
        self.has_changes = False
        self.retry_after_seconds: float | None = None
        self._importer = importer
        self._base_url = base_url
        self._current_year = current_year
        self._stored_versions = stored_versions
        self._failure_count = 0

    async def download_files(self, client: HttpClient, progress: ProgressReporter) -> None:
        report, name = self._importer.report, self.source.name
        file_count, unchanged_count = report.file_count, report.unchanged_file_count
        try:
            async with client:
                files = await FILE_LISTERS[name](client, self._base_url, self._current_year + 1)
                self.labels.update(file.name for file in files)
                progress.start_stage(f"Downloading from {self.source.title}", len(files))
                for file in files:
                    await self._download_file(client, file)
                    progress.advance_stage(1)
            has_response = self.downloaded_versions or report.unchanged_file_count > unchanged_count
            if not has_response and self.labels.isdisjoint(report.file_errors):
                raise ParseError(f"no results file was found at NETCORD_{name.upper()}_URL")
        except SourceError as error:
            report.file_errors[self.source.title] = str(error)
            self.retry_after_seconds = error.retry_seconds
        self.has_changes = report.file_count > file_count

    async def _download_file(self, client: HttpClient, file: RemoteFile) -> None:
        """Raise SourceError only if the site denies access or too many downloads fail."""
        report, stored_version = self._importer.report, self._stored_versions.get(file.name)
        try:
            download = await fetch_if_changed(client, self._base_url, file, stored_version)
            if download is None:
                report.unchanged_file_count += 1
                return
            table = parse_table(file.name, download.body)
            if file.tour:
                self._importer.add_downloaded_file(table, file.tour)
            else:
                self._importer.add_feed_file(file.name, table, is_downloaded=True)
            self.downloaded_versions[file.name] = download.version
        except InputError as error:
            report.file_errors[file.name] = str(error)
        except SourceError as error:
            if error.status == 404 and stored_version is None:
                # The current season's file may not be published yet.
                if file.is_listed and file.season and file.season < self._current_year:
                    report.file_errors[file.name] = str(error)
            elif error.status in (401, 403, 429) or self._failure_count >= _MAX_FAILED_DOWNLOADS:
                raise
            else:
                report.file_errors[file.name] = str(error)
                self._failure_count += 1


def _summarize_errors(report: ImportReport, labels: Container[str]) -> str | None:
    errors = [f"{label}: {text}" for label, text in report.file_errors.items() if label in labels]
    if (omitted_count := len(errors) - _MAX_SUMMARIZED_ERRORS) > 0:
        errors[_MAX_SUMMARIZED_ERRORS:] = [f"and {omitted_count} more"]
    return "; ".join(errors) or None


async def _update_if_due(settings: Settings, database: Database) -> None:
    try:
        if url_by_source := await asyncio.to_thread(load_due_source_urls, database, settings):
            await _run_scheduled_update(database, url_by_source, settings.contact_url)
    except StorageError as error:
        # Not re-raised: the immediate retry of `run_periodically` would repeat the downloads.
        logger.warning("Results update failed: %s", error)


async def _run_scheduled_update(
    database: Database, url_by_source: dict[str, str], contact_url: str | None
) -> None:
    try:
        async with asyncio.timeout(UPDATE_TIMEOUT_SECONDS):
            file_count, error_message = await run_in_process(
                _update_in_worker, database, url_by_source, contact_url
            )
    except (NetcordError, TimeoutError) as error:
        file_count, now = 0, datetime.now(UTC)
        error_message = str(error) or f"timed out after {UPDATE_TIMEOUT_SECONDS / 60:g} minutes"
        for name in url_by_source:
            await asyncio.to_thread(record_update_attempt, database, name, now, error_message)
    if file_count or not error_message:
        logger.info("Results updated: %d files changed", file_count)
    if error_message:
        logger.warning("Results update failed; the previous files stay in use: %s", error_message)


def _update_in_worker(
    database: Database, url_by_source: dict[str, str], contact_url: str | None
) -> tuple[int, str | None]:
    """Return the number of changed files and the error summary."""
    report = update_results(database, url_by_source, contact_url, datetime.now(UTC))
    return report.file_count, _summarize_errors(report, report.file_errors)
