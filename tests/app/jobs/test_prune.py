import asyncio
import os
import subprocess
import sys
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select
from typer.testing import CliRunner

from app.backtest.track_record import TrackRecordUpdater, load_track_record
from app.cli.main import cli
from app.jobs import prune
from app.jobs.prune import PruneCounts, count_prunable_rows, prune_matches
from app.matches.store import load_match
from app.storage.tables.markets import quotes
from app.storage.tables.matches import matches, prices
from models.tennis.types import Status
from tests.support.reference import PROJECT_ROOT
from tests.support.server import build_score_payload, create_test_client, push_score, wait_until

SCORES = ("0-0 0-0", "0-1 0-0", "6-4 0-0", "6-4 5-4 40-0")
MATCH_COUNT = 48
OLD_START_TIME = "2020-05-01T12:00:00Z"


def play_match_with_bet(harness, is_finished=True):
    match = harness.create_match()
    harness.submit_poll(match.build_observation(), match.build_quote(0.10))
    harness.submit_poll(match.build_quote(0.19))
    for score in SCORES[:2]:
        harness.submit_poll(match.build_observation(score))
    for _ in range(4 * is_finished):  # The tracker accepts a jump only after it is repeated.
        final = match.build_observation("6-4 6-4", status=Status.FINISHED, winner=1)
        harness.submit_poll(final, after_seconds=30)
    return match


def push_finished_match(client, **fields):
    for score in SCORES:
        push_score(client, score=score, **fields)
    return push_score(client, score="6-4 6-4", status="finished", **fields)["id"]


def count_rows(database):
    with database.read() as connection:
        return [connection.scalar(select(func.count()).select_from(t)) for t in (prices, quotes)]


def load_updated_track_record(database):
    TrackRecordUpdater(database).process_next_batch()
    with database.read() as connection:
        return load_track_record(connection)


def test_prune_deletes_rows_of_ended_matches_and_retains_ledger_and_track_record(
    harness_on_each_database,
):
    harness, database = harness_on_each_database, harness_on_each_database.database
    play_match_with_bet(harness, is_finished=False)
    live_row_counts = count_rows(database)
    finished = play_match_with_bet(harness)
    match, ledger = harness.load_match(finished), harness.load_ledger()
    record, cutoff = load_updated_track_record(database), harness.now + timedelta(days=1)
    assert record.pre_match.matches == 1
    assert count_prunable_rows(database, harness.now - timedelta(days=1)) == PruneCounts()

    expected = count_prunable_rows(database, cutoff)
    assert expected.matches == 1 and min(expected) > 0
    assert asyncio.run(prune_matches(database, cutoff)) == expected
    assert asyncio.run(prune_matches(database, cutoff)) == PruneCounts()
    assert count_rows(database) == live_row_counts
    assert (harness.load_match(finished), harness.load_ledger()) == (match, ledger)

    # The scoreboard still lists the result, before and after a restart.
    for _ in range(2):
        harness.submit_poll(finished.build_observation("6-4 6-4", status=Status.FINISHED, winner=1))
        harness.restart()
    assert count_rows(database) == live_row_counts
    assert load_updated_track_record(database) == record


def test_match_not_yet_in_track_record_is_counted_before_it_is_pruned(harness):
    play_match_with_bet(harness)
    asyncio.run(prune_matches(harness.database, harness.now + timedelta(days=1)))
    assert count_rows(harness.database) == [0, 0]
    assert load_updated_track_record(harness.database).pre_match.matches == 1


def test_interrupted_batch_leaves_match_whole_and_next_run_prunes_it(harness, monkeypatch):
    play_match_with_bet(harness)
    row_counts, cutoff = count_rows(harness.database), harness.now + timedelta(days=1)
    delete_rows = prune._delete_rows

    def fail_before_commit(*arguments):
        delete_rows(*arguments)
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(prune, "_delete_rows", fail_before_commit)
        asyncio.run(prune_matches(harness.database, cutoff))
    assert count_rows(harness.database) == row_counts
    assert asyncio.run(prune_matches(harness.database, cutoff)) == PruneCounts(1, *row_counts)


def test_command_beside_server_retains_summary_and_rejects_correction(sqlite_url):
    def run_prune(*options):
        arguments = ["prune", "--before", "2021-01-01", *options]
        return CliRunner().invoke(cli, arguments, env={"NETCORD_DATABASE_URL": sqlite_url}).output

    with create_test_client(sqlite_url) as client:
        match_id = push_finished_match(client, starts_at=OLD_START_TIME)
        push_finished_match(client, id="recent")
        url = f"/api/v1/matches/{match_id}"
        paths = (url, f"{url}/story", f"{url}/rivalry", "/api/v1/matches?player=sinner")
        expected = [client.get(path).json() for path in paths]
        assert run_prune("--dry-run") == "Would prune 1 matches: 5 prices and 0 quotes\n"
        assert run_prune() == "Pruned 1 matches: 5 prices and 0 quotes\n"

        wait_until(lambda: client.get(f"{url}/history").json()["history"] == [])
        assert [client.get(path).json() for path in paths] == expected
        page = client.get(f"/matches/{match_id}").text
        assert "The price history was pruned" in page and "Match summary" in page
        response = client.post("/api/v1/scores", json=build_score_payload(score="6-4 5-5"))
        assert response.status_code == 422 and "has been pruned" in response.text


@pytest.mark.parametrize(("retention_days", "expected_count"), [(None, 5), (30, 0)])
def test_server_prunes_old_match_only_with_retention(sqlite_url, retention_days, expected_count):
    with create_test_client(sqlite_url) as client:
        old_id = push_finished_match(client, starts_at=OLD_START_TIME)
    with create_test_client(sqlite_url, retention_days=retention_days) as client:
        recent_id = push_finished_match(client, id="recent")

        def count_prices(match_id):
            return len(client.get(f"/api/v1/matches/{match_id}/history").json()["history"])

        wait_until(lambda: count_prices(old_id) == expected_count)
        assert count_prices(recent_id) == 5


def test_archive_dictionary_has_released_checksum():
    data = (PROJECT_ROOT / "app/matches/archive_dictionary.jsonl").read_bytes()
    assert zlib.adler32(data) == 627096124


@pytest.mark.slow
def test_killed_command_leaves_each_match_whole_or_pruned(database, database_url):
    with create_test_client(database_url) as client:
        for index in range(MATCH_COUNT):
            push_score(client, id=index, starts_at=OLD_START_TIME)
            push_score(client, id=index, score="6-4 6-4", status="finished")
    command = [sys.executable, "-m", "app", "prune", "--before", "2021-01-01"]
    env = os.environ | {"NETCORD_DATABASE_URL": database_url}
    with subprocess.Popen(command, env=env, cwd=PROJECT_ROOT) as process:
        wait_until(lambda: count_rows(database)[0] < 2 * MATCH_COUNT)
        process.kill()
    counts = asyncio.run(prune_matches(database, datetime.now(UTC)))
    assert counts.prices == 2 * counts.matches
    assert count_rows(database) == [0, 0]
    with database.read() as connection:
        match_ids = connection.scalars(select(matches.c.id)).all()
        assert [load_match(connection, match_id).id for match_id in match_ids] == match_ids
