"""Histories, sparklines and summaries after wrong scores, both polled and pushed."""

from dataclasses import replace

import pytest

from app.matches.history import load_history
from app.matches.summary import build_match_summary, build_price_series
from models.domain.observation import TournamentInfo
from models.tennis.notation import Scoreline, format_score
from models.tennis.scoring import LOVE_ALL, play_point
from models.tennis.types import Origin, Status
from tests.support.scores import BEST_OF_THREE

FOURTH_SET = Scoreline(((6, 4), (4, 6), (6, 4), (1, 0)))
# Player 1 serves first, and breaks once in each set.
GAME_WINNERS_TO_6_3_4_2 = "112121211" + "112121"


class ScoreFeed:
    """Sends the scores of one match, and reads what is stored."""

    def __init__(self, harness, origin):
        self.harness, self.origin = harness, origin
        source = "pushed" if origin is Origin.PUSHED else "scoreboard"
        self.match = harness.create_match(origin=origin, source=source)

    def send_score(self, score, server=None, poll_count=1, **fields):
        """A polled score is sent `poll_count` times, because it may need confirmation."""
        observation = self.match.build_observation(score, server, **fields)
        if self.origin is Origin.PUSHED:
            pipeline, observation = self.harness.pipeline, replace(observation, scoreline=None)
            self.harness.run_coroutine(pipeline.submit_pushed_score(observation, score))
        else:
            self.harness.submit_poll(*[observation] * poll_count)

    def play_games(self, game_winners, first_server=1):
        """Send every point from 0-0, with each game won to love."""
        score, server = LOVE_ALL, first_server
        observations = [self.match.build_observation(score, server)]
        for winner in game_winners:
            for _ in range(4):
                score, server = play_point(score, server, int(winner), BEST_OF_THREE)
                observations.append(self.match.build_observation(score, server))
        self.harness.submit_poll(*observations)
        return format_score(score, BEST_OF_THREE)

    def load_match(self):
        return self.harness.load_match(self.match)

    def load_history(self):
        match_id = self.load_match().id
        with self.harness.database.read() as connection:
            return load_history(connection, match_id)

    def load_withdrawn_scores(self):
        return [row["score"] for row in self.load_history() if row["withdrawn"]]

    def load_summary(self):
        match = self.load_match()
        return build_match_summary(match, build_price_series(match, self.load_history()))


@pytest.fixture(params=[Origin.SCOREBOARD, Origin.PUSHED])
def feed(harness, request):
    return ScoreFeed(harness, request.param)


@pytest.mark.parametrize(
    "mistyped_scores",
    [
        ["6-4 4-2 15-0"],
        ["3-6 4-2 15-0"],
        ["6-3 2-4 15-0"],
        ["6-3 3-2 15-0"],
        ["0-0 15-0"],
        ["6-4 4-2 0-0", "7-5 4-2 0-0", "7-5 4-2 15-0"],
    ],
    ids=" then ".join,
)
def test_correct_score_after_typo_withdraws_only_mistyped_rows(feed, mistyped_scores):
    expected_feed = ScoreFeed(feed.harness, feed.origin)
    for each_feed in (feed, expected_feed):
        assert each_feed.play_games(GAME_WINNERS_TO_6_3_4_2) == "6-3 4-2 0-0"
    published_rows = feed.load_history()
    for score in mistyped_scores:
        feed.send_score(score, server=2, poll_count=12)
    feed.harness.restart()
    for each_feed in (feed, expected_feed):
        each_feed.send_score("6-3 4-2 15-0", server=2, poll_count=12)

    history, first_mistyped_id = feed.load_history(), len(published_rows) + 1
    assert history[: len(published_rows)] == published_rows
    assert feed.load_withdrawn_scores() == mistyped_scores
    assert (history[-1]["supersedes"], history[-1]["restores"]) == (first_mistyped_id,) * 2
    actual, expected = feed.load_match(), expected_feed.load_match()
    assert (actual.play_state, actual.price) == (expected.play_state, expected.price)
    assert feed.load_summary().excitement == expected_feed.load_summary().excitement


def test_restoring_score_also_corrects_last_restored_point(feed):
    for score in ("6-3 4-2 0-0", "6-3 4-2 15-0", "6-4 4-2 15-0", "6-3 4-2 0-15"):
        feed.send_score(score)
    assert feed.load_withdrawn_scores() == ["6-3 4-2 15-0", "6-4 4-2 15-0"]


