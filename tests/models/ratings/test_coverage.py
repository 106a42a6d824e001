from datetime import date, timedelta

import pytest

from models.ratings.player_stats import count_absent_weeks
from models.tennis.types import Level
from tests.support.synthetic_tour import HARD_COURT_CONDITIONS, PLAYERS, build_result, rate_results

MONDAY = date(2025, 1, 6)
TOP_PLAYER, ITF_PLAYER, *OTHERS = PLAYERS
LAST_MATCH = build_result(TOP_PLAYER.id, ITF_PLAYER.id, MONDAY, winner_rank=5, loser_rank=800)


def build_weeks(level, weeks, **overrides):
    return [
        build_result(
            OTHERS[0].id, OTHERS[1].id, MONDAY + timedelta(weeks=week), level=level, **overrides
        )
        for week in weeks
    ]


def count_weeks(ratings):
    """Return both players' missed and unrecorded weeks, 21 weeks after LAST_MATCH."""
    fixtures = ratings.state.build_upcoming_fixture(
        (TOP_PLAYER, ITF_PLAYER), HARD_COURT_CONDITIONS, MONDAY + timedelta(weeks=21)
    )
    stats = ratings.state.player_stats[fixtures["players"]]
    return [weeks[0].tolist() for weeks in count_absent_weeks(stats, fixtures)]


@pytest.mark.parametrize(
    ("tour_weeks", "itf_weeks", "itf_round", "expected"),
    [
        (21, 21, "R32", [[20, 20], [0, 0]]),
        (21, 6, "R32", [[20, 5], [0, 15]]),
        (21, 21, "Q1", [[20, 0], [0, 20]]),
        (6, 21, "R32", [[5, 20], [0, 0]]),
        (1, 1, "R32", [[0, 0], [0, 0]]),
    ],
)
def test_player_misses_only_weeks_with_results_from_their_circuit(
    tour_weeks, itf_weeks, itf_round, expected
):
    results = build_weeks(Level.TOUR, range(tour_weeks))
    results += build_weeks(Level.ITF, range(itf_weeks), round=itf_round)
    results.sort(key=lambda result: result.date)
    assert count_weeks(rate_results([LAST_MATCH, *results])) == expected


def test_old_results_applied_late_add_no_missed_weeks():
    ratings = rate_results([LAST_MATCH, *build_weeks(Level.TOUR, range(21))])
    updated = ratings.apply_results(build_weeks(Level.ITF, range(-30, 10)), {})
    assert count_weeks(updated) == count_weeks(ratings)
