from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import event

from app.pipeline import maintenance
from app.queries.ledger import _load_totals, load_ledger
from app.storage.database import Database
from models.tennis.types import Origin, Status
from tests.app.markets.test_ledger import back_player_1, end_match


@pytest.fixture
def harness(harness_on_each_database):
    return harness_on_each_database


@pytest.fixture
def reader_database(harness):
    """A connection pool that, like another process, shares only the database with the writer."""
    with Database(harness.database.url.render_as_string(hide_password=False)) as database:
        yield database


def load_verified_ledger(database):
    """Load the ledger, and assert that it equals the result of a cache miss."""
    ledger_page = load_ledger(database)
    _load_totals.cache_clear()
    assert ledger_page == load_ledger(database)
    return ledger_page


def test_cached_totals_follow_fill_settlement_correction_and_reversal(harness, reader_database):
    match = harness.create_match()
    load_verified_ledger(reader_database)
    back_player_1(harness, match)
    assert load_verified_ledger(reader_database).entries[0].status == "open"
    for ending, expected_total in ("opponent retires after a set", 4), ("loss", -1):
        end_match(harness, match, ending)
        total = load_verified_ledger(reader_database).record.returns.total
        assert total == pytest.approx(expected_total)
    # A later result has the highest revision, so only the open match ids reveal the reversal.
    end_match(harness, harness.create_match(), "win")
    load_verified_ledger(reader_database)
    for _ in range(4):
        harness.submit_poll(match.build_observation("4-6 4-5"), after_seconds=30)
    assert harness.load_match(match).tracker_state.status is Status.LIVE
    assert load_verified_ledger(reader_database).record.returns.bets == 0


def test_cached_totals_follow_first_bet_and_deletion(harness, reader_database, monkeypatch):
    match = harness.create_match(origin=Origin.SIMULATED)
    harness.submit_poll(match.build_observation())
    assert load_verified_ledger(reader_database).apart == {}
    back_player_1(harness, match)
    assert Origin.SIMULATED in load_verified_ledger(reader_database).apart
    end_match(harness, match, "win")
    end_match(harness, harness.create_match(), "win")
    assert load_verified_ledger(reader_database).apart[Origin.SIMULATED].returns.bets == 1
    monkeypatch.setattr(maintenance, "MAX_RETAINED_SIMULATED_MATCHES", 0)
    harness.run_coroutine(harness.pipeline.writer.run_job(maintenance.prune_simulated_matches))
    assert load_verified_ledger(reader_database).apart == {}


def test_cached_totals_follow_merge(harness, reader_database):
    target = harness.create_match()
    duplicate = harness.create_match(target.names[::-1], source="other")
    back_player_1(harness, replace(duplicate, starts_at=target.starts_at + timedelta(days=4)))
    harness.submit_poll(target.build_observation())
    harness.submit_poll(duplicate.build_observation(), target.build_observation("0-0 0-0"))
    load_verified_ledger(reader_database)
    harness.run_maintenance()
    assert (
        load_verified_ledger(reader_database).entries[0].match_id == harness.load_match(target).id
    )
    end_match(harness, target, "loss")
    assert load_verified_ledger(reader_database).record.returns.total == pytest.approx(4)


def test_totals_are_queried_once_while_points_are_played(harness, reader_database):
    match, statements = harness.create_match(), []
    back_player_1(harness, match)
    event.listen(
        reader_database.engine,
        "before_cursor_execute",
        lambda _connection, _cursor, statement, *_: statements.append(statement),
    )
    for score in "0-0 0-0", "0-0 15-0", "0-0 30-0":
        harness.submit_poll(match.build_observation(score))
        load_ledger(reader_database)
    assert sum("GROUP BY" in statement for statement in statements) == 1
