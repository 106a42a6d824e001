"""A test driver that sends reports to the tracker in score notation."""

from datetime import UTC, datetime, timedelta

from models.tennis.formats import get_default_format
from models.tennis.notation import build_scoreline, format_score, parse_score
from models.tennis.types import Status
from models.tracker.state import ScoreReport, TrackerState
from models.tracker.tracking import apply_report, expire_match

POLL_INTERVAL = timedelta(seconds=5)
BEST_OF_THREE = get_default_format(3)


def parse_scoreline_text(text):
    return build_scoreline(parse_score(text, BEST_OF_THREE), BEST_OF_THREE)


class TrackerHarness:
    """One best-of-three match, with its tracker state and all transitions so far."""

    def __init__(self, is_authoritative=False):
        self.is_authoritative = is_authoritative
        self.state, self.transitions = TrackerState(), []
        self.now = datetime(2026, 5, 17, 12, tzinfo=UTC)

    def send_report(self, score, **fields):
        """Advance the clock by one poll, report `score`, and return the new transitions."""
        self.now += POLL_INTERVAL
        return self.send_scoreline(parse_scoreline_text(score) if score else None, **fields)

    def send_reports(self, *scores, **fields):
        return [transition for score in scores for transition in self.send_report(score, **fields)]

    def send_scoreline(self, scoreline, source="points", status=Status.LIVE, **fields):
        report = ScoreReport(
            source, self.now, status, scoreline, is_authoritative=self.is_authoritative, **fields
        )
        self.state, transitions = apply_report(self.state, report, BEST_OF_THREE)
        self.transitions += transitions
        assert self.state.transition_count == len(self.transitions)
        return transitions

    def apply_idle_time(self, hours):
        """Expire the match as if no source had reported it for `hours`. Return its status."""
        self.state, transitions = expire_match(self.state, timedelta(hours=hours))
        self.transitions += transitions
        return self.state.status

    @property
    def score(self):
        return format_score(self.state.score, BEST_OF_THREE)

    @property
    def outcome(self):
        return self.state.status, self.score, self.state.winner

    @property
    def score_history(self):
        """The score of each transition that no correction has withdrawn."""
        histories = [[]]  # The valid transitions after each transition.
        for number, transition in enumerate(self.transitions, 1):
            previous = histories[(transition.restores or number) - 1]
            retained = [item for item in previous if item[0] < (transition.supersedes or number)]
            histories.append([*retained, (number, transition)])
        return [format_score(transition.score, BEST_OF_THREE) for _, transition in histories[-1]]

    @property
    def serve_points(self):
        """For each player, the serve points (won, lost) in the evidence."""
        evidence = self.state.evidence
        return tuple(zip(evidence.serve_won, evidence.serve_lost, strict=True))
