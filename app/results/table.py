"""The derived parts of the `results` table: ids, comebacks and `result_summaries`."""

from collections.abc import Collection, Iterable
from datetime import date
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Insert, bindparam, case, func, select

from app.storage.tables.results import result_summaries, results
from models.domain.final_score import parse_final_score
from models.domain.results import Outcome, Result
from models.tennis.types import Tour

type IdRange = tuple[int, int]
"""The first and the last id, inclusive."""

SCOREBOARD_SOURCE = "scoreboard"
RESULT_COLUMNS = tuple(results.c[Result._fields])

_IS_COMPLETED = results.c.outcome == Outcome.COMPLETED.value
UPSET_PROBABILITY = case(
    (_IS_COMPLETED & (results.c.winner_probability < 0.5), results.c.winner_probability)
)
"""Null unless the underdog won a completed match."""
COMEBACK_SIZE = case(
    (results.c.sets_behind > 0, results.c.sets_behind * 100 + results.c.games_behind)
)
"""Orders comebacks by sets, then by games. Null unless the winner was a set behind."""

# From the highest bit, an id has: 1 for a scoreboard's result, the tour, `event_start`, an index.
_INDEX_BITS, _DATE_BITS = 23, 22
_TOUR_BIT = {Tour.WTA: 0, Tour.ATP: 1}


def get_id_range(
    tour: Tour, start: date = date.min, end: date = date.max, *, is_observed: bool = False
) -> IdRange:
    """Return the ids of the results whose `event_start` is from `start` to `end`."""
    prefix = (is_observed << 1 | _TOUR_BIT[tour]) << _DATE_BITS
    first_id = (prefix + start.toordinal()) << _INDEX_BITS
    return first_id, ((prefix + end.toordinal() + 1) << _INDEX_BITS) - 1


def get_start_range(result_id: int) -> IdRange:
    """Return the range of `get_id_range` for the single start date that contains `result_id`."""
    first_id = result_id >> _INDEX_BITS << _INDEX_BITS
    return first_id, first_id + (1 << _INDEX_BITS) - 1


def build_row(
    result_id: int,
    tour: Tour,
    result: Result,
    probability: float | None = None,
    match_id: str | None = None,
) -> tuple[Any, ...]:
    """Return the values of every column of `results`."""
    is_completed = result.outcome is Outcome.COMPLETED
    deficits = _compute_deficits(result.score) if is_completed else (None, None)
    return result_id, tour, *result, *deficits, probability, match_id


def delete_results(connection: Connection, id_ranges: Iterable[IdRange]) -> None:
    _execute_for_ranges(connection, results.delete().where(_is_in_range(results.c.id)), id_ranges)


def refresh_summaries(connection: Connection, id_ranges: Collection[IdRange]) -> None:
    """Recompute `result_summaries` for `id_ranges`, which must come from `get_id_range`."""
    deletion = result_summaries.delete().where(_is_in_range(result_summaries.c.first_id))
    _execute_for_ranges(connection, deletion, id_ranges)
    _execute_for_ranges(connection, _build_summary_insert(), id_ranges)


def _is_in_range(column: ColumnElement[int]) -> ColumnElement[bool]:
    return column.between(bindparam("min_id"), bindparam("max_id"))


def _execute_for_ranges(
    connection: Connection, statement: Executable, id_ranges: Iterable[IdRange]
) -> None:
    if parameters := [{"min_id": min_id, "max_id": max_id} for min_id, max_id in id_ranges]:
        connection.execute(statement, parameters)


@lru_cache(maxsize=50_000)
def _compute_deficits(score: str) -> tuple[int | None, int | None]:
    """Return the most sets and the most games by which the winner trailed at the end of a set."""
    sets = parse_final_score(score).sets
    if not sets:
        return None, None
    set_deficits = accumulate((1 if lost > won else -1 for won, lost in sets), initial=0)
    game_deficits = accumulate((lost - won for won, lost in sets), initial=0)
    return max(set_deficits), max(game_deficits)


@cache
def _build_summary_insert() -> Insert:
    def add_players(name: str) -> ColumnElement[int]:
        return results.c[f"winner_{name}"] + results.c[f"loser_{name}"]

    points = add_players("serve_points")
    breaks = add_players("break_points_faced") - add_players("break_points_saved")
    ratios = (
        (add_players("serve_won"), points),
        (add_players("aces"), points),
        (add_players("double_faults"), points),
        (breaks, add_players("serve_games")),
    )
    keys = results.c["tour", "event_id", "tournament", "date", "level", "surface"]
    query = (
        select(
            func.min(results.c.id),
            *keys,
            func.count(),
            func.count(UPSET_PROBABILITY),
            func.min(UPSET_PROBABILITY),
            func.count(COMEBACK_SIZE),
            func.max(COMEBACK_SIZE),
            *(
                func.sum(count).filter(other.is_not(None))
                for ratio in ratios
                for count, other in (ratio, ratio[::-1])
            ),
        )
        .where(_is_in_range(results.c.id))
        .group_by(results.c.event_start, *keys)
    )
    return result_summaries.insert().from_select(result_summaries.c.keys(), query)
