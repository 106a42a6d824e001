"""Parse historical odds: the plain five-column layout and tennis-data.co.uk's season files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import NamedTuple

from models.errors import InputError, quote_value
from models.markets.odds import parse_odds_pair
from models.tennis.types import Tour
from scrapers.files.cells import parse_dates
from scrapers.files.codes import parse_player_name, parse_tour
from scrapers.files.table import (
    CELL_COUNT_REASON,
    INVALID_DATE_REASON,
    MISSING_NAME_REASON,
    DataTable,
    RowIssue,
    TableRow,
)

PLAIN_COLUMNS = ("date", "player1", "player2", "odds1", "odds2")
PLAIN_BOOKMAKER = "unnamed"
SEASON_COLUMNS = ("Date", "Winner", "Loser")
# By column prefix, sharpest first. `Max` is excluded: no single bookmaker offered that pair.
BOOKMAKERS = {
    "PS": "Pinnacle",
    "BFE": "Betfair Exchange",
    "B365": "Bet365",
    "Avg": "Oddsportal average",
    "EX": "Expekt",
    "LB": "Ladbrokes",
    "SJ": "Stan James",
    "UB": "Unibet",
    "CB": "Centrebet",
    "GB": "Gamebookers",
    "IW": "Interwetten",
    "SB": "Sportingbet",
}
# A date this far from the rest of its event is a typo. A larger gap indicates another season.
_OUTLIER_GAP_DAYS = range(15, 180)
_UNPLAYED_COMMENT_PREFIXES = ("walk", "w/o", "cancel", "sched")
_SYNONYMS_BY_COLUMN = {
    "date": ("match_date", "tourney_date"),
    "winner": ("winner_name",),
    "loser": ("loser_name",),
    "odds1": ("odd1", "player1_odds"),
    "odds2": ("odd2", "player2_odds"),
}
_SYNONYMS_BY_WINNER_FIRST_COLUMN = {
    "player1": ("winner",),
    "player2": ("loser",),
    "odds1": ("winner_odds", "odds_winner"),
    "odds2": ("loser_odds", "odds_loser"),
}
_EVENT_CELLS = slice(4, 6)


class HistoricalOdds(NamedTuple):
    date: date
    tour: Tour | None
    players: tuple[str, str]
    """In alphabetical order, because the file's order can leak the result."""
    odds: tuple[float, float]
    """Decimal odds."""
    bookmaker: str


@dataclass(frozen=True, slots=True)
class OddsFile:
    row_count: int
    odds: list[HistoricalOdds]
    rejected_rows: list[RowIssue]
    repaired_rows: list[RowIssue]


def find_missing_odds_columns(table: DataTable) -> list[str]:
    """Return the columns that `table` lacks for the nearest odds layout."""
    table = _standardize_columns(table)
    layouts = [(*SEASON_COLUMNS, f"{prefix}W", f"{prefix}L") for prefix in BOOKMAKERS]
    return min((table.find_missing_columns(*names) for names in (PLAIN_COLUMNS, *layouts)), key=len)


def parse_odds_table(table: DataTable) -> OddsFile:
    if missing_columns := find_missing_odds_columns(table):
        raise InputError(f"the column {', '.join(missing_columns)} is missing")
    table = _standardize_columns(table)
    repaired_rows: list[RowIssue] = []
    if table.has_columns(*PLAIN_COLUMNS):
        rows = list(_parse_plain_rows(table))
    else:
        rows = list(_parse_season_rows(table, repaired_rows))
    odds = [row for row in rows if isinstance(row, HistoricalOdds)]
    rejected_rows = [row for row in rows if isinstance(row, RowIssue)]
    return OddsFile(len(rows), odds, rejected_rows, repaired_rows)


def _standardize_columns(table: DataTable) -> DataTable:
    table = table.rename_columns(_SYNONYMS_BY_COLUMN)
    if len(table.find_missing_columns("player1", "player2", "odds1", "odds2")) == 4:
        renamed_table = table.rename_columns(_SYNONYMS_BY_WINNER_FIRST_COLUMN)
        if renamed_table.has_columns(*PLAIN_COLUMNS) and not _find_bookmaker_prefixes(table):
            return renamed_table
    return table


def _iterate_rows_with_tour(
    table: DataTable, *names: str
) -> Iterator[tuple[TableRow, Tour | None]]:
    """Read the tour from `tour`, or from whichever of the columns `ATP` and `WTA` is filled."""
    header_tours = [tour for tour in Tour if table.has_columns(tour.value)]
    for row in table.iterate_rows(*names, "tour", *(tour.value for tour in header_tours)):
        tour_cell, *event_numbers = row.cells[len(names) :]
        filled_tours = list(compress(header_tours, event_numbers)) or header_tours
        tour = parse_tour(tour_cell) or (filled_tours[0] if len(filled_tours) == 1 else None)
        yield row._replace(cells=row.cells[: len(names)]), tour


