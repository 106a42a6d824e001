import pytest

from models.domain.results import Outcome
from models.tennis.types import Surface, Tour
from scrapers.files.codes import parse_round, parse_surface, parse_tour
from scrapers.files.results import parse_results
from scrapers.files.table import parse_table_text


def parse_rows(*rows):
    """Each of `rows` has the cells `Winner`, `Score` and `Comment`."""
    lines = [f"2024-03-01,Ann Lee,Eva Roe,{row}\n" for row in rows]
    text = "".join(("Date,Player 1,Player 2,Winner,Score,Comment\n", *lines))
    return parse_results(parse_table_text("results.csv", text))


@pytest.mark.parametrize("cells", ["1,2-0,", "1,3-2,", "2,1-2,", "2,2-1,"])
def test_set_counts_are_a_completed_match_without_games(cells):
    file = parse_rows(cells)
    assert (file.rows[0].score.outcome, file.rows[0].score.sets) == (Outcome.COMPLETED, ())
    assert file.repaired_rows[0].reason == "set counts instead of games: margin dropped"


@pytest.mark.parametrize("ending", ["ret.", "inj.", "conceded", "Aufg."])
def test_retirement_marker_keeps_the_games(ending):
    assert parse_rows(f"1,2-0 {ending},").rows[0].score.text == "2-0 RET"


@pytest.mark.parametrize("cells", ["1,Cancelled,", "1,(postponed),", "1,bye,", "1,,Not played"])
def test_unplayed_match_is_rejected(cells):
    file = parse_rows("1,6-4 6-4,Suspended overnight", cells)
    assert [row.score.text for row in file.rows] == ["6-4 6-4"]
    assert [issue.reason for issue in file.rejected_rows] == ["the match has no result"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Q-Final", "QF"),
        ("Q.F.", "QF"),
        ("½ Final", "SF"),
        ("8th Final", "R16"),
        ("Final 16", "R16"),
        ("Women's Final", "F"),
        ("Qual. Final", "Q1"),
        ("Quali R2", "Q2"),
    ],
)
def test_abbreviated_round_gives_its_code(cell, expected):
    assert parse_round(cell) == expected


def test_surface_and_tour_in_words_are_parsed():
    assert (parse_surface("Red Clay"), parse_surface("Hard (i)")) == (Surface.CLAY, Surface.HARD)
    assert (parse_tour("Men's"), parse_tour("Female")) == (Tour.ATP, Tour.WTA)
