"""Parse Valuebetennis's season files: results of both tours at every level, with Pinnacle's odds.

The layout is known only from third parties' descriptions, so whatever contradicts it is rejected.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import NamedTuple

from models.domain.final_score import FinalScore, parse_final_score
from models.domain.results import Outcome
from models.errors import InputError, quote_value
from models.events import titles
from models.events.rules import QUALIFYING_ROUNDS
from models.markets.odds import OddsStyle, parse_odds_pair
from models.names.validation import find_non_player_reason
from models.tennis.score_tokens import normalize_punctuation
from models.tennis.types import Level, Pair, Surface, Tour
from scrapers.files import codes
from scrapers.files.cells import parse_count, parse_dates, parse_text
from scrapers.files.results import LAST_ADVANTAGE_SET_SEASON, MAX_MINUTES
from scrapers.files.table import (
    CELL_COUNT_REASON,
    INVALID_DATE_REASON,
    MISSING_NAME_REASON,
    DataTable,
    RejectedRowError,
    RowIssue,
    TableRow,
)

MAX_SCORE_LENGTH = 20
"""The publisher truncates a longer score."""

_REQUIRED_COLUMNS = (
    *("date", "tournoi_id", "tournoi", "categorie", "genre", "surface", "tour"),
    *("joueur1_id", "joueur1", "joueur2_id", "joueur2", "vainqueur_id", "score"),
    *("cote1_ouverture", "cote2_ouverture", "cote1_cloture", "cote2_cloture"),
)
_EVENT_CELLS = slice(1, 6)
_LEVEL_BY_CATEGORY = {
    "grand chelem": Level.SLAM,
    "masters": Level.MASTERS,
    "main tour": Level.TOUR,
    "challenger": Level.CHALLENGER,
    "itf": Level.ITF,
    "coupe davis bjk cup": Level.TEAM,
}
_SURFACE_BY_FIRST_WORD = {
    "dur": Surface.HARD,
    "moquette": Surface.HARD,
    "terre": Surface.CLAY,
    "gazon": Surface.GRASS,
}
_ROUND_BY_NUMBER = {
    **dict(enumerate(("Q1", "Q2", "Q3", "R1", "R2", "R3", "R4", "RR", "QF", "SF"), start=1)),
    12: "F",
    **dict.fromkeys(range(13, 18), "RR"),  # The rubbers of a team tie.
}
_TIME_OF_DAY = re.compile(r"[T ]+(?=\d\d?:)")
# The remainder of a set that the truncation split, as in `7-6(3) 4-`, or of its tiebreak points.
_SET_FRAGMENT = re.compile(r" [\[(]?\d*-?$| [\[(]\d+-\d+$")
_TIEBREAK_FRAGMENT = re.compile(r"\(\d*$")

type OddsPair = tuple[float, float] | tuple[None, None]
"""Decimal odds, the winner's first."""

type RowFilter = Callable[[FeedEvent, date], bool]

NO_ODDS = None, None


class FeedEvent(NamedTuple):
    tour: Tour
    code: str
    name: str
    level: Level
    surface: Surface | None
    indoor: bool | None


class FeedPlayer(NamedTuple):
    code: str
    name: str


class FeedScore(NamedTuple):
    final: FinalScore
    """Has no text, sets or games if the publisher truncated the score."""
    known_sets: tuple[Pair, ...]
    """The sets that precede any truncation, the winner's games first."""
    best_of: int


class FeedRow(NamedTuple):
    line: int
    event: FeedEvent
    match_date: date
    has_start_time: bool
    round: str
    """One of NUMBERED_ROUNDS for a main-draw round before the quarterfinals."""
    winner: FeedPlayer
    loser: FeedPlayer
    score: FeedScore
    minutes: int | None
    opening_odds: OddsPair
    closing_odds: OddsPair


@dataclass(frozen=True, slots=True)
class FeedFile:
    rows: list[FeedRow]
    rejected_rows: list[RowIssue]
    repaired_rows: list[RowIssue]
    is_truncated: bool
    """True if the file ends in the middle of a row."""


def is_feed_table(table: DataTable) -> bool:
    """Return True if most columns are Valuebetennis's; `parse_feed` names any that is missing."""
    return 2 * len(table.find_missing_columns(*_REQUIRED_COLUMNS)) < len(_REQUIRED_COLUMNS)


