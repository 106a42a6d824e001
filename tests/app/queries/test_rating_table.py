from datetime import UTC, date, datetime, timedelta

import pytest

from app.queries.players import build_player_view
from app.queries.ratings import build_rating_table
from app.ratings.rating_set import load_bundled_rating_set
from models.tennis.types import Level, ModelName, Surface, Tour
from tests.support.synthetic_tour import (
    HARD_COURT_CONDITIONS,
    PLAYERS,
    RANKS,
    build_rating_set,
    build_result,
    rate_results,
    simulate_results,
)

RESULTS = simulate_results(date(2022, 1, 3), 20)
SLAM_START = date(2022, 5, 23)
FIRST, SECOND, THIRD = (player.id for player in PLAYERS[:3])


def build_rows(*later_results, as_of_date=None):
    ratings = build_rating_set(rate_results([*RESULTS, *later_results]))
    table = build_rating_table(ratings, Tour.ATP, as_of_date=as_of_date)
    return {row.id: row for row in table.ratings}


@pytest.mark.parametrize(
    ("match_date", "as_of_date", "expected_count"),
    [
        (SLAM_START, date(2022, 6, 1), 0),
        (SLAM_START, date(2022, 6, 6), 1),
        (SLAM_START, None, 1),
        (date(2022, 6, 4), date(2022, 6, 3), 0),
        (date(2022, 6, 4), date(2022, 6, 4), 1),
    ],
)
def test_dated_table_counts_only_matches_known_to_be_over(match_date, as_of_date, expected_count):
    final = build_result(
        FIRST, SECOND, match_date, event_start=SLAM_START, level=Level.SLAM, round="F"
    )
    match_count = build_rows(final, as_of_date=as_of_date)[FIRST].matches
    assert match_count - build_rows()[FIRST].matches == expected_count


@pytest.mark.parametrize("tour", Tour)
def test_rating_difference_in_table_agrees_with_todays_price(tour):
    ratings, today = load_bundled_rating_set(), datetime.now(UTC).date()
    rows = build_rating_table(ratings, tour, Surface.HARD, limit=60).ratings

    def compute_probability(row, opponent):
        return ratings.compute_prior(
            ModelName.NETCORD, tour, row.id, opponent.id, HARD_COURT_CONDITIONS, today
        ).probability

    for row in rows[5:]:
        opponents = [opponent for opponent in rows[5::5] if opponent is not row]
        errors = [
            compute_probability(row, opponent)
            - 1 / (1 + 10 ** ((opponent.rating - row.rating) / 400))
            for opponent in opponents
        ]
        assert abs(sum(errors) / len(errors)) < 0.05, row.name


def test_player_without_recent_match_is_absent_and_has_no_official_rank():
    *earlier, later = (
        build_result(SECOND, THIRD, SLAM_START + timedelta(weeks=week), winner_rank=2)
        for week in range(17)
    )
    assert not build_rows(later)[FIRST].absent, "a gap in the results is not an absence"
    rows = build_rows(*earlier, later)
    assert (rows[FIRST].absent, rows[FIRST].official_rank) == (True, None)
    assert (rows[SECOND].absent, rows[SECOND].official_rank) == (False, 2)
    assert rows[SECOND].official_rank_date == later.date


def test_only_latest_number_one_retains_rank():
    rows = build_rows(build_result(SECOND, THIRD, SLAM_START, winner_rank=1))
    assert [row.id for row in rows.values() if row.official_rank == 1] == [SECOND]


@pytest.mark.parametrize(("week_count", "expected"), [(0, RANKS[THIRD]), (5, 29)])
def test_implausible_rank_jump_is_ignored_until_it_persists(week_count, expected):
    results = [
        build_result(THIRD, SECOND, SLAM_START + timedelta(weeks=week), winner_rank=29)
        for week in range(week_count + 1)
    ]
    tour_ratings = build_rating_set(rate_results([*RESULTS, *results])).get_tour_ratings(Tour.ATP)
    state = tour_ratings.state
    assert state.player_stats["rank"][state.player_indexes[THIRD]] == expected
    assert tour_ratings.get_official_rank(THIRD) == expected


def test_retired_player_has_age_but_no_official_rank():
    ratings = load_bundled_rating_set()
    view = build_player_view(ratings, ratings.find_player("Roger Federer"))
    assert (view.rank, view.rank_date) == (None, None)
    assert view.age == (datetime.now(UTC).date() - view.born).days * 4 // 1461
