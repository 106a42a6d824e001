from dataclasses import replace
from datetime import timedelta

import pytest

from app.matches.market_state import NoFlagReason
from app.matches.venue_views import EXPLANATION_BY_REASON
from app.queries.markets import load_quote_history
from app.ratings.snapshot import load_bundled_players
from models.tennis.types import Origin, Status, Tour
from tests.support.pipeline import (
    TOURNAMENT_INFO,
    get_bundled_ratings,
    list_rated_names,
    run_pipeline_harness,
)


@pytest.fixture
def match(harness):
    """A scheduled match."""
    match = harness.create_match()
    harness.submit_poll(match.build_observation())
    return match


@pytest.fixture
def flagged_match(harness, match):
    harness.submit_scores_with_edge(match, "0-0 0-0", "0-0 15-0")
    assert harness.load_market(match)["flagged"]
    return match


def load_reason(harness, match):
    market = harness.load_market(match)
    assert market["flagged"] == (market["reason"] is None) == (market["explanation"] is None)
    return market["reason"]


def test_every_reason_has_explanation():
    assert set(EXPLANATION_BY_REASON) == set(NoFlagReason)


@pytest.mark.parametrize(
    ("edge", "book_options", "expected"),
    [
        (0.031, {}, None),
        (-0.031, {}, None),
        (0.029, {}, "small_edge"),
        (0.035, {"spread": 0.06}, "costs"),
        (0.15, {"spread": 0.10}, "wide_book"),
        (0.15, {"size": 0}, "empty_book"),
    ],
)
def test_pre_match_flag_requires_minimum_edge_and_usable_book(
    harness, match, edge, book_options, expected
):
    harness.submit_poll(match.build_quote(harness.load_probability(match) - edge, **book_options))
    assert load_reason(harness, match) == expected


def test_expected_value_uses_ask_price_with_fee(harness, match):
    probability = harness.load_probability(match)
    harness.submit_poll(match.build_quote(0.10, "kalshi"))
    market = harness.load_market(match)
    assert (market["side"], market["size"]) == (1, 110)
    assert market["cost"] == pytest.approx(0.116853)  # 0.11 + 0.07 * 0.11 * 0.89
    assert market["edge"] == pytest.approx(probability - 0.10)
    assert market["expected_value"] == pytest.approx(probability / 0.116853 - 1)


def test_empty_book_has_no_probability(harness, match):
    harness.submit_poll(match.build_quote(None))
    assert load_reason(harness, match) == "empty_book"
    assert harness.load_market(match)["probability"] is None


def test_quote_with_reversed_players_is_mapped_by_name(harness, match):
    reversed_match = replace(match, names=match.names[::-1], source="exchange")
    harness.submit_poll(reversed_match.build_quote(0.7))
    assert harness.load_market(match)["probability"] == pytest.approx(0.3)


def test_scheduled_match_past_start_time_is_not_flagged(harness, match):
    harness.submit_poll(match.build_observation(), match.build_quote(0.1), after_seconds=7190 - 10)
    assert load_reason(harness, match) is None
    harness.run_maintenance(after_seconds=20)
    assert load_reason(harness, match) == "may_have_started"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Arlo Quillfeather", "unrated_player"), ("Cerundolo", "uncertain_player")],
)
def test_unresolved_player_prevents_flag(harness, name, expected):
    match = harness.create_match((name, list_rated_names()[0]))
    harness.submit_poll(match.build_observation(), match.build_quote(0.5))
    assert load_reason(harness, match) == expected


@pytest.mark.parametrize(
    ("match_count_range", "absence_days_range"),
    [(range(1, 10), range(200)), (range(100, 2000), range(366, 700))],
)
def test_provisional_rating_prevents_flag(harness, match_count_range, absence_days_range):
    name = next(
        player.name
        for player in load_bundled_players(Tour.ATP)
        if player.matches in match_count_range
        and (get_bundled_ratings().get_effective_date(Tour.ATP) - player.last_played).days
        in absence_days_range
    )
    match = harness.create_match((list_rated_names()[0], name))
    harness.submit_poll(match.build_observation(), match.build_quote(0.1))
    assert load_reason(harness, match) == "provisional_rating"


def test_size_change_of_flagged_venue_is_published(harness, match):
    harness.submit_poll(match.build_quote(0.19))
    harness.submit_poll(match.build_quote(0.19))
    harness.submit_poll(match.build_quote(0.19, size=30))
    assert harness.load_market(match)["size"] == 6


@pytest.mark.parametrize(
    ("settings", "age_days", "expected"),
    [({}, 14, None), ({}, 15, "old_ratings"), ({"max_ratings_days": 30}, 30, None)],
)
def test_ratings_older_than_limit_prevent_flag(sqlite_database, settings, age_days, expected):
    with run_pipeline_harness(sqlite_database, **settings) as harness:
        harness.now += timedelta(days=age_days - 1)
        match = harness.create_match()
        harness.submit_poll(match.build_observation(), match.build_quote(0.1))
        assert load_reason(harness, match) == expected