def parse_feed(
    table: DataTable, latest_date: date = date.max, select: RowFilter = lambda *_: True
) -> FeedFile:
    """Parse the rows that `select` accepts. Raise InputError if a column is missing."""
    if missing_columns := table.find_missing_columns(*_REQUIRED_COLUMNS):
        raise InputError(f"the column {', '.join(missing_columns)} is missing")
    table_rows = list(table.iterate_rows(*_REQUIRED_COLUMNS, "duree_min"))
    parser = _RowParser({row.cells[0] for row in table_rows if row.is_aligned}, latest_date, select)
    rows, rejected_rows = [], []
    for table_row in table_rows:
        try:
            if row := parser.parse_row(table_row):
                rows.append(row)
        except RejectedRowError as error:
            rejected_rows.append(RowIssue(table_row.line, *error.args))
    is_complete = not table_rows or table_rows[-1].is_aligned or table.text.endswith("\n")
    return FeedFile(rows, rejected_rows, parser.repaired_rows, is_truncated=not is_complete)


class _RowParser:
    """Parses the rows of one file. Most cell values repeat, so parsed values are cached."""

    def __init__(self, date_cells: set[str], latest_date: date, select: RowFilter) -> None:
        self.repaired_rows: list[RowIssue] = []
        self._latest_date, self._select = latest_date, select
        parts_by_cell = {cell: _TIME_OF_DAY.split(cell) for cell in date_cells}
        dates = parse_dates({parts[0] for parts in parts_by_cell.values()})
        self._start_by_cell = {
            cell: (dates[day], any(time.strip("0:") for time in times))
            for cell, (day, *times) in parts_by_cell.items()
        }
        self._parse_code, self._parse_count = cache(codes.parse_code), cache(parse_count)
        self._parse_event, self._parse_player = cache(_parse_event), cache(_parse_player)
        self._parse_score, self._parse_odds = cache(_parse_score), cache(_parse_odds)

    def parse_row(self, row: TableRow) -> FeedRow | None:
        """Return None if the row is not selected."""
        if not row.is_aligned:
            raise RejectedRowError(CELL_COUNT_REASON)
        date_cell = row.cells[0]
        round_cell, code1, name1, code2, name2, winner_cell, score_cell = row.cells[6:13]
        match_date, has_start_time = self._start_by_cell[date_cell]
        if match_date is None:
            raise RejectedRowError(INVALID_DATE_REASON, quote_value(date_cell))
        event = self._parse_event(*row.cells[_EVENT_CELLS])
        if not self._select(event, match_date):
            return None
        if match_date > self._latest_date:
            raise RejectedRowError("dated in the future", str(match_date))
        winner, loser = self._parse_player(code1, name1), self._parse_player(code2, name2)
        if winner.code == loser.code:
            raise RejectedRowError("the same player on both sides", winner.name)
        winner_code = self._parse_code(winner_cell)
        if winner_code not in (winner.code, loser.code):
            raise RejectedRowError("the winner is neither player", quote_value(winner_cell))
        opening1, opening2, closing1, closing2, minutes_cell = row.cells[13:]
        if is_loser_first := winner_code == loser.code:
            winner, loser = loser, winner
            opening1, opening2, closing1, closing2 = opening2, opening1, closing2, closing1
        round_name = _ROUND_BY_NUMBER.get(self._parse_count(round_cell) or 0, "")
        is_slam = event.level is Level.SLAM
        score = self._parse_score(
            score_cell,
            is_loser_first,
            is_slam and event.tour is Tour.ATP and round_name not in QUALIFYING_ROUNDS,
            is_slam and match_date.year <= LAST_ADVANTAGE_SET_SEASON,
        )
        if score.final.error:
            self._record_repair(row, f"{score.final.error}: margin dropped", score_cell)
        if not round_name:
            self._record_repair(row, "unknown round: left blank", round_cell)
        minutes = self._parse_count(minutes_cell)
        return FeedRow(
            row.line,
            event,
            match_date,
            has_start_time,
            round_name,
            winner,
            loser,
            score,
            minutes if minutes and minutes <= MAX_MINUTES else None,
            self._read_odds(row, opening1, opening2),
            self._read_odds(row, closing1, closing2),
        )

    def _read_odds(self, row: TableRow, winner_cell: str, loser_cell: str) -> OddsPair:
        odds = self._parse_odds(winner_cell, loser_cell)
        if odds is NO_ODDS and (winner_cell or loser_cell):
            reason = "odds dropped: no valid pair of odds"
            self._record_repair(row, reason, f"{winner_cell} and {loser_cell}")
        return odds

    def _record_repair(self, row: TableRow, reason: str, cell: str) -> None:
        self.repaired_rows.append(RowIssue(row.line, reason, quote_value(cell)))


