from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import pytest

from app.markets.user_quotes import UserPrice, build_user_quote
from app.matches.venue_views import find_best_venue
from app.matches.views import MatchView
from app.queries.markets import list_value_matches, load_quote_history
from app.queries.match_pricing import MatchPricing
from app.queries.reader import Reader
from app.queries.side_markets import load_side_markets
from models.domain.quote import Settlement, SideMarketKind, SideQuote, SideQuotes
from models.tennis.types import Origin, Status


def create_scheduled_match(harness):
    match = harness.create_match()
    harness.submit_poll(match.build_observation())
    return match


def create_reader(harness):
    runtime = SimpleNamespace(is_storage_stalled=False, is_playback=False)
    return Reader(harness.settings, harness.database, None, runtime)


def submit_user_odds(harness, fake_match, *prices, **fields):
    match = harness.load_match(fake_match)
    defaults = {"venue": "mine", "settlement": Settlement.VOID_BEFORE_A_SET, "fee_rate": 0.0}
    quote = build_user_quote(match, prices, style=None, **defaults | fields)
    harness.run_coroutine(harness.pipeline.submit_user_quote(match.id, quote))


def load_quote_rows(harness, match):
    [series] = load_quote_history(harness.database, harness.load_match(match).id).lines
    return [(row["history_id"], row["probability"]) for row in series.quotes]


def test_each_venue_is_published_and_becomes_stale_on_its_own(harness):
    match = create_scheduled_match(harness)
    harness.submit_poll(match.build_quote(0.5), match.build_quote(0.48, "kalshi", spread=0.04))
    view = MatchView(**harness.load_payload(match))
    assert [(venue.venue, venue.odds) for venue in view.venues] == [
        ("polymarket", (1.9608, 1.9608)),
        ("kalshi", (2.0, 1.8519)),
    ]
    assert find_best_venue(view.venues, 1).venue == "kalshi"
    assert find_best_venue(view.venues, 2).venue == "polymarket"
    harness.submit_poll(match.build_observation(), match.build_quote(0.5), after_seconds=1790)
    harness.run_maintenance(after_seconds=20)
    view = MatchView(**harness.load_payload(match))
    assert [venue.stale for venue in view.venues] == [False, True]
    assert find_best_venue(view.venues, 1).venue == "polymarket"


def test_price_with_zero_size_is_not_the_best_offer(harness):
    match = create_scheduled_match(harness)
    harness.submit_poll(match.build_quote(0.5))
    submit_user_odds(harness, match, UserPrice(1, "2.1", 0), UserPrice(2, "2.0", 50))
    venues = MatchView(**harness.load_payload(match)).venues
    assert [find_best_venue(venues, side).venue for side in (1, 2)] == ["polymarket", "mine"]


@pytest.mark.parametrize(("score", "interval_seconds"), [(None, 60), ("1-0 0-0", 15)])
def test_steady_price_is_republished_with_its_latest_confirmation(harness, score, interval_seconds):
    match = harness.create_match()
    harness.submit_poll(match.build_observation(score))
    quote = match.build_quote(harness.load_probability(match))
    revisions = set()
    for _ in range(25):
        harness.submit_poll(match.build_observation(score), quote, after_seconds=5)
        payload = harness.load_payload(match)
        age = harness.now - datetime.fromisoformat(payload["market"]["quoted_at"])
        assert age.total_seconds() < interval_seconds
        revisions.add(payload["revision"])
    assert len(revisions) == 1 + 120 // interval_seconds
    assert len(load_quote_rows(harness, match)) == 1


@pytest.mark.parametrize("is_restarted", [False, True])
def test_venue_that_stops_quoting_leaves_a_gap_from_the_next_score(harness, is_restarted):
    match = harness.create_match()
    harness.submit_poll(match.build_observation("0-0 0-0"), match.build_quote(0.5))
    [(first_id, _)] = load_quote_rows(harness, match)
    if is_restarted:
        harness.restart()
    else:
        for score in ("0-0 15-0", "0-0 30-0"):
            harness.submit_poll(match.build_observation(score), after_seconds=40)
    harness.submit_poll(
        match.build_observation("0-0 40-0"), match.build_quote(0.5), after_seconds=70
    )
    last_id = harness.load_payload(match)["history_id"]
    assert load_quote_rows(harness, match) == [
        (first_id, 0.5),
        (first_id + 1, None),
        (last_id, 0.5),
    ]


def test_flag_on_user_odds_is_entered_at_once_at_the_best_price_after_commission(harness):
    match = create_scheduled_match(harness)
    # Laying player 2 at 1.5 equals backing player 1 at 3, which exceeds 2.9.
    prices = UserPrice(1, "2.9", None, "3.1"), UserPrice(2, "1.48", None, "1.5")
    submit_user_odds(harness, match, *prices, commission=0.05)
    harness.submit_poll(match.build_observation(status=Status.FINISHED, score="6-0 6-0", winner=1))
    [entry] = harness.load_ledger(Origin.PUSHED).entries
    assert (entry.status, entry.profit) == ("won", pytest.approx(2 * 0.95))
    assert harness.load_ledger().entries == []


