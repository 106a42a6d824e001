import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from models.domain.observation import TournamentInfo
from models.domain.quote import Settlement
from models.markets.book import build_book_from_quote
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Status
from scrapers.errors import ParseError
from scrapers.providers.kalshi.parsers import (
    build_match,
    build_observation,
    build_quote,
    parse_events,
    parse_live_scores,
    parse_milestones,
)
from tests.support.feeds.kalshi import render_event, render_live_data
from tests.support.feeds.polling import open_polled_feed, open_source
from tests.support.feeds.server import FakeResponse, respond_with
from tests.support.feeds.states import (
    SCHEDULED_MATCH,
    STATES,
    get_only_observation,
    index_prices,
    offset_now,
    poll_with_replacement,
    replace_in_responses,
)
from tests.support.server import wait_until


def override_live_data(server, live_datas):
    response = FakeResponse(orjson.dumps({"live_datas": live_datas}))
    server.override = lambda request: "live_data" in request.path and response


def test_live_data_capture_has_four_scores(read_capture):
    scores = parse_live_scores(read_capture("kalshi/live_data")).items
    assert [(score.status, score.scoreline, score.server) for score in scores] == [
        (Status.LIVE, Scoreline(((6, 3), (0, 0)), ("0", "0")), 2),
        (Status.LIVE, Scoreline(((3, 5),), ("40", "AD")), 2),
        (Status.LIVE, Scoreline(((5, 4),), ("15", "30")), 1),
        (Status.SCHEDULED, Scoreline((), ("0", "0")), None),
    ]


def test_captured_event_and_milestone_give_players_start_and_round(read_capture):
    (event,) = parse_events(read_capture("kalshi/events_open")).events.items
    (milestone,) = parse_milestones(read_capture("kalshi/milestones")).items
    match = build_observation(build_match(event, milestone), None)
    assert [player.name for player in match.players] == ["Jaime Faria", "Mika Brunold"]
    assert match.starts_at == datetime(2026, 10, 24, 10, 10, tzinfo=UTC)
    assert match.tournament_info == TournamentInfo(
        "ATP Basel", None, Level.TOUR, "Q1", True, best_of=3
    )


def test_captured_prices_do_not_depend_on_market_order(read_capture):
    document = orjson.loads(read_capture("kalshi/events_open"))
    (milestone,) = parse_milestones(read_capture("kalshi/milestones")).items
    (event,) = parse_events(orjson.dumps(document)).events.items
    document["events"][0]["markets"].reverse()
    (reversed_event,) = parse_events(orjson.dumps(document)).events.items
    assert build_match(event, milestone) == build_match(reversed_event, milestone)
    for markets in (event.markets, reversed_event.markets):
        assert index_prices(market.player_quote for market in markets) == {
            "Jaime Faria": (0.53, 0.54, 21698.12),
            "Mika Brunold": (0.47, 0.48, 1657.62),
        }


def test_settled_event_capture_has_winner_and_no_prices(read_capture):
    (event,) = parse_events(read_capture("kalshi/events_settled")).events.items
    assert [market.has_won for market in event.markets] == [False, True]
    prices = index_prices(market.player_quote for market in event.markets)
    assert set(prices.values()) == {(None, None, None)}


def test_score_is_aligned_by_player_id_and_rejected_for_other_ids():
    with open_source("kalshi", STATES[7]) as (server, poll):
        expected = get_only_observation(poll())
        override_live_data(server, [render_live_data(STATES[7].swap_players())])
        assert get_only_observation(poll()) == expected
        override_live_data(server, [render_live_data(replace(STATES[7], names=("A B", "C D")))])
        result = poll()
    assert result.observations == []
    assert "different player ids" in result.errors[0]


def test_milestone_missing_from_event_page_is_requested_once():
    page = orjson.dumps({"events": [render_event(STATES[1])], "cursor": ""})
    with open_source("kalshi", STATES[1]) as (server, poll):
        server.override = lambda request: request.path == "/events" and FakeResponse(page)
        for _ in range(2):
            assert get_only_observation(poll()).scoreline == Scoreline(((0, 0),), ("15", "0"))
    assert [request.path for request in server.requests].count("/milestones") == 1


def test_match_that_closed_during_restart_is_observed_as_finished_then_evicted():
    with open_source("kalshi", STATES[1]) as (server, poll):
        poll()
        server.put_matches(STATES[-1])
        with open_polled_feed(server) as poll_after_restart:
            poll_after_restart.feed.load_state(poll.feed.dump_state())
            assert get_only_observation(poll_after_restart()).winner == 1
            poll_after_restart(offset_now(minutes=20))
            assert poll_after_restart(offset_now(minutes=21)).observations == []