def _parse_event(
    code_cell: str, title_cell: str, category_cell: str, tour_cell: str, surface_cell: str
) -> FeedEvent:
    title, category = parse_text(title_cell), titles.normalize_title(category_cell)
    if (tour := codes.parse_tour(tour_cell)) is None:
        raise RejectedRowError("unknown tour", quote_value(tour_cell))
    if category and category not in _LEVEL_BY_CATEGORY:
        raise RejectedRowError("unknown category", quote_value(category_cell))
    level = _LEVEL_BY_CATEGORY.get(category)
    if level in (None, Level.CHALLENGER):
        # The category has no code for exhibitions, and may include the larger ITF events.
        title_level = titles.parse_level(title)
        level = title_level if title_level in (Level.ITF, Level.EXHIBITION) else level
    elif titles.find_named_event(title) == titles.FINALS:
        level = Level.FINALS
    elif level is not Level.SLAM:
        level = codes.parse_level(level, title)
    # Results files name a regular event by its city, which follows the dash.
    sponsored_name, _, city = normalize_punctuation(title).rpartition(" - ")
    is_named = level is Level.TEAM or titles.find_named_event(sponsored_name)
    surface_name = titles.normalize_title(surface_cell)
    surface = _SURFACE_BY_FIRST_WORD.get(surface_name.partition(" ")[0])
    return FeedEvent(
        tour,
        codes.parse_code(code_cell) or title,
        (sponsored_name if is_named else city) or title or "Unnamed event",
        level or Level.ITF,  # The lowest level assumes the least about an unrated player.
        surface,
        "interieur" in surface_name if surface else None,
    )


def _parse_player(code_cell: str, name_cell: str) -> FeedPlayer:
    code, name = codes.parse_code(code_cell), codes.parse_player_name(name_cell)
    if not (name and code):
        raise RejectedRowError("a player has no id" if name else MISSING_NAME_REASON, name)
    if reason := find_non_player_reason(name):
        raise RejectedRowError(reason, name)
    return FeedPlayer(code, name)


def _parse_odds(winner_cell: str, loser_cell: str) -> OddsPair:
    try:
        return parse_odds_pair((winner_cell, loser_cell), OddsStyle.DECIMAL)
    except InputError:
        return NO_ODDS


def _parse_score(
    cell: str, is_loser_first: bool, is_best_of_five: bool, has_advantage_set: bool
) -> FeedScore:
    """Distinguish a truncated score from a retirement: neither has a marker."""
    parse = partial(
        parse_final_score, is_loser_first=is_loser_first, has_advantage_set=has_advantage_set
    )
    text, has_fragment = cell or "W/O", False
    # A score that is truncated after a space loses that space too.
    is_at_limit = len(cell) in (MAX_SCORE_LENGTH - 1, MAX_SCORE_LENGTH)
    if is_at_limit:
        text, fragment_count = _SET_FRAGMENT.subn("", cell)
        text, has_fragment = _TIEBREAK_FRAGMENT.sub("", text), bool(fragment_count)
    score = parse(text)
    if score.outcome is Outcome.WALKOVER:
        return FeedScore(score, (), 5 if is_best_of_five else 3)
    # With a marker, the parser also accepts a score in which the winner is behind.
    marked_text = text if score.text.endswith(("RET", "DEF")) else f"{text} RET"
    stopped = parse(marked_text)
    sets, sets_won = stopped.sets, stopped.sets_won
    sets_lost = parse(marked_text, is_loser_first=not is_loser_first).sets_won
    is_split_after_two_sets = len({won > lost for won, lost in sets[:2]}) == 2
    best_of = 5 if is_best_of_five or len(sets) + has_fragment > 2 + is_split_after_two_sets else 3
    if sets_lost > best_of // 2:
        raise RejectedRowError("the score is a win for the loser", quote_value(cell))
    is_match_tiebreak = score.sets[-1:] == ((1, 0),) and text.endswith(")")  # As in `1-0(8)`.
    if not sets or sets_won > best_of // 2 or is_match_tiebreak:
        return FeedScore(score, score.sets, best_of)
    if has_fragment or (is_at_limit and sets_won + sets_lost == len(sets)):
        return FeedScore(FinalScore("", Outcome.COMPLETED, error="truncated score"), sets, best_of)
    return FeedScore(stopped, sets, best_of)
