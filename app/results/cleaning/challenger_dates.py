"""Correct the dates of TennisMyLife's Challengers, so that no result counts before it was played.

The publisher dates most of those up to 2024 by their last day, and gives some the date of another
event in the same city. Jeff Sackmann's files have the start dates.
"""

import csv
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from app.results.cleaning.candidates import CandidateResult, IssueCallback
from app.results.cleaning.draws import MAX_EVENT_DAYS, EventDraw
from models.tennis.types import Level
from scrapers.files.results import Publisher

_LAST_DAY_SEASONS = range(2010, 2025)
_SATURDAY = 5
_EXCEPTIONS_PATH = Path(__file__).with_suffix(".csv")
"""The events that did not start in the week that `_get_known_start_date` would otherwise infer."""


def correct_challenger_dates(results: list[CandidateResult], on_repair: IssueCallback) -> None:
    """Move each misdated main draw and its rows. Duplicate draws must already be merged."""
    results_by_draw: defaultdict[EventDraw, list[CandidateResult]] = defaultdict(list)
    _assign_copies(results)
    for result in results:
        if result.draw.level is Level.CHALLENGER and not result.draw.is_qualifying:
            results_by_draw[result.draw].append(result)
    for draw, draw_results in results_by_draw.items():
        listed = [result for result in draw_results if result.publisher is Publisher.TENNISMYLIFE]
        # Rows with several dates are dated by match day, and so are correct.
        if {result.row.match_date for result in listed} != {draw.start_date}:
            continue
        second_dates = [
            result.row.match_date
            for result in draw_results
            if result.publisher is Publisher.SACKMANN and result.row.event.code
        ]
        is_confirmed = 2 * len(second_dates) > len(listed)
        start_date = min(second_dates) if is_confirmed else _get_known_start_date(draw)
        if start_date != draw.start_date:
            on_repair(listed[0], "Challenger's date corrected")
            _move_draw(draw, listed, start_date)


def _assign_copies(results: list[CandidateResult]) -> None:
    """Move each row without an event code to the draw of TennisMyLife's row of the same date.

    Such a copy is no evidence of the date, and cannot separate events with equal names and dates.
    """

    def get_key(result: CandidateResult) -> tuple[object, ...]:
        return result.winner, result.loser, result.row.score.sets, result.row.match_date

    if copies := [result for result in results if not result.row.event.code]:
        draw_by_key = {
            get_key(result): result.draw
            for result in results
            if result.publisher is Publisher.TENNISMYLIFE and result.draw.level is Level.CHALLENGER
        }
        for copy in copies:
            copy.draw = draw_by_key.get(get_key(copy), copy.draw)


def _get_known_start_date(draw: EventDraw) -> date:
    event, listed_date = draw.rows[0].event, draw.start_date
    if start_date := _load_exceptions().get((event.code, listed_date)):
        return start_date
    if listed_date.year in _LAST_DAY_SEASONS and listed_date.weekday() >= _SATURDAY:
        return listed_date - timedelta(days=listed_date.weekday())
    return listed_date


def _move_draw(draw: EventDraw, results: list[CandidateResult], start_date: date) -> None:
    """The rows have the rankings of the listed date, which a distant start date invalidates."""
    has_valid_ranks = abs((start_date - draw.start_date).days) <= MAX_EVENT_DAYS
    draw.start_date = start_date
    for result in results:
        result.row = row = replace(result.row, match_date=start_date)
        if not has_valid_ranks:
            result.row = replace(
                row,
                winner=replace(row.winner, rank=None, rank_points=None),
                loser=replace(row.loser, rank=None, rank_points=None),
            )


@cache
def _load_exceptions() -> dict[tuple[str, date], date]:
    """Return start dates by event code and listed date, so a publisher's fix takes precedence."""
    rows = csv.DictReader(_EXCEPTIONS_PATH.read_text(encoding="utf-8").splitlines())
    return {
        (row["code"], date.fromisoformat(row["listed_date"])): date.fromisoformat(row["start_date"])
        for row in rows
    }
