"""Reconciliation of sources that lag, fail and conflict, and backfill from point history."""

import pytest

from models.domain.observation import PointRecord
from models.tennis.types import Status
from models.tracker.state import TransitionKind
from tests.models.tracker.harness import TrackerHarness, parse_scoreline_text

FIRST_GAME = ("0-0 15-0", "0-0 15-15", "0-0 30-15", "0-0 40-15", "1-0 0-0")


@pytest.fixture
def tracker():
    harness = TrackerHarness()
    for source in ("points", "backup"):
        harness.send_report("0-0 0-0", server=1, source=source)
    return harness


def build_history(*scores):
    return tuple(PointRecord(parse_scoreline_text(score), None) for score in scores)


@pytest.mark.parametrize("lagging_score", ["0-0", "0-0 15-0", "1-0", "1-0 0-0"])
def test_lagging_source_never_reverts_score(tracker, lagging_score):
    tracker.send_reports(*FIRST_GAME, "1-0 0-15")
    assert tracker.send_reports(*[lagging_score] * 50, source="backup") == []
    assert (tracker.score, tracker.state.source) == ("1-0 0-15", "points")


def test_source_lagging_at_deuce_adds_no_points(tracker):
    deuces = ["0-0 40-30", "0-0 40-40", "0-0 AD-40", "0-0 40-40", "0-0 40-AD", "0-0 40-40"]
    for leading_score, lagging_score in zip(deuces[1:], deuces, strict=False):
        tracker.send_report(leading_score)
        assert tracker.send_report(lagging_score, source="backup") == []
    assert tracker.serve_points == ((5, 5), (0, 0))


def test_first_source_to_report_point_becomes_primary(tracker):
    for score, first, second in zip(
        FIRST_GAME, ["points", "backup"] * 3, ["backup", "points"] * 3, strict=False
    ):
        assert len(tracker.send_report(score, source=first)) == 1
        assert tracker.send_report(score, source=second) == []
    assert tracker.score_history[1:] == list(FIRST_GAME)


def test_failover_adds_no_gap_or_duplicate(tracker):
    tracker.send_reports(*FIRST_GAME[:3])
    tracker.send_reports(*FIRST_GAME, source="backup")
    assert tracker.score_history[1:] == list(FIRST_GAME)
    assert {transition.kind for transition in tracker.transitions} == {TransitionKind.LIVE}
    assert (tracker.state.source, tracker.serve_points) == ("backup", ((4, 1), (0, 0)))


def test_games_only_source_is_primary_until_points_resume(tracker):
    tracker.send_report("0-0 30-15")
    assert tracker.send_report("0-0", source="games") == []
    tracker.send_reports("1-0", "1-0", "1-0", "1-1", source="games")
    assert (tracker.score, tracker.state.server, tracker.state.has_point_data) == ("1-1", 1, False)
    tracker.send_report("1-1 15-0")
    assert tracker.score_history[1:] == ["0-0 30-15", "1-0", "1-1", "1-1 15-0"]


def test_games_only_report_is_deferred_until_primary_source_completes_game(tracker):
    tracker.send_report("0-0 30-15")
    assert tracker.send_report("1-0", source="games") == []
    tracker.send_reports("0-0 30-30", "0-0 40-30", "1-0 0-0")
    assert tracker.serve_points == ((4, 2), (0, 0))


def test_correction_from_former_primary_source_withdraws_point(tracker):
    tracker.send_report("0-0 15-0")
    tracker.send_report("0-0 15-15", source="backup")
    tracker.send_report("0-0 0-15")
    assert "0-0 15-0" not in tracker.score_history
    assert (tracker.score, tracker.serve_points) == ("0-0 15-15", ((1, 1), (0, 0)))


def test_overtaking_source_withdraws_contradicted_point(tracker):
    tracker.send_report("0-0 15-0")
    tracker.send_reports("0-0 0-15", "0-0 15-15", source="backup")
    assert tracker.score_history == ["0-0 0-0", "0-0 15-15"]


def test_correction_two_games_late_withdraws_only_wrong_score(tracker):
    later_scores = ["0-0 30-15", "0-0 40-15", "1-0 0-0", "1-0 0-15", "2-0 0-0", "2-0 15-0"]
    tracker.send_reports("0-0 15-0", "0-0 30-0")
    tracker.send_reports(*later_scores, source="backup")
    tracker.send_report("0-0 15-15")
    assert tracker.score_history == ["0-0 0-0", "0-0 15-0", *later_scores]


def test_late_correction_of_games_withdraws_wrong_game():
    tracker = TrackerHarness()
    tracker.send_reports("1-0", "2-0", source="games")
    tracker.send_report("2-1", source="backup")
    tracker.send_report("1-1", source="games")
    assert tracker.score_history == ["1-0", "2-1"]


