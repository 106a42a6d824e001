"""Oversize responses are rejected. `make bench ARGS="--only feeds"` times the rejections."""

import sys

import orjson
import pytest

from scrapers.errors import ParseError
from scrapers.providers.espn.feed import parse_scoreboard
from tests.support.feeds.oversize import build_oversize_responses
from tests.support.feeds.polling import build_source_environment, open_source
from tests.support.feeds.server import SOURCE_FORMATS, run_feed_servers
from tests.support.feeds.states import STATES
from tests.support.server import run_server_process, wait_until


@pytest.mark.parametrize("source", SOURCE_FORMATS)
def test_oversize_response_fails_with_error_naming_limit(source):
    with open_source(source) as (server, poll):
        for name, (override, expected_message) in build_oversize_responses(source).items():
            server.override = override
            assert expected_message in str(poll().failure), name


@pytest.mark.parametrize(
    "events",
    [[{}] * 5001, [{"groupings": [0] * 5000}] * 50],
    ids=["long list", "many invalid records"],
)
def test_response_with_over_5000_records_is_rejected(events):
    with pytest.raises(ParseError, match="more than 5000"):
        parse_scoreboard(orjson.dumps({"events": events}))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="resource.prlimit requires Linux")
def test_service_limited_to_1_gb_recovers_from_all_oversize_responses(sqlite_url):
    import resource

    def respond_from_queue(queue):
        return lambda request: queue.pop()(request) if queue else None

    with run_feed_servers(SOURCE_FORMATS, STATES[0]) as feeds:
        environment = build_source_environment(*feeds, livetennisapi_daily_calls=10**7)
        with run_server_process(sqlite_url, **environment) as server:
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (10**9, 10**9))
            queues = []
            for feed in feeds:
                if feed.source != "oddsapi":  # Its quota delays the next poll by hours.
                    cases = build_oversize_responses(feed.source).values()
                    queues.append([override for override, _ in cases])
                    feed.override = respond_from_queue(queues[-1])

            def count_recovered_sources():
                statuses = server.client.get("/api/v1/sources").json()["sources"]
                return sum(
                    status["state"] == "ok" and bool(status["last_error"]) for status in statuses
                )

            wait_until(lambda: not any(queues) and count_recovered_sources() == len(queues))
            assert "Traceback" not in server.log
            assert server.client.get("/healthz").is_success
