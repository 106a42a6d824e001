from datetime import date

import pytest

from app.backtest.result_finder import JoinedResult, JoinFailure, MatchReference, ResultFinder
from models.domain.results import Outcome, Result
from models.names.aliases import AliasTable
from models.tennis.types import Level, Tour
from tests.support.players import PLAYERS


def build_result(winner, loser, start, round):
    fields = {"event_id": str(start), "event_start": start, "date": start, "round": round}
    fields |= {"winner_id": f"atp-{winner}", "loser_id": f"atp-{loser}"}
    fields |= {"level": Level.TOUR, "outcome": Outcome.COMPLETED}
    return Result(**dict.fromkeys(Result._fields) | fields)


FIRST_ROUND = build_result("jannik-sinner", "andrej-martin", date(2026, 3, 2), "R32")
FINAL = build_result("jannik-sinner", "novak-djokovic", date(2026, 3, 2), "F")
REMATCH = build_result("novak-djokovic", "jannik-sinner", date(2026, 3, 9), "R16")
SAME_SURNAME = build_result("dali-blanch", "darwin-blanch", date(2026, 3, 2), "R32")
FINDER = ResultFinder([FIRST_ROUND, SAME_SURNAME, FINAL, REMATCH], PLAYERS, Tour.ATP)


@pytest.mark.parametrize(
    ("name1", "name2", "day", "expected"),
    [
        ("Martin", "Sinner", 3, JoinedResult(FIRST_ROUND, False)),
        ("Sinner J.", "Martin A.", 3, JoinedResult(FIRST_ROUND, True)),
        ("Sinner", "Djokovic", 8, JoinedResult(FINAL, True)),
        ("Sinner", "Djokovic", 12, JoinedResult(REMATCH, False)),
        ("Sinner", "Djokovic", 10, JoinFailure.AMBIGUOUS),
        ("Blanch", "Blanch", 3, JoinFailure.AMBIGUOUS),
        ("Sinner", "Martin", 20, JoinFailure.NO_MATCH),
        ("Sinner", "Swiatek", 3, JoinFailure.UNKNOWN_PLAYER),
    ],
)
def test_two_names_and_date_return_result_or_failure_reason(name1, name2, day, expected):
    assert FINDER.find_result(name1, name2, date(2026, 3, day)) == expected


@pytest.mark.parametrize(
    ("name", "expected_id"),
    [
        ("Martin X.", "atp-andrej-martin"),
        ("Renamed A.", "atp-andrej-martin"),
        ("Renamed X.", None),
        ("Andres Martin", None),
    ],
)
def test_unresolved_name_joins_by_opponent_and_date_with_surname_or_initial(name, expected_id):
    [joined] = FINDER.find_results([MatchReference(name, "Sinner J.", date(2026, 3, 2))])
    if expected_id is None:
        assert isinstance(joined, JoinFailure)
    else:
        assert (joined.result, joined.is_first_winner) == (FIRST_ROUND, False)
        assert joined.inferred_player[1].id == expected_id


def test_result_that_joins_by_names_is_not_inferred_for_another_row():
    references = [
        MatchReference("Sinner J.", name, date(2026, 3, 2)) for name in ("Martin A.", "Renamed A.")
    ]
    expected = [JoinedResult(FIRST_ROUND, True), JoinFailure.UNKNOWN_PLAYER]
    assert FINDER.find_results(references) == expected


def test_alias_joins_unknown_name():
    aliases = AliasTable({(Tour.ATP, "nole"): "atp-novak-djokovic"})
    finder = ResultFinder([FINAL], PLAYERS, Tour.ATP, aliases)
    assert finder.find_result("Nole", "Sinner", date(2026, 3, 8)) == JoinedResult(FINAL, False)
