from dataclasses import replace

import pytest

from models.tennis.formats import get_default_format
from models.tennis.notation import parse_scoreline
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import FakeResponse
from tests.support.feeds.states import STATES, get_only_observation


def is_history_request(request):
    return "df_" in request.path or "point" in request.path


@pytest.mark.parametrize("source", ["wta", "flashscore"])
@pytest.mark.parametrize("point_count", [3, 8, 99, 105, 115])
def test_match_first_observed_in_play_has_full_history_fetched_once(source, point_count):
    with open_source(source, STATES[point_count]) as (server, poll):
        history = get_only_observation(poll()).point_history
        server.requests.clear()
        assert [get_only_observation(poll()).point_history for _ in range(2)] == [history, ()]
    scores = [parse_scoreline(point.scoreline, get_default_format(3)) for point in history]
    assert scores == [state.score for state in STATES[: point_count + 1]]
    assert all(
        point.server in (None, state.server) for point, state in zip(history, STATES, strict=False)
    )
    assert not any(map(is_history_request, server.requests))


@pytest.mark.parametrize("source", ["wta", "flashscore"])
def test_history_404_does_not_drop_score(source):
    with open_source(source, STATES[30]) as (server, poll):
        server.override = lambda request: is_history_request(request) and FakeResponse(status=404)
        result = poll()
    assert (result.failure, len(result.observations)) == (None, 1)


@pytest.mark.parametrize(
    ("status", "is_failure", "request_count"), [(403, False, 1), (429, True, 2)]
)
def test_history_403_pauses_histories_and_429_fails_poll(status, is_failure, request_count):
    with open_source("wta", STATES[30], replace(STATES[30], id="m2")) as (server, poll):
        server.override = lambda request: (
            is_history_request(request) and FakeResponse(status=status)
        )
        for result in (poll(), poll()):
            assert (bool(result.failure), len(result.observations)) == (is_failure, 2)
    assert sum(map(is_history_request, server.requests)) == request_count


@pytest.mark.parametrize("source", ["wta", "flashscore"])
def test_retained_history_is_not_attached_after_players_are_swapped(source):
    with open_source(source, STATES[30]) as (server, poll):
        assert get_only_observation(poll()).point_history
        server.matches = {STATES[30].id: STATES[30].swap_players()}
        assert get_only_observation(poll()).point_history == ()
