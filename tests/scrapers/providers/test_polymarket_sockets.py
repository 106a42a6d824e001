"""The sockets of a feed that has polled once, read through a StreamRunner."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import orjson
import pytest

from app.sources.streams import StreamRunner
from models.tennis.types import Status
from scrapers.providers.polymarket.books import parse_market_events
from tests.support.feeds.polling import open_source
from tests.support.feeds.polymarket import get_token_id, render_price_change
from tests.support.feeds.polymarket_sockets import MARKET_PATH, SPORTS_PATH
from tests.support.feeds.states import STATES, build_other_matches

MATCH = STATES[110]


@contextmanager
def open_streams(*matches):
    """Yield the server, the submitted records, and functions that run the event loop."""
    with open_source("polymarket", *matches, poll_seconds=0.05) as (server, poll):
        state = SimpleNamespace(server=server, poll=poll, quotes=[], observations=[], errors=[])

        async def submit(result):
            state.quotes += result.quotes
            state.observations += result.observations

        async def wait_until(predicate):
            async with asyncio.timeout(30):
                while not predicate():
                    await asyncio.sleep(0.005)
                    state.errors += runner.pop_errors()

        poll()
        runner = StreamRunner(poll.feed, submit, lambda *_: 0.01)
        task = poll.runner.get_loop().create_task(runner.run())
        state.wait_until = lambda predicate: poll.runner.run(wait_until(predicate))
        state.wait_until(lambda: state.quotes and server.sockets.is_connected)
        yield state
        task.cancel()


def get_last_ask(state):
    return state.quotes[-1].player_quotes[0].ask


def test_captured_market_frames_give_book_and_changes(reference_directory):
    paths = sorted((reference_directory / "protocols/polymarket").glob("market_ws_*"))
    parsed = parse_market_events(orjson.dumps([orjson.loads(path.read_bytes()) for path in paths]))
    snapshot, change = parsed.items
    assert (parsed.errors, snapshot.book.best_prices.bid) == ([], 0.511)
    assert change.timestamp == datetime(2025, 12, 23, 9, 19, 6, 776000, UTC)
    assert [item[1:] for item in change.changes] == [
        (True, 0.49, 55, (0.49, 0.5)),
        (False, 0.51, 55, (0.5, 0.51)),
    ]


def test_burst_of_changes_is_coalesced_and_has_the_venues_timestamp():
    prices = [0.6, *[0.5, 0.4] * 20, 0.7]
    states = [replace(MATCH, price=price) for price in prices]
    with open_streams(MATCH) as state:
        frames = list(map(render_price_change, states, states[1:], strict=False))
        state.quotes.clear()
        state.server.sockets.send_frame(MARKET_PATH, frames)
        state.wait_until(lambda: state.quotes)
    (quote,) = state.quotes
    assert (get_last_ask(state), quote.is_streamed) == (0.71, True)
    assert round(quote.quoted_at.timestamp() * 1000) == int(frames[-1]["timestamp"])


def test_streamed_book_is_repeated_without_a_request_until_the_socket_drops():
    with open_streams(MATCH) as state:
        server, feed = state.server, state.poll.feed
        (match,) = feed._matches.values()
        state.wait_until(lambda: feed.market_socket.get_confirmation_time(match))
        for expected_request_count in (0, 1):
            server.requests.clear()
            assert len(state.poll().quotes) == 1
            paths = [request.path for request in server.requests]
            assert paths.count("/books") == expected_request_count
            server.sockets.refusal_status = 503
            server.sockets.drop_connections()
            state.wait_until(lambda: not feed.market_socket.books and state.errors)
    assert "polling instead" in state.errors[0]


def test_change_that_contradicts_the_book_requests_a_snapshot_and_is_not_quoted():
    with open_streams(MATCH) as state:
        frame = render_price_change(replace(MATCH, price=0.7), replace(MATCH, price=0.8))
        state.quotes.clear()
        state.server.sockets.send_frame(MARKET_PATH, frame)
        state.wait_until(lambda: state.quotes)
        assert any('"subscribe"' in text for text in state.server.sockets.received_messages)
    assert get_last_ask(state) == 0.61


def test_settlement_gives_the_winner_before_any_final_frame():
    with open_streams(MATCH) as state:
        event = {"event_type": "market_resolved", "winning_asset_id": get_token_id(MATCH, 2)}
        state.server.sockets.send_frame(MARKET_PATH, event)
        state.wait_until(lambda: state.observations)
    assert (state.observations[0].status, state.observations[0].winner) == (Status.FINISHED, 2)


def test_doubles_frame_with_single_names_and_invalid_frame_give_no_observation():
    (doubles,) = build_other_matches(1, doubles=True)
    with open_streams(MATCH, doubles) as state:
        sockets = state.server.sockets
        state.server.put_matches(doubles)
        for text in ("ping", "<html>"):
            sockets.send_frame(SPORTS_PATH, text)
        state.server.put_matches(STATES[120])
        state.wait_until(lambda: state.observations and "pong" in sockets.received_messages)
    assert [match.scoreline.sets for match in state.observations] == [STATES[120].sets]
    assert state.errors == ["sports socket: frame: expected JSON, got '<html>'"]


@pytest.mark.parametrize(
    ("frames", "expected_message"),
    [(["{"] * 100, "100 invalid frames"), (["[" * 700_000], "more than 600000 values")],
    ids=["many", "large"],
)
def test_invalid_frames_close_the_connection(frames, expected_message):
    with open_streams(MATCH) as state:
        for frame in frames:
            state.server.sockets.send_frame(MARKET_PATH, frame)
        state.wait_until(lambda: len(state.server.sockets.handshakes) == 3)
    assert any(expected_message in error and "polling instead" in error for error in state.errors)


def test_251_markets_subscribe_to_500_tokens():
    with open_streams(*build_other_matches(251)) as state:
        subscription = orjson.loads(state.server.sockets.received_messages[0])
        assert (subscription["type"], len(subscription["assets_ids"])) == ("market", 500)
        assert len(state.poll().quotes) == 251
