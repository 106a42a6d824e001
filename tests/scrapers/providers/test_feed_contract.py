"""Behaviour that all scoreboards or all markets share, tested by polling fake sources."""

from codecs import BOM_UTF8
from dataclasses import replace

import pytest

from models.markets.book import build_book_from_quote
from models.tennis.notation import parse_scoreline
from models.tennis.scoring import Score
from models.tennis.types import Level, Status, Tour
from scrapers.errors import ParseError
from tests.support.feeds.polling import open_polled_feed, open_source
from tests.support.feeds.server import FeedServer, respond_with
from tests.support.feeds.states import (
    SCHEDULED_MATCH,
    STATES,
    build_other_matches,
    get_only_observation,
    offset_now,
    poll_with_replacement,
)

SCOREBOARDS = ["kalshi", "espn", "wta", "flashscore", "flashscore-html", "livetennisapi"]
GAMES_ONLY_SOURCES = ("espn", "flashscore-html")
PAID_PLAN = {"livetennisapi_daily_calls": 10_000}


@pytest.mark.parametrize("source", SCOREBOARDS)
def test_match_is_observed_from_schedule_to_last_point(source):
    with open_source(source, SCHEDULED_MATCH, **PAID_PLAN) as (server, poll):
        match = get_only_observation(poll())
        assert (match.source, match.status, match.tour) == (source, Status.SCHEDULED, Tour.WTA)
        assert "Marsh-Grove" in match.players[1].name
        for state in [*STATES[:10], *STATES[94:108], *STATES[-2:]]:
            server.put_matches(state)
            match = get_only_observation(poll())
            is_games_only = source in GAMES_ONLY_SOURCES
            expected = replace(state.score, points=None) if is_games_only else state.score
            assert parse_scoreline(match.scoreline, state.format) == expected
            assert (match.status, match.server) == (state.status, state.server)
        assert match.winner == (None if source == "flashscore-html" else 1)


@pytest.mark.parametrize("source", SCOREBOARDS)
@pytest.mark.parametrize("status", [Status.SUSPENDED, Status.RETIRED, Status.WALKOVER])
def test_incomplete_match_has_its_status_and_winner(source, status):
    winner = None if status is Status.SUSPENDED else 2
    state = STATES[0 if status is Status.WALKOVER else 110]
    with open_source(source, state, **PAID_PLAN) as (server, poll):
        poll()
        server.put_matches(replace(state, status=status, winner=winner, server=None))
        match = get_only_observation(poll())
    assert (match.status, match.winner) == (status, None if source == "flashscore-html" else winner)


@pytest.mark.parametrize("source", SCOREBOARDS)
def test_doubles_match_is_skipped_and_counted(source):
    with open_source(source, STATES[0], *build_other_matches(1, doubles=True)) as (_, poll):
        result = poll()
    assert "Quillfeather" in get_only_observation(result).players[0].name
    assert result.skipped_counts == {"doubles": 1}


@pytest.mark.parametrize("source", ["kalshi", "flashscore", "flashscore-html", "livetennisapi"])
@pytest.mark.parametrize("itf", [False, True])
def test_itf_match_is_observed_only_if_enabled(source, itf):
    with open_source(source, *build_other_matches(1, level=Level.ITF), itf=itf) as (_, poll):
        assert len(poll().observations) == itf


@pytest.mark.parametrize("source", SCOREBOARDS)
def test_invalid_record_is_reported_and_others_are_parsed(source):
    (invalid,) = build_other_matches(1, score=Score(games=(700, 0), points=(0, 0)))
    with open_source(source, invalid, STATES[0]) as (_, poll):
        result = poll()
    (message,) = result.errors
    assert result.failure is None
    assert "700-0" in message
    assert ["Quill" in match.players[0].name for match in result.observations] == [True]


@pytest.mark.parametrize("source", SCOREBOARDS)
def test_empty_match_list_is_valid_response(source):
    with open_source(source) as (_, poll):
        result = poll()
    assert (result.failure, result.has_valid_response, result.errors) == (None, True, [])


