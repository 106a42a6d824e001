"""`netcord export`: one kind of stored data as a CSV file."""

import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from app.csv_export import write_csv
from models.errors import InputError
from models.parameters.files import write_atomically
from models.tennis.types import Surface, Tour

if TYPE_CHECKING:
    from app.settings import Settings
    from app.storage.database import Database

type _CsvTable = tuple[Sequence[str], Iterable[Iterable[object]]]


class ExportKind(StrEnum):
    RESULTS = "results"
    RATINGS = "ratings"
    MATCHES = "matches"
    PRICES = "prices"
    QUOTES = "quotes"
    LEDGER = "ledger"


def export_data(
    kind: Annotated[ExportKind, typer.Argument(case_sensitive=False, help="The data to export.")],
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="The CSV file. Defaults to standard output."),
    ] = None,
    tour: Annotated[
        Tour | None, typer.Option(case_sensitive=False, help="Defaults to both tours.")
    ] = None,
    surface: Annotated[
        Surface | None, typer.Option(case_sensitive=False, help="For results and ratings.")
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The earliest match date."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="The latest match date, or the date of the ratings.",
        ),
    ] = None,
) -> None:
    """Write results, ratings, matches, prices, quotes or the ledger as CSV, with ids."""
    from app.settings import load_settings

    if surface and kind not in (ExportKind.RESULTS, ExportKind.RATINGS):
        raise InputError(f"--surface applies only to results and ratings, got {kind}")
    if since and kind is ExportKind.RATINGS:
        raise InputError("--since does not apply to ratings: --until selects their date")
    if since and until and since > until:
        raise InputError(f"--since ({since.date()}) is after --until ({until.date()})")
    settings = load_settings()
    with open_configured_database(settings) as database:
        dates = since.date() if since else None, until.date() if until else None
        header, rows = _build_table(kind, settings, database, tour, surface, *dates)
        if output_path is None:
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
            write_csv(sys.stdout, header, rows)
            return
        # Writing replaces the path, which must not be a device or the database.
        is_database = database.is_sqlite and str(output_path.resolve()) == database.label
        if is_database or (output_path.exists() and not output_path.is_file()):
            raise InputError(f"--out must name a CSV file, got {output_path}")
        counter = count()
        with (
            write_atomically(output_path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as output,
        ):
            write_csv(output, header, (row for row, _ in zip(rows, counter, strict=False)))
    row_count = next(counter)
    typer.echo(f"Exported {row_count:,} {'row' if row_count == 1 else 'rows'} to {output_path}")


def _build_table(
    kind: ExportKind,
    settings: Settings,
    database: Database,
    tour: Tour | None,
    surface: Surface | None,
    since: date | None,
    until: date | None,
) -> _CsvTable:
    from app.queries import exports
    from app.queries.ratings import build_rating_table
    from app.queries.results import ResultFilter
    from app.ratings.loading import load_or_rebuild_rating_set

    conditions = exports.build_match_conditions(tour, since, until)
    match kind:
        case ExportKind.RESULTS:
            result_filter = ResultFilter(tour=tour, surface=surface, since=since, until=until)
            rows = exports.iterate_result_rows(database, result_filter, in_playing_order=True)
            return exports.RESULTS_HEADER, rows
        case ExportKind.RATINGS:
            ratings = load_or_rebuild_rating_set(database, settings.parameter_store)
            tables = [
                build_rating_table(ratings, table_tour, surface, until, limit=None)
                for table_tour in ([tour] if tour else Tour)
            ]
            return exports.RATINGS_HEADER, exports.build_rating_rows(tables)
        case ExportKind.MATCHES:
            return exports.MATCHES_HEADER, exports.iterate_match_rows(database, *conditions)
        case ExportKind.PRICES:
            return exports.PRICES_HEADER, exports.iterate_price_rows(database, *conditions)
        case ExportKind.QUOTES:
            return exports.QUOTES_HEADER, exports.iterate_quote_rows(database, *conditions)
        case ExportKind.LEDGER:
            return exports.LEDGER_HEADER, exports.iterate_ledger_rows(database, *conditions)
