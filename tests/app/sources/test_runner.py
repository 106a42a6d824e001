"""The poller and its schedule, with a fake pipeline."""

import asyncio
import logging
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest

from app.settings import Settings
from app.sources.health import StoredSourceHealth, load_source_statuses, save_health
from app.sources.runner import (
    Poller,
    compute_backoff_delay,
    compute_poll_delay,
    compute_remaining_delay,
)
from app.storage.database import StorageError
from app.storage.schema import open_database
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import InputError
from models.tennis.types import Status, Tour
from scrapers.errors import SourceError
from scrapers.feed import PollResult
from scrapers.providers.espn.feed import EspnFeed
from tests.support.feeds.polling import API_KEY, build_source_settings
from tests.support.feeds.server import FeedServer, respond_with
from tests.support.feeds.states import STATES
from tests.support.server import wait_until

NOW = datetime(2026, 7, 1, 12, tzinfo=UTC)
LIVE_MATCH = STATES[0]


class PollerHarness:
    def __init__(self, database, settings):
        self.database, self.settings = database, settings
        self.batch_sizes = []
        """The numbers of observations and quotes in each successful submission."""
        self.submit_error, self.rejections = None, []
        self.poller = Poller(settings, database, self._submit)

    async def _submit(self, observations, quotes):
        if self.submit_error:
            raise self.submit_error
        self.batch_sizes.append((len(observations), len(quotes)))
        return self.rejections

    def load_status(self, source):
        with self.database.read() as connection:
            statuses = load_source_statuses(connection, self.settings)
        return next(status for status in statuses if status.name == source)

    def wait_for_state(self, source, state):
        return wait_until(
            lambda: (status := self.load_status(source)).state == state and status,
            f"{source} to be {state}",
        )


@contextmanager
def run_poller(database, *servers, **overrides):
    harness = PollerHarness(database, Settings(**build_source_settings(*servers, **overrides)))
    stop_requested = threading.Event()

    async def run_until_stopped():
        task = asyncio.create_task(harness.poller.run())
        await asyncio.to_thread(stop_requested.wait)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    thread = threading.Thread(target=asyncio.run, args=(run_until_stopped(),))
    thread.start()
    try:
        yield harness
    finally:
        stop_requested.set()
        thread.join()


@pytest.fixture
def sqlite_database(sqlite_url):
    with open_database(sqlite_url) as database:
        yield database


def build_observation(status, starts_at=None):
    players = (Competitor("A"), Competitor("B"))
    return Observation("espn", "1", Tour.ATP, players, TournamentInfo("Test"), status, starts_at)


@pytest.mark.parametrize(
    ("status", "seconds_to_start", "expected_delay"),
    [
        (Status.LIVE, -600, 5),
        (Status.SUSPENDED, -600, 15),
        (Status.FINISHED, -600, 60),
        (Status.SCHEDULED, 3600, 60),
        (Status.SCHEDULED, 150, 30),
        (Status.SCHEDULED, 60, 5),
        (Status.SCHEDULED, -3600, 5),
        (Status.SCHEDULED, -86_400, 60),
    ],
)
def test_poll_delay_is_longer_unless_match_is_live_or_due(status, seconds_to_start, expected_delay):
    result = PollResult([build_observation(status, NOW + timedelta(seconds=seconds_to_start))])
    assert compute_poll_delay(result, 5, 60, NOW) == expected_delay


def test_idle_poll_delay_is_shorter_than_stale_timeout_of_scheduled_match():
    assert compute_poll_delay(PollResult(), 5, stale_seconds=4, now=NOW) < 10 * 4


@pytest.mark.parametrize(
    ("error", "expected_delays"),
    [
        (SourceError("unreachable"), [5, 10, 20, 120]),
        (SourceError("rate limited", 429), [20, 40, 80, 600]),
        (SourceError("rate limited with Retry-After", 429, 900), [900, 900, 900, 900]),
        (SourceError("forbidden", 403), [60, 120, 240, 1800]),
    ],
)
def test_backoff_doubles_with_each_failure_up_to_limit(error, expected_delays):
    delays = [compute_backoff_delay(error, failure_count, 5) for failure_count in (1, 2, 3, 10**6)]
    assert delays == expected_delays