def _parse_plain_rows(table: DataTable) -> Iterator[HistoricalOdds | RowIssue]:
    rows = list(_iterate_rows_with_tour(table, *PLAIN_COLUMNS))
    dates = parse_dates(row.cells[0] for row, _ in rows if row.is_aligned)
    for row, tour in rows:
        date_cell, _, _, odds1, odds2 = row.cells
        yield _parse_row(row, dates.get(date_cell), tour, {PLAIN_BOOKMAKER: (odds1, odds2)})


def _parse_season_rows(
    table: DataTable, repaired_rows: list[RowIssue]
) -> Iterator[HistoricalOdds | RowIssue]:
    prefixes = _find_bookmaker_prefixes(table)
    odds_columns = [prefix + side for prefix in prefixes for side in "WL"]
    columns = *SEASON_COLUMNS, "Comment", "Location", "Tournament", *odds_columns
    rows = list(_iterate_rows_with_tour(table, *columns))
    dates = _repair_dates([row for row, _ in rows], repaired_rows)
    for (row, tour), match_date in zip(rows, dates, strict=True):
        _, _, _, comment, _, _, *cells = row.cells
        if comment.lower().startswith(_UNPLAYED_COMMENT_PREFIXES):
            yield RowIssue(row.line, "the match was not played", quote_value(comment))
            continue
        odds_cells = {
            BOOKMAKERS[prefix]: (winner_odds, loser_odds)
            for prefix, winner_odds, loser_odds in zip(
                prefixes, cells[::2], cells[1::2], strict=True
            )
        }
        yield _parse_row(row, match_date, tour, odds_cells)


def _find_bookmaker_prefixes(table: DataTable) -> list[str]:
    return [prefix for prefix in BOOKMAKERS if table.has_columns(f"{prefix}W", f"{prefix}L")]


def _repair_dates(rows: Sequence[TableRow], repaired_rows: list[RowIssue]) -> Iterator[date | None]:
    """Yield each row's date, replacing a blank or an outlier with the event's previous date."""
    dates = parse_dates(row.cells[0] for row in rows if row.is_aligned)
    date_counts_by_event: dict[tuple[str, ...], Counter[int]] = defaultdict(Counter)
    for row in rows:
        if match_date := dates.get(row.cells[0]):
            date_counts_by_event[row.cells[_EVENT_CELLS]][match_date.toordinal()] += 1
    previous_event, previous_date = None, None
    for row in rows:
        event, match_date = row.cells[_EVENT_CELLS], dates.get(row.cells[0])
        if (
            any(event)
            and event == previous_event
            and previous_date
            and _is_missing_or_outlier(match_date, previous_date, date_counts_by_event[event])
        ):
            reason = "date blank or far from its event: repaired"
            repaired_rows.append(RowIssue(row.line, reason, str(previous_date)))
            match_date = previous_date
        previous_event, previous_date = event, match_date
        yield match_date


def _is_missing_or_outlier(
    match_date: date | None, previous_date: date, date_counts: Counter[int]
) -> bool:
    return match_date is None or (
        abs((match_date - previous_date).days) in _OUTLIER_GAP_DAYS
        and _is_isolated(match_date, date_counts)
        and not _is_isolated(previous_date, date_counts)
    )


def _is_isolated(match_date: date, date_counts: Counter[int]) -> bool:
    offsets = range(1 - _OUTLIER_GAP_DAYS.start, _OUTLIER_GAP_DAYS.start)
    return sum(date_counts[match_date.toordinal() + offset] for offset in offsets) == 1


def _parse_row(
    row: TableRow,
    match_date: date | None,
    tour: Tour | None,
    odds_cells: dict[str, tuple[str, str]],
) -> HistoricalOdds | RowIssue:
    """Return the odds of the first bookmaker in `odds_cells` with a valid pair, or the error.

    `row.cells` must start with the date and the two player names.
    """
    date_cell, name1_cell, name2_cell = row.cells[:3]
    name1, name2 = parse_player_name(name1_cell), parse_player_name(name2_cell)
    if not row.is_aligned:
        return RowIssue(row.line, CELL_COUNT_REASON)
    if match_date is None:
        return RowIssue(row.line, INVALID_DATE_REASON, quote_value(date_cell))
    if not name1 or not name2:
        return RowIssue(row.line, MISSING_NAME_REASON)
    for bookmaker, cells in odds_cells.items():
        with suppress(InputError):
            odds = parse_odds_pair(cells)
            if name1.casefold() > name2.casefold():
                name1, name2, odds = name2, name1, (odds[1], odds[0])
            return HistoricalOdds(match_date, tour, (name1, name2), odds, bookmaker)
    invalid_cells = next((cells for cells in odds_cells.values() if any(cells)), ("", ""))
    detail = " and ".join(map(quote_value, invalid_cells))
    return RowIssue(row.line, "no valid pair of odds", detail)
