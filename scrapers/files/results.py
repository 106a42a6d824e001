"""Parse results files, and TennisMyLife's player list.

Each file is parsed independently; `app.results.cleaning` reconciles rows across files.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from models.domain.final_score import SET_COUNTS_ERROR, FinalScore, parse_final_score
from models.domain.results import Outcome
from models.errors import InputError, quote_value
from models.events.seasons import get_season
from models.events.titles import LAVER_CUP, find_named_event
from models.tennis.score_tokens import tokenize_score
from models.tennis.types import Level, Surface, Tour
from scrapers.files import codes
from scrapers.files.cells import parse_count, parse_dates, parse_text
from scrapers.files.serve_counts import (
    NO_SERVE_COUNTS,
    NO_SERVE_DETAILS,
    ServeCounts,
    ServeDetails,
    build_serve_counts,
    build_serve_details,
)
from scrapers.files.table import (
    CELL_COUNT_REASON,
    INVALID_DATE_REASON,
    MISSING_NAME_REASON,
    DataTable,
    RejectedRowError,
    RowIssue,
)

REQUIRED_COLUMNS = ("tourney_date", "winner_name", "loser_name", "score")

_SYNONYMS_BY_COLUMN = {
    "tourney_name": ("tournament", "tournament_name", "tourney", "event", "event_name"),
    "tourney_date": ("date", "match_date", "tournament_date", "start_date"),
    "tourney_level": ("level", "series", "tier"),
    "indoor": ("court",),
    "score": ("final_score",),
    "winner_name": ("winner",),
    "loser_name": ("loser",),
    "winner_rank": ("WRank",),
    "loser_rank": ("LRank",),
    "winner_rank_points": ("WPts",),
    "loser_rank_points": ("LPts",),
}
# In this layout the `winner` column selects a player, and the row is swapped if it is player 2.
_SYNONYMS_BY_NUMBERED_COLUMN = {
    "selected_winner": ("winner",),
    **{
        f"{side}_{suffix}": (f"{synonym}{number}",)
        for side, number in (("winner", 1), ("loser", 2))
        for suffix, synonym in (("name", "player"), ("rank", "rank"), ("rank_points", "pts"))
    },
}
_EVENT_COLUMNS = (
    "tourney_id",
    "tourney_name",
    "tourney_level",
    "surface",
    "indoor",
    "tourney_date",
)
_MATCH_COLUMNS = ("match_num", "round", "best_of", "score", "minutes", "comment", "selected_winner")
_PLAYER_SUFFIXES = ("id", "name", "ioc", "hand", "ht", "age", "rank", "rank_points", "entry")
_SERVE_SUFFIXES = ("svpt", "1stIn", "1stWon", "2ndWon")
_DETAIL_SUFFIXES = ("ace", "df", "SvGms", "bpSaved", "bpFaced")
_PLAYER_RECORD_COLUMNS = ("id", "player", "birthdate", "ioc", "hand", "height")

_UNPLAYED_PATTERN = re.compile(
    r"\W*(canc|postp|sched|susp|upcoming|not played|not started|bye\b|tb[ad]\b)", re.IGNORECASE
)

MAX_MINUTES = 700
_MAX_RANK = 5_000
_MAX_RANK_POINTS = 30_000
_MAX_ENTRY_LENGTH = 8
_MAX_CACHE_SIZE = 50_000
# Team ties postponed by the pandemic retained the id of their original season.
_MAX_POSTPONEMENT_YEARS = 2
# No professional event has played an advantage final set since this season.
LAST_ADVANTAGE_SET_SEASON = 2021


type CodeAndName = tuple[str, str]


class Publisher(StrEnum):
    """In order of precedence for a match that both publish."""

    TENNISMYLIFE = "TennisMyLife"
    SACKMANN = "Sackmann"
    OTHER = "other"


class EventColumns(NamedTuple):
    """The event attributes of one row."""

    season: int
    code: str
    """The publisher's event id without the season and leading zeros; empty if it is invalid."""
    name: str
    level: Level | None
    surface: Surface | None
    indoor: bool | None
    tour: Tour | None
    """None unless the event id or the level code is specific to one tour."""


# These two are never mutated. A frozen class or a named tuple takes twice as long to create.
@dataclass(slots=True, unsafe_hash=True)
class PlayerColumns:
    """The attributes of one player in one row. `name` is more reliable than `code`."""

    code: str
    name: str
    country: str | None
    hand: str | None
    height_cm: int | None
    birth_ordinal: int | None
    """The birth date as a day ordinal, derived from the age; accurate to about three weeks."""
    rank: int | None
    rank_points: int | None
    entry: str | None
    key: CodeAndName
    """Shared between rows, which makes it a fast dictionary key."""


