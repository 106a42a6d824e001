"""The `import` and `update` commands, with their progress bar and report."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from models.errors import InputError
from models.tennis.types import Tour

if TYPE_CHECKING:
    from rich.progress import Progress

    from app.results.import_report import ImportReport, ProgressReporter, ReportedIssue

_EXAMPLES_PER_REASON = 3
_MAX_PRINTED_NEW_PLAYERS = 300


def run_import(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files, or directories to search.")
    ],
    tour: Annotated[
        Tour | None,
        typer.Option(case_sensitive=False, help="The tour of the results, if it is not detected."),
    ] = None,
    report_path: Annotated[
        Path | None,
        typer.Option(
            "--report",
            metavar="CSV",
            help="Write every rejected or repaired row and new player to this file.",
        ),
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Remove the results files with these names instead.")
    ] = False,
) -> None:
    """Import results or odds from files, detecting each layout from its header."""
    from app.jobs.import_files import import_paths, rebuild_all_ratings, remove_files
    from app.ratings.store import rebuild_tour
    from app.settings import load_settings

    settings, now = load_settings(), datetime.now(UTC)
    with open_configured_database(settings) as database, _show_progress() as progress:
        if forget:
            report = remove_files(database, [path.name for path in paths], now, progress)
        else:
            rate_results = partial(rebuild_tour, database, settings.parameter_store)
            report = import_paths(database, paths, now, tour, progress, rate_results)
        rebuild_all_ratings(database, settings.parameter_store, progress)
    if report_path:
        _write_report_csv(report, report_path)
    _print_report(report)


def run_update() -> None:
    """Download the results files that have changed. `serve` does this daily."""
    from app.jobs.import_files import rebuild_all_ratings
    from app.jobs.update_results import FILE_LISTERS, load_source_urls, update_results
    from app.ratings.store import rebuild_tour
    from app.settings import load_settings
    from app.sources.choices import format_enable_command

    settings = load_settings()
    with open_configured_database(settings) as database, _show_progress() as progress:
        if not (url_by_source := load_source_urls(database, settings)):
            raise InputError(
                f"the sources {' and '.join(FILE_LISTERS)} are off, which allows no request; "
                f"enable one, as with {format_enable_command(next(iter(FILE_LISTERS)), settings)}"
            )
        now = datetime.now(UTC)
        rate_results = partial(rebuild_tour, database, settings.parameter_store)
        report = update_results(
            database, url_by_source, settings.contact_url, now, progress, rate_results
        )
        rebuild_all_ratings(database, settings.parameter_store, progress)
    _print_report(report)


class _ProgressBar:
    def __init__(self, display: Progress) -> None:
        self._display = display
        self._task_id = display.add_task("Starting")

    def start_stage(self, description: str, total: float) -> None:
        self._display.update(
            self._task_id, description=description, total=total, completed=0, refresh=True
        )

    def advance_stage(self, amount: float) -> None:
        self._display.advance(self._task_id, amount)


@contextmanager
def _show_progress() -> Iterator[ProgressReporter]:
    """Show a progress bar on stderr if it is a terminal."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as display:
        yield _ProgressBar(display)


def _write_report_csv(report: ImportReport, path: Path) -> None:
    from app.csv_export import write_csv

    # The `action` values are a documented interface.
    issues_by_action = {
        "set aside": report.rejected_rows,
        "kept": report.repaired_rows + report.new_players,
    }
    rows = [
        (file_label, issue.line, action, issue.reason, issue.detail)
        for action, issues in issues_by_action.items()
        for file_label, issue in sorted(issues)
    ]
    try:
        with path.open("w", encoding="utf-8", errors="replace", newline="") as output:
            write_csv(output, ("file", "line", "action", "reason", "detail"), rows)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _print_report(report: ImportReport) -> None:
    """Print the report, and exit with status 1 if any file was rejected."""
    for line in _format_report(report):
        typer.echo(line)
    for file_label, message in report.file_errors.items():
        typer.echo(f"Error: {file_label}: {message}", err=True)
    if report.file_errors:
        raise typer.Exit(1)


def _format_report(report: ImportReport) -> Iterator[str]:
    if report.file_count:
        rows = _format_pluralized_count(report.row_count, "row", "rows")
        yield f"Read {rows} in {_format_pluralized_count(report.file_count, 'file', 'files')}."
    if report.unchanged_file_count:
        files = _format_pluralized_count(report.unchanged_file_count, "file", "files")
        yield f"{files} had not changed."
    for tour, (match_count, added_count, player_count) in sorted(report.tour_totals.items()):
        matches = _format_pluralized_count(match_count, "match", "matches")
        change = f"{added_count:,} new" if added_count >= 0 else f"{-added_count:,} fewer"
        yield f"{tour.upper()}: {matches} ({change}), {player_count:,} players."
    if report.added_odds_count is not None:
        yield f"Odds: {report.added_odds_count:,} new."
    yield from _format_issues("Rejected rows", report.rejected_rows)
    yield from _format_issues("Rows imported with repairs or warnings", report.repaired_rows)
    yield from _format_names(report)
    for file_label, reason in report.skipped_files.items():
        yield f"Skipped {file_label}: {reason}."


def _format_names(report: ImportReport) -> Iterator[str]:
    """Yield each ambiguous name with its candidates, and the new players."""
    from app.results.cleaning.row_players import AMBIGUOUS_NAME_REASON

    ambiguous_names = {
        issue.detail for _, issue in report.rejected_rows if issue.reason == AMBIGUOUS_NAME_REASON
    }
    if ambiguous_names:
        yield "\nAmbiguous names:"
        yield from (f"  {detail}" for detail in sorted(ambiguous_names))
    if new_players := sorted(issue.detail for _, issue in report.new_players):
        yield f"\n{_format_pluralized_count(len(new_players), 'new player', 'new players')}:"
        yield from (f"  {detail}" for detail in new_players[:_MAX_PRINTED_NEW_PLAYERS])
        if (omitted_count := len(new_players) - _MAX_PRINTED_NEW_PLAYERS) > 0:
            yield f"  and {omitted_count:,} more; `import --report CSV` writes all of them"


def _format_issues(heading: str, issues: list[ReportedIssue]) -> Iterator[str]:
    """Yield a count and a few examples for each reason, most frequent reason first."""
    if not issues:
        return
    yield f"\n{heading}:"
    issues_by_reason = defaultdict(list)
    for reported in sorted(issues):
        issues_by_reason[reported.issue.reason].append(reported)
    for reason, group in sorted(
        issues_by_reason.items(), key=lambda item: (-len(item[1]), item[0])
    ):
        yield f"{len(group):>8,}  {reason}"
        for file_label, issue in group[:_EXAMPLES_PER_REASON]:
            detail = f": {issue.detail}" if issue.detail else ""
            yield f"{'':12}{file_label}, line {issue.line}{detail}"


def _format_pluralized_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"
