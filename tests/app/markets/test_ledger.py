from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import event, insert, select

from app.markets.user_quotes import UserPrice, build_user_quote
from app.queries.markets import list_value_matches, load_quote_history
from app.queries.reader import Reader
from app.storage.tables.markets import ledger, quotes
from app.storage.tables.matches import matches
from models.domain.quote import Settlement
from models.tennis.types import Origin, Status

ENDINGS = {
    "win": ("6-4 6-4", Status.FINISHED, 1),
    "loss": ("4-6 4-6", Status.FINISHED, 2),
    "opponent retires early": ("1-3", Status.RETIRED, 1),
    "player retires early": ("3-1", Status.RETIRED, 2),
    "opponent retires after a set": ("4-6 0-1", Status.RETIRED, 1),
    "player retires after a set": ("6-4 1-0", Status.RETIRED, 2),
    "opponent withdraws": (None, Status.WALKOVER, 1),
    "player withdraws": (None, Status.WALKOVER, 2),
    "cancelled": (None, Status.CANCELLED, None),
}
# One unit buys shares at an ask of 0.20, and the last probability before the start is 0.25.
# Polymarket's fee makes a share cost 0.20 + 0.05 * 0.16 = 0.208, and Kalshi's 0.2112.
EXPECTED_PROFITS = {
    "polymarket": [3.8077, -1, 3.8077, -1, 3.8077, -1, 1.4038, 1.4038, None],  # 0.5 / 0.208 - 1
    "kalshi": [3.7348, -1, 3.7348, -1, 3.7348, -1, 0.1837, 0.1837, None],  # 0.25 / 0.2112 - 1
    "bookmaker": [4, -1, None, None, 4, -1, None, None, None],
    "no_fee": [4, -1, 4, -1, 4, -1, 4, -1, None],
}


def back_player_1(harness, match, venue="no_fee"):
    """Flag at a midpoint of 0.10, fill at an ask of 0.20, and close at 0.25."""
    harness.submit_poll(match.build_observation(), match.build_quote(0.10, venue))
    harness.submit_poll(match.build_quote(0.19, venue))
    harness.submit_poll(match.build_quote(0.25, venue))


def end_match(harness, match, ending):
    score, status, winner = ENDINGS[ending]
    for _ in range(4):  # The tracker accepts an unexpected score only after it is repeated.
        harness.submit_poll(
            match.build_observation(score, status=status, winner=winner), after_seconds=30
        )
    assert harness.load_match(match).tracker_state.status is status


@pytest.mark.parametrize("venue", EXPECTED_PROFITS)
def test_profit_for_each_ending_matches_worked_example(harness_on_each_database, venue):
    harness = harness_on_each_database
    fake_matches = [harness.create_match() for _ in ENDINGS]
    for match, ending in zip(fake_matches, ENDINGS, strict=True):
        back_player_1(harness, match, venue)
        end_match(harness, match, ending)
    ledger_page = harness.load_ledger()
    assert [entry.profit for entry in ledger_page.entries][::-1] == pytest.approx(
        EXPECTED_PROFITS[venue], abs=1e-4
    )
    settled_profits = [profit for profit in EXPECTED_PROFITS[venue] if profit is not None]
    assert ledger_page.record.returns == ledger_page.record.pre_match
    assert ledger_page.record.returns.total == pytest.approx(sum(settled_profits), abs=1e-3)
    assert ledger_page.record.returns.mean == pytest.approx(
        sum(settled_profits) / len(settled_profits), abs=1e-4
    )
    assert ledger_page.record.no_return == len(ENDINGS) - len(settled_profits)


def test_bet_is_filled_once_at_next_quote_across_restart(harness):
    match = harness.create_match()
    harness.submit_poll(match.build_observation(), match.build_quote(0.10, "no_fee"))
    assert [entry.status for entry in harness.load_ledger().entries] == ["waiting"]
    harness.restart()
    for probability in (0.19, 0.05, 0.10):
        harness.submit_poll(match.build_quote(probability, "no_fee"))
    [entry] = harness.load_ledger().entries
    assert (entry.status, entry.market, entry.cost, entry.size) == (
        "open",
        pytest.approx(0.10),
        pytest.approx(0.20),
        200,
    )


def test_closing_value_uses_last_price_before_start(harness):
    match = harness.create_match()
    back_player_1(harness, match)
    harness.submit_poll(match.build_observation("0-0 0-0"), match.build_quote(0.4, "no_fee"))
    end_match(harness, match, "loss")
    assert harness.load_ledger().record.closing_value.mean == pytest.approx(0.25)  # 0.25 / 0.20 - 1


def test_in_play_bet_has_return_but_no_closing_value(harness):
    match = harness.create_match()
    harness.submit_scores_with_edge(match, "0-0 0-0", "0-0 15-0", "0-0 30-0")
    end_match(harness, match, "win")
    ledger_page = harness.load_ledger()
    [entry] = ledger_page.entries
    assert (entry.phase, entry.score, entry.status) == ("in_play", "0-0 15-0", "won")
    assert ledger_page.record.in_play.total == pytest.approx(1 / entry.cost - 1)
    assert ledger_page.record.closing_value.bets == ledger_page.record.pre_match.bets == 0


