from datetime import date

import pytest

from app.backtest.draws import run_draw_backtest
from app.backtest.options import BacktestOptions
from app.storage.schema import open_database
from models.parameters.store import ParameterStore
from models.tennis.types import ModelName, Tour
from models.tournament.reconstruction import rebuild_draw
from tests.support.synthetic_tour import (
    build_result,
    import_results_csv,
    simulate_results,
    swap_winner,
    write_results_csv,
)

RESULTS = simulate_results(date(2015, 1, 5), 6)


def run_backtest(directory, results):
    directory.mkdir()
    options = BacktestOptions(
        [ModelName.NETCORD, ModelName.ELO], ParameterStore(), date(2015, 2, 1)
    )
    write_results_csv(directory / "atp.csv", results)
    with open_database(f"sqlite:///{directory}/netcord.db") as database:
        import_results_csv(database, directory / "atp.csv", rebuild=False)
        with database.read() as connection:
            return run_draw_backtest(connection, [Tour.ATP], options)


def test_forecasts_ignore_results_of_their_own_and_later_draws(tmp_path):
    report = run_backtest(tmp_path / "original", RESULTS)
    changed = [
        swap_winner(result) if result.round == "F" else result._replace(score="6-0 6-0")
        for result in RESULTS[-31:]
    ]
    changed_report = run_backtest(tmp_path / "changed", RESULTS[:-31] + changed)
    rows, changed_rows = (sorted(item.iterate_csv_rows()) for item in (report, changed_report))
    assert len(rows) == 2 * 32 * 5
    assert [row[-2] for row in changed_rows] == pytest.approx([row[-2] for row in rows], abs=1e-9)
    assert sum(row[-1] != other[-1] for row, other in zip(rows, changed_rows, strict=True)) == 2
    assert report.tables[0].rows[0][:2] == ["all", "2"]


def test_missing_first_round_result_is_bye_and_other_gaps_are_rejected():
    day = date(2015, 1, 5)
    semi_final, final = (
        build_result("b", "c", day, round="SF"),
        build_result("a", "b", day, round="F"),
    )
    entries = rebuild_draw([semi_final, final])
    assert [(entry.name, entry.rounds_won) for entry in entries] == [
        ("a", 2),
        ("", 0),
        ("b", 1),
        ("c", 0),
    ]
    assert rebuild_draw([semi_final]) is None
    assert rebuild_draw([semi_final, final, build_result("d", "e", day, round="SF")]) is None
    assert rebuild_draw([semi_final._replace(round="RR"), final]) is None
