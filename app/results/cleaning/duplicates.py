"""Detect draws and matches that occur twice: in one file, in two files, or from two publishers."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import compress, groupby
from operator import attrgetter

import numpy as np

from app.results.cleaning.candidates import ROUND_ORDER, CandidateResult, IssueCallback
from app.results.cleaning.draws import EventDraw
from app.results.cleaning.players import PlayerCluster
from app.results.cleaning.similarity import get_name_key, is_same_birth_date, is_similar_name
from models.tennis.types import Level, Pair
from scrapers.files.results import Publisher
from scrapers.files.serve_counts import NO_SERVE_COUNTS

# Publishers date an event by its first day, its Monday or its last day.
_SAME_EVENT_TOLERANCE_DAYS = 10
_SAME_WEEK_TOLERANCE_DAYS = 3
_SAME_SEASON_TOLERANCE_DAYS = 366
_REGULAR_EVENT_DAYS = 7
_LONG_EVENT_DAYS = 15
# Draws that share this many matches (same players and score) are duplicates within a season.
_CONCLUSIVE_SHARED_MATCH_COUNT = 4
_DATE_BUCKET_DAYS = 64
# These limits keep the running time linear on degenerate input.
_MAX_DRAW_COMPARISONS = 8
_MAX_MATCH_COMPARISONS = 16
_MAX_OPPONENT_COMPARISONS = 64

type _SetScores = tuple[Pair, ...]
type _OpponentConflict = tuple[CandidateResult, PlayerCluster, PlayerCluster]
"""The secondary publisher's result, its differing player, and the primary result's player."""


def merge_duplicate_draws(results: list[CandidateResult]) -> None:
    """Reassign the results of each duplicate draw to the draw's first occurrence."""
    results_by_score: defaultdict[
        tuple[PlayerCluster, PlayerCluster, _SetScores], list[CandidateResult]
    ] = defaultdict(list)
    shared_match_counts: Counter[tuple[EventDraw, EventDraw]] = Counter()
    cross_publisher_pairs: set[tuple[EventDraw, EventDraw]] = set()
    match_keys = ((result.winner, result.loser, result.row.score.sets) for result in results)
    for result in compress(results, _mark_repeated_keys(match_keys)):
        if sets := result.row.score.sets:
            earlier_results = results_by_score[result.winner, result.loser, sets]
            for earlier in earlier_results[:_MAX_DRAW_COMPARISONS]:
                if earlier.draw is not result.draw:
                    shared_match_counts[result.draw, earlier.draw] += 1
                    if earlier.publisher is not result.publisher and earlier.round == result.round:
                        cross_publisher_pairs.add((result.draw, earlier.draw))
            earlier_results.append(result)
    redirects: dict[EventDraw, EventDraw] = {}
    for (draw, earlier_draw), shared_count in shared_match_counts.most_common():
        canonical = _resolve_draw(earlier_draw, redirects)
        is_cross_publisher = (draw, earlier_draw) in cross_publisher_pairs
        if canonical is not draw and _is_duplicate_draw(
            draw, earlier_draw, shared_count, is_cross_publisher
        ):
            redirects.setdefault(draw, canonical)
    if redirects:
        for result in results:
            result.draw = _resolve_draw(result.draw, redirects)


def merge_players_across_publishers(
    results: list[CandidateResult], on_reject: IssueCallback
) -> list[CandidateResult]:
    """Merge players whom the publishers spell differently, using a shared opponent and score.

    If the two players are too different to merge, the secondary publisher's row is rejected.
    Return the remaining results.
    """
    primary = [result for result in results if result.publisher is Publisher.TENNISMYLIFE]
    secondary = [result for result in results if result.publisher is not Publisher.TENNISMYLIFE]
    if not (primary and secondary):
        return results
    primary_players = {player for result in primary for player in (result.winner, result.loser)}
    redirects: dict[PlayerCluster, PlayerCluster] = {}
    rejected: dict[CandidateResult, None] = {}
    for result, player, primary_player in _find_opponent_conflicts(primary, secondary):
        if player not in primary_players and _is_plausible_merge(player, primary_player):
            redirects.setdefault(player, primary_player)
        else:
            rejected[result] = None
    for player, primary_player in redirects.items():
        primary_player.merge_cluster(player)
    for result in secondary:
        result.winner = redirects.get(result.winner, result.winner)
        result.loser = redirects.get(result.loser, result.loser)
    for result in rejected:
        on_reject(result, "listed already, with another opponent")
    return [result for result in results if result not in rejected]


