"""Group result rows into events and draws, each with one id, start date, level and surface."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from operator import attrgetter

from app.results.cleaning.similarity import get_name_key
from models.events.rules import QUALIFYING_ROUNDS
from models.tennis.types import Level, Surface, Tour
from scrapers.files.results import EventColumns, ResultRow

# Longer than a Grand Slam with its qualifying. Rows further apart belong to different events.
MAX_EVENT_DAYS = 21

_MIN_DAYS_BETWEEN_EVENTS = 5
_NON_ELIMINATION_ROUNDS = ("", "RR", "BR", *QUALIFYING_ROUNDS)
# A smaller group of rows may be part of another event that has the same name and dates.
_MIN_EVENT_ROWS = 3
_MISFILED_ROW_WINDOW_DAYS = 14
# Known publisher errors, by tour, season and event name key.
_SURFACE_OVERRIDES = {(Tour.ATP, 2025, "santiago"): Surface.CLAY}

_get_match_date: Callable[[ResultRow], date] = attrgetter("match_date")

type _RowGroup = list[ResultRow]
type _GroupsByEvent = defaultdict[tuple[int, str], list[_RowGroup]]


@dataclass(eq=False, slots=True)
class EventDraw:
    """The main draw or the qualifying draw of one event."""

    event_id: str
    name: str
    is_qualifying: bool
    start_date: date
    level: Level
    surface: Surface | None
    indoor: bool | None
    is_surface_corrected: bool
    rows: list[ResultRow]


def group_into_draws(rows: Iterable[ResultRow], tour: Tour) -> list[EventDraw]:
    """Group the rows of one publisher. Earlier rows take precedence for an event's attributes."""
    rows_by_event: defaultdict[tuple[int, str, str], _RowGroup] = defaultdict(list)
    for event, adjacent_rows in groupby(rows, attrgetter("event")):
        rows_by_event[event.season, event.code, get_name_key(event.name)] += adjacent_rows
    groups_by_code: _GroupsByEvent = defaultdict(list)
    for (season, code, name_key), event_rows in rows_by_event.items():
        groups_by_code[season, code or name_key] += _split_by_date(event_rows)
    _reassign_misfiled_rows(groups_by_code)
    draws = []
    for (season, code), groups in groups_by_code.items():
        event_id = re.sub(r"[^a-z0-9]+", "-", f"{tour}-{season}-{code}".lower())
        for index, event_rows in enumerate(_merge_into_events(groups)):
            suffix = f"-{_get_start_date(event_rows):%m%d}" if index else ""
            draws += _build_draws(event_id + suffix, event_rows, tour)
    return draws


def _get_start_date(rows: _RowGroup) -> date:
    return min(map(_get_match_date, rows))


def _split_by_date(rows: _RowGroup) -> list[_RowGroup]:
    """Split `rows` into chronological groups that each span at most MAX_EVENT_DAYS.

    Rows without an event code are also split where the same venue starts another event.
    """
    rows_by_date: defaultdict[date, _RowGroup] = defaultdict(list)
    for match_date, adjacent_rows in groupby(rows, _get_match_date):
        rows_by_date[match_date] += adjacent_rows
    if len(rows_by_date) == 1:
        return list(rows_by_date.values())
    group_by_date: dict[date, _RowGroup] = {}
    groups: list[_RowGroup] = []
    group_start_date = date.min
    earlier_rows: _RowGroup = []
    for match_date, day_rows in sorted(rows_by_date.items()):
        elapsed_days = (match_date - group_start_date).days
        if elapsed_days > MAX_EVENT_DAYS or (
            elapsed_days >= _MIN_DAYS_BETWEEN_EVENTS
            and not day_rows[0].event.code
            and _is_start_of_next_event(day_rows, earlier_rows)
        ):
            group_start_date, earlier_rows = match_date, []
            groups.append([])
        earlier_rows += day_rows
        group_by_date[match_date] = groups[-1]
    for row in rows:
        group_by_date[row.match_date].append(row)
    return groups


