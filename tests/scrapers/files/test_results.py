"""Parsing the rows and cells of a results file."""

from dataclasses import replace
from datetime import date

import pytest

from models.domain.final_score import parse_final_score
from models.domain.results import Outcome
from models.errors import InputError
from models.tennis.types import Level, Surface
from scrapers.files.cells import parse_count, parse_dates
from scrapers.files.results import Publisher
from scrapers.files.serve_counts import NO_SERVE_COUNTS
from tests.support.results_files import (
    ARVO,
    CYRIL,
    MONDAY,
    SACKMANN_COLUMNS,
    SERVE_COUNTS,
    build_row,
    build_weekly_rows,
    format_csv,
    parse_csv,
)


def parse_single_row(**overrides):
    """Return the parsed row and the reasons for its repairs."""
    file = parse_csv(format_csv([build_row(**overrides)]))
    return file.rows[0], [issue.reason for issue in file.repaired_rows]


def test_both_publisher_layouts_parse_to_same_row():
    rows = [build_row(**SERVE_COUNTS, minutes=81, winner_rank_points=3100, winner_entry="WC")]
    tennismylife_file = parse_csv(format_csv(rows))
    sackmann_file = parse_csv(format_csv(rows, SACKMANN_COLUMNS))
    assert tennismylife_file.publisher is Publisher.TENNISMYLIFE
    assert sackmann_file.publisher is Publisher.SACKMANN
    [row] = tennismylife_file.rows
    event, winner = row.event, row.winner
    assert sackmann_file.rows == [replace(row, event=event._replace(indoor=None))]
    assert (event.name, event.level) == ("Northport", Level.TWO_FIFTY)
    assert (event.surface, event.indoor) == (Surface.CLAY, False)
    assert (row.match_date, row.round, row.minutes, row.line) == (MONDAY, "R32", 81, 2)
    assert (row.score.games, row.serve_counts) == ((12, 8), (60, 42, 64, 36))
    assert (winner.code, winner.name, winner.country) == ("Q001", ARVO.name, "EST")
    assert (winner.rank, winner.rank_points, winner.entry) == (11, 3100, "WC")
    assert abs(winner.birth_ordinal - ARVO.birth_date.toordinal()) <= 1


@pytest.mark.parametrize(
    ("cell", "expected_outcome", "expected_games"),
    [
        ("7-6(5) 6-7 6-0", Outcome.COMPLETED, (19, 13)),
        ("6-4 3-6 [10-8]", Outcome.COMPLETED, (10, 10)),
        ("6-4 3-6 10-6", Outcome.COMPLETED, (10, 10)),
        ("6-4 3-6 10-8", Outcome.COMPLETED, (19, 18)),
        ("4-3(5) 4-1 4-2", Outcome.COMPLETED, (12, 6)),
        ("6-4 3-6 6-7(7) 7-6(3) 70-68", Outcome.COMPLETED, (92, 91)),
        ("2-6 1-4 RET", Outcome.RETIRED, (3, 10)),
        ("6-1 2-0 RET+H64", Outcome.RETIRED, (8, 1)),
        ("6-3 1-0 Def.", Outcome.RETIRED, (7, 3)),
        ("6-3 2-2 WEA", Outcome.RETIRED, (8, 5)),
        ("6-3 4-4 Played and unfinished", Outcome.RETIRED, (10, 7)),
        ("3-6 7-5", Outcome.RETIRED, (10, 11)),
        ("W/O", Outcome.WALKOVER, (None, None)),
    ],
)
def test_valid_score_parses_to_outcome_and_games(cell, expected_outcome, expected_games):
    score = parse_final_score(cell)
    assert (score.outcome, score.games, score.error) == (expected_outcome, expected_games, None)


@pytest.mark.parametrize(
    ("cell", "expected_error"),
    [
        ("7-5(4) 6-1", "impossible score"),
        ("4-6 4-6", "impossible score"),
        ("9-2 6-1", "impossible score"),
        ("04-Jun", "unreadable score"),
        ("2025-06-04", "unreadable score"),
        ("NA-6 6-1", "unreadable score"),
        ("", "no score"),
    ],
)
def test_row_with_invalid_score_is_accepted_without_games(cell, expected_error):
    row, reasons = parse_single_row(score=cell)
    assert (row.winner.name, row.score.games) == (ARVO.name, (None, None))
    assert reasons == [f"{expected_error}: margin dropped"]


@pytest.mark.parametrize(
    "invalid_cells",
    [{"w_1stWon": 41}, {"l_2ndWon": 27}, {"w_svpt": 0}, {"l_svpt": "2s"}, {"w_svpt": "-35.9%"}],
)
def test_row_with_invalid_serve_counts_is_accepted_without_counts(invalid_cells):
    row, reasons = parse_single_row(**SERVE_COUNTS | invalid_cells)
    assert (row.serve_counts, row.score.games) == (NO_SERVE_COUNTS, (12, 8))
    assert reasons == ["impossible serve counts: dropped"]