def remove_duplicates(
    results: list[CandidateResult], on_reject: IssueCallback
) -> list[CandidateResult]:
    """Return the first occurrence of each match, with missing fields filled from duplicates."""
    unique_results: list[CandidateResult] = []
    results_by_pair: dict[tuple[PlayerCluster, PlayerCluster, int], list[CandidateResult]] = {}
    pairs = (frozenset((result.winner, result.loser)) for result in results)
    for result, is_repeated in zip(results, _mark_repeated_keys(pairs), strict=True):
        first, second = result.winner, result.loser
        if first is second:
            on_reject(result, "the same player on both sides")
            continue
        if not is_repeated:
            unique_results.append(result)
            continue
        if id(second) < id(first):
            first, second = second, first
        bucket = result.draw.start_date.toordinal() // _DATE_BUCKET_DAYS
        earlier_results = [
            *results_by_pair.get((first, second, bucket - 1), ()),
            *results_by_pair.get((first, second, bucket), ()),
            *results_by_pair.get((first, second, bucket + 1), ()),
        ]
        if not earlier_results or (original := _find_original(result, earlier_results)) is None:
            unique_results.append(result)
            results_by_pair.setdefault((first, second, bucket), []).append(result)
        elif result.winner is original.winner:
            _fill_missing_fields(original, result)
            on_reject(result, "listed already")
        else:
            on_reject(result, "listed already, with the other player winning")
    return unique_results


def _mark_repeated_keys(keys: Iterable[Hashable]) -> list[bool]:
    """Return whether each key may equal another. Indexing only those takes much less memory."""
    hashes = np.fromiter(map(hash, keys), np.int64)
    _, indexes, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_repeated: list[bool] = (counts[indexes] > 1).tolist()
    return is_repeated


def _resolve_draw(draw: EventDraw, redirects: dict[EventDraw, EventDraw]) -> EventDraw:
    while draw in redirects:
        draw = redirects[draw]
    return draw


def _compute_gap_days(draw: EventDraw, other: EventDraw) -> int:
    return abs((draw.start_date - other.start_date).days)


def _is_duplicate_draw(
    draw: EventDraw, other: EventDraw, shared_match_count: int, is_cross_publisher: bool
) -> bool:
    if draw.is_qualifying != other.is_qualifying:
        return False
    if shared_match_count * 2 < min(len(draw.rows), len(other.rows)):
        return False
    if shared_match_count >= _CONCLUSIVE_SHARED_MATCH_COUNT:
        return _compute_gap_days(draw, other) <= _SAME_SEASON_TOLERANCE_DAYS
    return is_cross_publisher and _compute_gap_days(draw, other) <= _SAME_EVENT_TOLERANCE_DAYS


def _find_original(
    result: CandidateResult, earlier_results: list[CandidateResult]
) -> CandidateResult | None:
    """Return the earlier result that `result` duplicates, preferring one with the same score."""
    originals = [
        earlier
        for earlier in earlier_results[-_MAX_MATCH_COMPARISONS:]
        if (
            _compute_gap_days(result.draw, earlier.draw) <= _SAME_EVENT_TOLERANCE_DAYS
            and _is_same_match(result, earlier)
        )
        or _is_copy_dated_by_match_day(result, earlier)
        or _is_copy_dated_by_match_day(earlier, result)
    ]
    return max(originals, key=lambda earlier: _has_same_score(result, earlier), default=None)


def _is_copy_dated_by_match_day(copy: CandidateResult, original: CandidateResult) -> bool:
    """Return True if `copy`, which has no event code, is a match of `original`'s event.

    A file with a few of an event's matches has no common start date, and may use another name.
    """
    if copy.row.event.code or copy.file_index == original.file_index:
        return False
    is_long_event = original.draw.level in (Level.SLAM, Level.MASTERS)
    elapsed_days = (copy.row.match_date - original.draw.start_date).days
    is_same_round = copy.round == original.round
    if copy.row.score.sets and _has_same_score(copy, original):
        max_days = _LONG_EVENT_DAYS if is_long_event else _REGULAR_EVENT_DAYS
        can_be_rematch = {copy.round, original.round} == {"RR", "F"}
        return 0 <= elapsed_days <= max_days and not can_be_rematch
    return (
        0 <= elapsed_days < _REGULAR_EVENT_DAYS
        and copy.winner is original.winner
        and is_same_round
        and copy.round not in ("", "RR")
    )


def _has_same_score(result: CandidateResult, other: CandidateResult) -> bool:
    return result.row.score.sets == other.row.score.sets and result.winner is other.winner


def _is_same_week(result: CandidateResult, other: CandidateResult) -> bool:
    return _compute_gap_days(result.draw, other.draw) <= _SAME_WEEK_TOLERANCE_DAYS


