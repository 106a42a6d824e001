"""A seeded sequence of faults, each confined to processes and files that the test creates."""

import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
import time_machine
from sqlalchemy import make_url

from tests.support.api import get_json
from tests.support.clients import PushClient, StreamClient, build_quote_payload
from tests.support.server import (
    build_score_payload,
    create_test_client,
    limit_file_size,
    push_score,
    run_server_process,
    wait_until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's prlimit")

FULL_ROUND_COUNT = 40  # A round has one fault of each of the five kinds.
MAX_DELAY_SECONDS = 0.2
PUSH_INTERVAL_SECONDS = 0.1
CLOCK_OFFSETS_SECONDS = (-1800, -45, 0, 45, 1800)
# SQLite checkpoints its log at about this size.
MAX_LOG_SIZE_BYTES = 4_000_000
MAX_RATINGS_DAYS = 36_500


class QuotingClient(PushClient):
    """Follows each score with odds at the model's probability, so that any flag is false."""

    def __init__(self, base_url, match_id_prefix):
        super().__init__(base_url, match_id_prefix)
        self.quote_responses = []

    def handle_response(self, match):
        if match["status"] == "live":
            payload = build_quote_payload(match["probability"])
            response = self.post_with_retry(f"matches/{match['id']}/quotes", payload)
            self.quote_responses.append((payload, response))
        time.sleep(PUSH_INTERVAL_SECONDS)


class FaultInjector:
    """Runs the servers and their clients: one server on SQLite, and two on a PostgreSQL cluster."""

    def __init__(self, stack, database_url, cluster, offset_path, base_offset_seconds):
        self._rng, self._cluster = Random(7), cluster
        self._database_path = Path(make_url(database_url).database)
        self._offset_path, self._base_offset_seconds = offset_path, base_offset_seconds
        self._offset_seconds = 0
        offset_path.write_text(str(base_offset_seconds))
        self.servers = [
            stack.enter_context(
                run_server_process(
                    database_url,
                    module="tests.support.clock_offset_server",
                    TEST_CLOCK_OFFSET_FILE=offset_path,
                    NETCORD_MAX_RATINGS_DAYS=MAX_RATINGS_DAYS,
                )
            )
            for _ in range(2 if cluster else 1)
        ]
        stack.callback(self._assert_no_traceback_is_logged)
        self.streams = [stack.enter_context(StreamClient(server.url)) for server in self.servers]
        self.pushers = [
            QuotingClient(server.url, prefix)
            for server, prefix in zip((self.servers[0], self.servers[-1]), "ab", strict=True)
        ]
        self.fault_counts = Counter()

    def run_round(self):
        faults = [self.kill_server, self.freeze_server, self.step_clock, self.fill_disk]
        faults.append(self.restart_postgres if self._cluster else self.move_sqlite_file)
        self._rng.shuffle(faults)
        for inject_fault in faults:
            self._wait_for_next_push(self.pushers)
            self._sleep_randomly()
            inject_fault()
            self.fault_counts[inject_fault.__name__] += 1
            for server in self.servers:
                self._assert_push_succeeds_once_healthy(server)

    def kill_server(self):
        server = self._rng.choice(self.servers)
        server.kill()
        server.start()

    def freeze_server(self):
        server = self._rng.choice(self.servers)
        server.process.send_signal(signal.SIGSTOP)
        try:
            self._sleep_randomly()
            self._wait_for_next_push(
                [pusher for pusher in self.pushers if pusher.base_url != server.url]
            )
        finally:
            server.process.send_signal(signal.SIGCONT)

    def step_clock(self):
        self._offset_seconds = self._rng.choice(
            [offset for offset in CLOCK_OFFSETS_SECONDS if offset != self._offset_seconds]
        )
        self._offset_path.write_text(str(self._base_offset_seconds + self._offset_seconds))
        for server in self.servers:
            server.process.send_signal(signal.SIGUSR1)

    def fill_disk(self):
        if self._cluster:
            self._cluster.forbid_file_writes()
            self._assert_unavailable()
            self._cluster.crash()
            self._cluster.start()
            return
        pid = self.servers[0].process.pid
        # The first limit can interrupt a commit at any byte.
        with limit_file_size(pid, self._rng.randrange(MAX_LOG_SIZE_BYTES)):
            self._sleep_randomly()
            with limit_file_size(pid, 0):
                self._assert_unavailable()

    def restart_postgres(self):
        self._cluster.crash()
        self._assert_unavailable()
        self._cluster.start()

    def move_sqlite_file(self):
        """SQLite has no server to restart, so its file is unavailable instead."""
        moved_path = self._database_path.rename(self._database_path.with_suffix(".moved"))
        self._assert_unavailable()
        moved_path.rename(self._database_path)

    def _assert_no_traceback_is_logged(self):
        for server in self.servers:
            _, separator, remainder = server.log.partition("Traceback")
            assert not separator, remainder[:20_000]

    def _assert_unavailable(self):
        payload = build_score_payload(id="rejected")
        for server in self.servers:
            assert server.client.get("/healthz").status_code == 503
            assert server.client.post("/api/v1/scores", json=payload).status_code == 503

    def _assert_push_succeeds_once_healthy(self, server):
        wait_until(lambda: server.client.get("/healthz").is_success, "recovery")
        server.push_score(id=f"health-{self.fault_counts.total()}")

    def _sleep_randomly(self):
        time.sleep(self._rng.uniform(0, MAX_DELAY_SECONDS))

    @staticmethod
    def _wait_for_next_push(pushers):
        initial_counts = {pusher: len(pusher.payloads) for pusher in pushers}
        wait_until(
            lambda: all(len(pusher.payloads) > count for pusher, count in initial_counts.items()),
            "an acknowledged score",
        )


def fetch_histories(client):
    """Return every match's history rows, without their timestamps."""
    return {
        match["id"]: [
            row | {"at": None}
            for row in get_json(client, f"matches/{match['id']}/history")["history"]
        ]
        for match in get_json(client, "matches", limit=500)["matches"]
    }


def assert_mispriced_odds_are_flagged(server):
    """Show that this configuration raises flags, without which their absence proves nothing."""
    for score in "0-0 0-0", "0-0 15-0", "0-0 15-15":
        match = server.push_score(id="mispriced", score=score)
        path = f"/api/v1/matches/{match['id']}/quotes"
        response = server.client.post(path, json=build_quote_payload(0.2))
    assert response.json()["market"]["flagged"], response.text


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_faults_under_load_lose_no_price_and_raise_no_flag(
    engine, request, sqlite_url, tmp_path, is_full_run
):
    cluster = request.getfixturevalue("cluster") if engine == "postgres" else None
    # Priors depend on the date, so no clock step may cross midnight.
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    with ExitStack() as stack:
        injector = FaultInjector(
            stack,
            cluster.url if cluster else sqlite_url,
            cluster,
            tmp_path / "clock-offset",
            noon.timestamp() - time.time(),
        )
        server, pushers, streams = injector.servers[0], injector.pushers, injector.streams
        with pushers[0], pushers[1]:
            for _ in range(FULL_ROUND_COUNT if is_full_run else 1):
                injector.run_round()
        histories = fetch_histories(server.client)
        event_count = int(get_json(server.client, "matches")["cursor"])
        wait_until(
            lambda: all(int(stream.cursor) >= event_count for stream in streams), "the last event"
        )
        assert_mispriced_odds_are_flagged(server)

    events = streams[0].events[:event_count]
    assert [int(event_id) for event_id, _, _ in events] == list(range(1, event_count + 1))
    assert streams[-1].events[:event_count] == events
    scored_matches = [match for pusher in pushers for match in pusher.responses]
    quote_responses = [item for pusher in pushers for item in pusher.quote_responses]
    for payload, match in quote_responses:
        expected_odds = [float(price["odds"]) for price in payload["prices"]]
        assert match["market"]["odds"] == pytest.approx(expected_odds, abs=0.01)
    for match in scored_matches + [item[-1] for item in quote_responses + events]:
        row = histories[match["id"]][match["history_id"] - 1]
        assert (row["score"], row["probability"]) == (match["score"], match["probability"])
        assert not (match["market"] and match["market"]["flagged"]), match

    # The same scores without faults give the same rows: none is missing, repeated or different.
    with (
        time_machine.travel(noon),
        create_test_client(f"sqlite:///{tmp_path}/control.db") as client,
    ):
        for payload in pushers[0].payloads + pushers[1].payloads:
            push_score(client, **payload)
        for fault_number in range(1, injector.fault_counts.total() + 1):
            push_score(client, id=f"health-{fault_number}")
        assert histories == fetch_histories(client)
    print(
        f"{engine}: {dict(injector.fault_counts)}; {len(scored_matches)} scores, "
        f"{len(quote_responses)} quotes, {event_count} events"
    )