@pytest.mark.parametrize("score", [None, "3-0 0-0"])
def test_starting_price_sets_the_opening_permanently_and_raises_no_flag(harness, score):
    match = harness.create_match()
    harness.submit_poll(match.build_observation(score))
    prices = UserPrice(1, "4", None), UserPrice(2, "1/3", None)
    submit_user_odds(harness, match, *prices, is_opening=True)
    market = harness.load_market(match)
    assert (market["opening"], market["reason"], market["edge"]) == (0.25, "starting_price", None)
    assert (market["from_market"] is None) == (score is None)
    harness.submit_poll(match.build_quote(harness.load_probability(match), spread=0.1))
    payload = harness.load_payload(match)
    assert (payload["market"]["opening"], payload["market"]["venue"]) == (0.25, "polymarket")
    assert [venue["venue"] for venue in payload["venues"]] == ["polymarket"]
    assert harness.load_ledger(Origin.PUSHED).entries == []


def submit_retirement_risk(harness, match, score=None):
    """Give player 2 a 10% probability of retiring, and player 1 none."""
    observation = match.build_observation(score)
    priors = {
        model: replace(prior, retirement_probabilities=(0.0, 0.1))
        for model, prior in observation.priors.items()
    }
    harness.submit_poll(replace(observation, priors=priors))


def test_edge_flag_stake_and_ledger_use_advance_probability_where_retirement_pays(harness):
    match = harness.create_match()
    submit_retirement_risk(harness, match)
    harness.submit_poll(match.build_quote(0.5, "no_fee"), match.build_quote(0.5, "bookmaker"))
    exchange, bookmaker = harness.load_payload(match)["venues"]
    assert (exchange["edge"], exchange["flagged"]) == (pytest.approx(0.05), True)
    assert (bookmaker["edge"], bookmaker["flagged"]) == (pytest.approx(0, abs=1e-9), False)
    assert harness.load_ledger().entries[0].model == pytest.approx(0.55)
    harness.settings = harness.settings.model_copy(update={"kelly_cap": 1.0})
    [value_match] = list_value_matches(create_reader(harness), stakes=True).matches
    assert value_match.stake == pytest.approx((0.55 - 0.51) / 0.49 / 4)


def test_bookmaker_is_compared_with_advance_probability_after_one_set(harness):
    match = harness.create_match()
    submit_retirement_risk(harness, match, "6-4 0-0 0-0")
    harness.submit_poll(match.build_quote(0.7, "bookmaker"))
    payload = harness.load_payload(match)
    assert payload["market"]["model_probability"] == payload["advance_probability"]
    assert payload["advance_probability"] > payload["probability"]


def build_side_quote(kind, line, midpoint):
    return SideQuote(kind, line, (midpoint + 0.01, 1.01 - midpoint), (100, 100), 0.0, 1.0)


def test_side_markets_follow_the_score_and_leave_no_flag_row_or_final_state(harness):
    match, reader = harness.create_match(), create_reader(harness)
    harness.submit_poll(match.build_observation("6-4 0-0 0-0"))
    match_id, probability = harness.load_match(match).id, harness.load_probability(match)
    side_quotes = (
        build_side_quote(SideMarketKind.TOTAL_SETS, 2.5, 0.2),
        build_side_quote(SideMarketKind.TOTAL_GAMES, 12.5, 0.9),  # Decided.
        build_side_quote(SideMarketKind.SET_WINNER, 1, 0.9),  # Decided.
        build_side_quote(SideMarketKind.SET_WINNER, 2, 0.3),
        build_side_quote(SideMarketKind.SET_WINNER, 3, 0.5),  # May not be played.
        build_side_quote(SideMarketKind.SET_HANDICAP, -1.5, 0.3),
    )
    quote = replace(
        match.build_quote(probability), side_quotes=SideQuotes(harness.now, side_quotes)
    )
    harness.submit_poll(quote.swap_players())
    second_set, handicap, total = load_side_markets(reader, match_id, MatchPricing()).markets
    # At one set to love, each of the three markets is decided by the second set.
    assert (second_set.line, handicap.line, handicap.probability) == (2, -1.5, 0.3)
    assert handicap.model_probability == pytest.approx(second_set.model_probability)
    assert total.model_probability == pytest.approx(1 - second_set.model_probability)
    assert (total.side, total.edge) == (1, pytest.approx(total.model_probability - 0.2))
    assert total.expected_value == pytest.approx(total.model_probability / 0.21 - 1)
    assert (harness.load_ledger().entries, len(load_quote_rows(harness, match))) == ([], 1)

    harness.submit_poll(match.build_observation("6-4 0-0 15-0"))
    markets = load_side_markets(reader, match_id, MatchPricing()).markets
    assert [(market.stale, market.edge) for market in markets] == [(True, None)] * 3
    harness.submit_poll(match.build_observation("6-4 6-0", status=Status.FINISHED, winner=1))
    assert harness.load_match(match).market.venues[0].side_quotes is None
