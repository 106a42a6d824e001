"""A match that finishes on a scoreboard is stored as a result immediately, and only once."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import pytest

from app.results.reader import load_observed_results, load_player_results
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.results import Outcome
from models.tennis.notation import Scoreline
from models.tennis.types import Status, Tour
from tests.support.results_files import (
    ARVO,
    BRUNO,
    build_row,
    import_valid_paths,
    load_stored_results,
    write_results_file,
)
from tests.support.server import create_test_client

SINNER = ARVO._replace(name="Jannik Sinner", birth_date=date(2001, 8, 16), ioc="ITA")
ALCARAZ = BRUNO._replace(name="Carlos Alcaraz", birth_date=date(2003, 5, 5), ioc="ESP")
EVENT_START = date(2026, 10, 5)
FINISHED_OBSERVATION = Observation(
    "espn",
    "1",
    Tour.ATP,
    (Competitor(SINNER.name), Competitor(ALCARAZ.name)),
    TournamentInfo("Northport", round="QF"),
    Status.FINISHED,
    datetime.combine(EVENT_START + timedelta(4), time(12), UTC),
    Scoreline(((4, 6), (3, 6))),
    winner=2,
)


class ObservedMatchHarness:
    def __init__(self, client):
        self._client, self._service = client, client.app.state.service
        self.database, self._now = self._service.database, FINISHED_OBSERVATION.starts_at
        self._service.writer.clock = lambda: self._now

    def submit_observation(self, **changes):
        """Repeat it for several minutes, because the tracker confirms a correction first."""
        observations = [replace(FINISHED_OBSERVATION, **changes)]
        for _ in range(3):
            self._now += timedelta(minutes=2)
            assert self._client.portal.call(self._service.pipeline.submit, observations) == []

    def load_winners_and_scores(self):
        """Also check that the table has the same results, each linked to a followed match."""
        stored = [(result.winner_id, result.score) for result in load_stored_results(self.database)]
        page = self._client.get("/api/v1/results", headers={"Cache-Control": "no-cache"}).json()
        assert [(row["winner_id"], row["score"]) for row in page["results"]] == stored
        assert page["total"] == len(stored)
        for row in page["results"]:
            assert self._client.get(f"/api/v1/matches/{row['match_id']}").status_code == 200
        return stored


@pytest.fixture
def harness(database_url):
    """A harness whose match is live at 4-6 3-5."""
    with create_test_client(database_url) as client:
        harness = ObservedMatchHarness(client)
        harness.submit_observation(
            status=Status.LIVE, scoreline=Scoreline(((4, 6), (3, 5))), winner=None
        )
        yield harness


def test_finished_match_is_stored_until_published_row_replaces_it(harness, tmp_path):
    assert harness.load_winners_and_scores() == []
    harness.submit_observation()
    assert harness.load_winners_and_scores() == [("atp-carlos-alcaraz", "6-4 6-3")]

    row = build_row(ALCARAZ, SINNER, EVENT_START, round="QF", score="6-4 6-2")
    import_valid_paths(
        harness.database, write_results_file(tmp_path / "ongoing_tourneys.csv", [row])
    )
    assert harness.load_winners_and_scores() == [("atp-carlos-alcaraz", "6-4 6-2")]
    with harness.database.read() as connection:
        assert load_observed_results(connection, Tour.ATP) == []
        assert len(load_player_results(connection, "atp-jannik-sinner")) == 1


def test_reverted_finish_is_deleted_and_later_finish_is_stored(harness):
    scoreline = Scoreline(((4, 6), (4, 5)))
    harness.submit_observation()
    harness.submit_observation(status=Status.LIVE, scoreline=scoreline, winner=None)
    assert harness.load_winners_and_scores() == []
    harness.submit_observation(status=Status.RETIRED, scoreline=scoreline, winner=1)
    assert harness.load_winners_and_scores() == [("atp-jannik-sinner", "4-6 4-5 RET")]
    assert load_stored_results(harness.database)[0].outcome is Outcome.RETIRED


def test_corrected_winner_replaces_stored_result(harness):
    scoreline = Scoreline(((4, 6), (3, 5)))
    harness.submit_observation(status=Status.RETIRED, scoreline=scoreline)
    harness.submit_observation(status=Status.RETIRED, scoreline=scoreline, winner=1)
    assert harness.load_winners_and_scores() == [("atp-jannik-sinner", "4-6 3-5 RET")]


def test_finish_repeated_under_new_source_id_is_one_result(harness):
    harness.submit_observation()
    harness.submit_observation(source_id="2")
    assert len(harness.load_winners_and_scores()) == 1
