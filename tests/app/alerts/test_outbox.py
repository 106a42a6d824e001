import logging
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from app.alerts.notifier import parse_destinations
from app.alerts.outbox import AlertOutbox
from app.settings import Settings
from app.storage.tables.alerts import alerts
from models.errors import InputError
from models.tennis.types import Level, Origin, Status
from tests.support.pipeline import TOURNAMENT_INFO, run_pipeline_harness
from tests.support.receiver import SECRET, AlertReceiver
from tests.support.reference import PROJECT_ROOT
from tests.support.server import run_server_process, wait_until

NAMES = ("Jannik Sinner", "Taylor Fritz")


@pytest.fixture
def receiver():
    with AlertReceiver() as receiver:
        yield receiver


@contextmanager
def run_alert_harness(database, *receivers, **settings):
    urls = ",".join(receiver.url for receiver in receivers)
    with run_pipeline_harness(
        database, **{"alert_urls": urls, "alert_players": "Sinner"} | settings
    ) as harness:
        yield harness


def deliver_alerts(harness, after_seconds=0):
    harness.now += timedelta(seconds=after_seconds)
    outbox = harness.pipeline.outbox
    harness.run_coroutine(outbox.deliver_due_alerts(harness.database, lambda: harness.now))


def load_queued_alerts(harness):
    with harness.database.read() as connection:
        return connection.execute(select(alerts)).all()


def play_match_with_all_alerts(harness, after_poll=lambda: None, **fields):
    """Flag a favourite before the match, then play until they trail in the deciding set."""
    match = harness.create_match(NAMES, probability=0.8, **fields)
    scores = ("0-0 0-0", "6-4 4-6 0-0 0-0", "6-4 4-6 0-4 0-0", "6-4 4-6 0-5 0-0")
    polls = [
        (match.build_observation(), match.build_quote(0.59)),
        *((match.build_observation(score),) for score in scores),
    ]
    for records in polls:
        for _ in range(2):
            harness.submit_poll(*records, after_seconds=30)
            after_poll()
            deliver_alerts(harness)
    assert harness.load_match(match).tracker_state.score.games == (0, 5)
    return match


def get_title_prefixes(receiver):
    return [title.partition(":")[0] for title in receiver.titles]


def test_each_alert_kind_is_sent_once_across_restarts(database, receiver):
    with run_alert_harness(database, receiver) as harness:
        match = play_match_with_all_alerts(harness, after_poll=harness.restart)
        harness.submit_poll(
            match.build_observation("6-4 4-6 0-6", status=Status.FINISHED, winner=2)
        )
        deliver_alerts(harness)
        assert load_queued_alerts(harness) == []
    assert receiver.titles == [
        "Value flag: Jannik Sinner at 1.67 (polymarket, $600 on offer), edge 21.0 points",
        "On court: Jannik Sinner",
        "Deciding set: Jannik Sinner v Taylor Fritz",
        "Upset looming: Taylor Fritz began at 20%",
    ]
    assert receiver.messages[1]["message"].splitlines()[:2] == [
        "Jannik Sinner v Taylor Fritz, Harbour Open",
        "0-0 0-0",
    ]


@pytest.mark.parametrize("origin", [Origin.SIMULATED, Origin.REPLAYED])
def test_simulated_or_replayed_match_sends_no_alert(sqlite_database, receiver, origin):
    with run_alert_harness(sqlite_database, receiver) as harness:
        play_match_with_all_alerts(harness, origin=origin)
    assert receiver.messages == []


def test_queued_alert_is_sent_after_clock_steps_back(sqlite_database, receiver):
    with run_alert_harness(sqlite_database, receiver) as harness:
        harness.submit_poll(harness.create_match(NAMES).build_observation("0-0 0-0"))
        deliver_alerts(harness, after_seconds=-3600)
    assert get_title_prefixes(receiver) == ["On court"]


def test_flag_without_alert_urls_queues_no_alert(harness):
    match = harness.create_match(NAMES)
    harness.submit_poll(match.build_observation(), match.build_quote(0.1))
    assert harness.load_market(match)["flagged"]
    assert load_queued_alerts(harness) == []


