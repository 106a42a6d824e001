import math
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import event

from app.backtest import track_record
from app.backtest.summaries import load_bundled_summaries
from app.backtest.track_record import TrackRecordUpdater, load_track_record
from app.storage.database import Lock
from app.storage.tables.matches import matches, prices
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.tennis.formats import get_default_format
from models.tennis.notation import build_scoreline, parse_score
from models.tennis.types import ModelName, Phase, Status, Tour
from tests.support.server import create_test_client, push_score, wait_until

NOW = datetime(2026, 6, 1, tzinfo=UTC)
PRICE_ROWS = [
    ("live", "scheduled", 0.5),
    ("live", "scheduled", 0.6),
    ("backfill", "live", 0.99),
    ("live", "live", 0.7),
    ("correction", "live", 0.8),
    ("live", "finished", 1.0),
]


def build_test_scoreline(text):
    return build_scoreline(parse_score(text, get_default_format(3)), get_default_format(3))


def insert_match(database, revision, **fields):
    match = {"id": f"m{revision}", "origin": "scoreboard", "tour": "atp", "level": "250"}
    match |= {"status": "finished", "starts_at": NOW, "simulated": False, "is_over": True}
    match |= {"winner": 1, "revision": revision, "state": "", "body": ""} | fields
    common_fields = {
        "match_id": match["id"],
        "at": NOW,
        "score": "",
        "low": 0,
        "high": 1,
        "rated": True,
    }
    common_fields |= {"model_version": "", "source": "", "evidence": ""}
    rows = [
        common_fields | {"id": number, "kind": kind, "status": status, "probability": probability}
        for number, (kind, status, probability) in enumerate(PRICE_ROWS, 1)
    ]
    with database.write(Lock.LIVE) as connection:
        connection.execute(matches.insert(), match)
        connection.execute(prices.insert(), rows)


def update_record(database, tour=None):
    updater = TrackRecordUpdater(database)
    while updater.process_next_batch():
        pass
    with database.read() as connection:
        return load_track_record(connection, tour)


def test_record_counts_only_published_prices_of_finished_scoreboard_matches(database):
    insert_match(database, 1)
    for revision, origin in enumerate(("pushed", "replayed", "simulated"), 2):
        insert_match(database, revision, origin=origin)
    insert_match(database, 5, status="retired")
    insert_match(database, 6, status="live", winner=None)
    insert_match(database, 7, merged_into="m1")
    record = update_record(database)
    assert (record.pre_match.matches, record.in_play.matches, record.in_play.forecasts) == (1, 1, 2)
    assert record.pre_match.log_loss.value == pytest.approx(-math.log(0.6))
    assert record.in_play.log_loss.value == pytest.approx(-math.log(0.7 * 0.8) / 2)
    assert update_record(database) == record
    assert update_record(database, Tour.WTA).in_play is None


def test_changed_or_withdrawn_result_replaces_previous_statistics(database):
    def update_match(**values):
        with database.write(Lock.LIVE) as connection:
            connection.execute(matches.update().values(**values))

    insert_match(database, 1)
    update_record(database)
    update_match(winner=2, revision=2)
    record = update_record(database).pre_match
    assert (record.matches, record.log_loss.value) == (1, pytest.approx(-math.log(0.4)))
    update_match(status="live", winner=None, revision=3)
    assert update_record(database).pre_match is None


def test_loading_record_of_60_matches_reads_one_row_per_group(database, monkeypatch):
    monkeypatch.setattr(track_record, "BOOTSTRAP_GROUPS_PER_TOUR", 4)
    for revision in range(1, 61):
        insert_match(database, revision)
    assert update_record(database).pre_match.matches == 60
    statements = []
    with database.read() as connection:
        event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2]))
        load_track_record(connection)
        (statement,) = statements
        assert len(connection.exec_driver_sql(statement).all()) == 4


def test_calibration_route_counts_polled_match_and_excludes_pushed_match(sqlite_url):
    players = (Competitor("Jannik Sinner"), Competitor("Taylor Fritz"))
    scheduled = Observation(
        "espn", "1", Tour.ATP, players, TournamentInfo("Basel"), Status.SCHEDULED, datetime.now(UTC)
    )
    observations = [
        scheduled,
        replace(scheduled, status=Status.LIVE, scoreline=build_test_scoreline("6-4 5-4")),
        replace(
            scheduled, status=Status.FINISHED, scoreline=build_test_scoreline("6-4 6-4"), winner=1
        ),
    ]
    with create_test_client(sqlite_url) as client:
        push_score(client)
        push_score(client, score="6-0 6-0", status="finished")
        for observation in observations:
            assert client.portal.call(client.app.state.service.pipeline.submit, [observation]) == []

        def get_track_record():
            return client.get("/api/v1/calibration").json()["track_record"]

        wait_until(lambda: get_track_record()["pre_match"])
        (match,) = client.get("/api/v1/matches?player=fritz").json()["matches"]
        history = client.get(f"/api/v1/matches/{match['id']}/history").json()["history"]
        losses = -np.log([row["probability"] for row in history[:2]])
        record = [get_track_record()[phase] for phase in Phase]
        assert [item["matches"] for item in record] == [1, 1]
        assert [item["log_loss"]["value"] for item in record] == pytest.approx(losses, abs=1e-3)
        page = client.get("/api/v1/calibration?tour=atp").json()["recorded_matches"]
        assert page["first_day"] == page["last_day"] == match["starts_at"][:10]
        [recorded] = page["matches"]
        assert (recorded["winner"], recorded["loser"]) == ("Jannik Sinner", "Taylor Fritz")
        assert recorded["winner_probability"] == pytest.approx(history[0]["probability"], abs=1e-3)
        html = client.get("/accuracy").text
        expected_texts = ("1 forecast in 1 match.", match["id"], match["model_version"], "−ln(")
        assert [text for text in expected_texts if text not in html] == []
        assert match["id"] not in client.get("/accuracy?offset=1").text
        bundled = client.get("/api/v1/calibration?tour=wta").json()["backtests"]
        assert [(item["phase"], item["tour"]) for item in bundled] == [(p, "wta") for p in Phase]


def test_bundled_summaries_cover_every_tour_phase_and_model():
    assert len(load_bundled_summaries()) == 4
    for summary in load_bundled_summaries():
        assert list(summary.models) == list(ModelName)
        assert len({metrics.forecasts for metrics in summary.models.values()}) == 1