@dataclass(slots=True, unsafe_hash=True)
class ResultRow:
    line: int
    event: EventColumns
    match_date: date
    match_number: int | None
    round: str
    best_of: int | None
    score: FinalScore
    winner: PlayerColumns
    loser: PlayerColumns
    serve_counts: ServeCounts
    minutes: int | None
    serve_details: ServeDetails = NO_SERVE_DETAILS


@dataclass(frozen=True, slots=True)
class ResultsFile:
    publisher: Publisher
    rows: list[ResultRow]
    rejected_rows: list[RowIssue]
    repaired_rows: list[RowIssue]
    is_truncated: bool
    """True if the file ends in the middle of a row."""


class PlayerRecord(NamedTuple):
    """A row of TennisMyLife's list of ATP players."""

    code: str
    name: str
    birth_date: date | None
    country: str | None
    hand: str | None
    height_cm: int | None


def is_players_table(table: DataTable) -> bool:
    return table.has_columns("id", "player", "birthdate")


def parse_player_records(table: DataTable) -> list[PlayerRecord]:
    rows = [row.cells for row in table.iterate_rows(*_PLAYER_RECORD_COLUMNS) if row.is_aligned]
    birth_dates = parse_dates({birth_cell for _, _, birth_cell, *_ in rows})
    return [
        PlayerRecord(
            codes.parse_code(code),
            name,
            birth_dates[birth_cell],
            codes.parse_country(country),
            codes.parse_hand(hand),
            codes.parse_height_cm(height),
        )
        for code, name_cell, birth_cell, country, hand, height in rows
        if code and (name := codes.parse_player_name(name_cell))
    ]


def find_missing_result_columns(table: DataTable) -> list[str]:
    return _standardize_columns(table).find_missing_columns(*REQUIRED_COLUMNS)


def parse_results(table: DataTable) -> ResultsFile:
    """Raise InputError if a required column is missing or every row is rejected."""
    if missing_columns := find_missing_result_columns(table):
        raise InputError(f"the column {', '.join(missing_columns)} is missing")
    publisher, table = _detect_publisher(table), _standardize_columns(table)
    parser = _RowParser(table)
    rows, rejected_rows, is_aligned = [], [], True
    for line, cells, is_aligned in table.iterate_raw_rows():
        try:
            rows.append(parser.parse_row(line, cells, is_aligned))
        except RejectedRowError as error:
            rejected_rows.append(RowIssue(line, *error.args))
    if rejected_rows and not rows:
        raise build_all_rows_error(rejected_rows)
    return ResultsFile(
        publisher,
        rows,
        rejected_rows,
        [*table.header_repairs, *parser.repaired_rows],
        is_truncated=not is_aligned and not table.text.endswith("\n"),
    )


def build_all_rows_error(rejected_rows: list[RowIssue]) -> InputError:
    line, reason, detail = rejected_rows[0]
    return InputError(f"every row is invalid; line {line}: {reason} {detail}".strip())


def _detect_publisher(table: DataTable) -> Publisher:
    if not table.has_columns(*REQUIRED_COLUMNS):
        return Publisher.OTHER
    return Publisher.TENNISMYLIFE if table.has_columns("indoor") else Publisher.SACKMANN


def _standardize_columns(table: DataTable) -> DataTable:
    if table.has_columns("player1", "player2", "winner") and not table.has_columns("loser"):
        table = table.rename_columns(_SYNONYMS_BY_NUMBERED_COLUMN)
    return table.rename_columns(_SYNONYMS_BY_COLUMN)


type _Cells = tuple[str, ...]
type _ParsedEvent = tuple[EventColumns, date, bool, list[tuple[str, str]]]
"""The event, the row's date, `has_advantage_set`, and the reason and detail of each repair."""


