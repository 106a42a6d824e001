"""How the board's matches change a draw of the players A to H, who are in that order."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from app.tournaments.progress import BoardMatch, compute_progress
from app.tournaments.tournament import Tournament
from models.domain.observation import MatchConditions
from models.tennis.formats import get_default_format
from models.tennis.types import Level, Status, Surface, Tour
from models.tournament.draw import DrawEntry

START = date(2026, 5, 4)
CONDITIONS = MatchConditions("Rome", Level.MASTERS, Surface.CLAY, False, get_default_format(3))


def build_entry(name, **fields):
    special = {"-": DrawEntry(is_bye=True), "?": DrawEntry()}
    return special.get(name) or DrawEntry(name, player_id=name, **fields)


def build_match(players, status=Status.FINISHED, round=None, day=0, event="rome", stale=False):
    """The first of `players` wins, if the match has a winner."""
    winner = 1 if status.is_over and status is not Status.CANCELLED else None
    entries, starts_on = tuple(map(build_entry, players)), START + timedelta(days=day)
    key = f"{players}{day}{event}"
    return BoardMatch(key, entries, event, round, starts_on, status, winner, 0.5, (), stale)


def get_progress(matches, names="ABCDEFGH", **rounds_won):
    entries = tuple(build_entry(name, rounds_won=rounds_won.get(name, 0)) for name in names)
    return compute_progress(Tournament("rome", Tour.ATP, CONDITIONS, START, entries), matches)


def format_winners(progress):
    """Return the winner of each match in order, with a dot for an undecided one."""
    winners = (match.winner for match in progress.matches.values())
    return "".join("." if index is None else progress.entries[index].name for index in winners)


@pytest.mark.parametrize(
    ("matches", "rounds_won", "expected"),
    [
        ([], {"A": 2, "C": 1}, "AC..A.."),
        ([build_match("BA")], {"A": 2, "C": 1}, "BC....."),
        ([build_match("BA")], {"A": 1, "C": 2}, "BC....."),
        ([build_match("BA", Status.LIVE)], {"A": 1}, "......."),
        ([build_match("BA", Status.LIVE, stale=True)], {"A": 1}, "A......"),
        ([build_match("BA", Status.WALKOVER), build_match("DC", Status.RETIRED)], {}, "BD....."),
        ([build_match("BD", round="SF", day=2)], {"A": 1}, "BD..B.."),
        ([build_match("BA"), build_match("AB", day=9, event="hamburg")], {}, "B......"),
        ([build_match("AB", round="F", day=-1, event="madrid")], {}, "......."),
        ([build_match("AB", day=-1, event="madrid")], {}, "......."),
        ([build_match("AB", day=-1)], {}, "A......"),
        ([build_match("AB", round="R3", day=9)], {}, "A......"),
        ([build_match("AB", event="internazionali")], {}, "A......"),
    ],
)
def test_scoreboard_takes_precedence_over_draw_source(matches, rounds_won, expected):
    assert format_winners(get_progress(matches, **rounds_won)) == expected


def test_match_that_does_not_fit_draw_is_conflict_and_decides_nothing():
    progress = get_progress([build_match("AH")])
    assert format_winners(progress) == "......."
    assert progress.conflicts == [build_match("AH")]


@pytest.mark.parametrize(
    ("names", "matches", "expected"),
    [
        ("A?CDEFGH", [build_match("XA", Status.SCHEDULED)], "AXCD"),
        ("ABCDEFGH", [build_match("AX", Status.SCHEDULED)], "ABCD"),
        ("ABCDEFGH", [build_match("AX", Status.LIVE)], "AXCD"),
        (
            "ABCDEFGH",
            [build_match("AB", Status.CANCELLED), build_match("AX", Status.SCHEDULED)],
            "AXCD",
        ),
        ("ABCDEFGH", [build_match("AB"), build_match("AX", day=1)], "ABCD"),
        ("ABCDEFGH", [build_match("AX", day=-1)], "ABCD"),
        ("ABCDEFGH", [build_match("AX", event="geneva")], "ABCD"),
        ("A-CDEFGH", [build_match("CD"), build_match("CX", Status.LIVE, day=1)], "XCD"),
        ("A-??EFGH", [build_match("XA", round="SF", day=1)], "AX"),
    ],
)
def test_qualifier_or_lucky_loser_on_board_takes_vacant_position(names, matches, expected):
    entries = get_progress(matches, names).entries
    assert "".join(entry.name for entry in entries[:4]) == expected


def test_bye_and_withdrawal_advance_opponent_without_starting_play():
    entries = (*map(build_entry, "A-C"), replace(build_entry("D"), is_withdrawn=True))
    progress = compute_progress(Tournament("rome", Tour.ATP, CONDITIONS, START, entries), [])
    assert (format_winners(progress), progress.has_started) == ("AC.", False)
