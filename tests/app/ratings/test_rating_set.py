import asyncio
import io
import zipfile
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from unittest.mock import Mock

import pytest
from sqlalchemy import select

from app import process
from app.ratings import provider
from app.ratings.loading import load_rating_set
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import load_bundled_rating_set
from app.ratings.serialization import deserialize_ratings, serialize_ratings
from app.ratings.snapshot import (
    SNAPSHOT_DIRECTORY,
    load_bundled_ratings,
    write_snapshot,
)
from app.ratings.store import rebuild_ratings
from app.storage.database import Lock, StorageError
from app.storage.tables.ratings import ratings as ratings_table
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.parameters.store import ParameterStore
from models.ratings.parameters import load_latest_prematch_parameters
from models.tennis.notation import build_scoreline, parse_score
from models.tennis.types import Level, ModelName, Origin, Status, Surface, Tour
from tests.support.scores import BEST_OF_THREE
from tests.support.server import create_test_client, wait_until
from tests.support.synthetic_tour import (
    HARD_COURT_CONDITIONS,
    PLAYERS,
    build_rating_set,
    build_result,
    import_results_csv,
    rate_results,
    simulate_results,
    write_results_csv,
)

NAMES_BY_ID = {"atp-jannik-sinner": "Jannik Sinner", "atp-carlos-alcaraz": "Carlos Alcaraz"}
SINNER, ALCARAZ = NAMES_BY_ID
BUNDLED_STORE = ParameterStore()
BUNDLED = load_bundled_rating_set()
SNAPSHOT_DATE = BUNDLED.get_effective_date(Tour.ATP)
LATER_MONDAY = SNAPSHOT_DATE + timedelta(weeks=3, days=-SNAPSHOT_DATE.weekday())
ALCARAZ_WIN = build_result(ALCARAZ, SINNER, LATER_MONDAY, score="6-0 6-0")


def compute_probability(rating_set, first_id=SINNER, second_id=ALCARAZ):
    match_date = LATER_MONDAY + timedelta(weeks=2)
    return rating_set.compute_prior(
        ModelName.NETCORD, Tour.ATP, first_id, second_id, HARD_COURT_CONDITIONS, match_date
    ).probability


BUNDLED_PROBABILITY = compute_probability(BUNDLED)


def read_rating_set(database):
    with database.read() as connection:
        return load_rating_set(connection)


def import_and_rebuild(database, directory, results, names=None):
    import_results_csv(database, write_results_csv(directory / "results.csv", results, names))
    return read_rating_set(database)


def submit_alcaraz_win(client, origin=Origin.SCOREBOARD):
    """Submit the match of ALCARAZ_WIN as live and then as finished. Return the database."""
    finished = Observation(
        "espn",
        "1",
        Tour.ATP,
        tuple(map(Competitor, NAMES_BY_ID.values())),
        TournamentInfo("Testville", level=Level.TWO_FIFTY, round="R32", surface=Surface.HARD),
        Status.FINISHED,
        datetime.combine(LATER_MONDAY + timedelta(days=1), time(12), UTC),
        build_scoreline(parse_score("0-6 0-6", BEST_OF_THREE), BEST_OF_THREE),
        winner=2,
        origin=origin,
    )
    service = client.app.state.service
    service.writer.clock = lambda: finished.starts_at + timedelta(hours=2)
    live = replace(finished, status=Status.LIVE, scoreline=None, winner=None)
    for observation in (live, finished):
        assert client.portal.call(service.pipeline.submit, [observation]) == []
    return service.database


def test_snapshot_is_under_five_megabytes_and_uses_latest_parameters():
    assert sum(path.stat().st_size for path in SNAPSHOT_DIRECTORY.iterdir()) < 5_000_000
    for tour in Tour:
        expected = load_latest_prematch_parameters(tour, BUNDLED_STORE)
        assert load_bundled_ratings(tour).parameters.fingerprint == expected.fingerprint