def _is_same_match(result: CandidateResult, other: CandidateResult) -> bool:
    """Compare two results that have the same players and similar dates."""
    has_same_score = _has_same_score(result, other)
    has_same_counts = result.row.serve_counts == other.row.serve_counts != NO_SERVE_COUNTS
    is_same_round = result.round == other.round
    if result.draw.is_qualifying != other.draw.is_qualifying:
        return has_same_score and has_same_counts
    if not _is_same_event(result, other):
        return (
            has_same_score and is_same_round and (has_same_counts or _is_same_week(result, other))
        )
    is_same_publisher = result.publisher is other.publisher
    if is_same_publisher and not (result.round and other.round):
        # Without a round, only the score distinguishes a duplicate from a rematch.
        is_score_unknown = not (result.row.score.sets and other.row.score.sets)
        return has_same_score or (is_score_unknown and result.winner is other.winner)
    if "RR" not in (result.round, other.round):
        return True  # Two players meet at most once in a knockout draw.
    if not is_same_round:
        return has_same_score and (has_same_counts or not is_same_publisher)
    # Some team events also label their final as a round robin, so a pairing can repeat.
    is_rematch_possible = is_same_publisher and result.draw.level is not Level.TEAM
    has_same_number = result.row.match_number == other.row.match_number
    return has_same_score or not is_rematch_possible or has_same_number


def _is_same_event(result: CandidateResult, other: CandidateResult) -> bool:
    if result.draw.event_id == other.draw.event_id:
        return True
    # A team tie has two to five matches, which can be too few for `merge_duplicate_draws`.
    if Level.TEAM in (result.draw.level, other.draw.level):
        return _is_same_week(result, other)
    return (
        result.publisher is not other.publisher
        and get_name_key(result.draw.name) == get_name_key(other.draw.name)
        and _is_same_week(result, other)
        and result.round == other.round
    )


def _fill_missing_fields(original: CandidateResult, duplicate: CandidateResult) -> None:
    row, duplicate_row = original.row, duplicate.row
    if row.score.error and not duplicate_row.score.error:
        row = replace(row, score=duplicate_row.score)
        original.outcome = duplicate_row.score.outcome
    if row.serve_counts == NO_SERVE_COUNTS and row.score.sets == duplicate_row.score.sets:
        minutes = row.minutes or duplicate_row.minutes
        row = replace(
            row,
            serve_counts=duplicate_row.serve_counts,
            serve_details=duplicate_row.serve_details,
            minutes=minutes,
        )
    original.row = row
    # Use the later round: a final that is also listed in the first round must be ordered last.
    if not original.round or original.publisher is duplicate.publisher:
        original.round = max(
            original.round, duplicate.round, key=lambda name: (bool(name), ROUND_ORDER[name])
        )


def _find_opponent_conflicts(
    primary: list[CandidateResult], secondary: list[CandidateResult]
) -> Iterator[_OpponentConflict]:
    """Yield each result in `secondary` that equals one in `primary` except for one player."""
    seasons = {result.row.event.season for result in secondary}
    primary_by_year = _group_by_year(
        (
            result
            for result in primary
            if result.row.event.season in seasons and result.row.score.sets
        ),
        margin=timedelta(_SAME_EVENT_TOLERANCE_DAYS),
    )
    # Indexing one year at a time takes much less memory.
    conflicts = {
        conflict[0]: conflict
        for year, results in _group_by_year(secondary).items()
        for conflict in _compare_opponents(primary_by_year[year], results)
    }
    return (conflicts[result] for result in secondary if result in conflicts)


def _group_by_year(
    results: Iterable[CandidateResult], margin: timedelta = timedelta()
) -> defaultdict[int, list[CandidateResult]]:
    """Add each result to every year that is within `margin` of its draw's start date."""
    results_by_year: defaultdict[int, list[CandidateResult]] = defaultdict(list)
    for draw, group in groupby(results, attrgetter("draw")):
        draw_results = list(group)
        for year in {(draw.start_date - margin).year, (draw.start_date + margin).year}:
            results_by_year[year] += draw_results
    return results_by_year


def _compare_opponents(
    primary: list[CandidateResult], secondary: list[CandidateResult]
) -> Iterator[_OpponentConflict]:
    primary_by_score = defaultdict(list)
    for result in primary:
        for player in result.winner, result.loser:
            primary_by_score[player, result.round, result.row.score.sets].append(result)
    for result in secondary:
        winner, loser, sets = result.winner, result.loser, result.row.score.sets
        keys = (winner, result.round, sets), (loser, result.round, sets)
        if keys[0] not in primary_by_score and keys[1] not in primary_by_score:
            continue
        counterparts = [
            other
            for key in keys
            for other in primary_by_score.get(key, ())[:_MAX_OPPONENT_COMPARISONS]
            if (other.winner is winner or other.loser is loser)
            and _compute_gap_days(result.draw, other.draw) <= _SAME_EVENT_TOLERANCE_DAYS
            and (_is_same_event(result, other) or _is_same_week(result, other))
        ]
        if counterparts and all(
            {other.winner, other.loser} != {winner, loser} for other in counterparts
        ):
            if counterparts[0].winner is result.winner:
                yield result, result.loser, counterparts[0].loser
            else:
                yield result, result.winner, counterparts[0].winner


def _is_plausible_merge(player: PlayerCluster, other: PlayerCluster) -> bool:
    has_same_birth_date = is_same_birth_date(player.birth_ordinal, other.birth_ordinal)
    return has_same_birth_date or is_similar_name(player.names[0], other.names[0])
