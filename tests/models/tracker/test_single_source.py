"""Evidence and corrections when one source skips, repeats, delays and revises scores."""

import pytest

from models.errors import InputError
from models.tennis.formats import parse_format
from models.tennis.notation import Scoreline
from models.tennis.types import Status
from models.tracker.state import TransitionKind
from models.tracker.tracking import convert_format, infer_format
from tests.models.tracker.harness import BEST_OF_THREE, TrackerHarness


@pytest.fixture
def tracker():
    harness = TrackerHarness()
    harness.send_report("0-0 0-0", server=1)
    return harness


def test_each_point_adds_one_transition_with_its_winner(tracker):
    transitions = tracker.send_reports(
        "0-0 15-0", "0-0 15-15", "0-0 30-15", "0-0 40-15", "1-0 0-0", "1-0 0-15"
    )
    assert [transition.point_winner for transition in transitions] == [1, 2, 1, 1, 1, 2]
    assert [transition.server for transition in transitions] == [1, 1, 1, 1, 2, 2]
    assert tracker.serve_points == ((4, 1), (1, 0))


def test_repeated_report_returns_same_state(tracker):
    tracker.send_report("0-0 15-0", server=1)
    state = tracker.state
    assert tracker.send_report("0-0 15-0", server=1) == []
    assert tracker.state is state


def test_skipped_points_are_counted_without_point_winner(tracker):
    [transition] = tracker.send_report("0-0 30-15")
    assert (transition.point_winner, tracker.serve_points) == (None, ((2, 1), (0, 0)))


def test_missed_end_of_game_counts_minimum_points_for_winner(tracker):
    tracker.send_reports("0-0 15-30", "1-0 0-15")
    assert tracker.serve_points == ((4, 2), (1, 0))


def test_game_without_observed_points_counts_as_hold_or_break(tracker):
    tracker.send_report("2-0 0-0")
    evidence = tracker.state.evidence
    assert (evidence.holds, evidence.breaks, tracker.serve_points) == (
        (1, 0),
        (0, 1),
        ((0, 0), (0, 0)),
    )


def test_gap_with_games_to_both_players_counts_no_holds_or_breaks(tracker):
    tracker.send_report("2-1 0-0")
    evidence = tracker.state.evidence
    assert (evidence.holds, evidence.breaks, evidence.unknown_server_games) == (
        (0, 0),
        (0, 0),
        (2, 1),
    )


def test_repeated_deuces_count_every_point(tracker):
    deuces = ("0-0 40-40", "0-0 AD-40", "0-0 40-40", "0-0 40-AD", "0-0 40-40", "0-0 AD-40")
    transitions = tracker.send_reports(*deuces, "1-0 0-0")
    assert [transition.point_winner for transition in transitions] == [None, 1, 2, 2, 1, 1, 1]
    assert tracker.serve_points == ((7, 5), (0, 0))


def test_tiebreak_points_skipped_across_serve_change_are_not_counted(tracker):
    tracker.send_reports("6-6 0-0", "6-6 1-0", "6-6 2-1")
    assert tracker.serve_points == ((1, 0), (1, 1))
    tracker.send_report("6-6 4-3")
    assert (tracker.serve_points, tracker.state.server) == (((1, 0), (1, 1)), 1)