def test_empty_database_uses_snapshot(database):
    rebuild_ratings(database, BUNDLED_STORE)
    rating_set = read_rating_set(database)
    assert all(map(rating_set.is_from_snapshot, Tour))
    assert rating_set.version == BUNDLED.version
    assert compute_probability(rating_set) == BUNDLED_PROBABILITY
    assert RatingsProvider(database, BUNDLED_STORE).refresh_ratings() == []


@pytest.mark.parametrize("model", ModelName)
def test_serialization_preserves_priors_and_snapshot_approximates_them(model, tmp_path):
    original = rate_results(simulate_results(date(2025, 1, 6), 60))
    restored = deserialize_ratings(Tour.ATP, serialize_ratings(original))
    compacted = deserialize_ratings(Tour.ATP, write_snapshot(original, tmp_path).read_bytes())
    assert (restored.players, restored.editions) == (original.players, original.editions)
    for opponent in PLAYERS[1:]:
        expected, restored_prior, compacted_prior = (
            build_rating_set(ratings).compute_prior(
                model, Tour.ATP, PLAYERS[0].id, opponent.id, HARD_COURT_CONDITIONS, LATER_MONDAY
            )
            for ratings in (original, restored, compacted)
        )
        assert restored_prior.probability == pytest.approx(expected.probability, abs=1e-6)
        assert compacted_prior.probability == pytest.approx(expected.probability, abs=1e-3)
        assert compacted_prior.rates == expected.rates


def test_unknown_archive_member_error_names_member():
    buffer = io.BytesIO((SNAPSHOT_DIRECTORY / "wta.zip").read_bytes())
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("typo", b"")
    with pytest.raises(ValueError, match="unknown key 'typo'"):
        deserialize_ratings(Tour.WTA, buffer.getvalue())


def test_small_import_of_old_results_leaves_snapshot_players_unchanged(database, tmp_path):
    dates = (date(2023, 1, 2) + timedelta(weeks=week) for week in range(30))
    results = [build_result(ALCARAZ, SINNER, match_date) for match_date in dates]
    rating_set = import_and_rebuild(database, tmp_path, results, NAMES_BY_ID)
    assert rating_set.is_from_snapshot(Tour.ATP)
    assert rating_set.get_effective_date(Tour.ATP) == SNAPSHOT_DATE
    assert compute_probability(rating_set) == BUNDLED_PROBABILITY
    assert rating_set.get_player(SINNER) == BUNDLED.get_player(SINNER)


def test_import_of_unrated_players_adds_them_to_snapshot(database, tmp_path):
    rating_set = import_and_rebuild(database, tmp_path, simulate_results(date(2023, 1, 2), 10))
    assert compute_probability(rating_set, PLAYERS[0].id, PLAYERS[-1].id) > 0.7
    assert compute_probability(rating_set) == BUNDLED_PROBABILITY


def test_import_of_newer_result_updates_snapshot(database, tmp_path):
    rating_set = import_and_rebuild(database, tmp_path, [ALCARAZ_WIN], NAMES_BY_ID)
    sinner = rating_set.get_player(SINNER)
    assert rating_set.get_effective_date(Tour.ATP) == sinner.last_played == LATER_MONDAY
    assert sinner.matches == BUNDLED.get_player(SINNER).matches + 1
    assert compute_probability(rating_set) < BUNDLED_PROBABILITY - 0.02
    assert rating_set.version != BUNDLED.version


def test_filter_unprocessed_excludes_each_rated_result_once():
    results = simulate_results(date(2025, 1, 6), 10)
    ratings, last_rated = rate_results(results[:-5]), results[-6]
    assert ratings.filter_unprocessed(results) == results[-5:]
    one_week_later = last_rated._replace(event_start=last_rated.event_start + timedelta(weeks=1))
    assert ratings.filter_unprocessed([one_week_later]) == []
    assert ratings.filter_unprocessed([last_rated, one_week_later]) == [one_week_later]