def test_failed_request_that_needs_retry_shortens_idle_poll_delay():
    assert compute_poll_delay(PollResult(needs_retry=True), 5, 60, NOW) == 5


@pytest.mark.parametrize(("clock_offset_seconds", "expected"), [(100, 500), (0, 600), (-3600, 600)])
def test_stored_delay_is_not_lengthened_by_clock_stepping_back(clock_offset_seconds, expected):
    not_before = NOW + timedelta(seconds=600)
    health = StoredSourceHealth(name="espn", failures=1, last_error_at=NOW, not_before=not_before)
    now = NOW + timedelta(seconds=clock_offset_seconds)
    assert compute_remaining_delay(health, 0, now) == expected


def test_scores_are_submitted_before_prices_and_health_is_stored(database):
    with FeedServer("kalshi", LIVE_MATCH) as kalshi, run_poller(database, kalshi) as harness:
        kalshi.wait_for_polls(4)
        status = harness.wait_for_state("kalshi", "ok")
    assert harness.batch_sizes[:4] == [(1, 0), (0, 1)] * 2
    assert (status.matches, status.live, status.quotes, status.last_error) == (1, 1, 1, None)
    assert harness.poller.has_scoreboard_response
    assert harness.poller.is_first_round_complete
    assert harness.load_status("espn").state == "off"


def test_scores_of_unstored_partial_result_are_resubmitted_with_prices(sqlite_database):
    with FeedServer("kalshi", LIVE_MATCH) as kalshi, run_poller(sqlite_database, kalshi) as harness:

        def fail_only_partial_submission(request):
            is_score_request = "live_data" in request.path
            harness.submit_error = StorageError("locked") if is_score_request else None

        kalshi.override = fail_only_partial_submission
        wait_until(lambda: (1, 1) in harness.batch_sizes)
        assert harness.wait_for_state("kalshi", "ok").last_error is None


def test_endless_feed_has_each_result_submitted_and_is_closed_on_cancel(
    sqlite_database, monkeypatch
):
    events = []

    async def stream_results(feed, now):
        events.append("opened")
        try:
            for match_count in (1, 2, 3):
                matches = [build_observation(Status.LIVE) for _ in range(match_count)]
                yield PollResult(matches, has_valid_response=True)
            await asyncio.Event().wait()
        finally:
            events.append("closed")

    monkeypatch.setattr(EspnFeed, "poll", stream_results)
    with FeedServer("espn") as espn, run_poller(sqlite_database, espn) as harness:
        wait_until(lambda: harness.load_status("espn").matches == 3)
    assert harness.batch_sizes == [(1, 0), (2, 0), (3, 0)]
    assert events == ["opened", "closed"]


def test_recovered_source_retains_last_error(sqlite_database):
    with FeedServer("espn", LIVE_MATCH) as espn, FeedServer("oddsapi", LIVE_MATCH) as market:
        espn.override = respond_with(503)
        with run_poller(sqlite_database, espn, market) as harness:
            harness.wait_for_state("espn", "failing")
            harness.wait_for_state("oddsapi", "ok")
            wait_until(lambda: harness.poller.is_first_round_complete)
            assert not harness.poller.has_scoreboard_response
            espn.override = None
            assert "503" in harness.wait_for_state("espn", "ok").last_error


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [(StorageError("the database is full"), "database is full"), (KeyError("a bug"), "KeyError")],
)
def test_submit_error_is_reported_and_polling_continues(sqlite_database, error, expected_message):
    with FeedServer("espn", LIVE_MATCH) as espn, run_poller(sqlite_database, espn) as harness:
        harness.submit_error = error
        assert expected_message in harness.wait_for_state("espn", "failing").last_error
        harness.submit_error = None
        harness.wait_for_state("espn", "ok")


def test_create_feed_error_fails_only_that_source_and_is_retried(sqlite_database, monkeypatch):
    def raise_import_error(*_):
        raise ImportError("missing dependency")

    monkeypatch.setattr(EspnFeed, "__init__", raise_import_error)
    with (
        FeedServer("espn", LIVE_MATCH) as espn,
        FeedServer("oddsapi", LIVE_MATCH) as market,
        run_poller(sqlite_database, espn, market) as harness,
    ):
        assert "ImportError" in harness.wait_for_state("espn", "failing").last_error
        harness.wait_for_state("oddsapi", "ok")
        monkeypatch.delattr(EspnFeed, "__init__")
        harness.wait_for_state("espn", "ok")


