"""Parse point-by-point files in Jeff Sackmann's layout: one row per match, one letter per point."""

import re
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from pathlib import Path

from models.errors import InputError, quote_value
from models.inplay.state_graph import StateNode, replay_points
from models.tennis.formats import FORMAT_NAMES, MatchFormat, parse_format
from models.tennis.types import Side, Tour, get_opponent
from scrapers.files.cells import parse_count, parse_dates, parse_text
from scrapers.files.codes import parse_code, parse_player_name, parse_tour
from scrapers.files.table import (
    CELL_COUNT_REASON,
    INVALID_DATE_REASON,
    MISSING_NAME_REASON,
    DataTable,
    RejectedRowError,
    RowIssue,
    TableRow,
    read_table,
)

MAX_POINTS = 1500
"""Maximum points per match; the record is 980."""

_REQUIRED_COLUMNS = ("date", "server1", "server2", "pbp", "tour")
_COLUMNS = (*_REQUIRED_COLUMNS, "tny_name", "draw", "winner")
_POINT_SEQUENCE = re.compile(r"[SARD][SARD;./]*")


@dataclass(frozen=True, slots=True)
class PointsMatch:
    """A complete match. Player 1 is the player who served first."""

    row_number: int
    """The 1-based position among the file's data rows."""
    date: date
    tour: Tour
    tournament: str
    qualifying: bool
    names: tuple[str, str]
    server_won: bytes
    """One byte per point: 1 if the server won it, otherwise 0."""
    winner: Side
    format: MatchFormat
    """The most common format consistent with the points. It leaks the outcome in a backtest."""

    @property
    def point_winners(self) -> list[Side]:
        nodes = replay_points(map(bool, self.server_won), self.format) or []
        return [
            node.position.server if server_won else get_opponent(node.position.server)
            for node, server_won in zip(nodes, self.server_won, strict=False)
        ]


@dataclass(frozen=True, slots=True)
class PointsFile:
    matches: list[PointsMatch]
    rejected_rows: list[RowIssue]


def read_points_file(path: Path) -> PointsFile:
    try:
        return parse_points_table(read_table(path))
    except InputError as error:
        raise InputError(f"{path}: {error}", "points") from None


def parse_points_table(table: DataTable) -> PointsFile:
    """Parse the rows whose points form a complete match; reject duplicates and all other rows."""
    if missing_columns := table.find_missing_columns(*_REQUIRED_COLUMNS):
        raise InputError(f"not a point-by-point file: no column {', '.join(missing_columns)}")
    rows = list(table.iterate_rows(*_COLUMNS))
    dates = parse_dates({row.cells[0] for row in rows if row.is_aligned})
    matches: dict[tuple[tuple[str, str], bytes], PointsMatch] = {}
    rejected_rows = []
    for row in rows:
        try:
            match = _parse_match(row, dates)
            original = matches.setdefault((match.names, match.server_won), match)
            if original is not match:
                detail = f"first in data row {original.row_number}"
                raise RejectedRowError("duplicate match", detail)
        except RejectedRowError as error:
            rejected_rows.append(RowIssue(row.line, *error.args))
    return PointsFile(list(matches.values()), rejected_rows)


def _parse_match(row: TableRow, dates: dict[str, date | None]) -> PointsMatch:
    if not row.is_aligned:
        raise RejectedRowError(CELL_COUNT_REASON)
    date_cell, name1, name2, points_cell, tour_cell, tournament, draw_cell, winner_cell = row.cells
    names = parse_player_name(name1), parse_player_name(name2)
    if not all(names):
        raise RejectedRowError(MISSING_NAME_REASON)
    if (match_date := dates[date_cell]) is None:
        raise RejectedRowError(INVALID_DATE_REASON, quote_value(date_cell))
    if (tour := parse_tour(tour_cell)) is None:
        raise RejectedRowError("unknown tour", quote_value(tour_cell))
    server_won, winner, match_format = _parse_point_sequence(points_cell)
    if parse_count(winner_cell) == get_opponent(winner):
        raise RejectedRowError("winner contradicts pbp", " v ".join(names))
    return PointsMatch(
        row_number=row.number,
        date=match_date,
        tour=tour,
        tournament=parse_text(tournament),
        qualifying=parse_code(draw_cell).startswith("Q"),
        names=names,
        server_won=server_won,
        winner=winner,
        format=match_format,
    )


def _parse_point_sequence(cell: str) -> tuple[bytes, Side, MatchFormat]:
    """Return the point outcomes, the winner, and the first format consistent with them."""
    sequence = "".join(cell.upper().split())
    if not _POINT_SEQUENCE.fullmatch(sequence):
        raise RejectedRowError("unreadable points", quote_value(cell))
    games = re.findall(r"[SARD]+", sequence.replace("/", ""))
    server_won = [letter in "SA" for letter in "".join(games)]
    if len(server_won) > MAX_POINTS:
        raise RejectedRowError(f"more than {MAX_POINTS:,} points")
    game_starts = [0, *accumulate(map(len, games))]
    for match_format in map(parse_format, FORMAT_NAMES):
        nodes = replay_points(server_won, match_format)
        if nodes and (winner := nodes[-1].winner) and _find_game_starts(nodes) == game_starts:
            return bytes(server_won), winner, match_format
    raise RejectedRowError("pbp is not a complete match in any supported format")


def _find_game_starts(nodes: list[StateNode]) -> list[int]:
    return [index for index, node in enumerate(nodes) if node.position.points == (0, 0)]
