"""Compare the models with imported odds, and compute the return of betting on their edges."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from app.backtest.report import ReportTable, format_estimate
from app.backtest.result_finder import JoinedResult, JoinFailure, MatchReference, ResultFinder
from app.results.aliases import load_alias_table
from app.storage.tables.results import past_odds
from models.domain.results import Outcome, Player, Result
from models.evaluation.calibration import compute_log_losses, estimate_mean
from models.markets.book import TopOfBook, build_bookmaker_book
from models.markets.exchanges import POLYMARKET_FEE_RATE
from models.solver.advance import apply_retirements
from models.tennis.types import ModelName, Tour
from scrapers.files.odds import BOOKMAKERS

EDGE_THRESHOLDS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.10, 0.15)
# A results file may date a match by its event's first day, and an odds file by the day of play.
_MAX_DATE_DIFFERENCE = timedelta(days=21)
# Odds with a smaller median margin are midpoints, at which no bet could have been placed.
_MIN_TRADABLE_MARGIN = 0.002
_HALF_SPREAD = 0.01
_BOOKMAKER_NOTE = "One unit per bet at the imported odds, before any fee or commission."
_EXCHANGE_NOTE = (
    f"{_BOOKMAKER_NOTE} These odds have no margin, so they are taken as an exchange's midpoints."
    " An exchange pays whoever advances, so the edge allows for retirements, and bets on them"
    f" count. After costs, a share costs {_HALF_SPREAD * 100:g} cent more, plus a fee of"
    f" {POLYMARKET_FEE_RATE:g} p (1 - p)."
)
# BOOKMAKERS lists the sharpest first.
_BOOKMAKER_PRIORITIES = {
    name: len(BOOKMAKERS) - index for index, name in enumerate(BOOKMAKERS.values())
}

type WinnerProbabilities = Mapping[int, float]
"""The forecast for each result's winner, by index into the results."""


class JoinedPrice(NamedTuple):
    book: TopOfBook
    """Player 1 is the winner."""
    bookmaker: str


@dataclass(frozen=True, slots=True)
class JoinedOdds:
    prices: dict[int, JoinedPrice]
    """The joined prices, keyed by result index."""
    failure_counts: Counter[str]
    duplicate_count: int
    """Rows that joined to a match for which another row is used."""
    name_counts: Counter[tuple[str, str]]
    """The rows that did not join by their names, by name or pair of names and by status."""

    @property
    def row_count(self) -> int:
        """The rows of the period that belong to this tour or state no tour."""
        return len(self.prices) + self.duplicate_count + self.failure_counts.total()


def join_odds(
    connection: Connection,
    tour: Tour,
    results: Sequence[Result],
    players: Iterable[Player],
    start: date | None = None,
    end: date | None = None,
) -> JoinedOdds:
    """Select one price per match: the latest from the sharpest bookmaker."""
    first_date, last_date = start or date.min, end or date.max
    query = select(past_odds).where(
        past_odds.c.tour.is_(None) | (past_odds.c.tour == tour.value),
        past_odds.c.date >= max(first_date, date.min + _MAX_DATE_DIFFERENCE) - _MAX_DATE_DIFFERENCE,
        past_odds.c.date <= min(last_date, date.max - _MAX_DATE_DIFFERENCE) + _MAX_DATE_DIFFERENCE,
    )
    rows = sorted(
        connection.execute(query),
        key=lambda row: (
            _BOOKMAKER_PRIORITIES.get(row.bookmaker, 0),
            row.date,
            row.occurrence,
            row.id,
        ),
        reverse=True,
    )
    if not rows:
        return JoinedOdds({}, Counter(), 0, Counter())
    finder = ResultFinder(results, players, tour, load_alias_table(connection))
    indexes_by_identity = {id(result): index for index, result in enumerate(results)}
    prices: dict[int, JoinedPrice] = {}
    failure_counts: Counter[str] = Counter()
    duplicate_count = 0
    name_counts: Counter[tuple[str, str]] = Counter()
    references = [MatchReference(row.player1, row.player2, row.date) for row in rows]
    for row, reference, joined in zip(
        rows, references, finder.find_results(references), strict=True
    ):
        # A row that states no tour and has no known player probably belongs to the other tour.
        is_relevant = (
            row.tour or finder.find_player_ids(row.player1) or finder.find_player_ids(row.player2)
        )
        if is_relevant and first_date <= row.date <= last_date:
            name_counts.update(_describe_join(finder, reference, joined))
        if isinstance(joined, JoinFailure):
            failure_counts[joined.value] += first_date <= row.date <= last_date
        elif first_date <= joined.result.date <= last_date:
            index = indexes_by_identity[id(joined.result)]
            odds = (row.odds1, row.odds2) if joined.is_first_winner else (row.odds2, row.odds1)
            duplicate_count += index in prices
            prices.setdefault(index, JoinedPrice(build_bookmaker_book(*odds), row.bookmaker))
    return JoinedOdds(prices, +failure_counts, duplicate_count, name_counts)


def _describe_join(
    finder: ResultFinder, reference: MatchReference, joined: JoinedResult | JoinFailure
) -> list[tuple[str, str]]:
    """Return the keys of `JoinedOdds.name_counts` for one row; none if it joined by its names."""
    names = reference.first_name, reference.second_name
    if joined is JoinFailure.UNKNOWN_PLAYER:
        return [(name, "unknown player") for name in names if not finder.find_player_ids(name)]
    if isinstance(joined, JoinFailure):
        return [(" v ".join(names), joined.value)]
    if joined.inferred_player:
        name, player = joined.inferred_player
        return [(name, f"joined as {player.name} by opponent and date")]
    return []