def test_out_of_range_height_age_and_minutes_parse_to_none():
    row, _ = parse_single_row(
        winner_ht=0, loser_ht=19970520, winner_age=2004.5, winner_seed="Q", minutes=0
    )
    assert (row.winner.height_cm, row.loser.height_cm) == (None, None)
    assert (row.winner.birth_ordinal, row.minutes) == (None, None)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("PM", Level.MASTERS), ("50+H", Level.ITF), ("CC", Level.ITF), ("A", Level.TOUR), ("", None)],
)
def test_level_code_parses_to_level(cell, expected):
    row, _ = parse_single_row(tourney_level=cell)
    assert row.event.level is expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Round of 16", "R16"),
        ("last 32", "R32"),
        ("Semi-finals", "SF"),
        ("Third Place", "BR"),
        ("2nd Round Qualifying", "Q2"),
        ("Q-R3", "Q3"),
        ("Qualifying", "Q1"),
    ],
)
def test_round_in_words_parses_to_code(cell, expected):
    row, reasons = parse_single_row(round=cell)
    assert (row.round, reasons) == (expected, [])


def test_unknown_round_is_reported():
    row, reasons = parse_single_row(round="Day 3")
    assert (row.round, reasons) == ("", ["unknown round: left blank"])


def test_comment_column_marks_walkover():
    [row] = parse_csv("Date,Winner,Loser,Score,Comment\n2025-03-03,Ash,Brook,,Walkover").rows
    assert row.score.outcome is Outcome.WALKOVER


def test_nonstandard_codes_are_normalized_without_repair_issue():
    row, reasons = parse_single_row(
        surface="clay", indoor="0", round="Final", tourney_id="2025-0301"
    )
    assert (row.event.surface, row.event.indoor) == (Surface.CLAY, False)
    assert (row.round, row.event.code, reasons) == ("F", "301", [])


@pytest.mark.parametrize(
    ("invalid_cells", "expected_reason"),
    [
        ({"tourney_date": "20251340"}, "unreadable date"),
        ({"loser_name": "-"}, "a player has no name"),
        ({"tourney_date": "20520303"}, "dated years after its season"),
    ],
)
def test_invalid_row_is_rejected_with_line_number(invalid_cells, expected_reason):
    file = parse_csv(format_csv([build_row(), build_row(CYRIL, **invalid_cells)]))
    [issue] = file.rejected_rows
    assert (len(file.rows), issue.line, issue.reason) == (1, 3, expected_reason)


def test_row_with_too_few_cells_is_accepted_only_if_score_is_valid():
    header, line = format_csv([build_row(**SERVE_COUNTS)]).splitlines()
    file = parse_csv("\n".join([header, line.rsplit(",", 3)[0], line[:60], ""]))
    assert [row.serve_counts for row in file.rows] == [NO_SERVE_COUNTS]
    [issue] = file.rejected_rows
    assert (issue.line, issue.reason) == (3, "too few or too many cells")


def test_row_dated_before_its_season_is_assigned_to_season_of_its_date():
    row, reasons = parse_single_row(match_date=date(2008, 1, 7), tourney_id="2024-2205")
    assert (row.match_date.year, row.event.season) == (2008, 2008)
    assert reasons == ["from an earlier season: kept under its own date"]


def test_header_spliced_with_first_rows_is_repaired():
    text = format_csv(build_weekly_rows(4))
    header, first, second, *remaining = text.splitlines(keepends=True)
    fragments = header[:200], first, second[:50], header[200:], second[50:], *remaining
    file = parse_csv("".join(fragments))
    assert file.rows == parse_csv(text).rows
    [issue] = file.repaired_rows
    assert issue.reason == "header spliced with the first rows: repaired"


def test_missing_required_column_is_named_in_error():
    with pytest.raises(InputError, match="the column score is missing"):
        parse_csv(format_csv([build_row()]).replace(",score,", ",result,"))


@pytest.mark.parametrize(
    "cell", ["20250314", "20250314.0", "2025-03-14 00:00:00", "14.03.25", "14 Mar 25", "45730"]
)
def test_spreadsheet_date_formats_parse_to_same_date(cell):
    assert parse_dates([cell]) == {cell: date(2025, 3, 14)}


def test_date_field_order_is_inferred_from_column_or_raises():
    assert parse_dates(["03/04/2025", "14/04/2025"])["03/04/2025"] == date(2025, 4, 3)
    assert parse_dates(["03/04/2025", "04/14/2025"])["03/04/2025"] == date(2025, 3, 4)
    with pytest.raises(InputError, match="may be 2025-04-03 or 2025-03-04"):
        parse_dates(["03/04/2025"])


@pytest.mark.parametrize("cell", ["3100", "3,100", "3.100", "3 100", "3100.0", "3.1e3"])
def test_spreadsheet_integer_formats_parse_to_same_count(cell):
    assert parse_count(cell) == 3100


def test_free_text_comment_does_not_turn_complete_score_into_retirement():
    text = "Date,Winner,Loser,Score,Comment\n2025-03-03,Ash,Brook,6-4 6-4,R. Nadal watched"
    [row] = parse_csv(text).rows
    assert row.score.outcome is Outcome.COMPLETED


def test_score_split_by_unquoted_commas_is_rejected():
    text = "Date,Round,Winner,Loser,Score\n2025-03-03,F,Ash,Brook,6-4, 3-6, 6-2\n"
    file = parse_csv(text + "2025-03-02,SF,Ash,Cliff,6-4 6-4")
    assert [issue.reason for issue in file.rejected_rows] == ["too few or too many cells"]


@pytest.mark.parametrize(
    "cells",
    [SERVE_COUNTS | {"w_ace": 3}, {"w_svpt": 1, "round": "?", "surface": "?"}, {"round": ""}],
)
def test_cells_padded_with_spaces_parse_to_same_rows_and_issues(cells):
    text = format_csv([build_row(**cells)])
    assert parse_csv(text.replace(",", " , ")) == parse_csv(text)
