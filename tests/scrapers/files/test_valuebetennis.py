from datetime import date

import pytest

from models.errors import InputError
from models.tennis.types import Level, Surface
from scrapers.files.table import parse_table
from scrapers.files.valuebetennis import parse_feed
from tests.support.valuebetennis import build_feed_row, format_feed

ARVO, BRUNO = (1, "Arvo Quillow"), (2, "Bruno Zarnet")
DAY = date(2026, 3, 4)
SLAM = {"categorie": "Grand Chelem"}
SECOND_WINS = {"vainqueur_id": 2}


def parse_row(**cells):
    text = format_feed([build_feed_row(ARVO, BRUNO, DAY, **cells)])
    return parse_feed(parse_table("feed.csv", text.encode()), DAY)


@pytest.mark.parametrize(
    ("score", "cells", "expected"),
    [
        ("7-6(3) 4-6 6-1", {}, ("7-6(3) 4-6 6-1", "completed", 3)),
        ("6-7(3) 4-6", SECOND_WINS, ("7-6(3) 6-4", "completed", 3)),
        ("", {}, ("W/O", "walkover", 3)),
        ("6-3 3-1", {}, ("6-3 3-1 RET", "retired", 3)),
        ("6-3 3-1", SECOND_WINS, ("3-6 1-3 RET", "retired", 3)),
        ("2-1", {}, ("2-1 RET", "retired", 3)),
        ("6-3 3-6 1-0", {}, ("6-3 3-6 1-0 RET", "retired", 3)),
        ("6-3 3-6 1-0(8)", {}, ("6-3 3-6 1-0(8)", "completed", 3)),
        ("6-3", {}, ("6-3 RET", "retired", 3)),
        ("6-3 3-6 10-8", {}, ("6-3 3-6 [10-8]", "completed", 3)),
        ("7-6(3) 6-7(4) 7-6(5)", {}, ("7-6(3) 6-7(4) 7-6(5)", "completed", 3)),
        ("7-6(3) 6-7(10) 7-6(5", {}, ("7-6(3) 6-7(10) 7-6", "completed", 3)),
        ("7-6(11) 6-7(10) 6-4", {}, ("7-6(11) 6-7(10) 6-4", "completed", 3)),
        ("7-6(11) 6-7(10) 10-", {}, ("", "completed", 3)),
        ("6-4 6-4", SLAM, ("6-4 6-4 RET", "retired", 5)),
        ("6-4 6-4", SLAM | SECOND_WINS, ("4-6 4-6 RET", "retired", 5)),
        ("6-4 6-4", SLAM | {"tour": 2}, ("6-4 6-4", "completed", 3)),
        ("6-4 6-4", SLAM | {"genre": "wta"}, ("6-4 6-4", "completed", 3)),
        ("6-4 6-4 6-4", SLAM | {"tour": 3}, ("6-4 6-4 6-4", "completed", 5)),
        ("6-4 3-6 6-3 4-6 6-2", SLAM, ("6-4 3-6 6-3 4-6 6-2", "completed", 5)),
        ("6-4 3-6 6-3 4-6 2-1", SLAM, ("6-4 3-6 6-3 4-6 2-1 RET", "retired", 5)),
        ("6-4 3-6 6-3 4-6 7-6(", SLAM, ("6-4 3-6 6-3 4-6 7-6", "completed", 5)),
        ("7-6(3) 3-6 6-3 4-6 6", SLAM, ("", "completed", 5)),
        ("7-6(3) 6-7(4) 6-3 4-", SLAM | SECOND_WINS, ("", "completed", 5)),
        ("7-6(3) 6-7(4) 7-6(5)", SLAM, ("", "completed", 5)),
        ("7-6(3) 7-6(4) 6-7(5)", SLAM | {"tour": 3}, ("", "completed", 5)),
        ("7-6(13) 3-6 6-3 4-6 ", SLAM, ("", "completed", 5)),
    ],
)
def test_score_gives_winner_first_text_outcome_and_best_of(score, cells, expected):
    [row] = parse_row(score=score, **cells).rows
    assert (row.score.final.text, row.score.final.outcome, row.score.best_of) == expected


