"""The `netcord` command."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from app.cli.alert import send_test_alert
from app.cli.backtest import run_backtest
from app.cli.database import back_up_database, prune_database, restore_database
from app.cli.draw import print_draw_forecast
from app.cli.export import export_data
from app.cli.fit import run_fit, run_snapshot
from app.cli.identity import manage_aliases, manage_event_overrides
from app.cli.predict import print_prediction
from app.cli.results import run_import, run_update
from app.cli.serve import replay_matches, serve_dashboard
from app.cli.sources import run_sources_command
from models.errors import NetcordError

# With the default threshold, garbage collection during imports takes a sixth of start-up time.
GC_ALLOCATION_THRESHOLD = 50_000

cli = typer.Typer(
    help="Live tennis win probabilities, self-hosted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


cli.command("import")(run_import)
cli.command("update")(run_update)
cli.command("serve")(serve_dashboard)
cli.command("sources")(run_sources_command)
cli.command("predict")(print_prediction)
cli.command("draw")(print_draw_forecast)
cli.command("replay")(replay_matches)
cli.command("fit")(run_fit)
cli.command("snapshot")(run_snapshot)
cli.command("backtest")(run_backtest)
cli.command("alias")(manage_aliases)
cli.command("event")(manage_event_overrides)
cli.command("test-alert")(send_test_alert)
cli.command("export")(export_data)
cli.command("backup")(back_up_database)
cli.command("restore")(restore_database)
cli.command("prune")(prune_database)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"netcord {version('netcord')}")
        raise typer.Exit


@cli.callback()
def declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small, and idle BLAS threads busy-wait on cores that the service needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    # By default these signals end the process without removing its temporary files.
    for signal_number in signal.Signals:
        is_termination = signal_number.name in ("SIGTERM", "SIGHUP")
        if is_termination and signal.getsignal(signal_number) is signal.SIG_DFL:
            signal.signal(signal_number, lambda number, _frame: sys.exit(128 + number))
    try:
        cli()
    except NetcordError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except MemoryError:
        typer.echo(
            "Error: out of memory; free some or raise the limit, then run this again", err=True
        )
        sys.exit(1)
    finally:
        gc.freeze()  # Skips the collections at interpreter shutdown.