def test_single_outdated_response_does_not_revert_score(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0")
    assert tracker.send_report("0-0 15-0") == []
    tracker.send_report("0-0 40-0")
    assert tracker.score_history == ["0-0 0-0", "0-0 15-0", "0-0 30-0", "0-0 40-0"]


def test_report_with_older_sequence_is_never_accepted(tracker):
    tracker.send_report("0-0 30-0", sequence=7)
    assert tracker.send_reports(*["0-0 15-0"] * 20, sequence=6) == []


def test_earlier_score_is_accepted_as_correction_on_third_report(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0")
    assert tracker.send_reports("0-0 15-0", "0-0 15-0") == []
    [transition] = tracker.send_report("0-0 15-0")
    assert (transition.kind, transition.supersedes, tracker.serve_points) == (
        TransitionKind.CORRECTION,
        3,
        ((1, 0), (0, 0)),
    )


def test_reassigned_point_is_corrected_immediately(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0")
    [transition] = tracker.send_report("0-0 15-15")
    assert (transition.kind, transition.supersedes, transition.point_winner) == (
        TransitionKind.CORRECTION,
        3,
        2,
    )
    assert tracker.score_history == ["0-0 0-0", "0-0 15-0", "0-0 15-15"]
    assert tracker.serve_points == ((1, 1), (0, 0))


def test_reassigned_game_corrects_history_and_evidence(tracker):
    tracker.send_reports("1-0 0-0", "2-0 0-0", "2-0 15-0", "1-1 15-0")
    assert tracker.score_history == ["0-0 0-0", "1-0 0-0", "1-1 15-0"]
    assert (tracker.state.evidence.holds, tracker.state.evidence.breaks) == ((1, 1), (0, 0))


def test_temporary_reset_to_zero_is_ignored(tracker):
    tracker.send_report("6-4 3-2 30-15")
    assert tracker.send_reports(*["0-0 0-0"] * 6) == []
    [transition] = tracker.send_report("6-4 3-2 40-15")
    assert (transition.kind, transition.point_winner) == (TransitionKind.LIVE, 1)


@pytest.mark.parametrize(
    ("score", "swapped_score"), [("6-1 4-3", "1-6 3-4"), ("6-4 4-6 0-0", "4-6 6-4 0-0")]
)
def test_temporarily_swapped_score_is_ignored(tracker, score, swapped_score):
    tracker.send_report(f"{score} 0-0")
    assert tracker.send_reports(f"{swapped_score} 0-15", f"{swapped_score} 0-30") == []
    [transition] = tracker.send_report(f"{score} 40-0")
    assert transition.kind is TransitionKind.LIVE


def test_server_is_derived_from_earlier_game(tracker):
    tracker.send_report("3-2 15-0")
    assert tracker.state.server == 2
    tracker.send_report("6-6 2-1")
    assert tracker.state.server == 1
    tracker.send_report("7-6 0-0 0-0")
    assert tracker.state.server == 2


def test_late_server_report_converts_earlier_games_to_holds_and_breaks():
    tracker = TrackerHarness()
    tracker.send_reports("0-0", "1-0", "1-1", "2-1", source="games")
    assert (tracker.state.server, tracker.state.evidence.unknown_server_games) == (None, (2, 1))
    tracker.send_report("2-1", server=1, source="games")
    evidence = tracker.state.evidence
    assert (evidence.unknown_server_games, evidence.holds, evidence.breaks) == (
        (0, 0),
        (0, 0),
        (1, 2),
    )


def test_outdated_server_after_game_is_outvoted(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0", "0-0 40-0", "1-0 0-0", server=1)
    assert tracker.state.server == 2


def test_corrected_first_server_recomputes_evidence(tracker):
    tracker.send_reports("0-0 15-0", "0-0 30-0", server=2)
    assert (tracker.state.server, tracker.serve_points) == (2, ((0, 0), (0, 2)))


def test_impossible_score_raises_input_error(tracker):
    with pytest.raises(InputError, match="9-3 is not a possible score of set 1"):
        tracker.send_scoreline(Scoreline(((9, 3),)))


def test_fourth_set_infers_best_of_five_and_preserves_evidence(tracker):
    tracker.send_report("6-4 4-6 5-4 40-0")
    scoreline = Scoreline(((6, 4), (4, 6), (6, 4), (1, 0)))
    inferred = infer_format(scoreline, Status.LIVE, BEST_OF_THREE)
    assert inferred.best_of == 5
    assert convert_format(tracker.state, BEST_OF_THREE, inferred).evidence == tracker.state.evidence
    with pytest.raises(InputError):
        convert_format(tracker.state, BEST_OF_THREE, parse_format("SET3-S:6/TB7-F:TB10"))


def test_authoritative_reports_apply_immediately_in_sequence_order():
    tracker = TrackerHarness(is_authoritative=True)
    tracker.send_report("0-0 15-0", server=1, sequence=1)
    tracker.send_report("0-0 30-0", sequence=3)
    assert tracker.send_report("0-0 0-15", sequence=2) == []
    [transition] = tracker.send_report("0-0 15-0", sequence=4)
    assert (transition.kind, tracker.serve_points) == (TransitionKind.CORRECTION, ((1, 0), (0, 0)))