class _RowParser:
    """Parses the rows of one file.

    Most cell values repeat, so parsed values are cached, and by unstripped cell: stripping every
    cell takes longer than splitting the lines.
    """

    def __init__(self, table: DataTable) -> None:
        self.repaired_rows: list[RowIssue] = []
        self._table = table
        self._has_numbered_players = table.has_columns("selected_winner")
        self._select_event = table.build_selector(*_EVENT_COLUMNS)
        self._select_match = table.build_selector(*_MATCH_COLUMNS)
        self._select_winner = _build_side_selector(table, ["winner"], _PLAYER_SUFFIXES)
        self._select_loser = _build_side_selector(table, ["loser"], _PLAYER_SUFFIXES)
        self._select_serves = _build_side_selector(table, "wl", _SERVE_SUFFIXES)
        self._select_details = _build_side_selector(table, "wl", _DETAIL_SUFFIXES)
        self._dates: dict[str, date | None] = {}
        self._events: dict[_Cells, _ParsedEvent] = {}
        # The current run of rows with the same event and date.
        self._event_cells: _Cells = ()
        self._event: _ParsedEvent
        self._event_players: dict[_Cells, PlayerColumns] = {}
        self._parse_entry = cache(_parse_entry)
        self._parse_round = cache(codes.parse_round)

    def parse_row(self, line: int, cells: list[str], is_aligned: bool) -> ResultRow:
        number_cell, round_cell, best_of_cell, score_cell, minutes_cell, comment, winner_cell = (
            self._select_match(cells)
        )
        round_name, score_cell = self._parse_round(round_cell), score_cell.strip()
        if not is_aligned and (_is_possibly_truncated(score_cell) or not round_name):
            raise RejectedRowError(CELL_COUNT_REASON)
        if (event_cells := self._select_event(cells)) != self._event_cells:
            if event_cells not in self._events:
                self._events[event_cells] = self._parse_event(event_cells)
            self._event_cells, self._event = event_cells, self._events[event_cells]
            self._event_players.clear()
        event, match_date, has_advantage_set, event_repairs = self._event
        winner = self._parse_player(self._select_winner(cells), match_date)
        loser = self._parse_player(self._select_loser(cells), match_date)
        if not (winner.name and loser.name):
            raise RejectedRowError(MISSING_NAME_REASON, winner.name or loser.name)
        if (comment := comment.strip()) and _is_ending_comment(comment, score_cell):
            score_cell = f"{score_cell} {comment}"
        score = parse_final_score(score_cell, has_advantage_set=has_advantage_set)
        if score.error and _UNPLAYED_PATTERN.match(score_cell or comment):
            raise RejectedRowError("the match has no result", quote_value(score_cell or comment))
        if self._has_numbered_players and _is_won_by_player2(winner_cell.strip(), winner, loser):
            winner, loser = loser, winner
            swapped_score = parse_final_score(
                score_cell, is_loser_first=True, has_advantage_set=has_advantage_set
            )
            # Player 1's games come first, unless the score is valid only with the winner's first.
            if score.error != SET_COUNTS_ERROR and swapped_score.error in (None, SET_COUNTS_ERROR):
                score = swapped_score
        if not round_name and (round_cell := round_cell.strip()):
            self._record_repair(line, "unknown round: left blank", quote_value(round_cell))
        for reason, detail in event_repairs:
            self._record_repair(line, reason, detail)
        if score.error:
            self._record_repair(line, f"{score.error}: margin dropped", quote_value(score_cell))
        minutes = _parse_count(minutes_cell) if is_aligned else None
        serve_counts, serve_details = NO_SERVE_COUNTS, NO_SERVE_DETAILS
        if not is_aligned:
            self._record_repair(line, f"{CELL_COUNT_REASON}: counts dropped")
        elif any(serve_cells := self._select_serves(cells)):
            serve_counts = self._parse_serve_counts(line, serve_cells, score)
            serve_details = self._parse_serve_details(
                self._select_details(cells), serve_counts, score
            )
        return ResultRow(
            _intern_integer(line),
            event,
            match_date,
            _parse_count(number_cell),
            round_name,
            _parse_count(best_of_cell),
            score,
            winner,
            loser,
            serve_counts,
            minutes if minutes and minutes <= MAX_MINUTES else None,
            serve_details,
        )

    def _record_repair(self, line: int, reason: str, detail: str = "") -> None:
        self.repaired_rows.append(RowIssue(line, reason, detail))

    def _parse_serve_counts(self, line: int, cells: _Cells, score: FinalScore) -> ServeCounts:
        if score.outcome is not Outcome.WALKOVER:
            if serve_counts := build_serve_counts(map(_parse_count, cells), score):
                return serve_counts
            if any(stripped := list(map(str.strip, cells))):
                detail = quote_value(",".join(stripped))
                self._record_repair(line, "impossible serve counts: dropped", detail)
        return NO_SERVE_COUNTS

    def _parse_serve_details(
        self, cells: _Cells, counts: ServeCounts, score: FinalScore
    ) -> ServeDetails:
        if not (counts.winner_points and counts.loser_points and any(cells)):
            return NO_SERVE_DETAILS
        details = tuple(map(_parse_count, cells))
        return build_serve_details(details, counts.winner_points, counts.loser_points, score)

    def _parse_event(self, cells: _Cells) -> _ParsedEvent:
        id_cell, name_cell, level_cell, surface_cell, indoor_cell, date_cell = map(str.strip, cells)
        match_date, name = self._parse_date(date_cell), parse_text(name_cell)
        if match_date is None:
            raise RejectedRowError(INVALID_DATE_REASON, quote_value(date_cell))
        if id_parts := re.fullmatch(r"([0-9]{4})-0*(.+)", codes.parse_code(id_cell)):
            season, code = int(id_parts[1]), id_parts[2]
        else:
            season, code = get_season(match_date), ""
        if match_date.year > season + _MAX_POSTPONEMENT_YEARS:
            raise RejectedRowError("dated years after its season", f"{name} {season}, {match_date}")
        repairs = []
        if match_date.year < season - 1:
            detail = f"{name}, {match_date}"
            repairs.append(("from an earlier season: kept under its own date", detail))
            season = get_season(match_date)
        level, surface = codes.parse_level(level_cell, name), codes.parse_surface(surface_cell)
        if surface_cell and not surface:
            repairs.append(("unknown surface: left blank", quote_value(surface_cell)))
        if level_cell and not level:
            repairs.append(("unknown level: left blank", quote_value(level_cell)))
        indoor, tour = codes.parse_indoor(indoor_cell), codes.infer_event_tour(level_cell, id_cell)
        has_advantage_set = (
            season <= LAST_ADVANTAGE_SET_SEASON and find_named_event(name) != LAVER_CUP
        )
        event = EventColumns(season, code, name, level, surface, indoor, tour)
        return event, match_date, has_advantage_set, repairs

    def _parse_date(self, cell: str) -> date | None:
        if cell not in self._dates:
            try:
                self._dates |= parse_dates([cell])
            except InputError:
                # The cell is ambiguous: infer the field order from the whole column.
                column = (row.cells[0] for row in self._table.iterate_rows("tourney_date"))
                self._dates = parse_dates(dict.fromkeys(column))
        return self._dates[cell]

    def _parse_player(self, cells: _Cells, match_date: date) -> PlayerColumns:
        if player := self._event_players.get(cells):
            return player
        key, country, hand, height_cm = _parse_player_identity(cells[:5])
        code, name = key
        age_cell, rank_cell, points_cell, entry_cell = cells[5:]
        age_days = _parse_age_days(age_cell)
        rank, rank_points = _parse_count(rank_cell), _parse_count(points_cell)
        player = self._event_players[cells] = PlayerColumns(
            code,
            name,
            country,
            hand,
            height_cm,
            age_days and _intern_integer(match_date.toordinal() - age_days),
            rank if rank and rank <= _MAX_RANK else None,
            rank_points if rank_points is not None and rank_points <= _MAX_RANK_POINTS else None,
            self._parse_entry(entry_cell),
            key,
        )
        return player


