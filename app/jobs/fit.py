"""Fits parameters to the results in the database, and builds the ratings snapshot from them."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from app.backtest.in_play_fit import fit_in_play
from app.ratings.snapshot import covers_main_tour, write_snapshot
from app.ratings.store import rebuild_ratings
from app.results.reader import load_players, load_results
from app.storage.database import Database
from models.errors import InputError
from models.parameters.schema import PREMATCH_KIND, ParameterDocument
from models.parameters.store import ParameterStore, write_parameter_file
from models.ratings.fit import combine_tour_fits, fit_tour
from models.ratings.parameters import PrematchParameterSet, load_latest_prematch_parameters
from models.ratings.tour_ratings import compute_ratings
from models.tennis.types import Tour
from scrapers.files.points import read_points_file

type ProgressCallback = Callable[[str], None]


def refit_parameters(
    database: Database,
    parameter_store: ParameterStore,
    until: date,
    points_paths: Sequence[Path],
    output_directory: Path | None,
    report_progress: ProgressCallback,
) -> None:
    """Fit and write the parameter files. Nothing is written unless the whole fit succeeds.

    `output_directory` defaults to the store's user directory, where the files take effect.
    """
    points_files = [read_points_file(path) for path in points_paths]
    with database.read() as connection:
        prematch = _fit_prematch(connection, until, report_progress)
        documents: dict[str, ParameterDocument] = {
            PREMATCH_KIND: {tour: parameters.to_json() for tour, parameters in prematch.items()}
        }
        if points_files:
            report_progress("Fitting the in-play parameters")
            documents |= fit_in_play(connection, points_files, prematch, until, parameter_store)
    user_directory = parameter_store.user_directory
    output_directory = output_directory or user_directory
    for kind, document in documents.items():
        path = write_parameter_file(output_directory, kind, until.year, document)
        report_progress(f"Wrote {path}")

    latest_season = max(parameter_store.list_files(PREMATCH_KIND))
    if output_directory.resolve() != user_directory.resolve():
        report_progress(
            f"To use these files, copy them to {user_directory} and restart `netcord serve`."
        )
    elif until.year < latest_season:
        report_progress(
            f"Only backtests will use these files. The service uses those of {latest_season}."
        )
    else:
        rebuild_ratings(database, parameter_store)
        _report_rating_status(database, prematch, report_progress)
        if points_files:
            report_progress("Restart `netcord serve` to load the new in-play parameters.")
        report_progress("To restore the bundled parameters, delete these files.")


def create_snapshot(
    database: Database,
    parameter_store: ParameterStore,
    output_directory: Path,
    report_progress: ProgressCallback,
) -> None:
    """Write a snapshot file for each tour that has published results."""
    with database.read() as connection:
        results = {tour: load_results(connection, tour, include_observed=False) for tour in Tour}
        players = load_players(connection)
    if not any(results.values()):
        raise InputError("the database has no results: run `netcord update` or `netcord import`")
    for tour in filter(results.get, Tour):
        parameters = load_latest_prematch_parameters(tour, parameter_store)
        ratings = compute_ratings(tour, results[tour], players, parameters)
        path = write_snapshot(ratings, output_directory)
        size_kb = path.stat().st_size / 1000
        report_progress(f"Wrote {path} ({size_kb:,.0f} kB), with results to {ratings.state.as_of}")


def _fit_prematch(
    connection: Connection, until: date, report_progress: ProgressCallback
) -> PrematchParameterSet:
    """Fit each tour that has enough results. Raise InputError if none has."""

    def report_loss(tour: Tour, loss: float) -> None:
        report_progress(f"{tour.upper()}: log loss {loss:.5f}")

    players, fits, errors = load_players(connection), {}, []
    for tour in Tour:
        results = load_results(connection, tour, include_observed=False)
        try:
            fits[tour] = fit_tour(results, players, until, partial(report_loss, tour))
        except InputError as error:
            errors.append(f"{tour.upper()}: {error}")
    if not fits:
        raise InputError("; ".join(errors), "until")
    for message in errors:
        report_progress(f"{message}; its parameters are unchanged")
    return combine_tour_fits(fits)


def _report_rating_status(
    database: Database, prematch: PrematchParameterSet, report_progress: ProgressCallback
) -> None:
    with database.read() as connection:
        for tour in prematch:
            if covers_main_tour(tour, load_results(connection, tour)):
                status = (
                    "ratings rebuilt from the stored results, without the snapshot; "
                    "a running service reloads them automatically"
                )
            else:
                status = "the snapshot remains in use until the results include its main tour"
            report_progress(f"{tour.upper()}: {status}.")