def test_match_without_market_is_published_again_when_ratings_become_outdated(harness):
    match = harness.create_match(origin=Origin.PUSHED)
    match.starts_at += timedelta(days=20)
    harness.submit_poll(match.build_observation())
    assert not harness.load_payload(match)["ratings_outdated"]
    harness.run_maintenance(after_seconds=14 * 86_400)
    assert harness.load_payload(match)["ratings_outdated"]


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.02, "longshot"), (0.09, "longshot"), (0.10, None), (0.90, None), (0.91, "longshot")],
)
def test_player_under_ten_percent_in_market_is_not_flagged(harness, match, probability, expected):
    harness.submit_poll(match.build_quote(probability))
    assert load_reason(harness, match) == expected


def test_favourite_over_ninety_percent_in_market_is_flagged(harness):
    match = harness.create_match(probability=0.98)
    harness.submit_poll(match.build_observation(), match.build_quote(0.92))
    assert load_reason(harness, match) is None


@pytest.mark.parametrize("stoppage_score", ["0-0 15-0", "0-0 0-0"])
def test_stoppage_reported_by_secondary_source_removes_flag(harness, flagged_match, stoppage_score):
    secondary = replace(flagged_match, source="secondary")
    harness.submit_poll(secondary.build_observation(stoppage_score, status=Status.SUSPENDED))
    harness.run_maintenance()
    assert load_reason(harness, flagged_match) == "suspended"
    harness.submit_poll(secondary.build_observation("0-0 15-0"))
    harness.run_maintenance()
    assert load_reason(harness, flagged_match) == "unconfirmed"


def test_quote_after_clock_steps_back_replaces_stored_quote(harness, match):
    harness.submit_poll(match.build_quote(0.29))
    assert load_reason(harness, match) is None
    harness.submit_poll(match.build_observation(), match.build_quote(0.5), after_seconds=-3600)
    assert load_reason(harness, match) == "small_edge"
    assert [entry.status for entry in harness.load_ledger().entries] == ["open"]
    [series] = load_quote_history(harness.database, harness.load_match(match).id).lines
    assert {row["probability"] for row in series.quotes} == {0.29, 0.5}


def test_quote_in_future_remains_stale_when_clock_catches_up(harness, match):
    harness.submit_poll(match.build_quote(0.29))
    for step_seconds in (-3600, 3600):
        harness.submit_poll(match.build_observation(), after_seconds=step_seconds)
        harness.run_maintenance()
        assert load_reason(harness, match) == "stale_price"


def test_score_in_future_is_stale_until_next_score(harness, flagged_match):
    harness.run_maintenance(after_seconds=-3600)
    assert harness.load_payload(flagged_match)["stale"]
    assert load_reason(harness, flagged_match) == "stale_score"
    harness.submit_poll(flagged_match.build_observation("0-0 30-0"))
    assert not harness.load_payload(flagged_match)["stale"]


def test_deciding_set_with_assumed_format_prevents_flag(harness):
    tournament_info = replace(
        TOURNAMENT_INFO, format=None, level=None, tournament="Nowhere Invitational"
    )
    match = harness.create_match(tournament_info=tournament_info)
    harness.submit_scores_with_edge(match, "6-4 4-6 0-0 0-0")
    assert load_reason(harness, match) == "assumed_format"


def test_in_play_flag_requires_two_scores_each_with_later_quote(harness, match):
    harness.submit_scores_with_edge(match, "0-0 0-0")
    quote = match.build_quote(harness.load_market(match)["probability"])
    harness.submit_poll(quote)
    assert load_reason(harness, match) == "unconfirmed"
    harness.submit_poll(match.build_observation("0-0 15-0"))
    assert load_reason(harness, match) == "unconfirmed"
    harness.submit_poll(quote)
    assert load_reason(harness, match) is None


@pytest.mark.parametrize(("has_points", "expected"), [(True, "next_points"), (False, "next_game")])
def test_edge_within_lookahead_range_is_not_flagged(harness, match, has_points, expected):
    harness.submit_poll(match.build_observation("4-4 30-30", has_points=has_points))
    harness.submit_poll(match.build_quote(harness.load_probability(match) - 0.08))
    assert load_reason(harness, match) == expected


def test_stale_quote_removes_flag_and_resets_confirmation(harness, flagged_match):
    harness.submit_poll(flagged_match.build_observation("0-0 15-0"), after_seconds=55)
    harness.run_maintenance(after_seconds=10)
    assert load_reason(harness, flagged_match) == "stale_price"
    harness.submit_poll(
        flagged_match.build_quote(harness.load_market(flagged_match)["probability"])
    )
    assert load_reason(harness, flagged_match) == "unconfirmed"


