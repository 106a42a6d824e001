from collections import Counter
from datetime import date

import numpy as np
import pytest

from app.backtest.market import JoinedOdds, JoinedPrice, build_market_tables, join_odds
from app.results.writer import save_odds
from models.domain.results import Outcome
from models.markets.book import build_bookmaker_book
from models.tennis.types import ModelName, Tour
from scrapers.files.odds import parse_odds_table
from scrapers.files.table import parse_table
from tests.app.backtest.test_result_finder import FIRST_ROUND
from tests.support.players import PLAYERS

HEADER = "date,player1,player2,odds1,odds2\n"


def test_polymarket_file_joins_95_percent_of_rows_with_one_price_per_match(
    reference_directory, reference_results, sqlite_database
):
    path = reference_directory / "data" / "odds" / "polymarket_atp.csv"
    odds_file = parse_odds_table(parse_table(path.name, path.read_bytes()))
    save_odds(sqlite_database, odds_file.odds)
    with sqlite_database.read() as connection:
        joined = join_odds(connection, Tour.ATP, *reference_results[Tour.ATP])
    assert odds_file.row_count == joined.row_count == 2265
    assert len(joined.prices) >= 0.95 * joined.row_count
    assert joined.duplicate_count > 0
    losses = [-np.log(price.book.probability) for price in joined.prices.values()]
    assert np.mean(losses) == pytest.approx(0.582, abs=0.005)


@pytest.mark.parametrize(
    ("odds", "expected"),
    [
        # Sinner won at 2.0 and lost at 2.0. After costs a share is 0.51 + 0.05 * 0.51 * 0.49.
        ("2,2", ["2", "+0.0%", "2", "-4.3%"]),
        ("1.9,1.9", ["2", "-5.0%"]),
    ],
)
def test_one_won_and_one_lost_bet_give_expected_return(
    reference_results, sqlite_database, odds, expected
):
    finals = f"2025-06-08,Sinner,Alcaraz,{odds}\n2025-07-13,Alcaraz,Sinner,{odds}\n"
    save_odds(
        sqlite_database, parse_odds_table(parse_table("odds.csv", (HEADER + finals).encode())).odds
    )
    results, players = reference_results[Tour.ATP]
    probabilities = {
        index: 0.56 if result.winner_id == "atp-jannik-sinner" else 0.44
        for index, result in enumerate(results)
    }
    with sqlite_database.read() as connection:
        joined = join_odds(connection, Tour.ATP, results, players, date(2025, 1, 1))
    retirements = dict.fromkeys(probabilities, (0.0, 0.0))
    _, returns, _ = build_market_tables(
        joined, results, {ModelName.ELO: probabilities}, retirements
    )
    by_edge = {row[1]: [cell.split()[0] for cell in row[2:]] for row in returns.rows}
    assert by_edge["3"] == by_edge["5"] == expected
    assert by_edge["7.5"][0] == "0"


@pytest.mark.parametrize(("odds", "expected"), [(2.0, ("2", "+100.0%")), (1.9, ("0", "no"))])
def test_retirement_risk_and_retired_matches_count_only_at_exchange_midpoints(odds, expected):
    results = [FIRST_ROUND, FIRST_ROUND._replace(outcome=Outcome.RETIRED)]
    prices = dict.fromkeys((0, 1), JoinedPrice(build_bookmaker_book(odds, odds), "any"))
    probabilities = {ModelName.ELO: {0: 0.5, 1: 0.5}}
    retirements = dict.fromkeys((0, 1), (0.0, 0.08))  # The winner advances with 0.54.
    joined = JoinedOdds(prices, Counter(), 0, Counter())
    _, returns, _ = build_market_tables(joined, results, probabilities, retirements)
    [row] = [row for row in returns.rows if row[1] == "3"]
    assert (row[2], row[3].split()[0]) == expected


def test_rows_that_do_not_join_by_name_are_listed(sqlite_database):
    lines = "2026-03-02,Sinner J.,Renamed A.,1.5,2.6\n2026-05-04,Sinner J.,Nobody X.,1.5,2.6\n"
    save_odds(
        sqlite_database, parse_odds_table(parse_table("odds.csv", (HEADER + lines).encode())).odds
    )
    with sqlite_database.read() as connection:
        joined = join_odds(connection, Tour.ATP, [FIRST_ROUND], PLAYERS)
    assert build_market_tables(joined, [FIRST_ROUND], {ModelName.ELO: {}}, {})[-1].rows == [
        ("Nobody X.", "unknown player", "1"),
        ("Renamed A.", "joined as Andrej Martin by opponent and date", "1"),
    ]