def test_observed_result_applies_immediately_and_only_once(database_url, tmp_path):
    with create_test_client(database_url) as client:
        database = submit_alcaraz_win(client)
        observed = read_rating_set(database)
        expected = compute_probability(observed)
        assert expected < BUNDLED_PROBABILITY - 0.02
        assert observed.get_player(SINNER).matches == BUNDLED.get_player(SINNER).matches + 1

        rebuild_ratings(database, BUNDLED_STORE)
        assert compute_probability(read_rating_set(database)) == pytest.approx(expected, abs=1e-6)

        published = import_and_rebuild(database, tmp_path, [ALCARAZ_WIN], NAMES_BY_ID)
        assert published.get_player(SINNER).matches == observed.get_player(SINNER).matches
        assert compute_probability(published) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("week_offsets", "is_current"),
    [([3], True), ([5], False), ([5, 10], False), ([20], False), (range(20, 50, 3), True)],
)
def test_effective_date_ignores_few_results_after_long_gap(week_offsets, is_current):
    snapshot = load_bundled_ratings(Tour.ATP)
    dates = [snapshot.state.as_of + timedelta(weeks=offset) for offset in week_offsets]
    results = [build_result(SINNER, ALCARAZ, match_date) for match_date in dates]
    expected = dates[-1] if is_current else snapshot.state.as_of
    assert snapshot.apply_results(results, {}).effective_date == expected


def test_pushed_match_leaves_ratings_unchanged(sqlite_url):
    with create_test_client(sqlite_url) as client:
        rating_set = read_rating_set(submit_alcaraz_win(client, Origin.PUSHED))
    assert compute_probability(rating_set) == BUNDLED_PROBABILITY


def test_running_service_rebuilds_ratings_after_import(database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "REFRESH_INTERVAL_SECONDS", 0.05)
    path = write_results_csv(tmp_path / "results.csv", simulate_results(LATER_MONDAY, 2))
    with create_test_client(database_url) as client:
        import_results_csv(client.app.state.service.database, path, rebuild=False)
        wait_until(lambda: client.get(f"/api/v1/players/{PLAYERS[0].id}").json()["ratings"])


def test_ratings_with_unknown_schema_are_rebuilt_before_any_price(database, tmp_path):
    import_and_rebuild(database, tmp_path, simulate_results(LATER_MONDAY, 2))
    expected = compute_probability(read_rating_set(database))
    with database.write(Lock.RATINGS) as connection:
        connection.execute(ratings_table.update().values(schema_fingerprint="other", archive=b"?"))
    ratings_provider = RatingsProvider(database, BUNDLED_STORE)
    assert compute_probability(ratings_provider.current) == expected != BUNDLED_PROBABILITY
    assert ratings_provider.refresh_ratings() == []


def test_corrupt_archive_is_rebuilt_before_any_price(database, tmp_path):
    import_and_rebuild(database, tmp_path, [ALCARAZ_WIN], NAMES_BY_ID)
    expected = compute_probability(read_rating_set(database))
    with database.read() as connection:
        archive = connection.scalar(select(ratings_table.c.archive))
    for corrupt_archive in b"", archive[:1000] + bytes(1000) + archive[2000:]:
        with database.write(Lock.RATINGS) as connection:
            connection.execute(ratings_table.update().values(archive=corrupt_archive))
        assert compute_probability(RatingsProvider(database, BUNDLED_STORE).current) == expected
    assert compute_probability(read_rating_set(database)) == expected


def test_refresh_loop_retains_ratings_while_database_is_unavailable(database, monkeypatch):
    ratings_provider = RatingsProvider(database, BUNDLED_STORE)
    expected = ratings_provider.current
    failing_read = Mock(side_effect=StorageError("unavailable"))

    async def run_three_refreshes():
        task = asyncio.create_task(ratings_provider.run_refresh_loop(lambda: True))
        while failing_read.call_count < 3 and not task.done():
            await asyncio.sleep(0.01)
        assert not task.done()
        task.cancel()

    monkeypatch.setattr(process, "RETRY_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(database, "read", failing_read)
    asyncio.run(run_three_refreshes())
    assert ratings_provider.current is expected
