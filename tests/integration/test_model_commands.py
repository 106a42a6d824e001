"""`netcord predict`, `fit`, `snapshot` and `backtest`, on a synthetic tour."""

import csv
import json
import os
import subprocess
import sys
from datetime import date

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from app.ratings.serialization import deserialize_ratings
from models.errors import InputError
from models.ratings.fit import combine_tour_fits, fit_tour
from models.tennis.types import Tour
from tests.support.reference import PROJECT_ROOT
from tests.support.synthetic_tour import (
    MATCHES_PER_WEEK,
    PLAYERS_BY_ID,
    simulate_results,
    swap_winner,
    write_results_csv,
)

SCORE_OPTIONS = ("--surface", "clay", "--score", "6-4 3-2 30-15", "--server", "1")
RESULTS = simulate_results(date(2021, 1, 4), 52 * 4)
FIT_CUTOFF = date(2024, 6, 30)


def run_command(data_directory, *arguments):
    environment = {"NETCORD_DATA_DIR": str(data_directory)}
    result = CliRunner().invoke(
        cli, list(map(str, arguments)), env=environment, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def import_results(data_directory, results):
    data_directory.mkdir(exist_ok=True)
    path = write_results_csv(data_directory / "results.csv", results)
    run_command(data_directory, "import", path, "--tour", "atp")


def test_predict_without_database_prints_forecast_and_creates_no_file(tmp_path):
    arguments = "predict", "Sinner", "Alcaraz", *SCORE_OPTIONS
    prediction = json.loads(run_command(tmp_path, *arguments, "--json"))
    assert 0.75 < prediction["probability"] < 1
    output = run_command(tmp_path, *arguments)
    assert f"{prediction['probability']:.1%}" in output
    assert prediction["ratings_as_of"] in output
    assert not list(tmp_path.iterdir())


def test_predict_from_odds_prints_starting_price_and_markets(tmp_path):
    arguments = "predict", "Sinner", "Alcaraz", "--odds1", "-200", "--odds2", "+150", "--markets"
    outlook = json.loads(run_command(tmp_path, *arguments, "--json"))["outlook"]
    assert outlook["probability"] == pytest.approx(0.625, abs=1e-9)
    output = run_command(tmp_path, *arguments)
    assert "62.5%" in output
    assert f"-1.5   {outlook['set_handicap'][0]['probability']:.1%}" in output


def test_predict_with_misspelled_name_exits_with_suggestion(tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "app", "predict", "Djokovik", "Alcarax"],
        env=os.environ | {"NETCORD_DATA_DIR": str(tmp_path)},
        cwd=PROJECT_ROOT,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "did you mean Novak Djokovic" in process.stderr


def test_fit_and_snapshot_without_results_raise_input_error(tmp_path):
    with pytest.raises(InputError, match="a fit needs"):
        run_command(tmp_path, "fit", "--until", "2023-12-31")
    with pytest.raises(InputError, match="no results"):
        run_command(tmp_path, "snapshot", "--out", tmp_path / "out")
    assert not (tmp_path / "parameters").exists()


@pytest.mark.slow
def test_fit_prints_output_path_and_snapshot_uses_its_parameters(tmp_path):
    import_results(tmp_path, RESULTS)
    output = run_command(tmp_path, "fit", "--until", FIT_CUTOFF)
    path = tmp_path / "parameters" / "prematch-2024.json"
    assert str(path) in output
    assert "WTA: a fit needs" in output
    assert json.loads(path.read_text())["atp"]["until"] == "2024-06-30"

    run_command(tmp_path, "snapshot", "--out", tmp_path / "out")
    snapshot = deserialize_ratings(Tour.ATP, (tmp_path / "out" / "atp.zip").read_bytes())
    assert snapshot.parameters.until == FIT_CUTOFF
    assert snapshot.players.keys() == PLAYERS_BY_ID.keys()


@pytest.mark.slow
def test_fit_is_deterministic_and_ignores_results_after_cutoff():
    losses = []

    def fit_parameters(results):
        tour_fit = fit_tour(results, PLAYERS_BY_ID, FIT_CUTOFF, losses.append)
        return combine_tour_fits({Tour.ATP: tour_fit})[Tour.ATP].to_json()

    earlier_results = [result for result in RESULTS if result.date <= FIT_CUTOFF]
    assert fit_parameters(RESULTS) == fit_parameters(earlier_results)
    assert losses[-1] < losses[0]


def test_backtest_forecast_ignores_own_and_later_results(tmp_path):
    def run_backtest(data_directory, results):
        import_results(data_directory, results)
        output_path = data_directory / "forecasts.csv"
        options = "--tour", "atp", "--model", "netcord", "--out", output_path
        run_command(data_directory, "backtest", *options)
        with output_path.open(encoding="utf-8-sig") as file:
            return {
                (row["date"], row["winner"], row["loser"]): float(row["probability"])
                for row in csv.DictReader(file)
            }

    def get_key(result):
        winner, loser = PLAYERS_BY_ID[result.winner_id], PLAYERS_BY_ID[result.loser_id]
        return str(result.date), winner.name, loser.name

    split_index = 20 * MATCHES_PER_WEEK
    *earlier, final = RESULTS[:split_index]
    later = simulate_results(RESULTS[split_index].date, 10, seed=2)
    baseline = run_backtest(tmp_path / "baseline", RESULTS[: split_index + len(later)])
    changed = run_backtest(tmp_path / "changed", [*earlier, swap_winner(final), *later])

    for key in map(get_key, earlier):
        assert changed[key] == pytest.approx(baseline[key], abs=1e-9)
    expected = 1 - baseline[get_key(final)]
    assert changed[get_key(swap_winner(final))] == pytest.approx(expected, abs=1e-9)
    common_later_keys = baseline.keys() & changed.keys() & set(map(get_key, later))
    assert common_later_keys
    assert all(changed[key] != baseline[key] for key in common_later_keys)


def test_invalid_parameter_file_error_names_path(tmp_path):
    import_results(tmp_path, RESULTS[:MATCHES_PER_WEEK])
    path = tmp_path / "parameters" / "prematch-2025.json"
    path.parent.mkdir()
    path.write_text('{"atp": {"until": 3}}')
    with pytest.raises(InputError) as error:
        run_command(tmp_path, "snapshot", "--out", tmp_path / "out")
    assert str(path) in str(error.value)