def build_market_tables(
    odds: JoinedOdds,
    results: Sequence[Result],
    probabilities: Mapping[ModelName, WinnerProbabilities],
    retirements: Mapping[int, tuple[float, float]],
) -> list[ReportTable]:
    """Return the log loss, return and join tables, and the names that did not join.

    `retirements` has the winner's and the loser's probability of retiring, for each forecast.
    """
    name_tables = [_build_name_table(odds)] if odds.name_counts else []
    if not odds.prices:
        return name_tables
    completed = [index for index in odds.prices if results[index].outcome is Outcome.COMPLETED]
    compared = sorted(set(completed).intersection(*probabilities.values()))
    join_table = _build_join_table(odds, len(completed), len(compared))
    if not compared:
        return [join_table, *name_tables]
    prices = [odds.prices[index] for index in compared]
    forecasts = {
        model: [by_index[index] for index in compared] for model, by_index in probabilities.items()
    }
    books = [price.book for price in prices]
    if np.median([book.margin for book in books]) >= _MIN_TRADABLE_MARGIN:
        return_table = _build_return_table({"Return": books}, forecasts, _BOOKMAKER_NOTE)
    else:
        return_table = _build_exchange_return_table(odds, probabilities, retirements)
    return [_build_log_loss_table(prices, forecasts), return_table, join_table, *name_tables]


def _build_log_loss_table(
    prices: Sequence[JoinedPrice], forecasts: Mapping[ModelName, list[float]]
) -> ReportTable:
    market_probabilities = np.array([price.book.probability for price in prices], dtype=float)
    market_losses = compute_log_losses(market_probabilities, True)
    rows = [("market", format_estimate(estimate_mean(market_losses)), "")]
    for model, probabilities in forecasts.items():
        losses = compute_log_losses(probabilities, True)
        difference = format_estimate(estimate_mean(losses - market_losses), "+.4f")
        rows.append((model, format_estimate(estimate_mean(losses)), difference))
    counts = Counter(price.bookmaker for price in prices)
    bookmakers = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return ReportTable(
        f"Model against market, {len(prices):,} completed matches",
        ("Forecast", "Log loss", "Behind the market by"),
        rows,
        f"The margin is removed proportionally. Odds by bookmaker: {bookmakers}.",
    )


def _build_exchange_return_table(
    odds: JoinedOdds,
    probabilities: Mapping[ModelName, WinnerProbabilities],
    retirements: Mapping[int, tuple[float, float]],
) -> ReportTable:
    played = sorted(set(odds.prices).intersection(*probabilities.values()))
    books = [odds.prices[index].book for index in played]
    forecasts = {
        model: [apply_retirements(by_index[index], *retirements[index]) for index in played]
        for model, by_index in probabilities.items()
    }
    scenarios = {"Return": books, "Return after costs": list(map(_add_trading_costs, books))}
    return _build_return_table(scenarios, forecasts, _EXCHANGE_NOTE)


def _build_return_table(
    scenarios: Mapping[str, list[TopOfBook]], forecasts: Mapping[ModelName, list[float]], note: str
) -> ReportTable:
    def format_cells(probabilities: list[float], min_edge: float) -> Iterator[str]:
        for scenario_books in scenarios.values():
            profits = compute_profits(scenario_books, probabilities, min_edge)
            yield f"{len(profits):,}"
            yield format_estimate(estimate_mean(profits), "+.1%") if profits else "no bets"

    scenario_headers = (header for name in scenarios for header in ("Bets", name))
    return ReportTable(
        "Return of the value rule",
        ("Model", "Minimum edge (points)", *scenario_headers),
        [
            (model, f"{min_edge * 100:g}", *format_cells(probabilities, min_edge))
            for model, probabilities in forecasts.items()
            for min_edge in EDGE_THRESHOLDS
        ],
        note,
    )


def compute_profits(
    books: Iterable[TopOfBook], probabilities: Iterable[float], min_edge: float
) -> list[float]:
    """Return the profit of a unit stake on each bet of the value rule. Player 1 always wins."""
    profits = []
    for book, probability in zip(books, probabilities, strict=True):
        side, cost = book.find_value_side(probability, min_edge), book.get_cost(1)
        if side is not None and cost is not None:
            profits.append(1 / cost - 1 if side == 1 else -1.0)
    return profits


def _add_trading_costs(book: TopOfBook) -> TopOfBook:
    """Return an exchange's book, with spread and fee, whose midpoint is `book.probability`."""
    midpoint = book.probability
    assert midpoint is not None  # The import rejects odds that imply no probability.
    asks = (midpoint + _HALF_SPREAD, 1 - midpoint + _HALF_SPREAD)
    return TopOfBook(asks, fee_rate=POLYMARKET_FEE_RATE, is_exchange=True)


def _build_join_table(odds: JoinedOdds, completed_count: int, compared_count: int) -> ReportTable:
    counts = {
        "compared": compared_count,
        "a retirement or a walkover": len(odds.prices) - completed_count,
        "no forecast for the match": completed_count - compared_count,
        "another row prices the same match": odds.duplicate_count,
        **odds.failure_counts,
    }
    joined_share = 1 - odds.failure_counts.total() / odds.row_count
    return ReportTable(
        f"Imported odds: {joined_share:.1%} of {odds.row_count:,} rows join to a result",
        ("Status", "Rows"),
        [(status, f"{count:,}") for status, count in counts.items() if count],
    )


def _build_name_table(odds: JoinedOdds) -> ReportTable:
    counts = sorted(odds.name_counts.items(), key=lambda item: (-item[1], item[0]))
    return ReportTable(
        "Imported odds that do not join by name",
        ("Name", "Status", "Rows"),
        [(name, status, f"{count:,}") for (name, status), count in counts],
        "`netcord alias NAME PLAYER` maps a name to a player.",
    )