def test_odds_and_players_are_swapped_if_second_player_wins():
    odds = {"cote1_ouverture": 1.5, "cote2_ouverture": 2.7, "cote1_cloture": "1,4"}
    [row] = parse_row(score="4-6 4-6", cote2_cloture=3.1, **odds, **SECOND_WINS).rows
    assert (row.winner.name, row.loser.name) == ("Bruno Zarnet", "Arvo Quillow")
    assert (row.opening_odds, row.closing_odds) == ((2.7, 1.5), (3.1, 1.4))


@pytest.mark.parametrize("odds", [(1.5, ""), (1.0, 9.0), (5.0, 5.0), ("x", 2.0)])
def test_invalid_odds_are_dropped_and_result_is_kept(odds):
    file = parse_row(cote1_cloture=odds[0], cote2_cloture=odds[1])
    assert file.rows[0].closing_odds == (None, None)
    assert file.repaired_rows[0].reason.startswith("odds dropped")


@pytest.mark.parametrize(
    ("title", "category", "expected_name", "expected_level"),
    [
        ("Australian Open - Melbourne", "Grand Chelem", "Australian Open", Level.SLAM),
        ("Eastport Open - Eastport", "Main tour", "Eastport", Level.TOUR),
        ("Nitto ATP Finals - Turin", "Masters", "Nitto ATP Finals", Level.FINALS),
        ("Eastport Open – Eastport", "Challenger", "Eastport", Level.CHALLENGER),
        ("W75 Eastport", "Challenger", "W75 Eastport", Level.ITF),
        ("Group I - EST-FRA", "Coupe Davis / BJK Cup", "Group I", Level.TEAM),
        ("Eastport", "", "Eastport", Level.ITF),
        ("Eastport Exhibition", "", "Eastport Exhibition", Level.EXHIBITION),
    ],
)
def test_title_and_category_give_event(title, category, expected_name, expected_level):
    [row] = parse_row(tournoi=title, categorie=category).rows
    assert (row.event.name, row.event.level) == (expected_name, expected_level)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("dur", (Surface.HARD, False)),
        ("dur intérieur", (Surface.HARD, True)),
        ("terre battue intérieure", (Surface.CLAY, True)),
        ("gazon", (Surface.GRASS, False)),
        ("moquette intérieur", (Surface.HARD, True)),
        ("", (None, None)),
    ],
)
def test_french_surface_gives_surface_and_indoor(cell, expected):
    [row] = parse_row(surface=cell).rows
    assert (row.event.surface, row.event.indoor) == expected


@pytest.mark.parametrize(
    ("cells", "expected_reason"),
    [
        ({"vainqueur_id": 3}, "the winner is neither player"),
        (SECOND_WINS, "the score is a win for the loser"),
        ({"joueur1": "Arvo Quillow/Cyril Oxbard"}, "a doubles pair, not a player"),
        ({"joueur2_id": 1}, "the same player on both sides"),
        ({"joueur2_id": ""}, "a player has no id"),
        ({"date": "soon"}, "unreadable date"),
        ({"date": "2026-03-05 00:00:00"}, "dated in the future"),
        ({"genre": "mixte"}, "unknown tour"),
        ({"categorie": "Juniors"}, "unknown category"),
    ],
)
def test_invalid_row_is_rejected_with_reason(cells, expected_reason):
    file = parse_row(**cells)
    assert (file.rows, [issue.reason for issue in file.rejected_rows]) == ([], [expected_reason])


@pytest.mark.parametrize("cell", ["2026-03-04T09:30:00Z", "4 Mar 2026 9:30", "46085.3958333"])
def test_start_time_in_any_notation_gives_day(cell):
    assert parse_row(date=cell).rows[0].match_date == DAY


def test_missing_column_is_named():
    text = format_feed([]).replace("vainqueur_id", "gagnant")
    with pytest.raises(InputError, match="the column vainqueur_id is missing"):
        parse_feed(parse_table("feed.csv", text.encode()))
