"""Verify a file of the feed by its tour matches, which other sources have too."""

from collections import Counter
from collections.abc import Sequence

from app.results.feed.draws import group_into_feed_draws
from app.results.feed.linking import FeedLinker, select_period_results
from app.results.feed.players import Roster
from models.domain.results import Result
from models.errors import InputError
from models.events.calendar import MINOR_LEVELS
from models.events.rules import QUALIFYING_ROUNDS
from models.ratings.arrays import get_week_index
from models.tennis.types import Level
from scrapers.files.valuebetennis import FeedRow

MIN_LINKED_SHARE = 0.85
MIN_KNOWN_PLAYER_SHARE = 0.5
# Fewer matches prove nothing: the two sources may have different events of one week.
_MIN_COMPARED_MATCHES = 10
_MIN_COMPARED_PLAYERS = 50


def verify_feed_rows(rows: Sequence[FeedRow], results: Sequence[Result], roster: Roster) -> None:
    """Raise InputError if one tour's `rows` contradict its `results`, which are in playing order.

    In a week that `results` lack, only the players can be verified.
    """
    draws = group_into_feed_draws(
        (
            row
            for row in rows
            if row.event.level not in MINOR_LEVELS and row.round not in QUALIFYING_ROUNDS
        ),
        lambda *_: None,
    )
    results = list(filter(_is_tour_match, select_period_results(results, draws)))
    linker = FeedLinker(draws, results, roster)
    draws = [draw for draw in draws if draw.event.level is not Level.TEAM]
    feed_counts = Counter(get_week_index(draw.start_date) for draw in draws for _ in draw.rows)
    weeks = [get_week_index(result.event_start) for result in results]
    # Either source may lack events or days, so a week can share no more than its smaller count.
    expected_counts = Counter(weeks) & feed_counts
    linked_counts = Counter(weeks[index] for index in linker.row_by_result_index) & expected_counts
    linked_count, expected_count = linked_counts.total(), expected_counts.total()
    label = f"{roster.tour.upper()} tour matches"
    if expected_count >= _MIN_COMPARED_MATCHES and linked_count < MIN_LINKED_SHARE * expected_count:
        raise InputError(
            f"only {linked_count:,} of {expected_count:,} {label} link to the stored results of "
            f"their weeks; at least {MIN_LINKED_SHARE:.0%} must"
        )
    names = {
        player.name
        for draw in draws
        if get_week_index(draw.start_date) not in expected_counts
        for row in draw.rows
        for player in (row.winner, row.loser)
    }
    known_count = sum(bool(roster.find_candidate_ids(name)) for name in names)
    if len(names) >= _MIN_COMPARED_PLAYERS and known_count < MIN_KNOWN_PLAYER_SHARE * len(names):
        raise InputError(
            f"only {known_count:,} of the {len(names):,} players of its {label} are known; "
            f"at least {MIN_KNOWN_PLAYER_SHARE:.0%} must be"
        )


def _is_tour_match(result: Result) -> bool:
    is_tour_level = result.level not in (Level.TEAM, *MINOR_LEVELS)
    return is_tour_level and result.round not in QUALIFYING_ROUNDS
