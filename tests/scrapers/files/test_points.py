from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.tennis.types import Tour
from scrapers.files.points import MAX_POINTS, read_points_file

HEADER = "pbp_id,date,tny_name,tour,draw,server1,server2,winner,pbp,score,adf_flag,wh_minutes"
LOVE_SET = "SSSS;RRRR;SASA;RDRD;SSSS;RRRR"
TWO_LOVE_SETS = f"{LOVE_SET}.{LOVE_SET}"
TWELVE_HOLDS = ";".join(["SSSS"] * 12)


def build_row(points=TWO_LOVE_SETS, date_text="28 Jul 11", tour="WTA", name2="Bea Brook", winner=1):
    return f"1,{date_text},Lakeside Open,{tour},Main,Ann Ash,{name2},{winner},{points},6-0 6-0,1,40"


@pytest.fixture(scope="module")
def parse_lines(tmp_path_factory):
    path = tmp_path_factory.mktemp("points") / "points.csv"

    def write_and_read(*lines):
        path.write_text("\n".join(lines), encoding="utf-8")
        return read_points_file(path)

    return write_and_read


def test_valid_row_is_parsed_into_match(parse_lines):
    (match,) = parse_lines(HEADER, build_row()).matches
    assert (match.row_number, match.date, match.tour) == (1, date(2011, 7, 28), Tour.WTA)
    assert (match.names, match.winner) == (("Ann Ash", "Bea Brook"), 1)
    assert match.format.name == "Best of 3"
    assert match.point_winners == [1] * 48


def test_tiebreak_points_follow_alternating_server(parse_lines):
    tiebreak_then_love_set = f"{TWELVE_HOLDS};R/SS/RR/SS.{LOVE_SET}"
    (match,) = parse_lines(HEADER, build_row(tiebreak_then_love_set, winner=2)).matches
    assert match.point_winners[48:] == [2] * 31


@pytest.mark.parametrize(
    ("points", "expected_name"),
    [
        (f"{TWO_LOVE_SETS}.{LOVE_SET}", "Best of 5, final tiebreak to 10"),
        (
            f"{LOVE_SET}.RRRR;SSSS;RRRR;SSSS;RRRR;SSSS.{TWELVE_HOLDS};SSSS;RRRR",
            "Best of 3, advantage final set",
        ),
    ],
)
def test_format_is_inferred_from_points(parse_lines, points, expected_name):
    assert parse_lines(HEADER, build_row(points)).matches[0].format.name == expected_name


@pytest.mark.parametrize(
    ("invalid_row", "expected_reason"),
    [
        (build_row(LOVE_SET), "not a complete match"),
        (build_row(f"{TWO_LOVE_SETS};SS"), "not a complete match"),
        (build_row(TWO_LOVE_SETS.replace("SSSS;R", "SSS;SR")), "not a complete match"),
        (build_row("SSXS"), "unreadable points"),
        (build_row(""), "unreadable points"),
        (build_row("SR" * MAX_POINTS), "more than 1,500 points"),
        (build_row(winner=2), "winner contradicts pbp"),
        (build_row(date_text="soon"), "unreadable date"),
        (build_row(tour="PGA"), "unknown tour"),
        (build_row(name2=""), "has no name"),
        (build_row() + ",1,2", "cells"),
        (build_row(), "duplicate match"),
    ],
)
def test_invalid_row_is_rejected_without_renumbering_others(
    parse_lines, invalid_row, expected_reason
):
    points_file = parse_lines(HEADER, build_row(), invalid_row, build_row(name2="Cleo Cole"))
    assert [match.row_number for match in points_file.matches] == [1, 3]
    (issue,) = points_file.rejected_rows
    assert issue.line == 3
    assert expected_reason in issue.reason


@pytest.mark.parametrize(
    "lines",
    [
        ["Points of 2011", "", HEADER, "", build_row(), ",,,,,,,,,,,"],
        [HEADER.upper(), build_row(TWO_LOVE_SETS.lower(), tour="wta")],
        [HEADER.replace(",", "\t"), build_row().replace(",", "\t")],
        [HEADER.replace(",", ";"), ";".join(f'"{cell}"' for cell in build_row().split(","))],
        [HEADER, build_row(date_text="2011-07-28")],
        [HEADER, build_row(date_text="28-Jul-11")],
    ],
)
def test_csv_dialects_and_date_formats_give_same_result(parse_lines, lines):
    assert parse_lines(*lines) == parse_lines(HEADER, build_row())


def test_missing_column_error_names_file_and_column(parse_lines):
    with pytest.raises(InputError, match=r"points\.csv.*no column .*pbp"):
        parse_lines("date,server1,server2,tour", "28 Jul 11,Ann Ash,Bea Brook,WTA")


@given(st.integers(0, 250), st.integers(0, 8), st.text(max_size=12) | st.text('SR;./,"\n\0'))
def test_corrupted_file_gives_complete_matches_or_input_error(
    parse_lines, offset, deleted_length, inserted_text
):
    text = f"{HEADER}\n{build_row()}"
    try:
        points_file = parse_lines(text[:offset] + inserted_text + text[offset + deleted_length :])
    except InputError:
        return
    for match in points_file.matches:
        assert match.point_winners[-1] == match.winner