def test_scoreboard_timeout_removes_flag(harness, flagged_match):
    harness.submit_poll(flagged_match.build_quote(0.1), after_seconds=55)
    harness.run_maintenance(after_seconds=10)
    assert load_reason(harness, flagged_match) == "stale_score"


def test_score_unchanged_for_five_minutes_removes_flag(harness, flagged_match):
    for _ in range(7):
        harness.submit_poll(
            flagged_match.build_observation("0-0 15-0"),
            flagged_match.build_quote(0.1),
            after_seconds=45,
        )
    assert load_reason(harness, flagged_match) == "stale_score"


def test_suspension_removes_flag(harness, flagged_match):
    for _ in range(3):
        harness.submit_poll(flagged_match.build_observation("0-0 15-0", status=Status.SUSPENDED))
    assert load_reason(harness, flagged_match) == "suspended"


def test_correction_prevents_flags_for_one_minute(harness, flagged_match):
    while harness.load_match(flagged_match).corrected_at is None:
        harness.submit_poll(
            flagged_match.build_observation("0-0 0-15"), flagged_match.build_quote(0.1)
        )
    assert load_reason(harness, flagged_match) == "fresh_correction"
    harness.submit_poll(
        flagged_match.build_observation("0-0 0-15"),
        flagged_match.build_quote(0.1),
        after_seconds=40,
    )
    harness.run_maintenance(after_seconds=25)
    assert load_reason(harness, flagged_match) == "unconfirmed"


def test_unchanged_signal_publishes_no_event(harness, flagged_match):
    harness.run_maintenance()
    quote = flagged_match.build_quote(harness.load_market(flagged_match)["probability"])
    harness.submit_poll(quote)
    expected_cursor = harness.pipeline.broadcaster.cursor
    harness.submit_poll(quote)
    harness.run_maintenance(after_seconds=5)
    assert harness.pipeline.broadcaster.cursor == expected_cursor > 0


def test_flagged_venue_with_highest_expected_value_is_published(harness, match):
    harness.submit_poll(
        match.build_quote(0.12, "kalshi"),
        match.build_quote(0.10),
        match.build_quote(None, "no_fee"),
    )
    assert harness.load_market(match)["venue"] == "polymarket"


def test_source_over_venue_limit_retains_lowest_margins(harness, match):
    quotes = [match.build_quote(0.5, "bookmaker", spread=width / 100) for width in range(20, 0, -1)]
    harness.submit_poll(
        *(replace(quote, venue=f"book {20 - index}") for index, quote in enumerate(quotes))
    )
    venues = harness.load_match(match).market.venues
    assert {venue.name for venue in venues} == {f"book {width}" for width in range(1, 9)}


def test_from_market_starts_at_market_opening_and_leaves_prior_unchanged(harness, match):
    expected_prior = harness.load_match(match).prior
    harness.submit_poll(match.build_quote(0.2))
    harness.submit_poll(match.build_observation("0-0 0-0", server=None), match.build_quote(0.4))
    assert harness.load_market(match)["from_market"] == pytest.approx(0.2, abs=0.002)
    harness.submit_poll(match.build_observation("0-0 15-0"))
    market = harness.load_market(match)
    assert market["opening"] == pytest.approx(0.2)
    assert 0.2 < market["from_market"] < 0.25
    assert harness.load_match(match).prior == expected_prior


def test_illiquid_book_sets_no_opening_probability(harness, match):
    harness.submit_poll(match.build_quote(0.2, size=5))
    harness.submit_poll(match.build_observation("0-0 0-0"))
    assert harness.load_market(match)["from_market"] is None


def test_quote_history_stores_large_moves_and_throttles_small_moves(harness, match):
    harness.submit_poll(match.build_observation("0-0 0-0"))
    for probability in (0.50, 0.51, 0.50, 0.55, 0.56):
        harness.submit_poll(match.build_quote(probability), after_seconds=5)
    harness.submit_poll(match.build_quote(0.56), after_seconds=20)
    [series] = load_quote_history(harness.database, harness.load_match(match).id).lines
    assert [row["probability"] for row in series.quotes] == pytest.approx([0.50, 0.55, 0.56])


def test_quote_history_stores_streamed_move_at_next_poll(harness, match):
    harness.submit_poll(match.build_observation("0-0 0-0"), match.build_quote(0.50))
    for probability in (0.55, 0.45, 0.60):
        quote = match.build_quote(probability)
        harness.submit_poll(replace(quote, is_streamed=True), after_seconds=1)
    harness.submit_poll(quote, after_seconds=1)
    [series] = load_quote_history(harness.database, harness.load_match(match).id).lines
    assert [row["probability"] for row in series.quotes] == pytest.approx([0.50, 0.60])
