"""The markets of an outlook as labelled tables, for the pages and the command line."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from app.queries.derived_markets import LineView, SetScoreView
from app.queries.outlook import OutlookView
from models.tennis.types import CaseInsensitiveEnum

MAX_ROW_COUNT = 9
_MIN_LINE_PROBABILITY = 0.005


class MarketGroup(CaseInsensitiveEnum):
    HANDICAPS = "handicaps"
    TOTALS = "totals"
    PLAYERS = "players"
    SET = "set"


class Selection(NamedTuple):
    label: str
    probability: float


class MarketTable(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[tuple[Selection | None, Selection | None]]


def build_market_tables(
    outlook: OutlookView, group: MarketGroup, names: Sequence[str]
) -> list[MarketTable]:
    """Return the group's tables, without the lines and markets that are already decided."""
    match group:
        case MarketGroup.HANDICAPS:
            # Half a set is the match price.
            set_lines = [line for line in outlook.set_handicap if abs(line.line) > 1]
            tables = [
                _build_handicap_table("Game handicap", outlook.game_handicap, names),
                _build_handicap_table("Set handicap", set_lines, names),
            ]
        case MarketGroup.TOTALS:
            set_lines = [
                LineView(line=c.sets + 0.5, probability=c.over) for c in outlook.total_sets
            ]
            tables = [
                _build_total_table("Total games", outlook.total_games.list_lines()),
                _build_total_table("Total sets", set_lines),
                _build_tiebreak_table(outlook.tiebreak_probability),
            ]
        case MarketGroup.PLAYERS:
            tables = [
                _build_total_table(f"Games won by {name}", games.list_lines())
                for name, games in zip(names, outlook.player_games, strict=True)
            ]
        case MarketGroup.SET:
            # A match tiebreak has no score in games.
            scores = [s for s in outlook.current_set_scores if s.score not in ("1-0", "0-1")]
            tables = [build_score_table("Score of this set", scores, names)]
    return [table for table in tables if table.rows]


def build_score_table(
    title: str, scores: Sequence[SetScoreView], names: Sequence[str]
) -> MarketTable:
    """List each player's winning scores, that player first, from the shortest to the longest."""
    wins = [Selection(score.score, score.probability) for score in scores if score.winner == 1]
    losses = [
        Selection("-".join(reversed(score.score.split("-"))), score.probability)
        for score in reversed(scores)
        if score.winner == 2
    ]
    return MarketTable(title, names, list(zip_longest(wins, losses))[:MAX_ROW_COUNT])


def _build_handicap_table(title: str, lines: list[LineView], names: Sequence[str]) -> MarketTable:
    rows = [
        (
            Selection(f"{line.line:+}", line.probability),
            Selection(f"{-line.line:+}", 1 - line.probability),
        )
        for line in _select_lines(lines)
    ]
    return MarketTable(title, names, rows)


def _build_total_table(title: str, lines: list[LineView]) -> MarketTable:
    rows = [
        (
            Selection(str(line.line), line.probability),
            Selection(str(line.line), 1 - line.probability),
        )
        for line in _select_lines(lines)
    ]
    return MarketTable(title, ("Over", "Under"), rows)


def _build_tiebreak_table(probability: float) -> MarketTable:
    row = Selection("", probability), Selection("", 1 - probability)
    return MarketTable(
        "A tiebreak in the match", ("Yes", "No"), [row] if 0 < probability < 1 else []
    )


def _select_lines(lines: list[LineView]) -> list[LineView]:
    """Return the undecided lines around the one that is closest to even."""
    lines = [line for line in lines if abs(line.probability - 0.5) < 0.5 - _MIN_LINE_PROBABILITY]
    distances = [abs(line.probability - 0.5) for line in lines]
    even_index = distances.index(min(distances)) if lines else 0
    start = max(0, min(even_index - MAX_ROW_COUNT // 2, len(lines) - MAX_ROW_COUNT))
    return lines[start : start + MAX_ROW_COUNT]
