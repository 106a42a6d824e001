"""The stored probabilities equal the backtest's, however the results arrived."""

from datetime import UTC, date, datetime
from functools import partial

import pytest
from sqlalchemy import select

from app.backtest.walk_forward import PriorRequest, WalkForwardForecaster, get_result_format
from app.jobs.import_files import import_paths
from app.ratings import store, walk_forward
from app.results.reader import load_players, load_results
from app.storage.database import Lock
from app.storage.schema import open_database
from app.storage.tables.ratings import rating_checkpoints
from app.storage.tables.results import results as results_table
from models.parameters.store import ParameterStore
from models.ratings.arrays import get_monday, get_week_index
from models.ratings.parameters import load_latest_prematch_parameters
from models.tennis.types import ModelName, Tour
from tests.support.results_files import (
    GRETA,
    HANNA,
    build_row,
    import_valid_paths,
    write_results_file,
)
from tests.support.synthetic_tour import (
    import_results_csv,
    simulate_results,
    write_results_csv,
)

LAST_CUTOFF_YEAR = load_latest_prematch_parameters(Tour.ATP, ParameterStore()).until.year
RESULTS = simulate_results(get_monday(get_week_index(date(LAST_CUTOFF_YEAR, 11, 1))), 22)


def assert_probabilities_equal_backtest(database):
    with database.read() as connection:
        results, players = load_results(connection, Tour.ATP), load_players(connection)
        query = select(results_table.c.winner_probability).order_by(results_table.c.id)
        stored = connection.scalars(query).all()
    forecaster = WalkForwardForecaster(Tour.ATP, results, players.values(), ParameterStore())
    requests = [
        PriorRequest(index, False, get_result_format(result, Tour.ATP))
        for index, result in enumerate(results)
    ]
    priors = forecaster.compute_priors(ModelName.NETCORD, requests)
    assert stored == pytest.approx([prior.probability for prior in priors], abs=1e-6)


@pytest.fixture
def loaded_counts(monkeypatch):
    """The number of results that each rebuild reads."""
    counts = []

    def load_and_count(*arguments, **options):
        counts.append(len(results := load_results(*arguments, **options)))
        return results

    monkeypatch.setattr(store, "load_results", load_and_count)
    monkeypatch.setattr(walk_forward, "_RESULTS_PER_PASS", len(RESULTS) // 3)
    return counts


def test_recent_and_old_results_update_probabilities(database, tmp_path, loaded_counts):
    path = tmp_path / "results.csv"
    import_results_csv(database, write_results_csv(path, RESULTS[1:-5]))
    assert_probabilities_equal_backtest(database)

    import_results_csv(database, write_results_csv(path, RESULTS[1:]))
    assert_probabilities_equal_backtest(database)
    assert loaded_counts[-1] < len(RESULTS) / 2

    import_results_csv(database, write_results_csv(path, RESULTS))
    assert_probabilities_equal_backtest(database)
    assert loaded_counts[-1] == len(RESULTS)


def test_results_rated_during_import_have_backtest_probabilities(database, tmp_path, loaded_counts):
    def import_results(results):
        path = write_results_csv(tmp_path / "results.csv", results)
        rate_results = partial(store.rebuild_tour, database, ParameterStore())
        import_paths(database, [path], datetime.now(UTC), Tour.ATP, rate_results=rate_results)
        assert_probabilities_equal_backtest(database)

    # The second and third imports leave some dates unchanged.
    for results in RESULTS[1:-5], RESULTS[1:], RESULTS:
        import_results(results)
    store.rebuild_ratings(database, ParameterStore())
    assert len(loaded_counts) == 3
    assert loaded_counts[1] < len(RESULTS) / 2


def test_first_rebuild_rates_wta_in_worker(sqlite_database, tmp_path, monkeypatch, loaded_counts):
    import_results_csv(sqlite_database, write_results_csv(tmp_path / "a.csv", RESULTS), False)
    wta_path = write_results_file(tmp_path / "wta.csv", [build_row(GRETA, HANNA)])
    import_valid_paths(sqlite_database, wta_path)
    monkeypatch.setattr(store, "_MIN_WORKER_RESULTS", 1)
    store.rebuild_ratings(sqlite_database, ParameterStore())
    assert loaded_counts == [len(RESULTS)]
    with sqlite_database.read() as connection:
        assert None not in connection.scalars(select(results_table.c.winner_probability)).all()
        assert all(store.load_rating_build(connection, tour) for tour in Tour)


@pytest.mark.parametrize("is_covering", [False, True])
def test_ratings_from_checkpoint_equal_those_after_corrupt_checkpoint(
    tmp_path, monkeypatch, loaded_counts, is_covering
):
    monkeypatch.setattr(walk_forward, "can_replace_snapshot", lambda *_: is_covering)
    ratings = []
    for is_corrupt in False, True:
        with open_database(f"sqlite:///{tmp_path}/{is_corrupt}.db") as database:
            import_results_csv(database, write_results_csv(tmp_path / "a.csv", RESULTS[:-5]))
            if is_corrupt:
                with database.write(Lock.RATINGS) as connection:
                    connection.execute(rating_checkpoints.update().values(walk_forward=b"?"))
            import_results_csv(database, write_results_csv(tmp_path / "a.csv", RESULTS))
            assert (loaded_counts[-1] == len(RESULTS)) == is_corrupt
            with database.read() as connection:
                ratings.append(store.load_stored_ratings(connection, Tour.ATP))
    incremental, full = ratings
    assert incremental.is_from_snapshot != is_covering
    assert incremental.players == full.players
    assert incremental.editions == full.editions
    assert incremental.history.tobytes() == full.history.tobytes()
    assert incremental.state.filter.mean == pytest.approx(full.state.filter.mean, abs=1e-6)
