"""API clients that run in background threads and retry through any outage."""

import threading
import time
from contextlib import suppress
from itertools import count
from random import Random

import httpx

from models.tennis.formats import get_default_format
from models.tennis.notation import format_score
from models.tennis.scoring import simulate_match
from tests.support.server import (
    TIMEOUT_SECONDS,
    build_score_payload,
    create_http_client,
    read_events,
)

BEST_OF_3 = get_default_format(3)
RETRY_DELAY_SECONDS = 0.02
CORRECTION_RATE = 0.03


def generate_score_payloads(match_id_prefix):
    """Yield the scores of an endless series of matches. Some points are reverted and replayed."""
    rng = Random(match_id_prefix)
    for match_number in count():
        states, sequence = simulate_match((0.64, 0.62), BEST_OF_3, rng), count(1)
        for index in range(len(states)):
            is_corrected = 1 < index < len(states) - 1 and rng.random() < CORRECTION_RATE
            for state_index in (index, index - 1, index) if is_corrected else (index,):
                yield build_score_payload(
                    id=f"{match_id_prefix}-{match_number}",
                    score=format_score(states[state_index].score, BEST_OF_3),
                    server=states[state_index].server,
                    sequence=next(sequence),
                )


def build_quote_payload(probability):
    """Return a request body with decimal odds at player 1's `probability`, plus a small margin."""
    probability = min(max(probability, 0.03), 0.97)
    return {
        "prices": [
            {"player": player, "odds": f"{1 / (share + 0.01):.3f}"}
            for player, share in ((1, probability), (2, 1 - probability))
        ]
    }


class _ClientThread(threading.Thread):
    def __init__(self, base_url):
        super().__init__(daemon=True)
        self.base_url, self.http_client = base_url, create_http_client(base_url)
        self.is_stopping = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_stopping = True


class PushClient(_ClientThread):
    """Pushes scores, retrying each until it is acknowledged."""

    def __init__(self, base_url, match_id_prefix):
        super().__init__(base_url)
        self._match_id_prefix = match_id_prefix
        self.payloads, self.responses = [], []

    def run(self):
        for payload in generate_score_payloads(self._match_id_prefix):
            if self.is_stopping:
                break
            response = self.post_with_retry("scores", payload)
            self.payloads.append(payload)
            self.responses.append(response)
            self.handle_response(response)
        self.http_client.close()

    def __exit__(self, *_):
        self.is_stopping = True
        self.join(TIMEOUT_SECONDS)
        assert not self.is_alive(), f"a score was not acknowledged within {TIMEOUT_SECONDS} s"

    def handle_response(self, match):
        """Called after each acknowledged score. A subclass may override it."""

    def post_with_retry(self, path, payload):
        """Return the response body, retrying while the server or its database is unavailable."""
        while True:
            with suppress(httpx.TransportError):
                response = self.http_client.post(f"/api/v1/{path}", json=payload)
                if response.status_code != 503:
                    return response.raise_for_status().json()
            time.sleep(RETRY_DELAY_SECONDS)


class StreamClient(_ClientThread):
    """Reads the stream from its first event, resuming from its cursor after each disconnection."""

    def __init__(self, base_url):
        super().__init__(base_url)
        self.events = []

    @property
    def cursor(self):
        return self.events[-1][0] if self.events else "0"

    def run(self):
        while not self.is_stopping:
            headers = {"Last-Event-ID": self.cursor}
            with (
                suppress(httpx.TransportError),
                self.http_client.stream("GET", "/api/v1/stream", headers=headers) as response,
            ):
                for event in read_events(response):
                    self.events.append(event)
            time.sleep(RETRY_DELAY_SECONDS)
        self.http_client.close()
