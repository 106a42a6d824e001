"""Importing results and odds in the layouts and notations that people use."""

import gzip

import pytest
from sqlalchemy import select

from app.jobs.import_files import import_paths
from app.storage.tables.results import past_odds
from models.domain.results import Outcome
from models.tennis.types import Level, Tour
from tests.support.results_files import NOW, import_valid_paths, load_stored_results

HEADER = "tourney_name,tourney_date,round,winner_name,loser_name,score"
NUMBERED_PLAYERS_CSV = """\
Tournament,Date,Series,Court,Surface,Round,Best of,Player_1,Player_2,Winner,Odd_1,Odd_2,Score
Australian Open,2025-01-26,Grand Slam,Outdoor,Hard,The Final,5,Zverev A.,Sinner J.,Sinner J.,\
3.2,1.36,3-6 6-7 3-6
"""


@pytest.fixture
def import_text(database, tmp_path):
    def import_lines(*lines, name="matches.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_text("\n".join(lines), encoding=encoding)
        return import_paths(database, [path], NOW)

    return import_lines


def load_odds(database):
    columns = past_odds.c
    query = select(columns.tour, columns.player1, columns.odds1).order_by(columns.player1)
    with database.read() as connection:
        return [tuple(row) for row in connection.execute(query)]


def test_windows_file_with_written_scores_imports_canonical_scores(database, import_text):
    import_text(
        HEADER,
        'Laver Cup,2017-09-22,RR,Roger Federer,Nick Kyrgios,"4-6,7-6(6),11-9"',
        "Laver Cup,2022-09-23,RR,Casper Ruud,Jack Sock,6-4 5-7 [[10-7]]",
        "Båstad,2025-07-14,R32,Casper Ruud,Gaël Monfils,7/6(5) 6/3",
        "Båstad,2025-07-14,R16,Casper Ruud,Tommy Paul,6-4 4-6 (10-7)",
        "Båstad,2025-07-14,QF,Casper Ruud,Jannik Sinner,w.o.",
        "Båstad,2025-07-14,SF,Casper Ruud,Holger Rune,6-1 3-0 (ret)",
        'Båstad,2025-07-14,F,Casper Ruud,Taylor Fritz,"6-1,6-3;ret."',
        encoding="cp1252",
    )
    results = load_stored_results(database)
    assert [(result.score, result.outcome, result.winner_games) for result in results] == [
        ("4-6 7-6(6) [11-9]", Outcome.COMPLETED, 12),
        ("6-4 5-7 [10-7]", Outcome.COMPLETED, 12),
        ("7-6(5) 6-3", Outcome.COMPLETED, 13),
        ("6-4 4-6 [10-7]", Outcome.COMPLETED, 11),
        ("W/O", Outcome.WALKOVER, None),
        ("6-1 3-0 RET", Outcome.RETIRED, 9),
        ("6-1 6-3 RET", Outcome.RETIRED, 12),
    ]
    assert (results[2].tournament, results[2].loser_id) == ("Båstad", "atp-gael-monfils")


def test_numbered_players_layout_imports_result_and_odds(database, import_text):
    report = import_text(NUMBERED_PLAYERS_CSV)
    [result] = load_stored_results(database)
    assert (result.winner_id, result.score) == ("atp-jannik-sinner", "6-3 7-6 6-3")
    assert (result.round, result.level, result.indoor) == ("F", Level.SLAM, False)
    assert (report.row_count, load_odds(database)) == (1, [("atp", "Sinner J.", 1.36)])


def test_results_with_odds_columns_import_both_from_gzip_file(database, tmp_path):
    row = "Brisbane,2024-01-01,R32,Grigor Dimitrov,Andy Murray,4-6 7-5 6-2,1.35,3.47"
    (directory := tmp_path / "input").mkdir()
    (directory / "2024.csv.gz").write_bytes(gzip.compress(f"{HEADER},PSW,PSL\n{row}".encode()))
    assert import_valid_paths(database, directory).tour_totals[Tour.ATP].match_count == 1
    assert load_odds(database) == [("atp", "Andy Murray", 3.47)]


def test_future_date_is_rejected_also_when_file_is_read_again(database, import_text):
    report = import_text(
        "Date,Winner,Loser,Score",
        "2026-03-02,Casper Ruud,Holger Rune,6-4 6-4",
        "2026-12-02,Casper Ruud,Tommy Paul,6-4 6-4",
    )
    assert [issue[:2] for _, issue in report.rejected_rows] == [(3, "dated in the future")]
    import_text(HEADER, "Rome,2026-05-04,F,Casper Ruud,Tommy Paul,6-1 6-1", name="other.csv")
    assert [result.date.month for result in load_stored_results(database)] == [3, 5]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("date,player1,player2,odds1\n2025-01-26,A,B,1.36", "the column odds2 is missing for odds"),
        ("tourney_date,winner1_name,winner2_name,loser1_name,loser2_name,score", "doubles"),
        (f"{HEADER}\nRome,2036-05-04,F,Casper Ruud,Tommy Paul,6-1 6-1", "dated in the future"),
    ],
)
def test_unusable_file_is_reported_with_its_cause(import_text, text, expected_message):
    [message] = import_text(text).file_errors.values()
    assert expected_message in message