def test_unwritable_health_stops_only_paid_requests(sqlite_database, monkeypatch):
    def raise_storage_error(*_):
        raise StorageError("locked")

    monkeypatch.setattr("app.sources.runner.save_health", raise_storage_error)
    with (
        FeedServer("espn", LIVE_MATCH) as espn,
        FeedServer("livetennisapi", LIVE_MATCH) as paid_source,
        run_poller(sqlite_database, espn, paid_source) as harness,
    ):
        espn.wait_for_polls(4)
    assert len(harness.batch_sizes) >= 3
    assert paid_source.requests == []


def test_rejected_observation_is_reported_as_partial(sqlite_database):
    with FeedServer("espn", LIVE_MATCH) as espn, run_poller(sqlite_database, espn) as harness:
        harness.rejections = [InputError("9-0 is not a possible score")]
        assert "9-0" in harness.wait_for_state("espn", "partial").last_error


def test_invalid_saved_state_is_logged_and_polling_continues(sqlite_database, caplog):
    save_health(sqlite_database, StoredSourceHealth(name="kalshi", feed_state='[{"surplus": 1}]'))
    with FeedServer("kalshi", LIVE_MATCH) as kalshi, run_poller(sqlite_database, kalshi) as harness:
        harness.wait_for_state("kalshi", "ok")
    assert "kalshi: discarding invalid saved state" in caplog.text


@pytest.mark.parametrize(
    ("source", "override", "request_count"),
    [
        ("kalshi", respond_with(429, Retry_After="600"), 1),
        ("livetennisapi", None, 2),
        ("oddsapi", None, 2),
    ],
)
def test_required_delay_still_applies_after_restart(database, source, override, request_count):
    with FeedServer(source, LIVE_MATCH) as server, FeedServer("espn", LIVE_MATCH) as espn:
        server.override = override
        for _ in range(2):
            with run_poller(database, server, espn) as harness:
                harness.wait_for_state(source, "failing" if override else "ok")
                espn.wait_for_polls(4)
    assert len(server.requests) == request_count
    assert harness.load_status(source).next_poll_at > datetime.now(UTC) + timedelta(minutes=5)


def test_new_key_ignores_quota_delay_of_previous_key(sqlite_database):
    with FeedServer("livetennisapi", LIVE_MATCH) as server:
        for key in ("first-key", "second-key"):
            with run_poller(sqlite_database, server, livetennisapi_key=key) as harness:
                wait_until(lambda harness=harness: harness.batch_sizes)
    assert server.requests[-1].headers["authorization"] == "Bearer second-key"


@pytest.mark.parametrize("source", ["livetennisapi", "oddsapi"])
def test_echoed_key_is_redacted_from_log_and_status(sqlite_database, caplog, source):
    caplog.set_level(logging.DEBUG)
    body = f'{{"error": "bad {API_KEY}", "error_code": "bad {API_KEY}"}}'
    with FeedServer(source) as server:
        server.override = respond_with(401, body.encode())
        with run_poller(sqlite_database, server) as harness:
            status = harness.wait_for_state(source, "failing")
    assert "bad [key]" in status.last_error
    assert "bad [key]" in caplog.text
    assert "s3cret" not in caplog.text + status.model_dump_json()


def test_source_without_key_is_failing_and_not_polled(sqlite_database):
    with (
        FeedServer("oddsapi") as server,
        run_poller(sqlite_database, server, oddsapi_key=None) as harness,
    ):
        assert "NETCORD_ODDSAPI_KEY" in harness.wait_for_state("oddsapi", "failing").last_error
    assert server.requests == []


def test_source_with_poll_due_an_hour_ago_is_overdue(sqlite_database):
    due_at = datetime.now(UTC) - timedelta(hours=1)
    health = StoredSourceHealth(name="espn", last_success=due_at, next_poll_at=due_at)
    save_health(sqlite_database, health)
    harness = PollerHarness(sqlite_database, Settings(sources="espn"))
    assert harness.load_status("espn").state == "overdue"