def test_typo_in_series_of_deuces_keeps_deuce_count(feed):
    for points in ("40-40", "AD-40", "40-40"):
        feed.send_score(f"6-3 4-2 {points}")
    feed.send_score("6-4 4-2 40-AD")
    feed.send_score("6-3 4-2 40-AD")
    assert feed.load_withdrawn_scores() == ["6-4 4-2 40-AD"]


def test_typo_after_final_score_leaves_one_final_row(feed):
    for score in ("6-3 5-2 40-0", "6-3 6-2", "6-4 6-2", "6-3 6-2"):
        feed.send_score(score, poll_count=3)
    valid_scores = [row["score"] for row in feed.load_history() if not row["withdrawn"]]
    assert valid_scores == ["6-3 5-2 40-0", "6-3 6-2"]


def test_play_that_reaches_withdrawn_score_restores_nothing(feed):
    for score in ("3-2 40-15", "4-2 0-0", "3-2 40-30", "4-2 0-0", "4-2 15-0"):
        feed.send_score(score, poll_count=3)
    assert [row["withdrawn"] for row in feed.load_history()] == [False, True, False, False, False]


def test_corrected_match_point_is_removed_from_sparkline(feed):
    for score in ("6-4 5-5 0-0", "6-4 6-5 30-40", "6-4 7-5"):
        feed.send_score(score)
    assert feed.harness.load_payload(feed.match)["sparkline"][-2:] == [1, 1]
    feed.send_score("6-4 6-5 30-40", poll_count=3)
    valid_rows = [row for row in feed.load_history() if not row["withdrawn"]]
    expected = {round(row["probability"], 2) for row in valid_rows}
    assert set(feed.harness.load_payload(feed.match)["sparkline"]) == expected
    assert 1 not in expected


def test_retirement_adds_no_turning_point_or_excitement(feed):
    feed.play_games("112121211" + "2121")
    feed.send_score("6-3 2-2 15-0")
    expected = feed.load_summary()
    feed.send_score("6-3 2-2", status=Status.RETIRED, winner=2)
    assert feed.load_match().tracker_state.winner == 2
    assert feed.load_summary() == expected


@pytest.mark.parametrize("is_listed_before_start", [False, True])
def test_match_first_seen_in_play_has_no_claim_about_its_start(feed, is_listed_before_start):
    if is_listed_before_start:
        feed.send_score(None)
    for score in ("6-4 5-2", "6-4 6-2"):
        feed.send_score(score)
    summary = feed.load_summary()
    assert (summary.partial, summary.comeback, summary.turning_points) == (True, None, [])


def test_fully_observed_match_has_minimum_probability(feed):
    feed.play_games("1" * 12)
    summary = feed.load_summary()
    assert (summary.partial, summary.comeback.score) == (False, "0-0 0-0")


def test_corrected_server_removes_breaks_from_summary(feed):
    feed.play_games("121", first_server=2)
    assert len(feed.load_summary().breaks) == 3
    excitement = feed.load_summary().excitement
    for score in ("2-1 0-15", "2-1 15-15", "2-1 15-30"):
        feed.send_score(score, server=2)
    summary = feed.load_summary()
    assert (summary.breaks, summary.excitement) == ([], pytest.approx(excitement, abs=0.02))


def create_match_with_assumed_format(harness):
    match = harness.create_match(tournament_info=TournamentInfo("Nowhere Open"))
    harness.submit_poll(match.build_observation("6-4 4-2"))
    return match, replace(match.build_observation("6-4 4-2"), scoreline=FOURTH_SET)


def test_isolated_reports_of_fourth_set_do_not_change_format(harness):
    match, fourth_set = create_match_with_assumed_format(harness)
    for _ in range(3):
        harness.submit_poll(fourth_set)
        harness.submit_poll(match.build_observation("6-4 5-2"))
    harness.submit_poll(match.build_observation("6-4 6-2"))
    stored = harness.load_match(match)
    assert (stored.conditions.format.best_of, stored.tracker_state.winner) == (3, 1)


def test_third_consecutive_report_of_fourth_set_changes_format(harness):
    match, fourth_set = create_match_with_assumed_format(harness)
    best_of_values = []
    for _ in range(3):
        harness.submit_poll(fourth_set)
        harness.restart()
        best_of_values.append(harness.load_match(match).conditions.format.best_of)
    assert best_of_values == [3, 3, 5]
    assert len(harness.load_match(match).tracker_state.score.sets) == 3
