from datetime import UTC, datetime

import pytest

from models.tennis.types import Level, Status, Tour
from scrapers.http.client import HttpResponse, HttpStatusError
from scrapers.providers.livetennisapi.feed import parse_error_response, parse_matches
from tests.support.feeds.polling import open_polled_feed, open_source
from tests.support.feeds.server import FakeResponse, respond_with
from tests.support.feeds.states import (
    STATES,
    build_other_matches,
    get_only_observation,
    replace_in_responses,
    summarize_observation,
)


def test_match_list_captures_have_scores_tours_and_levels(read_capture):
    live, completed, upcoming, doubles = (
        parse_matches(read_capture(f"livetennisapi/matches_{name}")).matches
        for name in ("live", "completed", "upcoming", "doubles")
    )
    matches = [*live.items, *completed.items, *upcoming.items]
    assert [summarize_observation(match) for match in matches] == [
        ("Lathan Skrobarcek", Status.LIVE, ((4, 6), (6, 2), (4, 2)), ("30", "15"), 1, None),
        ("Alian Zack", Status.LIVE, ((3, 6), (6, 6)), ("4", "2"), 1, None),
        ("Agnese Gentili", Status.SUSPENDED, ((6, 4), (3, 6), (5, 0)), None, None, None),
        ("Victoria Bosio", Status.FINISHED, ((6, 1), (7, 5)), None, None, 1),
        ("I Wen Wan", Status.SCHEDULED, (), None, None, None),
        ("Moyuka Uchijima", Status.SCHEDULED, (), None, None, None),
    ]
    assert [match.tour for match in matches] == [Tour.ATP] + [Tour.WTA] * 5
    levels = [match.tournament_info.level for match in matches]
    assert levels == [Level.EXHIBITION] * 2 + [Level.ITF] * 4
    assert [match.tournament_info.round for match in matches[2:]] == ["R32", "R32", "QF", "QF"]
    assert (doubles.items, doubles.skipped_counts) == ([], {"doubles": 1})


@pytest.mark.parametrize(
    ("status", "reason", "retry_seconds"),
    [(401, "unauthorized", None), (403, "upgrade_required", None), (429, "Daily quota", 3600)],
)
def test_error_capture_gives_reason_and_retry_delay(read_capture, status, reason, retry_seconds):
    response = HttpResponse(status, read_capture(f"livetennisapi/error_{status}"), {})
    error = parse_error_response(HttpStatusError(response), datetime(2026, 8, 7, 20, tzinfo=UTC))
    assert reason in str(error)
    assert error.retry_seconds == retry_seconds


@pytest.mark.parametrize("daily_calls", [100, 1000])
def test_quota_delays_limit_requests_to_daily_calls(daily_calls):
    matches = build_other_matches(2)
    with open_source("livetennisapi", *matches, livetennisapi_daily_calls=daily_calls) as (
        server,
        poll,
    ):
        server.page_size = 2
        delay_seconds = sum(poll().quota_delay_seconds for _ in range(3))
        server.override = respond_with(500)
        delay_seconds += poll().quota_delay_seconds
    assert 0.9 * daily_calls < len(server.requests) * 86_400 / delay_seconds <= daily_calls


def list_lookup_paths(server):
    return [request.path for request in server.requests if request.path != "/matches"]


def test_result_is_requested_once_by_id_on_free_plan():
    with open_source("livetennisapi", STATES[0]) as (server, poll):
        poll()
        server.put_matches(STATES[-1])
        assert (get_only_observation(poll()).winner, poll().observations) == (1, [])
    assert list_lookup_paths(server) == ["/matches/m1"]


@pytest.mark.parametrize(("status", "request_count"), [(403, 1), (404, 1), (500, 3)])
def test_failed_result_lookup_is_retried_only_after_server_error(status, request_count):
    with open_source("livetennisapi", STATES[0]) as (server, poll):
        poll()
        server.remove_matches("m1")
        server.override = lambda request: request.path != "/matches" and FakeResponse(status=status)
        assert [poll().failure for _ in range(5)] == [None] * 5
    assert len(list_lookup_paths(server)) == request_count


def test_pending_results_are_requested_one_per_free_poll_and_survive_restart():
    with open_source("livetennisapi", *build_other_matches(2)) as (server, poll):
        poll()
        server.put_matches(*build_other_matches(2, status=Status.WALKOVER, winner=1))
        assert get_only_observation(poll()).source_id == "n0"
        with open_polled_feed(server) as poll_after_restart:
            poll_after_restart.feed.load_state(poll.feed.dump_state())
            assert get_only_observation(poll_after_restart()).source_id == "n1"


@pytest.mark.parametrize(
    ("has_more", "limit", "offsets"), [("false", 1, ["0"]), ("true", 200, ["0", "1"])]
)
def test_has_more_decides_whether_next_page_of_200_is_requested(has_more, limit, offsets):
    with open_source("livetennisapi", STATES[0]) as (server, poll):
        poll()
        server.requests.clear()
        replace_in_responses(server, '"limit":200', f'"has_more":{has_more},"limit":{limit}')
        poll()
    assert [request.get_parameter("offset") for request in server.requests] == offsets
    assert server.requests[0].get_parameter("limit") == "200"
