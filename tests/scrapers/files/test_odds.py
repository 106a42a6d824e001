import io
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from models.errors import InputError
from models.markets.book import build_bookmaker_book
from models.tennis.types import Tour
from scrapers.files.odds import HistoricalOdds, find_missing_odds_columns, parse_odds_table
from scrapers.files.table import parse_table

PLAIN_HEADER = "date,player1,player2,odds1,odds2"
PLAIN_ROW = "2025-03-14,Zoller,Arden,1.5,2.75"
PLAIN_CSV = f"{PLAIN_HEADER}\n{PLAIN_ROW}\n2025-03-15,Arden,Moss,1.8,2.1\n"
SEASON_HEADER = "WTA,Location,Tournament,Date,Winner,Loser,Comment,B365W,B365L,PSW,PSL,MaxW,MaxL"


def parse_odds_csv(text):
    return parse_odds_table(parse_table("odds.csv", text.encode()))


def build_season_row(match_date, winner="Zoller A.", comment="Completed", pinnacle=(1.52, 2.7)):
    odds = [1.45, 2.6, *pinnacle, 1.6, 2.9]
    return [7, "Northport", "Harbour Open", match_date, winner, "Arden B.", comment, *odds]


def parse_season_workbook(*rows):
    workbook, output = Workbook(), io.BytesIO()
    for row in (SEASON_HEADER.split(","), *rows):
        workbook.active.append(row)
    workbook.save(output)
    return parse_odds_table(parse_table("2025.xlsx", output.getvalue()))


def test_players_are_sorted_alphabetically_with_their_odds():
    expected = HistoricalOdds(date(2025, 3, 14), None, ("Arden", "Zoller"), (2.75, 1.5), "unnamed")
    assert parse_odds_csv(PLAIN_CSV).odds[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        "\ufeffMy odds\n\n" + PLAIN_CSV.replace("\n", "\r\n\r\n"),
        PLAIN_CSV.replace(PLAIN_HEADER, "Date,Player 1,Player 2,Odds 1,Odds 2"),
        PLAIN_CSV.replace("2025-03-14", "14/03/2025").replace("2025-03-15", "15/03/2025"),
        PLAIN_CSV.replace(PLAIN_HEADER, "Date,Winner,Loser,Winner odds,Loser odds"),
        PLAIN_CSV.replace("1.5,2.75", "1/2,7/4"),
        PLAIN_CSV.replace("1.5,2.75", "-200,175"),
    ],
)
def test_equivalent_file_parses_to_same_odds(text):
    assert parse_odds_csv(text).odds == parse_odds_csv(PLAIN_CSV).odds


def test_american_odds_with_thousands_separator_parse():
    [row] = parse_odds_csv(f'{PLAIN_HEADER}\n2025-01-22,Arden,Zoller,"-1,200",+750').odds
    assert row.odds == pytest.approx((1 + 1 / 12, 8.5))


def test_table_with_both_tours_gives_each_row_its_tour():
    file = parse_odds_csv(
        "ATP,WTA,Date,Winner,Loser,PSW,PSL\n"
        "5,,2025-01-26,Sinner J.,Zverev A.,1.38,3.3\n"
        ",5,2025-01-25,Keys M.,Sabalenka A.,3.6,1.33\n"
    )
    assert [row.tour for row in file.odds] == [Tour.ATP, Tour.WTA]


def test_ambiguous_date_raises_input_error():
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        parse_odds_csv(f"{PLAIN_HEADER}\n03/04/2025,Zoller,Arden,1.5,2.75\n")


@pytest.mark.parametrize(
    ("row", "expected_reason"),
    [
        ("invalid,Zoller,Arden,1.5,2.75", "date"),
        ("2025-03-16,,Arden,1.5,2.75", "name"),
        ("2025-03-16,Zoller,Arden,1,5,2,75", "cells"),
        ("2025-03-16,Zoller,Arden,0.6,0.4", "odds"),
        ("2025-03-16,Zoller,Arden,15,2.75", "odds"),
    ],
)
def test_invalid_row_is_rejected_with_line_number_and_other_rows_parse(row, expected_reason):
    file = parse_odds_csv(f"{PLAIN_CSV}{row}\n")
    [issue] = file.rejected_rows
    assert (file.row_count, len(file.odds), issue.line) == (3, 2, 4)
    assert expected_reason in issue.reason


def test_season_file_uses_sharpest_valid_odds_and_repairs_dates():
    file = parse_season_workbook(
        build_season_row(date(2025, 3, 10)),
        build_season_row(date(2025, 3, 11), "Abel C.", pinnacle=("2.,3", "-")),
        build_season_row(None, "Moss D.", "Rrtired", pinnacle=(1, 9)),
        build_season_row(date(2025, 5, 12), "Nye E."),
        build_season_row(date(2025, 3, 13), "Orr F.", "Walkoer"),
    )
    assert file.odds[:2] == [
        (date(2025, 3, 10), Tour.WTA, ("Arden B.", "Zoller A."), (2.7, 1.52), "Pinnacle"),
        (date(2025, 3, 11), Tour.WTA, ("Abel C.", "Arden B."), (1.45, 2.6), "Bet365"),
    ]
    assert [row.date for row in file.odds[2:]] == [date(2025, 3, 11)] * 2
    assert [issue.line for issue in file.repaired_rows] == [4, 5]
    [issue] = file.rejected_rows
    assert (issue.line, issue.reason) == (6, "the match was not played")


def test_table_with_half_of_an_odds_pair_lacks_the_other_column():
    table = parse_table("a.csv", b"Date,Winner,Loser,B365W\n2025-03-14,Zoller,Arden,1.5\n")
    assert find_missing_odds_columns(table) == ["B365L"]


ARBITRARY_CELLS = st.one_of(
    st.sampled_from(
        ["2025-03-14", "14/03/25", "1.5", "2.75", "-200", "6/4", "Moss", "Walkover", ""]
    ),
    st.text(max_size=12),
    st.text("0123456789+-/.e", max_size=25),
    st.dates().map(str),
)
VALID_CELLS_BY_HEADER = {
    PLAIN_HEADER: PLAIN_ROW.split(","),
    SEASON_HEADER: list(map(str, build_season_row("2025-03-14"))),
}


@given(st.sampled_from(list(VALID_CELLS_BY_HEADER)), st.data())
def test_arbitrary_cells_give_valid_odds_or_input_error(header, data):
    rows = [list(VALID_CELLS_BY_HEADER[header]) for _ in range(4)]
    replacements = st.tuples(st.integers(0, 3), st.integers(0, len(rows[0]) - 1), ARBITRARY_CELLS)
    for row_index, column_index, cell in data.draw(st.lists(replacements, max_size=8)):
        rows[row_index][column_index] = cell
    with suppress(InputError):
        file = parse_odds_csv("\n".join([header, *map(",".join, rows)]))
        assert len(file.odds) + len(file.rejected_rows) == file.row_count
        assert all(0 < build_bookmaker_book(*row.odds).probability < 1 for row in file.odds)
