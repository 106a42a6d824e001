from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from models.domain.observation import Competitor
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Status, Surface
from scrapers.providers.flashscore.parsers import parse_finished_games
from scrapers.providers.wta.feed import parse_matches, parse_point_history
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import FakeResponse
from tests.support.feeds.states import (
    STATES,
    count_history_gaps,
    get_only_observation,
    offset_now,
    poll_with_replacement,
    replace_in_responses,
    summarize_observation,
)


def test_toronto_capture_has_retirement_and_walkover(read_capture):
    parsed = parse_matches(read_capture("wta/matches"))
    assert [summarize_observation(match) for match in parsed.items] == [
        ("Alina Korneeva", Status.RETIRED, ((6, 0), (3, 0)), None, None, 1),
        ("Lanlana Tararudee", Status.WALKOVER, (), None, None, 2),
    ]
    match = parsed.items[0]
    assert (match.source_id, parsed.skipped_counts) == ("806/2026/LS106", {"doubles": 1})
    assert match.players[1] == Competitor("Polina Kudermetova", "328897", country="UZB")
    info = match.tournament_info
    assert (info.city, info.level) == ("Toronto", Level.MASTERS)
    assert (info.surface, info.indoor, info.best_of) == (Surface.HARD, False, None)


def test_captured_point_history_equals_flashscore_history_of_same_match(read_capture):
    history = parse_point_history(read_capture("wta/point-by-point"))
    expected = parse_finished_games(read_capture("flashscore/df_mh_2026-10-12"))[:52]
    assert (len(history), count_history_gaps(history)) == (1 + 51, 0)
    assert history[-1].scoreline == Scoreline(((4, 4),), ("15", "15"))
    assert history[1].played_at == datetime(2026, 10, 12, 13, 6, 28, tzinfo=UTC)
    assert [point.scoreline for point in history] == [point.scoreline for point in expected]


@pytest.mark.parametrize(
    ("start_days", "end_days", "match_count"), [(-12, 1, 1), (-20, -7, 0), (12, 19, 0)]
)
def test_calendar_is_requested_with_margin_and_filtered_by_date(start_days, end_days, match_count):
    start, end = (offset_now(days=days).date() for days in (start_days, end_days))
    with open_source("wta", STATES[0]) as (server, poll):
        replace_in_responses(server, '"year"', f'"startDate":"{start}","endDate":"{end}","year"')
        assert len(poll().observations) == match_count
    assert server.requests[0].get_parameter("from") < str(offset_now(days=-14))


def test_completed_draw_is_not_requested_at_next_poll():
    now = datetime.now(UTC)
    final = replace(STATES[-1], starts_at=now - timedelta(days=1))
    with open_source("wta", final, poll_seconds=0.5) as (_, poll):
        assert [len(poll(now).observations) for _ in range(2)] == [1, 0]


def test_mens_match_is_skipped():
    with open_source("wta", replace(STATES[0], id="MS001")) as (_, poll):
        assert poll().observations == []


def test_history_with_different_first_player_is_rejected():
    old = f'"playerId":"{STATES[30].player_ids[0]}"'
    result = poll_with_replacement("wta", STATES[30], old, '"playerId":"7"')
    assert [match.point_history for match in result.observations] == [()]
    assert "first player" in result.errors[0]


def parse_match(**fields):
    record = {"MatchID": "LS1", "MatchState": "U", "PlayerNameLastA": "A", "PlayerNameLastB": "B"}
    tournament = {"tournamentGroup": {"id": 1}, "year": 2026, "title": "Test Open"}
    (match,) = parse_matches(
        orjson.dumps({"tournament": tournament, "matches": [record | fields]})
    ).items
    return match


@pytest.mark.parametrize(
    ("states", "games", "expected"),
    [
        ("UTgCW", "", Status.SCHEDULED),
        ("UTgCW", "2", Status.SUSPENDED),
        ("PpDRE", "2", Status.LIVE),
        ("SwM", "2", Status.SUSPENDED),
        ("L", "", Status.CANCELLED),
    ],
)
def test_match_state_gives_status_and_retains_score(states, games, expected):
    points = "15" if games else ""
    for state in states:
        match = parse_match(
            MatchState=state, ScoreSet1A=games, ScoreSet1B=games, PointA=points, PointB=points
        )
        assert match.status is expected
        assert match.scoreline == (Scoreline(((2, 2),), ("15", "15")) if games else None)


@pytest.mark.parametrize(
    ("timestamp", "fields", "expected_hour"),
    [
        ("2026-10-03T23:59:00+00:00", {}, None),
        ("2026-10-03T23:59:00+13:00", {}, None),
        ("2026-10-03T15:59:00+00:00", {}, None),  # Beijing.
        ("2026-10-03T18:29:00+00:00", {}, None),  # Chennai.
        ("2026-10-04T06:59:00+00:00", {}, None),  # San Diego.
        ("2026-10-03T03:00:00+00:00", {"Unscheduled": True}, None),
        ("2026-10-03T15:59:00+00:00", {"CourtID": 4}, 15),
        ("2026-10-03T11:00:00+00:00", {}, 11),
    ],
)
def test_placeholder_time_gives_only_day_at_venue(timestamp, fields, expected_hour):
    match = parse_match(MatchTimeStamp=timestamp, **fields)
    assert match.starts_at.replace(minute=0) == datetime(
        2026, 10, 3, expected_hour or 0, tzinfo=UTC
    )
    assert match.has_start_time == (expected_hour is not None)


def test_missing_point_history_is_empty_and_not_error():
    with open_source("wta", STATES[30]) as (server, poll):
        server.override = lambda request: "point-by" in request.path and FakeResponse(status=404)
        assert get_only_observation(poll()).point_history == ()


@pytest.mark.parametrize(("start_days", "is_error"), [(3, False), (-1, True)])
def test_missing_draw_is_error_only_after_event_starts(start_days, is_error):
    def respond(request):
        body = server.render_response(request).body
        start_field = f'"startDate":"{offset_now(days=start_days).date()}","year"'.encode()
        status = 404 if request.path.endswith("/matches") else 200
        return FakeResponse(body.replace(b'"year"', start_field), status)

    with open_source("wta", STATES[0]) as (server, poll):
        server.override = respond
        assert bool(poll().failure) == is_error
