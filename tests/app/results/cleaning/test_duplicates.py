"""Distinguishing a rematch from a duplicate in files without event ids."""

import pytest

from app.results.cleaning.steps import clean_results
from models.tennis.types import Tour
from tests.support.results_files import build_row, format_csv, parse_csv

HEADER = "Tournament,Date,Round,Winner,Loser,Score"
ARVO_WINS, BRUNO_WINS = "Arvo Quillow,Bruno Zarnet", "Bruno Zarnet,Arvo Quillow"


def clean_lines(*lines, published_rows=()):
    files = [parse_csv("\n".join((HEADER, *lines))), parse_csv(format_csv(published_rows))]
    return clean_results(Tour.ATP, files).results


@pytest.mark.parametrize(
    ("rounds", "expected_rounds"),
    [(("Round Robin", "The Final"), ["RR", "F"]), (("Day 1", "Day 7"), ["", ""])],
)
def test_two_meetings_in_one_event_are_two_results(rounds, expected_rounds):
    results = clean_lines(
        f"Tour Finals,2018-11-12,{rounds[0]},{ARVO_WINS},6-4 6-1",
        f"Tour Finals,2018-11-12,{rounds[1]},{BRUNO_WINS},6-4 6-3",
    )
    assert [result.round for result in results] == expected_rounds


@pytest.mark.parametrize(
    "second_match",
    [f"F,{BRUNO_WINS},6-3 6-2", f"F,{BRUNO_WINS},6-4 6-4", f"QF,{ARVO_WINS},6-1 6-1"],
)
def test_same_pair_at_same_venue_a_week_later_is_another_event(second_match):
    first, second = clean_lines(
        f"Monastir,2026-03-02,F,{ARVO_WINS},6-4 6-4", f"Monastir,2026-03-09,{second_match}"
    )
    assert first.event_id != second.event_id


def test_published_final_dated_by_its_match_day_is_a_duplicate():
    published = build_row(tourney_level="G", round="F", score="6-3 7-6(4) 6-3")
    [result] = clean_lines(
        f"Harbour Open,2025-03-16,The Final,{ARVO_WINS},6-3 7-6 6-3", published_rows=[published]
    )
    assert (result.tournament, result.score) == ("Northport", "6-3 7-6(4) 6-3")


def test_numbered_rounds_are_counted_back_from_the_quarterfinal():
    results = clean_lines(
        f"Northport,2025-03-03,1st Round,{ARVO_WINS},6-4 6-4",
        "Northport,2025-03-04,Second round,Arvo Quillow,Cyril Oxbard,6-4 6-4",
        "Northport,2025-03-05,R3,Arvo Quillow,Emil Vextrabay,6-4 6-4",
        "Northport,2025-03-09,Quarterfinals,Arvo Quillow,Fabian Mombrel,6-4 6-4",
    )
    assert [result.round for result in results] == ["R64", "R32", "R16", "QF"]
    assert len({result.event_id for result in results}) == 1
