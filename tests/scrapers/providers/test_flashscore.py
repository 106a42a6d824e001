from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from models.domain.observation import TournamentInfo
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Status, Surface, Tour
from scrapers.providers.flashscore.html import parse_board
from scrapers.providers.flashscore.parsers import (
    parse_current_game,
    parse_finished_games,
    parse_heading,
    parse_matches,
    parse_rows,
    parse_summary,
)
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import FakeResponse
from tests.support.feeds.states import (
    STATES,
    count_history_gaps,
    get_only_observation,
    index_by_first_player,
    poll_with_replacement,
    replace_in_responses,
    summarize_observation,
)


def parse_day_list(body):
    return parse_matches(parse_rows(body).values())


def test_day_list_capture_has_four_live_singles(read_capture):
    matches = index_by_first_player(parse_day_list(read_capture("flashscore/day_list_2026")))
    status_counts = Counter(match.status for match in matches.values())
    assert status_counts == {"live": 4, "finished": 4, "scheduled": 3}
    assert [
        summarize_observation(match) for match in matches.values() if match.status is Status.LIVE
    ] == [
        ("Barrena A.", Status.LIVE, ((2, 2),), ("30", "40"), 1, None),
        ("Brunold M.", Status.LIVE, ((0, 5),), ("15", "0"), 2, None),
        ("Leong M. W. K.", Status.LIVE, ((6, 7), (6, 4), (4, 2)), ("0", "0"), 2, None),
        ("Tomic B.", Status.LIVE, ((3, 0),), ("0", "30"), 2, None),
    ]
    barrena, kostyuk = matches["Barrena A."], matches["Kostyuk M."]
    assert barrena.players[1].full_name == "martin manzano juan cruz"
    assert barrena.tournament_info == TournamentInfo(
        "Biella", level=Level.CHALLENGER, surface=Surface.CLAY
    )
    assert (kostyuk.tour, kostyuk.winner) == (Tour.WTA, 2)
    assert matches["Moller E."].tournament_info == TournamentInfo(
        "Davis Cup - World Group I", level=Level.TOUR
    )


def test_captured_singles_record_is_parsed_and_doubles_record_is_skipped(read_capture):
    heading = "ZA÷WTA - SINGLES: Wuhan (China), hard¬~".encode()
    (singles,) = parse_day_list(heading + read_capture("flashscore/day_list_record_2026-10")).items
    doubles = parse_day_list(heading + read_capture("flashscore/day_list_record_2026-09"))
    expected = ("Eala A.", "finished", ((6, 4), (3, 6), (3, 6)), None, None, 2)
    assert summarize_observation(singles) == expected
    assert (doubles.items, doubles.skipped_counts) == ([], {"doubles": 1})


def test_summary_capture_is_translated_to_row_keys(read_capture):
    summary = parse_summary(read_capture("flashscore/dc_"))
    assert [summary[key] for key in ("AC", "AG", "AH", "AS")] == ["3", "1", "2", "2"]


@pytest.mark.parametrize(
    ("name", "sets", "gap_count"),
    [
        ("2026-10-12", ((6, 4), (3, 6), (3, 6)), 0),
        ("2026-10_shanghai", ((1, 6), (7, 6), (6, 4)), 0),
        ("2026-09_missing", ((2, 6), (4, 6)), 1),
    ],
)
def test_history_capture_reaches_final_score_point_by_point(read_capture, name, sets, gap_count):
    history = parse_finished_games(read_capture(f"flashscore/df_mh_{name}"))
    assert (history[-1].scoreline.sets, count_history_gaps(history)) == (sets, gap_count)


def test_current_game_captures_list_each_point_score(read_capture):
    assert parse_current_game(read_capture("flashscore/df_mhs_2026-07-10")) == [("0", "0")]
    game = parse_current_game(read_capture("flashscore/df_mhs_2026-07-11"))
    assert " ".join(map("-".join, game)) == "0-15 0-30 0-40 15-40 30-40 40-40 40-AD 40-40"


@pytest.mark.parametrize(
    ("changes", "request_count"),
    [("AA÷m1¬WB÷15¬~", 1), ("", 2), ("0", 2), ("A1÷¬~", 2), (None, 2)],
)
def test_changes_are_merged_and_list_is_reloaded_without_them(changes, request_count):
    response = FakeResponse(status=404) if changes is None else FakeResponse(changes.encode())
    now = datetime.now(UTC)
    with open_source("flashscore", STATES[1], poll_seconds=0.5) as (server, poll):
        poll(now)
        server.put_matches(STATES[2])
        server.requests.clear()
        server.override = lambda request: request.path == "/r_2_1" and response
        (match,) = poll(now).observations
    assert match.scoreline == Scoreline(((0, 0),), ("15", "15"))
    assert len(server.requests) == request_count
    assert all(request.headers["x-fsign"] for request in server.requests)


def test_live_match_missing_from_lists_takes_result_from_summary():
    summary = FakeResponse("DA÷3¬DB÷8¬DJ÷A¬~".encode())
    with open_source("flashscore", STATES[0]) as (server, poll):
        poll()
        server.remove_matches("m1")
        server.override = lambda request: "dc_1_m1" in request.path and summary
        match = get_only_observation(poll())
    assert (match.status, match.winner, match.scoreline) == (Status.RETIRED, 2, None)


@pytest.mark.parametrize(("cached_path", "elapsed_seconds"), [("/f_2_0", 60), ("/r_2_1", 0)])
def test_response_with_old_age_header_does_not_replace_newer_score(cached_path, elapsed_seconds):
    now = datetime.now(UTC)
    with open_source("flashscore", STATES[0], poll_seconds=0.5) as (server, poll):
        poll(now)
        server.put_matches(STATES[1])
        poll(now)
        replace_in_responses(server, "WA÷15", "WA÷0", path=cached_path, Age="3000")
        (match,) = poll(now + timedelta(seconds=elapsed_seconds)).observations
    assert match.scoreline == Scoreline(((0, 0),), ("15", "0"))


def test_match_awaiting_updates_is_skipped():
    result = poll_with_replacement("flashscore", STATES[0], "AC÷17", "AC÷42")
    assert (result.observations, result.skipped_counts) == ([], {"no live score": 1})


@pytest.mark.parametrize(
    "heading",
    [
        "ATP - SINGLES: Saint-Test (France) - Qualification, hard (indoor)",
        "ATP - SINGLES - QUALIFICATION: Saint-Test (France), hard (indoor)",
    ],
)
def test_qualifying_marker_is_parsed_before_or_after_colon(heading):
    info = parse_heading(heading).tournament_info
    assert (info.tournament, info.qualifying, info.indoor) == ("Saint-Test", True, True)


def test_html_board_markup_variants_are_parsed():
    page = """<div id="score-data"><h4><a href="/t">ATP - SINGLES: Test (Italy), clay</a></h4>
    <span class="live">Tiebreak 2</span>Al-Amin A. (Ger) - <img class="tennis-serve">Bo B. (Ita)
    <a href="/match/aB3/?s=2" class="live">0-1</a> (6(5)-7,6-6)<br>
    <span>9:00<span class="status">Cancelled</span></span>Cy C. - Di D.
    <a href="/match/cD4/" class="fin">-:-</a><br></div>"""
    live, cancelled = parse_board(page.encode()).items
    players = [(player.name, player.country) for player in live.players]
    assert players == [("Al-Amin A.", "GER"), ("Bo B.", "ITA")]
    assert (live.source_id, live.scoreline.sets, live.server) == ("aB3", ((6, 7), (6, 6)), 2)
    assert cancelled.status is Status.CANCELLED
