"""Guarantees of the write path: rejected records have no effect, and only `save` writes SQL."""

import asyncio
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import delete, event, select

from app.pipeline.write_set import WriteSet
from app.storage.database import Lock
from app.storage.schema import load_metadata, open_database
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import InputError, NotFoundError
from models.tennis.notation import Scoreline
from models.tennis.types import Origin, Status, Surface, Tour
from tests.support.pipeline import TOURNAMENT_INFO, run_pipeline_harness

PLAYERS = ("Jannik Sinner", "Carlos Alcaraz")
REVERSED_PLAYERS = ("Alcaraz C.", "Sinner J.")
REPLACED_PLAYERS = ("Jannik Sinner", "Casper Ruud")
UNKNOWN_TOURNAMENT = TournamentInfo("Nowhere Open")
IMPOSSIBLE_SETS = ((9, 2), (1, 0))
BEST_OF_FIVE_SETS = ((6, 0), (6, 0), (6, 0))


def build_observation(
    source="espn",
    names=PLAYERS,
    sets=None,
    status=Status.LIVE,
    winner=None,
    tournament_info=UNKNOWN_TOURNAMENT,
):
    return Observation(
        source=source,
        source_id="1",
        tour=Tour.ATP,
        players=tuple(map(Competitor, names)),
        tournament_info=tournament_info,
        status=status,
        scoreline=sets and Scoreline(sets),
        winner=winner,
        origin=Origin.PUSHED if source == "pushed" else Origin.SCOREBOARD,
    )


observations = st.builds(
    build_observation,
    source=st.sampled_from(["espn", "kalshi", "pushed"]),
    names=st.sampled_from([PLAYERS, REVERSED_PLAYERS, REPLACED_PLAYERS]),
    sets=st.sampled_from([None, ((1, 0),), ((6, 0), (6, 0)), BEST_OF_FIVE_SETS, IMPOSSIBLE_SETS]),
    status=st.sampled_from([Status.SCHEDULED, Status.LIVE, Status.FINISHED, Status.RETIRED]),
    winner=st.sampled_from([None, 1, 2]),
    tournament_info=st.sampled_from(
        [UNKNOWN_TOURNAMENT, TOURNAMENT_INFO, TournamentInfo("Nowhere", surface=Surface.CLAY)]
    ),
)
invalid_observations = observations.map(
    lambda observation: replace(observation, scoreline=Scoreline(IMPOSSIBLE_SETS))
)


@pytest.fixture(scope="module")
def shared_harness(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('pipeline')}/netcord.db"
    with open_database(url) as database, run_pipeline_harness(database) as harness:
        yield harness


def reset_harness(harness):
    with harness.database.write(Lock.LIVE) as connection:
        for name in ("matches", "events", "observed_results"):
            connection.execute(delete(load_metadata().tables[name]))
    harness.restart()
    harness.submit_poll()  # The first transaction initializes the cache.


def take_snapshot(harness):
    """Return a copy of the match cache, the published event id and every table."""
    with harness.database.read() as connection:
        tables = {
            name: connection.execute(select(table)).all()
            for name, table in load_metadata().tables.items()
        }
    cache_state = {
        # Copied to a plain dict, whose equality ignores the least-recently-used order.
        name: deepcopy(dict(value) if isinstance(value, dict) else value)
        for name, value in vars(harness.pipeline.cache).items()
    }
    return cache_state, harness.pipeline.broadcaster.cursor, tables


def submit_observation(harness, observation):
    """Submit a polled or pushed observation. Return True if it is accepted."""
    harness.now += timedelta(seconds=30)
    if observation.origin is Origin.SCOREBOARD:
        return not harness.run_coroutine(harness.pipeline.submit([observation]))
    sets = observation.scoreline.sets if observation.scoreline else ()
    score = " ".join(f"{first}-{second}" for first, second in sets)
    try:
        harness.run_coroutine(
            harness.pipeline.submit_pushed_score(replace(observation, scoreline=None), score)
        )
    except InputError:
        return False
    return True


@given(history=st.lists(observations, max_size=5), invalid_observation=invalid_observations)
@example(  # The score implies best of five, but contradicts the winner.
    history=[build_observation(sets=((1, 0),))],
    invalid_observation=build_observation(sets=BEST_OF_FIVE_SETS, status=Status.FINISHED, winner=2),
)
@example(  # Other players under the same id would cancel the scheduled match.
    history=[build_observation(status=Status.SCHEDULED)],
    invalid_observation=build_observation(names=REPLACED_PLAYERS, sets=IMPOSSIBLE_SETS),
)
@example(  # Another spelling of the same player would replace the source link.
    history=[build_observation(names=("Jannik Sinner", "Davidovich A."), sets=((1, 0),))],
    invalid_observation=build_observation(names=("Fokina A.", "Sinner J."), sets=IMPOSSIBLE_SETS),
)
def test_rejected_observation_changes_neither_cache_nor_database(
    shared_harness, history, invalid_observation
):
    reset_harness(shared_harness)
    for observation in [*history, invalid_observation]:
        expected = take_snapshot(shared_harness)
        is_accepted = submit_observation(shared_harness, observation)
        if not is_accepted:
            assert take_snapshot(shared_harness) == expected
    assert not is_accepted


def test_only_write_set_save_executes_write_statements(sqlite_database, monkeypatch):
    is_saving, statements = False, []
    save = WriteSet.save

    def save_with_flag(*args):
        nonlocal is_saving
        is_saving = True
        save(*args)
        is_saving = False

    def record_statement(_connection, _cursor, statement, *_):
        if not statement.startswith(("SELECT", "BEGIN")):
            statements.append((is_saving, statement))

    monkeypatch.setattr(WriteSet, "save", save_with_flag)
    event.listen(sqlite_database.engine, "before_cursor_execute", record_statement)
    with run_pipeline_harness(sqlite_database, alert_urls="json://127.0.0.1/unused") as harness:
        match = harness.create_match()
        harness.submit_scores_with_edge(match, "0-0 0-0", "0-0 15-0", "0-0 30-0")
        for _ in range(4):
            harness.submit_poll(match.build_observation("6-0 6-0", status=Status.FINISHED))
        harness.run_maintenance()
    assert [statement for is_in_save, statement in statements if not is_in_save] == []
    for table_name in ("matches", "prices", "quotes", "ledger", "alerts", "observed_results"):
        assert any(f"INTO {table_name} " in statement for _, statement in statements)


def test_jobs_in_one_commit_see_each_others_unsaved_bets(harness_on_each_database):
    harness = harness_on_each_database
    match = harness.create_match(origin=Origin.PUSHED)
    polls = [
        ([match.build_observation()], [match.build_quote(0.1)]),
        ([match.build_observation("6-0 6-0", status=Status.FINISHED)], []),
    ]

    async def submit_before_writer_starts():
        async with asyncio.TaskGroup() as group:
            for poll in polls:
                group.create_task(harness.pipeline.submit(*poll))
            await asyncio.sleep(0)
            harness.pipeline.writer.start()

    harness.stop()
    harness.create_pipeline()
    harness.run_coroutine(submit_before_writer_starts())
    assert harness.pipeline.writer.commit_count == 1
    assert [entry.status for entry in harness.load_ledger(Origin.PUSHED).entries] == ["missed"]


def test_user_quote_for_unknown_match_raises_not_found(harness):
    quote = harness.create_match().build_quote(0.5)
    with pytest.raises(NotFoundError, match="unknown"):
        harness.run_coroutine(harness.pipeline.submit_user_quote("unknown", quote))