def _is_start_of_next_event(day_rows: _RowGroup, earlier_rows: _RowGroup) -> bool:
    """Return True if a new knockout match follows the final or has an eliminated player."""
    played_rows = [row for row in earlier_rows if row.round not in _NON_ELIMINATION_ROUNDS]
    is_over = any(row.round == "F" for row in played_rows)
    eliminated_names = {row.loser.name for row in played_rows}
    # Another file may list a match again, under another date and with other spellings.
    loser_by_score = {(row.round, row.score.sets): row.loser.name for row in played_rows}
    return any(
        (is_over or not eliminated_names.isdisjoint((row.winner.name, row.loser.name)))
        and loser_by_score.get((row.round, row.score.sets), row.winner.name) == row.winner.name
        for row in day_rows
        if row.round not in _NON_ELIMINATION_ROUNDS
    )


def _reassign_misfiled_rows(groups_by_code: _GroupsByEvent) -> None:
    """Move isolated rows with the wrong event code to the event that has their name and dates."""
    groups_by_name: _GroupsByEvent = defaultdict(list)
    for (season, _), groups in groups_by_code.items():
        for group in groups:
            groups_by_name[season, get_name_key(group[0].event.name)].append(group)
    for (season, _), groups in groups_by_code.items():
        if len(groups) <= 1 or not groups[0][0].event.code:
            continue
        for small_group in [group for group in groups if len(group) < _MIN_EVENT_ROWS]:
            first_row = small_group[0]
            for target in groups_by_name[season, get_name_key(first_row.event.name)]:
                if len(target) < _MIN_EVENT_ROWS:
                    continue
                gap_days = abs((_get_start_date(target) - first_row.match_date).days)
                if gap_days < _MISFILED_ROW_WINDOW_DAYS:
                    target += small_group
                    groups.remove(small_group)
                    break


def _merge_into_events(groups: list[_RowGroup]) -> list[_RowGroup]:
    """Merge groups that share an event code, ignoring their names. Team ties stay separate."""
    if groups and groups[0][0].event.level is Level.TEAM:
        return sorted(groups, key=_get_start_date)
    return _split_by_date([row for group in groups for row in group])


def _build_draws(event_id: str, rows: _RowGroup, tour: Tour) -> list[EventDraw]:
    main_rows = [row for row in rows if row.round not in QUALIFYING_ROUNDS]
    qualifying_rows = [row for row in rows if row.round in QUALIFYING_ROUNDS]
    main_columns, qualifying_columns = map(_rank_event_columns, (main_rows, qualifying_rows))
    event_columns = main_columns + qualifying_columns
    primary = event_columns[0]
    levels = [columns.level for columns in event_columns if columns.level]
    level = next((level for level in levels if level is not Level.TOUR), Level.TOUR)
    surface_override = _SURFACE_OVERRIDES.get((tour, primary.season, get_name_key(primary.name)))
    draws = []
    for is_qualifying, draw_rows in (False, main_rows), (True, qualifying_rows):
        if draw_rows:
            draw_columns = qualifying_columns + main_columns if is_qualifying else event_columns
            surface = _get_first_non_null(columns.surface for columns in draw_columns)
            draws.append(
                EventDraw(
                    event_id=event_id,
                    name=primary.name or "Unnamed event",
                    is_qualifying=is_qualifying,
                    start_date=_get_start_date(draw_rows),
                    level=level,
                    surface=surface_override or surface,
                    indoor=_get_first_non_null(columns.indoor for columns in draw_columns),
                    is_surface_corrected=surface_override not in (None, surface),
                    rows=draw_rows,
                )
            )
    return draws


def _rank_event_columns(rows: _RowGroup) -> list[EventColumns]:
    """Return the distinct event columns in row order, with those in under 20% of `rows` last."""
    counts = Counter([row.event for row in rows])
    return sorted(counts, key=lambda columns: counts[columns] * 5 < len(rows))


def _get_first_non_null[T](values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)