def test_overtaken_score_is_withdrawn_when_lagging_source_contradicts_it(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0", "0-0 30-15")
    tracker.send_reports("0-0 15-15", "0-0 30-15", source="backup")
    assert tracker.score_history == ["0-0 0-0", "0-0 15-0", "0-0 30-15"]


def test_overtaken_game_is_withdrawn_when_source_with_points_contradicts_it(tracker):
    tracker.send_report("0-0 40-40")
    tracker.send_reports("0-1", "0-1", "0-1", source="games")
    tracker.send_reports("1-0 0-0", "1-0 15-30")
    tracker.send_report("1-1", source="games")
    tracker.send_report("1-1 0-0")
    assert tracker.score_history == ["0-0 0-0", "0-0 40-40", "1-1 0-0"]


def test_lagging_source_that_corrects_itself_withdraws_nothing(tracker):
    tracker.send_reports(*FIRST_GAME)
    tracker.send_reports("0-0 30-0", *FIRST_GAME[1:], source="backup")
    assert tracker.score_history[1:] == list(FIRST_GAME)


def test_overtaken_score_is_withdrawn_when_point_history_corrects_it(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0", "0-0 30-15")
    tracker.send_report("0-0 40-15", point_history=build_history(*FIRST_GAME[:4]))
    assert tracker.score_history == ["0-0 0-0", "0-0 15-0", "0-0 30-15", "0-0 40-15"]


def test_point_history_with_swapped_players_withdraws_nothing(tracker):
    scores = [*FIRST_GAME, "1-1 0-0", "2-1 0-0"]
    tracker.send_reports(*scores)
    swapped_history = build_history("0-0 0-15", "0-1 0-0", "1-1 0-0", "1-2 0-0")
    tracker.send_report("2-1 15-0", point_history=swapped_history)
    assert tracker.score_history[1:] == [*scores, "2-1 15-0"]


def test_single_conflicting_source_is_outvoted(tracker):
    for source in ("points", "backup"):
        tracker.send_report("1-0 0-0", source=source)
    assert tracker.send_reports(*["0-1 0-0"] * 50, source="outlier") == []


def test_conflicting_source_wins_tied_vote_after_long_confirmation(tracker):
    tracker.send_report("1-0 0-0")
    [transition] = tracker.send_reports(*["0-1 15-0"] * 12, source="backup")
    assert (transition.kind, tracker.score) == (TransitionKind.CORRECTION, "0-1 15-0")


def test_two_sources_override_result_from_one(tracker):
    tracker.send_report("6-4 2-2", status=Status.RETIRED, winner=1)
    for source in ("backup", "games") * 3:
        tracker.send_report("6-4 2-2", source=source, status=Status.RETIRED, winner=2)
    assert tracker.state.winner == 2


def test_first_report_with_point_history_backfills_earlier_points():
    tracker = TrackerHarness()
    tracker.send_report("1-0 0-15", server=2, point_history=build_history(*FIRST_GAME, "1-0 0-15"))
    assert [transition.kind for transition in tracker.transitions] == [
        TransitionKind.BACKFILL
    ] * 5 + [TransitionKind.LIVE]
    assert tracker.serve_points == ((4, 1), (1, 0))


def test_late_point_history_rebuilds_match_once():
    tracker = TrackerHarness()
    tracker.send_reports("1-0 0-15", "1-0 0-30", server=2)
    transitions = tracker.send_report(
        "1-0 0-30", server=2, point_history=build_history(*FIRST_GAME)
    )
    assert transitions[0].supersedes == 1
    assert tracker.score_history == [*FIRST_GAME, "1-0 0-15", "1-0 0-30"]
    assert tracker.serve_points == ((4, 1), (2, 0))
    assert tracker.send_report("1-0 0-30", server=2, point_history=build_history(*FIRST_GAME)) == []


def test_backfilled_gap_omits_corrected_score(tracker):
    tracker.send_report("0-0 15-0")
    transitions = tracker.send_report(
        "1-0 0-15", point_history=build_history("0-0 15-0", "0-0 30-0", *FIRST_GAME[1:])
    )
    assert [transition.kind for transition in transitions] == [TransitionKind.BACKFILL] * 4 + [
        TransitionKind.LIVE
    ]
    assert tracker.score_history[1:] == [*FIRST_GAME, "1-0 0-15"]


def test_first_source_with_points_replaces_games_only_source():
    tracker = TrackerHarness()
    tracker.send_report("1-0", source="games")
    tracker.send_reports("1-0 0-0", "1-0 0-0", server=2)
    assert (tracker.score_history, tracker.state.source) == (["1-0", "1-0 0-0"], "points")


def test_wrong_match_point_is_withdrawn_after_match_ends(tracker):
    tracker.send_reports("6-4 5-2 30-15", "6-4 5-2 40-15")
    tracker.send_report("6-4 6-2", source="games")
    tracker.send_report("6-4 5-2 30-30")
    assert (tracker.score_history[1:], tracker.state.winner) == (["6-4 5-2 30-15", "6-4 6-2"], 1)


def test_score_without_agreeing_source_is_replaced_after_short_confirmation(tracker):
    tracker.send_reports("0-0 30-40", "0-1 0-0", "0-0 40-40")
    tracker.send_reports("1-0 0-0", "1-0 15-0", "1-0 30-0", source="backup")
    assert tracker.score_history[1:] == ["0-0 30-40", "1-0 30-0"]


def test_late_game_score_from_lagging_source_recomputes_evidence(tracker):
    tracker.send_reports("0-0 40-0", "1-0 0-0")
    tracker.send_reports("0-0 40-0", "0-0 40-15", "1-0 0-0", source="backup")
    tracker.send_report("1-0 15-0")
    assert tracker.serve_points == ((4, 1), (0, 1))


def test_withdrawn_point_is_not_restored_when_its_source_advances(tracker):
    tracker.send_reports("0-0 15-0", "0-0 15-15", "0-0 15-30", source="incorrect")
    tracker.send_reports("0-0 30-15", "0-0 40-15", "1-0 0-0", source="correct")
    assert "0-0 15-30" not in tracker.score_history
    tracker.send_report("1-0 0-0", source="incorrect")
    tracker.send_report("1-0 0-15", source="correct")
    assert tracker.serve_points == ((4, 1), (1, 0))