@pytest.mark.parametrize("source", SCOREBOARDS)
@pytest.mark.parametrize("body", [b"<html>Sorry</html>", b'{"error": "moved"}', b"[1]"])
def test_unrelated_response_fails_with_parse_error(source, body):
    with open_source(source) as (server, poll):
        server.override = respond_with(200, body)
        assert isinstance(poll().failure, ParseError)


@pytest.mark.parametrize("source", ["kalshi", "livetennisapi"])
def test_paginated_list_is_read_completely(source):
    with open_source(source, *build_other_matches(230)) as (server, poll):
        server.page_size = 50
        assert len(poll().observations) == 230


@pytest.mark.parametrize("source", ["espn", "wta"])
def test_old_match_is_observed_only_if_it_was_in_play_before_restart(source):
    old_start = offset_now(days=-5)
    old_results = build_other_matches(1, status=Status.FINISHED, winner=1, starts_at=old_start)
    with FeedServer(source, replace(STATES[0], starts_at=old_start), *old_results) as server:
        with open_polled_feed(server) as poll:
            assert get_only_observation(poll()).status is Status.LIVE
        server.put_matches(replace(STATES[-1], starts_at=old_start))
        with open_polled_feed(server) as poll_after_restart:
            poll_after_restart.feed.load_state(poll.feed.dump_state())
            assert get_only_observation(poll_after_restart()).winner == 1


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ("espn", "date"),
        ("wta", "MatchTimeStamp"),
        ("kalshi", "start_date"),
        ("livetennisapi", "scheduled_time"),
    ],
)
def test_invalid_start_time_is_dropped_and_match_is_observed(source, key):
    invalid_field = f'"{key}":"0001-01-01T00:00:00","unused":'
    (match,) = poll_with_replacement(source, STATES[0], f'"{key}":', invalid_field).observations
    assert (match.status, match.starts_at) == (Status.LIVE, None)


def test_byte_order_mark_is_ignored():
    prefix = '{"events"'
    assert poll_with_replacement("espn", STATES[0], prefix, BOM_UTF8.decode() + prefix).observations


@pytest.mark.parametrize("source", ["kalshi", "polymarket", "oddsapi"])
def test_prices_do_not_depend_on_player_order(source):
    asks = []
    for match in (STATES[0], STATES[0].swap_players()):
        with open_source(source, match) as (_, poll):
            (quote,) = poll().quotes
        asks.append({side.player.name: side.ask for side in quote.player_quotes})
    assert asks[0] == asks[1]
    assert [asks[0][name] for name in STATES[0].names] == pytest.approx([0.61, 0.41], abs=1e-3)


@pytest.mark.parametrize("source", ["kalshi", "polymarket"])
def test_empty_order_book_has_no_ask(source):
    with open_source(source, replace(STATES[0], price=None)) as (_, poll):
        (quote,) = poll().quotes
    assert build_book_from_quote(quote).asks == (None, None)


@pytest.mark.parametrize("source", ["espn", "wta", "kalshi", "flashscore", "livetennisapi"])
def test_match_relisted_as_scheduled_with_games_is_suspended_with_its_score(source):
    old, new = {
        "espn": ('"STATUS_IN_PROGRESS","state":"in"', '"STATUS_SCHEDULED","state":"pre"'),
        "wta": ('"MatchState":"P"', '"MatchState":"U"'),
        "kalshi": ('"status":"live"', '"status":"not_started"'),
        "flashscore": ("AC÷17", "AC÷1"),
        "livetennisapi": ('"status":"live"', '"status":"upcoming"'),
    }[source]
    match = get_only_observation(poll_with_replacement(source, STATES[30], old, new))
    assert (match.status, match.scoreline.sets) == (Status.SUSPENDED, (STATES[30].score.games,))


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [("wta", '"MatchState":"P"', '"MatchState":"M"'), ("flashscore", "AC÷17", "AC÷335")],
)
def test_medical_timeout_is_suspension(source, old, new):
    match = get_only_observation(poll_with_replacement(source, STATES[30], old, new))
    assert (match.status, match.scoreline.sets) == (Status.SUSPENDED, (STATES[30].score.games,))