@pytest.mark.parametrize(
    "next_event", ["empty book", "play begins", "start time passes", "no quote"]
)
def test_bet_without_usable_quote_before_deadline_is_missed(harness, next_event):
    match = harness.create_match()
    harness.submit_poll(match.build_observation(), match.build_quote(0.10))
    if next_event == "empty book":
        harness.submit_poll(match.build_quote(None))
    elif next_event == "play begins":
        harness.submit_poll(match.build_observation("0-0 0-0"), match.build_quote(0.10))
    elif next_event == "start time passes":
        harness.submit_poll(match.build_observation(), match.build_quote(0.10), after_seconds=7300)
    end_match(harness, match, "win")
    ledger_page = harness.load_ledger()
    assert [entry.status for entry in ledger_page.entries] == ["missed"]
    assert (ledger_page.record.returns.bets, ledger_page.record.no_return) == (0, 1)


def test_bet_on_expired_match_has_no_profit(harness):
    match = harness.create_match()
    back_player_1(harness, match, "polymarket")
    harness.run_maintenance(after_seconds=3 * 86_400)
    assert [(entry.status, entry.profit) for entry in harness.load_ledger().entries] == [
        ("unknown", None)
    ]


def test_corrected_result_settles_bet_again(harness):
    match = harness.create_match()
    back_player_1(harness, match)
    end_match(harness, match, "opponent retires after a set")
    assert harness.load_ledger().record.returns.total == pytest.approx(4)
    end_match(harness, match, "loss")
    returns = harness.load_ledger().record.returns
    assert (returns.bets, returns.matches, returns.total) == (1, 1, -1)


@pytest.mark.parametrize("origin", [Origin.PUSHED, Origin.REPLAYED, Origin.SIMULATED])
def test_bets_on_non_scoreboard_matches_are_excluded_from_record(harness, origin):
    match = harness.create_match(origin=origin)
    back_player_1(harness, match)
    end_match(harness, match, "win")
    ledger_page = harness.load_ledger()
    assert (
        ledger_page.entries,
        ledger_page.record.returns.bets,
        ledger_page.record.closing_value.bets,
    ) == ([], 0, 0)
    assert ledger_page.apart[origin].returns.total == pytest.approx(4)


def test_user_odds_are_excluded_from_record_and_do_not_block_polled_flag(harness):
    match = harness.create_match()
    harness.submit_poll(match.build_observation())
    stored_match = harness.load_match(match)
    user_prices = [UserPrice(1, "8", None), UserPrice(2, "1.1", None)]
    settlement = Settlement.VOID_BEFORE_A_SET
    user_quote = build_user_quote(
        stored_match, user_prices, style=None, venue="mine", settlement=settlement, fee_rate=0
    )
    for _ in range(2):
        harness.submit_poll()
        harness.run_coroutine(harness.pipeline.submit_user_quote(stored_match.id, user_quote))
    back_player_1(harness, match)
    end_match(harness, match, "win")
    ledger_page = harness.load_ledger()
    assert ledger_page.record.returns.total == pytest.approx(4)
    assert ledger_page.apart[Origin.PUSHED].returns.total == pytest.approx(7)


def test_merge_with_swapped_players_moves_and_reverses_bets_and_quotes(
    harness_on_each_database,
):
    harness = harness_on_each_database
    target = harness.create_match(("Carlos Alcaraz", "Jannik Sinner"))
    duplicate = harness.create_match(target.names[::-1], source="other")
    # A start time four days later prevents linking, until the source corrects it.
    back_player_1(harness, replace(duplicate, starts_at=target.starts_at + timedelta(days=4)))
    harness.submit_poll(target.build_observation())
    harness.submit_poll(duplicate.build_observation(), target.build_observation("0-0 0-0"))
    harness.run_maintenance()
    assert harness.load_match(duplicate) == harness.load_match(target)
    assert harness.load_match(target).players[0].name == "Carlos Alcaraz"
    end_match(harness, target, "loss")
    [entry] = [entry for entry in harness.load_ledger().entries if entry.cost]
    assert (entry.side, entry.profit, entry.closing_value) == pytest.approx((2, 4, 0.25))
    [series] = load_quote_history(harness.database, harness.load_match(target).id).lines
    assert [row["probability"] for row in series.quotes] == pytest.approx([0.90, 0.81, 0.75])
    assert series.quotes[1]["odds"][1] == 5


def test_list_query_cost_is_independent_of_archive_size(harness):
    finished, scheduled = harness.create_match(), harness.create_match()
    back_player_1(harness, finished)
    end_match(harness, finished, "win")
    back_player_1(harness, scheduled)
    finished_id, scheduled_id = harness.load_match(finished).id, harness.load_match(scheduled).id

    def copy_finished_match(numbers):
        with harness.database.engine.begin() as connection:
            for table, key in (matches, "id"), (quotes, "match_id"), (ledger, "match_id"):
                query = select(table).filter_by(**{key: finished_id})
                rows = connection.execute(query).mappings().all()
                new_keys = [
                    {key: f"m{number}"} | ({"id": number} if table is ledger else {})
                    for number in numbers
                ]
                connection.execute(
                    insert(table), [{**row, **keys} for keys in new_keys for row in rows]
                )

    runtime = SimpleNamespace(is_playback=False, is_storage_stalled=False)
    reader = Reader(harness.settings, harness.database, None, runtime)

    def count_sqlite_instructions():
        calls = []

        def set_handler(driver_connection, *_):
            driver_connection.set_progress_handler(lambda: calls.append(1), 1)

        harness.database.close()  # New connections get the handler.
        event.listen(harness.database.engine, "connect", set_handler)
        assert list_value_matches(reader).total == 1
        assert load_quote_history(harness.database, scheduled_id).lines
        event.remove(harness.database.engine, "connect", set_handler)
        harness.database.close()
        return len(calls)

    copy_finished_match(range(10, 30))
    baseline_count = count_sqlite_instructions()
    copy_finished_match(range(30, 220))
    assert count_sqlite_instructions() == baseline_count > 0
