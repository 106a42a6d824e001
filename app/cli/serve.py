"""`netcord serve` and `netcord replay`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from models.errors import InputError, quote_value

if TYPE_CHECKING:
    from app.demo.replay import RecordedMatch
    from app.settings import Settings

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
MIN_REPLAY_SPEED = 0.01
MAX_REPLAY_SPEED = 1000

HostOption = Annotated[str, typer.Option(help="The IP address to listen on; 0.0.0.0 for all.")]
PortOption = Annotated[
    int, typer.Option(min=0, max=65535, help="The TCP port to listen on; 0 for any free port.")
]


def serve_dashboard(
    host: HostOption = DEFAULT_HOST,
    port: PortOption = DEFAULT_PORT,
    demo: Annotated[
        bool,
        typer.Option("--demo", help="Show simulated matches. Nothing is polled or stored."),
    ] = False,
) -> None:
    """Poll the scoreboards, and serve the dashboard and the API."""
    from app.runtime.service import Playback
    from app.settings import load_settings
    from app.web.server import run_server

    playback = None
    if demo:
        from app.demo.simulation import play_demo

        playback = Playback("demo", play_demo)
    run_server(load_settings(), host, port, playback)


def replay_matches(
    file: Annotated[Path, typer.Argument(help="A point-by-point file in Sackmann's layout.")],
    speed: Annotated[
        float,
        typer.Option(
            help=f"Points per second in each match, {MIN_REPLAY_SPEED} to {MAX_REPLAY_SPEED}."
        ),
    ] = 1.0,
    concurrent_match_count: Annotated[
        int, typer.Option("--at-once", min=1, max=200, help="The number of concurrent matches.")
    ] = 8,
    player: Annotated[
        str, typer.Option(help="Only matches in which a player's name contains this text.")
    ] = "",
    year: Annotated[int | None, typer.Option(help="Only matches of this year.")] = None,
    host: HostOption = DEFAULT_HOST,
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Serve the dashboard with recorded matches, replayed as if live. Nothing is stored."""
    from app.demo.replay import play_replay
    from app.runtime.service import Playback
    from app.settings import load_settings
    from app.web.server import run_server

    if not MIN_REPLAY_SPEED <= speed <= MAX_REPLAY_SPEED:
        raise InputError(
            f"--speed must be from {MIN_REPLAY_SPEED} to {MAX_REPLAY_SPEED} points per second, "
            f"got {speed:g}",
            "speed",
        )
    settings = load_settings()
    matches = _load_replay_matches(settings, file, player, year)
    playback = Playback(
        "replay",
        lambda submit, _ratings: play_replay(submit, matches, concurrent_match_count, speed),
    )
    run_server(settings, host, port, playback)


def _load_replay_matches(
    settings: Settings, path: Path, player: str, year: int | None
) -> list[RecordedMatch]:
    """Read and filter the file, compute each match's priors, and print a summary."""
    from app.demo.replay import filter_matches, load_recorded_matches
    from scrapers.files.points import read_points_file

    points_file = read_points_file(path)
    rejection_counts = Counter(row.reason for row in points_file.rejected_rows)
    for reason, row_count in rejection_counts.most_common():
        typer.echo(f"Rejected {row_count:,} of the rows: {reason}.")
    matches = filter_matches(points_file.matches, player, year)
    if not matches:
        criteria = (f" of {quote_value(player)}" if player else "") + (
            f" in {year}" if year else ""
        )
        raise InputError(f"{path} contains no complete match{criteria}", "file")
    typer.echo("Computing the ratings as of each match date, which takes several seconds.")
    with open_configured_database(settings) as database, database.read() as connection:
        recorded_matches = load_recorded_matches(connection, matches, settings.parameter_store)
    historical_count = sum(
        match.scheduled_observation.priors is not None for match in recorded_matches
    )
    typer.echo(
        f"Matches to replay: {len(recorded_matches):,}; "
        f"with the ratings of their date: {historical_count:,}."
    )
    if historical_count < len(recorded_matches):
        typer.echo("The others use the current ratings, so their prices are not forecasts.")
    return recorded_matches