@pytest.mark.parametrize("existing_key", ["ticker", "name", "city"])
def test_saved_state_with_unknown_key_is_rejected(existing_key):
    with open_source("kalshi", STATES[1]) as (_, poll):
        poll()
    state = poll.feed.dump_state().replace(f'"{existing_key}":', f'"surplus":1,"{existing_key}":')
    with pytest.raises(ParseError, match="surplus"):
        poll.feed.load_state(state)


def test_missing_live_score_takes_winner_from_settlement():
    with open_source("kalshi", STATES[1]) as (server, poll):
        poll()
        server.put_matches(STATES[-1])
        override_live_data(server, None)
        match = get_only_observation(poll())
    assert (match.status, match.winner, match.scoreline) == (Status.FINISHED, 1, None)


def test_stalled_live_score_takes_winner_from_settlement_after_retention():
    with open_source("kalshi", STATES[1]) as (server, poll):
        poll()
        server.put_matches(replace(STATES[1], status=Status.RETIRED, winner=2))
        replace_in_responses(server, '"status":"closed"', '"status":"live"')
        (early,) = poll(offset_now(minutes=1)).observations
        (late,) = poll(offset_now(minutes=20)).observations
    assert (early.status, late.status, late.winner) == (Status.LIVE, Status.FINISHED, 2)


def test_poll_in_play_sends_two_requests_and_tolerates_price_error():
    now = datetime.now(UTC)
    with open_source("kalshi", STATES[1], poll_seconds=0.5) as (server, poll):
        poll(now)
        server.requests.clear()
        server.override = lambda request: request.path == "/markets" and FakeResponse(status=500)
        result = poll(now)
    assert [request.path for request in server.requests] == ["/live_data/batch", "/markets"]
    assert (result.failure, len(result.observations)) == (None, 1)


def test_live_data_without_details_is_scheduled_match():
    result = poll_with_replacement(
        "kalshi", SCHEDULED_MATCH, '"ms-m1","details"', '"ms-m1","unused"'
    )
    assert get_only_observation(result).status is Status.SCHEDULED


def test_retired_match_status_overrides_live_status():
    old, new = '"status":"live"', '"status":"live","match_status":"retired"'
    (match,) = poll_with_replacement("kalshi", replace(STATES[30], winner=2), old, new).observations
    assert (match.status, match.winner) == (Status.RETIRED, 2)


def test_match_milestone_takes_precedence_over_team_tie_milestone():
    tie = '{"id":"tie","related_event_tickers":["KXWTAMATCH-m1"]}'
    old, new = '}}],"cursor"', f'}}}},{tie}],"cursor"'
    (match,) = poll_with_replacement("kalshi", STATES[1], old, new).observations
    assert match.status is Status.LIVE


def test_captured_ask_is_cheaper_of_yes_and_opposing_no(read_capture):
    (event,) = parse_events(read_capture("kalshi/events_open")).events.items
    (milestone,) = parse_milestones(read_capture("kalshi/milestones")).items
    quote = build_quote(build_match(event, milestone), *event.markets, None, is_trading=True)
    book = build_book_from_quote(quote)
    assert (book.asks, book.sizes) == ((0.53, 0.47), (1538.02, 664.85))
    assert quote.settlement is Settlement.ADVANCER_OR_FAIR


@pytest.mark.parametrize(
    ("level", "rules", "expected"),
    [
        (Level.ITF, "", Settlement.ADVANCER_OR_HALF),
        (Level.ITF, "resolves to a fair price", Settlement.ADVANCER_OR_FAIR),
        (Level.TOUR, "", Settlement.ADVANCER_OR_FAIR),
        (Level.TOUR, "resolves to $0.50.", Settlement.ADVANCER_OR_HALF),
    ],
)
def test_walkover_settlement_follows_rules_then_series(level, rules, expected):
    with open_source("kalshi", replace(STATES[1], level=level), itf=True) as (server, poll):
        replace_in_responses(server, '"result"', f'"rules_secondary":"{rules}","result"')
        assert poll().quotes[0].settlement is expected


@pytest.mark.parametrize("match", [SCHEDULED_MATCH, STATES[1]])
def test_quote_time_allows_for_age_of_cached_response(match):
    with open_source("kalshi", match) as (server, poll):
        replace_in_responses(server, "", "", Age="15")
        before = datetime.now(UTC)
        (quote,) = poll().quotes
    assert before <= quote.quoted_at + timedelta(seconds=15) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"fee_multiplier":1', '"fee_multiplier":0.5', 0.035),
        ('"product_metadata"', '"fee_multiplier_override":2,"product_metadata"', 0.14),
        ('"product_metadata"', '"fee_multiplier_override":0,"product_metadata"', 0),
    ],
)
def test_fee_uses_multiplier_of_event_then_series(old, new, expected):
    assert poll_with_replacement("kalshi", STATES[1], old, new).quotes[0].fee_rate == expected