@pytest.mark.parametrize(
    ("settings", "level", "expected"),
    [
        ({"alert_kinds": "Upset, start"}, Level.SLAM, ["On court", "Upset looming"]),
        ({"alert_players": ""}, Level.SLAM, ["Value flag", "Deciding set", "Upset looming"]),
        ({"alert_players": "Taylor Townsend"}, Level.CHALLENGER, ["Value flag"]),
        (
            {"alert_players": "atp-taylor-fritz", "alert_levels": "none"},
            Level.CHALLENGER,
            ["Value flag", "On court", "Deciding set", "Upset looming"],
        ),
    ],
)
def test_settings_filter_alerts_by_kind_player_and_level(
    sqlite_database, receiver, settings, level, expected
):
    with run_alert_harness(sqlite_database, receiver, **settings) as harness:
        play_match_with_all_alerts(harness, tournament_info=replace(TOURNAMENT_INFO, level=level))
    assert get_title_prefixes(receiver) == expected


def test_only_failed_url_is_retried(sqlite_database, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    with (
        AlertReceiver(500) as failing_receiver,
        run_alert_harness(sqlite_database, receiver, failing_receiver) as harness,
    ):
        harness.submit_poll(harness.create_match(NAMES).build_observation("0-0 0-0"))
        deliver_alerts(harness)
        assert SECRET not in str(load_queued_alerts(harness))
        harness.restart()
        failing_receiver.status = 200
        for _ in range(3):
            deliver_alerts(harness, after_seconds=100)
    assert receiver.titles == failing_receiver.titles == ["On court: Jannik Sinner"]
    assert "to URL 2: failed" in caplog.text
    assert SECRET not in caplog.text


def test_failing_url_is_abandoned_after_three_retries(sqlite_database):
    with (
        AlertReceiver(500) as failing_receiver,
        run_alert_harness(sqlite_database, failing_receiver) as harness,
    ):
        harness.submit_poll(harness.create_match(NAMES).build_observation("0-0 0-0"))
        for _ in range(10):
            deliver_alerts(harness, after_seconds=60)
        assert (failing_receiver.rejected_count, load_queued_alerts(harness)) == (4, [])


def test_timed_out_alert_is_not_retried(sqlite_database):
    with AlertReceiver(None) as unresponsive_receiver:
        unresponsive_receiver.url += "?rto=0.3"
        with run_alert_harness(sqlite_database, unresponsive_receiver) as harness:
            harness.submit_poll(harness.create_match(NAMES).build_observation("0-0 0-0"))
            for _ in range(3):
                deliver_alerts(harness, after_seconds=100)
        assert wait_until(lambda: unresponsive_receiver.titles) == ["On court: Jannik Sinner"]


def test_alert_whose_connection_times_out_is_retried(sqlite_database, receiver):
    # The kernel does not answer a connection attempt while the accept queue is full.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        receiver.url = f"json://127.0.0.1:{listener.getsockname()[1]}/?cto=0.2&rto=0.1"
        with run_alert_harness(sqlite_database, receiver) as harness:
            harness.submit_poll(harness.create_match(NAMES).build_observation("0-0 0-0"))
            deliver_alerts(harness)
            deliver_alerts(harness, after_seconds=20)
            assert [alert.attempts for alert in load_queued_alerts(harness)] == [2]


@pytest.mark.parametrize(
    ("delay_seconds", "expected"),
    [(50, ["On court", "Value flag"]), (70, ["On court"]), (1000, [])],
)
def test_alert_older_than_ttl_is_discarded(sqlite_database, receiver, delay_seconds, expected):
    with run_alert_harness(sqlite_database, receiver) as harness:
        harness.submit_scores_with_edge(harness.create_match(NAMES), "0-0 0-0", "0-0 15-0")
        deliver_alerts(harness, after_seconds=delay_seconds)
        assert load_queued_alerts(harness) == []
    assert sorted(get_title_prefixes(receiver)) == expected


def test_mentions_in_tournament_name_are_escaped(sqlite_database, receiver):
    with run_alert_harness(sqlite_database, receiver) as harness:
        tournament_info = replace(TOURNAMENT_INFO, tournament="@everyone <!channel>")
        harness.submit_poll(
            harness.create_match(NAMES, tournament_info=tournament_info).build_observation(
                "0-0 0-0"
            )
        )
        deliver_alerts(harness)
    assert "(at)everyone (!channel)" in receiver.messages[0]["message"]


def test_urls_split_on_commas_and_spaces_but_retain_internal_commas():
    first_url, second_url = "json://127.0.0.1/a?:to=x,y", "json://127.0.0.1/b"
    destinations = parse_destinations(
        Settings(alert_urls=f"{first_url}, {second_url}\n{first_url},").alert_urls
    )
    assert [destination.url.get_secret_value() for destination in destinations] == [
        first_url,
        second_url,
    ]


@pytest.mark.parametrize(
    ("settings", "message_pattern"),
    [
        ({"alert_urls": f"json://127.0.0.1/a nosuch://{SECRET}"}, "NETCORD_ALERT_URLS.*URL 2"),
        ({"alert_urls": SECRET}, "NETCORD_ALERT_URLS.*URL 1"),
        ({"alert_kinds": "upsets"}, "NETCORD_ALERT_KINDS.*deciding_set"),
        ({"alert_levels": "atp"}, "NETCORD_ALERT_LEVELS.*challenger"),
    ],
)
def test_invalid_setting_error_names_setting_without_secret(settings, message_pattern, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match=message_pattern) as error:
        AlertOutbox(Settings(**settings))
    assert SECRET not in f"{error.value} {caplog.text}"


@pytest.mark.slow
def test_test_alert_command_reports_each_url_without_secret(receiver):
    def run_command(urls):
        command = [sys.executable, "-m", "app", "test-alert"]
        env = os.environ | {"NETCORD_ALERT_URLS": urls, "NETCORD_LOG_LEVEL": "debug"}
        process = subprocess.run(
            command, env=env, cwd=PROJECT_ROOT, capture_output=True, text=True, check=False
        )
        return process.returncode != 0, process.stdout + process.stderr

    assert run_command(receiver.url) == (False, "URL 1 (JSON): sent\n")
    assert receiver.titles == ["Netcord test"]
    with AlertReceiver(401) as failing_receiver:
        has_failed, output = run_command(f"{receiver.url} {failing_receiver.url}")
    assert has_failed
    assert "URL 1 (JSON): sent\nURL 2 (JSON): failed" in output
    assert SECRET not in output
    has_failed, output = run_command("")
    assert has_failed
    assert "set NETCORD_ALERT_URLS" in output


@pytest.mark.slow
def test_server_sends_alert_once_across_crash_and_exposes_no_secret(sqlite_url, receiver):
    with (
        AlertReceiver(500) as failing_receiver,
        run_server_process(
            sqlite_url,
            NETCORD_ALERT_URLS=f"{receiver.url},{failing_receiver.url}",
            NETCORD_ALERT_PLAYERS="Sinner",
            NETCORD_LOG_LEVEL="debug",
        ) as server,
    ):
        server.push_score()
        wait_until(lambda: "URL 2: failed" in server.log and receiver.messages)
        link = receiver.messages[0]["message"].splitlines()[-1]
        assert "Jannik Sinner" in server.client.get(link).raise_for_status().text
        server.kill()
        server.start()
        server.push_score(score="0-0 15-0")
        server.push_score(score="6-4 4-6 0-0 0-0")
        wait_until(lambda: len(receiver.messages) > 1)
        paths = ("/status", "/value", "/metrics", "/api/v1/sources")
        response_texts = [server.client.get(path).raise_for_status().text for path in paths]
        assert SECRET not in "".join([*response_texts, server.log])
    assert get_title_prefixes(receiver) == ["On court", "Deciding set"]
