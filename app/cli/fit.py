"""`netcord fit` and `netcord snapshot`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from app.cli.database import open_configured_database
from models.errors import InputError


def run_fit(
    until: Annotated[
        datetime,
        typer.Option(formats=["%Y-%m-%d"], help="The date of the last results to include."),
    ],
    # An option takes one value, so the further files after --points arrive as arguments.
    extra_points_paths: Annotated[
        list[Path] | None, typer.Argument(hidden=True, metavar="")
    ] = None,
    points_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--points",
            metavar="FILE...",
            help="Point-by-point files, to refit the in-play parameters too.",
        ),
    ] = None,
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", help="Write to this directory, not the one that Netcord reads."),
    ] = None,
) -> None:
    """Refit the model parameters to the results in the database. This takes a few minutes."""
    from app.jobs.fit import refit_parameters
    from app.settings import load_settings

    if extra_points_paths and not points_paths:
        raise InputError("put --points before the point-by-point files", "points")
    paths = [*(points_paths or ()), *(extra_points_paths or ())]
    settings = load_settings()
    with open_configured_database(settings) as database:
        refit_parameters(
            database, settings.parameter_store, until.date(), paths, output_directory, typer.echo
        )


def run_snapshot(
    output_directory: Annotated[
        Path,
        typer.Option(
            "--out", help="The output directory. The bundled snapshot is in app/ratings/bundled."
        ),
    ],
) -> None:
    """Write a compact copy of the ratings, computed from the imported results only."""
    from app.jobs.fit import create_snapshot
    from app.settings import load_settings

    settings = load_settings()
    with open_configured_database(settings) as database:
        create_snapshot(database, settings.parameter_store, output_directory, typer.echo)