@pytest.mark.parametrize(
    ("is_active", "index", "has_prices"), [(True, 3, False), (False, 1, False), (True, 1, True)]
)
def test_trading_pause_for_tennis_empties_book(is_active, index, has_prices):
    status = {
        "trading_active": is_active,
        "exchange_index_statuses": [{"exchange_index": index, "trading_active": False}],
    }
    with open_source("kalshi", STATES[1]) as (server, poll):
        response = FakeResponse(orjson.dumps(status))
        server.override = lambda request: request.path == "/exchange/status" and response
        (quote,) = poll().quotes
    assert (build_book_from_quote(quote).asks != (None, None)) == has_prices


@pytest.mark.parametrize(
    ("fields", "expected_code"),
    [
        ('"last_set_scoring_type":"MatchTiebreak"', "SET3-S:6/TB7-F:TB10"),
        ('"last_set_scoring_type":"StandardTiebreak"', None),
        ('"last_set_tiebreak_points_to_win":10', "SET3-S:6/TB7-F:6/TB10"),
    ],
)
def test_final_set_fields_give_format(fields, expected_code):
    result = poll_with_replacement("kalshi", STATES[1], '"server"', f'{fields},"server"')
    match_format = get_only_observation(result).tournament_info.format
    assert (match_format and match_format.code) == expected_code


def test_live_data_delayed_marks_observation():
    result = poll_with_replacement(
        "kalshi", STATES[1], '"server"', '"live_data_delayed":true,"server"'
    )
    assert get_only_observation(result).is_delayed


@pytest.mark.parametrize(
    ("path", "expected_counts"),
    [("/events", (1, 1)), ("/markets", (1, 1)), ("/live_data/batch", (0, 1))],
)
def test_429_fails_only_its_own_request_and_scores_are_requested_first(path, expected_counts):
    with open_source("kalshi", STATES[1]) as (server, poll):
        poll()
        server.requests.clear()
        server.override = lambda request: request.path == path and FakeResponse(status=429)
        result = poll()
    assert server.requests[0].path == "/live_data/batch"
    assert (result.failure, result.needs_retry) == (None, True)
    assert (len(result.observations), len(result.quotes)) == expected_counts
    assert "429" in result.errors[0]


def test_each_batch_of_live_scores_is_yielded_while_the_next_is_requested(monkeypatch):
    monkeypatch.setattr("scrapers.providers.kalshi.feed.BATCH_SIZE", 2)
    matches = [replace(STATES[1], id=f"m{index}") for index in range(3)]

    async def list_result_sizes(server, feed):
        sizes = []
        async for result in feed.poll(datetime.now(UTC)):
            await asyncio.to_thread(wait_until, lambda: len(server.requests) >= 2)
            sizes.append((len(result.observations), result.is_partial))
        return sizes

    with open_source("kalshi", *matches) as (server, poll):
        poll()
        server.requests.clear()
        sizes = poll.runner.run(list_result_sizes(server, poll.feed))
    assert sizes == [(2, True), (3, True), (3, False)]


def test_list_that_always_gets_429_backs_off_while_every_poll_has_scores():
    def is_rejected(request):
        return request.get_parameter("series_ticker") == "KXATPMATCH"

    now = datetime.now(UTC)
    with open_source("kalshi", STATES[1], poll_seconds=0.001) as (server, poll):
        server.override = lambda request: is_rejected(request) and FakeResponse(status=429)
        results = [poll(now + timedelta(milliseconds=index)) for index in range(12)]
    assert {(result.failure, len(result.observations)) for result in results} == {(None, 1)}
    assert sum(map(is_rejected, server.requests)) == 6  # In polls 0, 1, 2, 3, 5 and 9.


def test_429_for_every_request_fails_poll():
    with open_source("kalshi", STATES[1]) as (server, poll):
        server.override = respond_with(429)
        assert poll().failure.status == 429


@pytest.mark.parametrize("has_live_score", [True, False])
def test_scheduled_match_played_during_restart_is_observed_with_winner(has_live_score):
    with open_source("kalshi", SCHEDULED_MATCH) as (server, poll):
        poll()
        server.put_matches(STATES[-1])
        if not has_live_score:
            override_live_data(server, None)
        with open_polled_feed(server) as poll_after_restart:
            poll_after_restart.feed.load_state(poll.feed.dump_state())
            matches = [get_only_observation(poll_after_restart()) for _ in range(2)]
    assert {(match.status, match.winner) for match in matches} == {(Status.FINISHED, 1)}
