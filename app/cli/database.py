"""`netcord backup`, `restore` and `prune`, and database access for the other commands."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.settings import Settings
    from app.storage.database import Database


def open_configured_database(settings: Settings | None = None) -> Database:
    """Open and migrate the database of `settings` (by default, the environment's). Use in `with`.

    Importing this module does not import SQLAlchemy or pydantic, so `--help` stays fast.
    """
    from app.settings import load_settings
    from app.storage.schema import open_database

    return open_database((settings or load_settings()).resolved_database_url)


def back_up_database(
    file: Annotated[
        Path,
        typer.Argument(
            help="The file to create, or a directory in which to create one with a dated name."
        ),
    ],
) -> None:
    """Copy the whole database to a file. The server may be running."""
    from app.settings import load_settings
    from app.storage.backup import create_backup

    if file.is_dir():
        file /= f"netcord-{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}.db"
    price_count = create_backup(load_settings().resolved_database_url, file)
    typer.echo(f"Backed up {price_count:,} prices to {file}")


def restore_database(
    file: Annotated[Path, typer.Argument(help="A file created by `netcord backup`.")],
) -> None:
    """Restore a backup into an empty SQLite or PostgreSQL database."""
    from app.settings import load_settings
    from app.storage.backup import restore_backup

    price_count = restore_backup(file, load_settings().resolved_database_url)
    typer.echo(f"Restored {price_count:,} prices from {file}")


def prune_database(
    before: Annotated[
        datetime,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="Prune the ended matches that started before this date, in UTC.",
        ),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the rows.")] = False,
) -> None:
    """Delete the price and quote rows of old matches. The server may be running."""
    import asyncio

    from app.jobs.prune import count_prunable_rows, prune_matches

    before = before.replace(tzinfo=UTC)
    with open_configured_database() as database:
        if dry_run:
            counts = count_prunable_rows(database, before)
        else:
            counts = asyncio.run(prune_matches(database, before))
    typer.echo(
        f"{'Would prune' if dry_run else 'Pruned'} {counts.matches:,} matches: "
        f"{counts.prices:,} prices and {counts.quotes:,} quotes"
    )
