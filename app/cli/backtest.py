"""`netcord backtest`: score the models on past matches."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from app.cli.database import open_configured_database
from models.errors import InputError
from models.tennis.types import ModelName, Tour

if TYPE_CHECKING:
    from app.backtest.report import BacktestReport


def build_date_option(name: str, help_text: str) -> Any:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=help_text)


def build_file_option(help_text: str) -> Any:
    return typer.Option(dir_okay=False, metavar="FILE", help=help_text)


def run_backtest(
    tour: Annotated[
        Tour | None,
        typer.Option(
            case_sensitive=False,
            help="Required without --points or --draws; with them, selects one tour.",
        ),
    ] = None,
    start: Annotated[datetime | None, build_date_option("--from", "The first date.")] = None,
    end: Annotated[datetime | None, build_date_option("--to", "The last date.")] = None,
    points: Annotated[
        Path | None,
        build_file_option("Test in play, on this point-by-point file in Sackmann's layout."),
    ] = None,
    draws: Annotated[
        bool,
        typer.Option("--draws", help="Test title and round probabilities, from each first day."),
    ] = False,
    model: Annotated[
        list[ModelName] | None,
        typer.Option(
            case_sensitive=False,
            help="May be repeated. Default: all three; for --draws, netcord and elo.",
        ),
    ] = None,
    games_only: Annotated[
        bool,
        typer.Option("--games-only", help="In play, price each game from holds and breaks alone."),
    ] = False,
    no_server: Annotated[
        bool,
        typer.Option("--no-server", help="With --games-only: the server is not reported."),
    ] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVELS", help="Exclude levels, as in team,challenger,qualifying."),
    ] = None,
    best_of: Annotated[int | None, typer.Option(help="Only matches of 3 sets, or of 5.")] = None,
    out: Annotated[
        Path | None, build_file_option("Write the first model's forecasts as CSV.")
    ] = None,
    report: Annotated[
        Path | None, build_file_option("Write the tables and charts as self-contained HTML.")
    ] = None,
    summary: Annotated[
        Path | None,
        build_file_option("Write the overall metrics as JSON, replacing that tour and phase."),
    ] = None,
) -> None:
    """Score the models on past matches, before play or point by point."""
    from app.backtest.draws import DEFAULT_DRAW_MODELS, run_draw_backtest
    from app.backtest.in_play import ScoreDetail, run_in_play_backtest
    from app.backtest.options import BacktestOptions
    from app.backtest.pre_match import run_pre_match_backtest
    from app.backtest.report import format_table
    from app.settings import load_settings
    from scrapers.files.points import read_points_file

    if draws and (points or summary):
        raise InputError("--draws cannot be combined with --points or --summary")
    if points is None and tour is None and not draws:
        raise InputError("give --tour for a pre-match backtest, or --points for one in play")
    if points is None and games_only:
        raise InputError("--games-only needs --points")
    if no_server and not games_only:
        raise InputError("--no-server needs --games-only")
    games_detail = ScoreDetail.GAMES_WITHOUT_SERVER if no_server else ScoreDetail.GAMES
    detail = games_detail if games_only else ScoreDetail.POINTS
    _validate_output_paths([path for path in (out, report, summary) if path], points)
    settings = load_settings()
    options = BacktestOptions(
        models=list(dict.fromkeys(model or (DEFAULT_DRAW_MODELS if draws else ModelName))),
        parameter_store=settings.parameter_store,
        start=start.date() if start else None,
        end=end.date() if end else None,
        excluded_levels=frozenset(",".join(without or ()).lower().replace(",", " ").split()),
        best_of=best_of,
    )
    points_file = read_points_file(points) if points else None
    with open_configured_database(settings) as database, database.read() as connection:
        if draws:
            output = run_draw_backtest(connection, [tour] if tour else list(Tour), options)
        elif points_file is not None:
            output = run_in_play_backtest(connection, points_file, tour, options, detail)
        else:
            assert tour is not None
            output = run_pre_match_backtest(connection, tour, options)
    _write_outputs(output, out, report, summary)
    tables = (format_table(table) for table in output.tables if table.rows)
    typer.echo("\n\n".join((output.title, *tables)))


def _validate_output_paths(output_paths: list[Path], points_path: Path | None) -> None:
    """Raise InputError if a parent directory is missing or two options name the same file."""
    used_paths = {points_path.resolve()} if points_path else set()
    for path in output_paths:
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: directory {path.parent} does not exist")
        if path.resolve() in used_paths:
            raise InputError(
                f"--points, --out, --report and --summary must be distinct files, got {path} twice"
            )
        used_paths.add(path.resolve())


def _write_outputs(
    report: BacktestReport, csv_path: Path | None, html_path: Path | None, summary_path: Path | None
) -> None:
    from app.backtest.summaries import merge_summaries
    from app.csv_export import write_csv

    if csv_path:
        with open_output(csv_path) as file:
            write_csv(file, report.csv_header, report.iterate_csv_rows())
    if html_path:
        from app.backtest.html_report import render_html_report

        with open_output(html_path) as file:
            file.write(render_html_report(report))
    if summary_path:
        merged = merge_summaries(summary_path, report.summaries)
        with open_output(summary_path) as file:
            file.write(merged)


@contextmanager
def open_output(path: Path) -> Iterator[TextIO]:
    # Written in place, so that `path` can be a pipe or /dev/stdout.
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
