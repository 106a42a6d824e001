"""`netcord draw`: each player's probability of reaching each round of a draw."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from app.cli.backtest import build_date_option, build_file_option, open_output
from app.cli.database import open_configured_database
from models.errors import InputError
from models.tennis.types import ModelName, Surface, Tour

if TYPE_CHECKING:
    from app.queries.draws import DrawForecast, DrawOptions
    from models.tournament.draw import DrawSheet


def print_draw_forecast(
    file: Annotated[
        Path,
        typer.Argument(
            help="One name per line in bracket order, with Bye and Qualifier where they apply; "
            "or a table with a `player` column; or a Wikipedia page's wikitext."
        ),
    ],
    tour: Annotated[
        Tour | None, typer.Option(case_sensitive=False, help="Defaults to the players' tour.")
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(help="An event such as Wimbledon, for its surface, format and host country."),
    ] = None,
    surface: Annotated[
        Surface | None, typer.Option(case_sensitive=False, help="Default: the event's, or hard.")
    ] = None,
    indoor: Annotated[bool, typer.Option("--indoor", help="The event is played indoors.")] = False,
    best_of: Annotated[
        int | None, typer.Option(help="3 or 5 sets. Default: the event's, or 3.")
    ] = None,
    start: Annotated[
        datetime | None,
        build_date_option("--date", "The first day. A past one uses the ratings of that time."),
    ] = None,
    model: Annotated[
        ModelName | None, typer.Option(case_sensitive=False, help="Defaults to NETCORD_MODEL.")
    ] = None,
    ignore_results: Annotated[
        bool, typer.Option("--ignore-results", help="Forecast as if no match had been played.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's JSON.")] = False,
    out: Annotated[Path | None, build_file_option("Write the probabilities as CSV.")] = None,
) -> None:
    """Forecast a knockout draw: each player's probability of each round and of the title."""
    from app.csv_export import write_csv
    from app.queries.draws import DrawOptions
    from app.queries.tournament_csv import build_players_csv
    from scrapers.files.draws import parse_draw_text
    from scrapers.files.table import read_text

    if best_of not in (None, 3, 5):
        raise InputError(f"--best-of must be 3 or 5, got {best_of}")
    if out and out.resolve() == file.resolve():
        raise InputError(f"--out would overwrite the draw {file}")
    # Typer has checked the types.
    options = DrawOptions.model_construct(
        tour=tour,
        name=event,
        surface=surface,
        indoor=indoor or None,
        best_of=cast("Literal[3, 5] | None", best_of),
        date=start.date() if start else None,
    )
    try:
        sheet = parse_draw_text(read_text(file))
        if ignore_results:
            entries = (replace(entry, rounds_won=0) for entry in sheet.entries)
            sheet = replace(sheet, entries=tuple(entries))
        forecast = _forecast_sheet(sheet, options, model)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if out:
        with open_output(out) as output:
            write_csv(output, *build_players_csv(forecast.rounds, forecast.players))
    if as_json:
        typer.echo(forecast.model_dump_json(indent=2))
        return
    typer.echo(_format_forecast(forecast))
    if any(entry.rounds_won > 1 for entry in sheet.entries):
        typer.echo("The file's results count as facts; --ignore-results forecasts from the start.")


def _forecast_sheet(
    sheet: DrawSheet, options: DrawOptions, model: ModelName | None
) -> DrawForecast:
    import asyncio

    from app.identity.overrides import Overrides, load_overrides
    from app.queries.draws import forecast_draw, resolve_draw
    from app.ratings.historical import HistoricalRatings
    from app.ratings.provider import RatingsProvider
    from app.ratings.rating_set import load_bundled_rating_set
    from app.settings import load_settings

    settings, today = load_settings(), datetime.now(UTC).date()
    is_past = (options.date or today) < today
    # Opening the default database would create it, which a forecast must not do.
    if not (settings.database_url or settings.default_database_path.exists() or is_past):
        ratings = load_bundled_rating_set()
        tournament = resolve_draw(ratings, Overrides(), sheet, options, today)
        return forecast_draw(ratings, settings, tournament, model)
    with open_configured_database(settings) as database:
        provider = RatingsProvider(database, settings.parameter_store)
        with database.read() as connection:
            ratings, overrides = provider.current, load_overrides(connection)
        tournament = resolve_draw(ratings, overrides, sheet, options, today)
        if is_past:
            historical = HistoricalRatings(provider)
            ratings = asyncio.run(
                historical.load_rating_set(ratings, tournament.tour, tournament.starts_on)
            )
    return forecast_draw(ratings, settings, tournament, model)


def _format_forecast(forecast: DrawForecast) -> str:
    from app.backtest.report import ReportTable, format_table
    from app.queries.draws import format_round_probability

    rows = []
    for player in sorted(forecast.players, key=lambda player: player.probabilities[::-1])[::-1]:
        title = player.probabilities[-1]
        label = player.name if player.id or player.unplaced else f"{player.name} (unrated)"
        cells = map(format_round_probability, player.probabilities[1:])
        rows.append((label, str(player.position), *cells, f"{1 / title:.2f}" if title else "-"))
    surface = f"indoor {forecast.surface}" if forecast.indoor else forecast.surface
    notes = [f"Model {forecast.model}, with results to {forecast.ratings_as_of}"]
    if forecast.assumed:
        notes.append(f"Assumed: {', '.join(forecast.assumed)}")
    if forecast.ratings_outdated:
        notes.append("Outdated ratings: the results since then are missing.")
    heading = f"{forecast.tour.upper()}, {surface}, {forecast.format_name}"
    header = ("Player", "Position", *forecast.rounds[1:], "Fair odds")
    return format_table(ReportTable(heading, header, rows, "\n".join(notes)))
