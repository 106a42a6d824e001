"""Merge observed results (from live scoreboards) with published results (from files)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from operator import attrgetter
from typing import NamedTuple

from app.results.cleaning.similarity import get_name_key
from models.domain.final_score import parse_final_score
from models.domain.results import Result
from models.events.rules import QUALIFYING_ROUNDS
from models.tennis.types import Level, Pair

# From a draw's published start date to its last match: a Grand Slam plus one day of rain delay.
MAX_DAYS_AFTER_START = 16
DUPLICATE_WINDOW_DAYS = 3

# A file may date an event by its main draw, several days after qualifying or a Sunday start.
_MAX_DAYS_BEFORE_START = 7
_REGULAR_EVENT_DAYS = 7


class ObservedLink(NamedTuple):
    observed_index: int
    result: Result
    """The published result of the match, or else the observed one, assigned to its event's draw."""
    is_published: bool


def merge_observed_results(published: list[Result], observed: Sequence[Result]) -> list[Result]:
    """Return the union without duplicates. Both inputs and the output are in playing order."""
    if unpublished := find_unpublished_results(published, observed):
        return sorted(published + unpublished, key=attrgetter("event_start"))
    return published


def find_unpublished_results(
    published: Sequence[Result], observed: Sequence[Result]
) -> list[Result]:
    """Return the `observed` results missing from `published`, each assigned to its event's draw."""
    links = link_observed_results(published, observed)
    unpublished = [link.result for link in links if not link.is_published]
    return sorted(unpublished, key=attrgetter("event_start"))


def link_observed_results(
    published: Sequence[Result], observed: Sequence[Result]
) -> Iterator[ObservedLink]:
    """Yield a link for each distinct match in `observed`, which is in playing order."""
    if not observed:
        return
    min_start_date = observed[0].date - timedelta(MAX_DAYS_AFTER_START)
    published_by_player: defaultdict[str, list[Result]] = defaultdict(list)
    for result in published:
        if result.event_start >= min_start_date:
            published_by_player[result.winner_id].append(result)
            published_by_player[result.loser_id].append(result)
    # For each draw, a result that supplies its event id and start date.
    reference_by_draw: dict[tuple[str, bool], Result] = {}
    for observed_index, result in _deduplicate_observed(observed):
        candidates = [
            other
            for player_id in (result.winner_id, result.loser_id)
            for other in published_by_player.get(player_id, ())
            if -_MAX_DAYS_BEFORE_START
            <= (result.date - other.event_start).days
            <= MAX_DAYS_AFTER_START
        ]
        draw_key = get_name_key(result.tournament), _is_qualifying(result)
        if duplicate := next(
            (other for other in candidates if _is_same_match(result, other)), None
        ):
            reference_by_draw[draw_key] = duplicate
            yield ObservedLink(observed_index, duplicate, is_published=True)
        elif result.winner_id != result.loser_id:
            reference = reference_by_draw.get(draw_key)
            if reference is None or not _is_within_event(result, reference.event_start):
                same_draw = (other for other in candidates if _is_same_draw(result, other))
                reference = reference_by_draw[draw_key] = next(same_draw, result)
            assigned = result._replace(
                event_id=reference.event_id, event_start=reference.event_start
            )
            yield ObservedLink(observed_index, assigned, is_published=False)


def _deduplicate_observed(observed: Sequence[Result]) -> Iterator[tuple[int, Result]]:
    """Skip finished matches that a scoreboard reported again under a new id."""
    date_by_match: dict[tuple[object, ...], date] = {}
    for index, result in enumerate(observed):
        key = result.winner_id, result.loser_id, result.round == "RR", *_parse_sets(result.score)
        if (result.date - date_by_match.get(key, date.min)).days > DUPLICATE_WINDOW_DAYS:
            date_by_match[key] = result.date
            yield index, result


def _is_same_match(observed: Result, published: Result) -> bool:
    """Compare two results that share a player. Their scores may differ if the pair is the same."""
    is_same_pair = {observed.winner_id, observed.loser_id} == {
        published.winner_id,
        published.loser_id,
    }
    has_same_score = (
        observed.winner_id == published.winner_id or observed.loser_id == published.loser_id
    ) and _parse_sets(observed.score) == _parse_sets(published.score)
    is_within_event = _is_within_event(observed, published.event_start)
    if not is_same_pair:
        # The publisher's spelling of the opponent may have resolved to a different player id.
        return has_same_score and is_within_event and observed.round == published.round != "RR"
    if has_same_score:
        return True
    is_rematch = (observed.round == "RR") != (published.round == "RR") and observed.round != ""
    has_event_started = (published.event_start - observed.date).days <= 1
    return (
        is_within_event
        and (has_event_started or _has_similar_tournament(observed, published))
        and not is_rematch
        and _is_qualifying(observed) == _is_qualifying(published)
    )


def _is_same_draw(observed: Result, published: Result) -> bool:
    return (
        _has_similar_tournament(observed, published)
        and _is_qualifying(observed) == _is_qualifying(published)
        and _is_within_event(observed, published.event_start)
    )


def _has_similar_tournament(result: Result, other: Result) -> bool:
    name_key, other_name_key = get_name_key(result.tournament), get_name_key(other.tournament)
    return name_key in other_name_key or other_name_key in name_key


def _is_within_event(result: Result, start_date: date) -> bool:
    is_long_event = result.level in (Level.SLAM, Level.MASTERS)
    max_days = MAX_DAYS_AFTER_START if is_long_event else _REGULAR_EVENT_DAYS
    return (result.date - start_date).days <= max_days


def _is_qualifying(result: Result) -> bool:
    return result.round in QUALIFYING_ROUNDS


def _parse_sets(score: str) -> list[Pair]:
    """Return the set scores without 0-0 sets or tiebreak points, which scoreboards may omit."""
    return [games for games in parse_final_score(score).sets if any(games)]
