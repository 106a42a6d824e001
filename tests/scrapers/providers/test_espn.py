from dataclasses import replace
from datetime import UTC, datetime

import pytest

from models.domain.observation import TournamentInfo
from models.tennis.types import Status, Tour
from scrapers.providers.espn.feed import parse_scoreboard
from tests.support.feeds.polling import open_source
from tests.support.feeds.states import (
    STATES,
    get_only_observation,
    index_by_first_player,
    poll_with_replacement,
    summarize_observation,
)


def test_olympics_capture_has_five_live_singles_without_server(read_capture):
    parsed = parse_scoreboard(read_capture("espn/scoreboard_atp_2024"))
    assert [
        summarize_observation(match) for match in parsed.items if match.status is Status.LIVE
    ] == [
        ("Mayar Sherif", Status.LIVE, ((6, 2), (5, 7), (1, 5)), None, None, None),
        ("Dusan Lajovic", Status.LIVE, ((3, 6), (7, 6), (2, 1)), None, None, None),
        ("Milos Raonic", Status.LIVE, ((7, 6), (1, 1)), None, None, None),
        ("Alexander Zverev", Status.LIVE, ((6, 2), (0, 0)), None, None, None),
        ("Alexei Popyrin", Status.LIVE, ((4, 3),), None, None, None),
    ]
    matches = index_by_first_player(parsed)
    assert (matches["Mayar Sherif"].tour, matches["Milos Raonic"].tour) == (Tour.WTA, Tour.ATP)
    expected = ("Laura Siegemund", Status.RETIRED, ((3, 6), (0, 2)), None, None, 2)
    assert summarize_observation(matches["Laura Siegemund"]) == expected
    assert parsed.skipped_counts == {"doubles": 80, "players not known yet": 37}
    assert {match.tournament_info.best_of for match in parsed.items} == {None}


def test_limoges_capture_has_server_and_walkover(read_capture):
    parsed = parse_scoreboard(read_capture("espn/scoreboard_wta_2023"))
    matches = {match.source_id: match for match in parsed.items}
    live, walkover = matches["140272"], matches["141083"]
    assert summarize_observation(live) == ("Cristina Bucsa", Status.LIVE, ((0, 0),), None, 2, None)
    assert live.tournament_info == TournamentInfo("Open BLS de Limoges", "Limoges", round="SF")
    assert summarize_observation(walkover) == ("Alize Cornet", Status.WALKOVER, (), None, None, 2)


def test_2026_capture_with_float_game_counts_is_parsed(read_capture):
    (match,) = parse_scoreboard(read_capture("espn/scoreboard_atp_2026")).items
    expected = ("Mika Brunold", Status.FINISHED, ((5, 7), (6, 4), (6, 7)), None, None, 2)
    assert summarize_observation(match) == expected
    assert (match.tournament_info.round, match.tournament_info.qualifying) == ("Q1", True)
    assert match.starts_at == datetime(2026, 11, 7, 10, tzinfo=UTC)


def test_match_on_both_scoreboards_is_observed_once():
    with open_source("espn", STATES[0]) as (server, poll):
        server.override = lambda request: server.render_response(
            replace(request, path="/wta/scoreboard")
        )
        assert get_only_observation(poll()).tour is Tour.WTA


@pytest.mark.parametrize(
    ("name", "state", "winner", "expected"),
    [
        ("STATUS_WEATHER_DELAY", "in", None, [Status.SUSPENDED]),
        ("STATUS_IN_PROGRESS", "in", 1, [Status.FINISHED]),
        ("STATUS_DEFAULTED", "post", 1, [Status.RETIRED]),
        ("STATUS_DEFAULTED", "post", None, []),
    ],
)
def test_uncaptured_status_is_inferred_from_state_and_winner(name, state, winner, expected):
    old, new = '"STATUS_IN_PROGRESS","state":"in"', f'"{name}","state":"{state}"'
    result = poll_with_replacement("espn", replace(STATES[30], winner=winner), old, new)
    assert [match.status for match in result.observations] == expected


def test_invalid_time_gives_only_day():
    match = replace(STATES[0], starts_at=datetime(2026, 7, 30, 4, tzinfo=UTC))
    result = poll_with_replacement("espn", match, '"date"', '"timeValid":false,"date"')
    observation = get_only_observation(result)
    assert observation.starts_at == datetime(2026, 7, 30, tzinfo=UTC)
    assert not observation.has_start_time