def _build_side_selector(
    table: DataTable, sides: Iterable[str], suffixes: Sequence[str]
) -> Callable[[list[str]], _Cells]:
    return table.build_selector(*(f"{side}_{suffix}" for side in sides for suffix in suffixes))


def _parse_entry(cell: str) -> str | None:
    return codes.parse_code(cell)[:_MAX_ENTRY_LENGTH] or None


def _is_won_by_player2(cell: str, player1: PlayerColumns, player2: PlayerColumns) -> bool:
    winner = codes.parse_player_name(cell).casefold() or parse_count(cell)
    if winner not in (1, 2, player1.name.casefold(), player2.name.casefold()):
        raise RejectedRowError("the winner is neither player", quote_value(cell))
    return winner in (2, player2.name.casefold())


# Players and numbers repeat from one season's file to the next, so these caches outlive a file.
_parse_age_days = lru_cache(maxsize=_MAX_CACHE_SIZE)(codes.parse_age_days)
_parse_count = lru_cache(maxsize=_MAX_CACHE_SIZE)(parse_count)
_intern_integer = lru_cache(maxsize=_MAX_CACHE_SIZE)(int)


@lru_cache(maxsize=_MAX_CACHE_SIZE)
def _parse_player_identity(cells: _Cells) -> tuple[CodeAndName, str | None, str | None, int | None]:
    code, name, country, hand, height = map(str.strip, cells)
    return (
        (codes.parse_code(code), codes.parse_player_name(name)),
        codes.parse_country(country),
        codes.parse_hand(hand),
        codes.parse_height_cm(height),
    )


def _is_possibly_truncated(score_text: str) -> bool:
    """Return True unless the score is valid, and is complete or states how the match ended."""
    score = parse_final_score(score_text)
    has_end = score.sets_won > 1 or tokenize_score(score_text).ending
    return bool(score.error or not has_end)


def _is_ending_comment(comment: str, score_text: str) -> bool:
    """Return True for an early ending. Free text, as in `R. Nadal watched`, needs a short score."""
    if tokenize_score(comment).ending is None:
        return False
    score = parse_final_score(score_text)
    return len(comment.split()) == 1 or not (score.sets and score.outcome is Outcome.COMPLETED)
