"""Suspensions, final statuses, and expiry of matches that no source reports."""

from datetime import timedelta

import pytest

from models.errors import InputError
from models.tennis.types import Status
from models.tracker.state import TransitionKind
from tests.models.tracker.harness import TrackerHarness


@pytest.fixture
def tracker():
    harness = TrackerHarness()
    harness.send_report("6-4 5-2 30-15", server=1)
    return harness


def test_final_score_with_live_status_finishes_match(tracker):
    tracker.send_report("6-4 6-2")
    assert (tracker.outcome, tracker.state.server) == ((Status.FINISHED, "6-4 6-2", 1), None)


def test_overnight_suspension_retains_points_and_server(tracker):
    tracker.send_report("6-4 5-2", status=Status.SUSPENDED)
    assert tracker.outcome == (Status.SUSPENDED, "6-4 5-2 30-15", None)
    assert tracker.apply_idle_time(hours=20) is Status.SUSPENDED
    tracker.now += timedelta(hours=20)
    [transition] = tracker.send_report("6-4 5-2 40-15")
    assert (transition.kind, transition.status) == (TransitionKind.LIVE, Status.LIVE)
    assert (transition.point_winner, transition.server) == (1, 1)


def test_started_match_relisted_as_scheduled_is_suspended_at_its_score(tracker):
    tracker.send_reports(None, None, None, status=Status.SCHEDULED)
    assert tracker.outcome == (Status.SUSPENDED, "6-4 5-2 30-15", None)


def test_unchanged_live_status_from_secondary_source_does_not_resume_play(tracker):
    tracker.send_report("6-4 5-2", source="games")
    tracker.send_report("6-4 5-2", status=Status.SUSPENDED)
    assert tracker.send_reports(*["6-4 5-2"] * 20, source="games") == []


@pytest.mark.parametrize("score", ["6-4 5-2", None])
def test_retirement_of_leader_gives_match_to_opponent(tracker, score):
    tracker.send_report(score, status=Status.RETIRED, winner=2)
    assert tracker.outcome == (Status.RETIRED, "6-4 5-2 30-15", 2)


def test_retirement_without_winner_suspends_match(tracker):
    tracker.send_report("6-4 5-2", status=Status.RETIRED)
    assert tracker.outcome == (Status.SUSPENDED, "6-4 5-2 30-15", None)


def test_retirement_from_secondary_source_is_accepted(tracker):
    tracker.send_report("6-4 5-2", source="games", status=Status.RETIRED, winner=2)
    tracker.send_reports(*["6-4 5-2 30-15"] * 20)
    assert tracker.outcome == (Status.RETIRED, "6-4 5-2 30-15", 2)


def test_walkover_has_winner_and_no_evidence():
    tracker = TrackerHarness()
    tracker.send_report(None, status=Status.SCHEDULED)
    tracker.send_report("0-0", status=Status.WALKOVER, winner=2)
    assert [transition.status for transition in tracker.transitions] == [
        Status.SCHEDULED,
        Status.WALKOVER,
    ]
    assert (tracker.state.winner, tracker.serve_points) == (2, ((0, 0), (0, 0)))


def test_walkover_from_secondary_source_is_ignored_during_play(tracker):
    assert tracker.send_report(None, source="games", status=Status.WALKOVER, winner=2) == []


def test_corrected_match_point_reopens_match(tracker):
    tracker.send_reports("6-4 5-2 40-15", "6-4 6-2")
    [transition] = tracker.send_reports(*["6-4 5-2 40-30"] * 3)
    assert (transition.kind, transition.supersedes) == (TransitionKind.CORRECTION, 3)
    assert tracker.outcome == (Status.LIVE, "6-4 5-2 40-30", None)


def test_lagging_source_does_not_reopen_finished_match(tracker):
    tracker.send_report("6-4 6-2")
    assert tracker.send_reports(*["6-4 5-2 40-15"] * 30, source="lagging") == []


def test_winner_contradicting_score_raises_input_error(tracker):
    with pytest.raises(InputError, match="gives the match to player 1"):
        tracker.send_report("6-4 6-2", status=Status.FINISHED, winner=2)


def test_idle_match_is_suspended_then_cancelled_without_winner(tracker):
    statuses = [tracker.apply_idle_time(hours) for hours in (1.9, 2, 47, 48, 1000)]
    assert statuses == [Status.LIVE, *[Status.SUSPENDED] * 2, *[Status.CANCELLED] * 2]
    assert (len(tracker.transitions), tracker.state.winner) == (3, None)


def test_expired_match_reopens_on_new_score_but_not_on_repeated_score(tracker):
    tracker.apply_idle_time(2)
    tracker.apply_idle_time(48)
    assert tracker.send_report("6-4 5-2 30-15", server=1) == []
    [transition] = tracker.send_report("6-4 6-2", status=Status.FINISHED, winner=1)
    assert (transition.kind, tracker.outcome) == (
        TransitionKind.CORRECTION,
        (Status.FINISHED, "6-4 6-2", 1),
    )


def test_expired_scheduled_match_is_restored_when_relisted():
    tracker = TrackerHarness()
    tracker.send_report(None, status=Status.SCHEDULED)
    assert tracker.apply_idle_time(24) is Status.CANCELLED
    tracker.send_reports(None, None, None, status=Status.SCHEDULED)
    assert tracker.state.status is Status.SCHEDULED
