"""The service with its default sources follows real matches through unreliable sockets."""

from dataclasses import replace
from itertools import count

import pytest

from models.tennis.types import Tour
from scrapers.files.points import read_points_file
from scrapers.registry import DEFAULT_SOURCE_NAMES
from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import SOURCE_FORMATS, run_feed_servers
from tests.support.server import create_test_client, wait_until


def load_timelines(reference_directory, directory, match_count):
    """Return the states of each match, all of different pairs: scheduled, then after each game."""
    timelines = {}
    for tour_count, tour in enumerate(Tour, 1):
        (path,) = (reference_directory / "data/points").glob(f"*_{tour}_*")
        sample_path = directory / path.name
        sample_path.write_bytes(b"\n".join(path.read_bytes().splitlines()[: 2 * match_count]))
        for match in read_points_file(sample_path).matches:
            if len(timelines) < match_count * tour_count // len(Tour):
                scheduled = FeedMatch(
                    f"{tour}{match.row_number}",
                    match.names,
                    tour,
                    "US Open" if match.format.best_of == 5 else "Rome",
                    format=match.format,
                    price=0.5,
                )
                states = play_points(scheduled, match.point_winners)
                games = [state for state in states if not any(state.score.points or ())]
                timelines[frozenset(match.names)] = [scheduled, *games]
    assert len(timelines) == match_count
    return list(timelines.values())


@pytest.mark.slow
def test_real_matches_reach_their_winners_and_the_track_record(
    reference_directory, sqlite_url, tmp_path, is_full_run
):
    timelines = load_timelines(reference_directory, tmp_path, 200 if is_full_run else 6)
    with run_feed_servers(SOURCE_FORMATS) as servers:
        (polymarket,) = (server for server in servers if server.source == "polymarket")
        polymarket.put_matches(*(states[0] for states in timelines))
        sockets = polymarket.sockets
        enabled = [name for name in DEFAULT_SOURCE_NAMES if name in SOURCE_FORMATS]
        settings = build_source_settings(
            *servers, poll_seconds=0.2 if is_full_run else 0.05, sources=",".join(enabled)
        )
        with create_test_client(sqlite_url, **settings) as client:

            def wait_for_states(states):
                def get_differences():
                    matches = client.get("/api/v1/matches?limit=500").json()["matches"]
                    return expected ^ {summarize_match(match) for match in matches}

                expected = {summarize_state(state) for state in states}
                wait_until(lambda: not get_differences(), "the states of the matches")

            wait_for_states(states[0] for states in timelines)
            for index in count(1):
                current = [states[min(index, len(states) - 1)] for states in timelines]
                if index in (5, 15):
                    sockets.drop_connections()
                # The sockets send nothing, or refuse connections, for one game each.
                sockets.refusal_status = 503 if index == 5 else None
                for number, state in enumerate(current):
                    is_final_frame_missed = bool(state.winner and number % 2)
                    sockets.is_silent = index == 10 or is_final_frame_missed
                    # The second state repeats the frame.
                    polymarket.put_matches(*[replace(state, price=0.4 + index % 3 / 10)] * 2)
                sockets.is_silent = False
                if all(state.winner for state in current):
                    break
                if index <= 15:
                    wait_for_states(current)
                if index in (2, 8):
                    wait_until(lambda: sockets.is_connected)
            wait_for_states(current)

            def count_recorded_matches():
                record = client.get("/api/v1/calibration").json()["track_record"]
                return [metrics and metrics["matches"] for metrics in record.values()]

            wait_until(lambda: count_recorded_matches() == [len(timelines)] * 2)
        assert {server.source for server in servers if server.requests} == set(enabled)


def summarize_state(state):
    return state.status, " ".join(f"{first}-{second}" for first, second in state.sets), state.winner


def summarize_match(match):
    return (
        match["status"],
        match["score"] if match["status"] != "scheduled" else "",
        match["winner"],
    )
