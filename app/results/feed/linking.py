"""Link the feed's rows to the results that other publishers' files already give."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from enum import IntEnum
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from app.results.cleaning.observed import MAX_DAYS_AFTER_START
from app.results.feed.draws import FeedDraw
from app.results.feed.players import Roster
from models.domain.final_score import parse_final_score
from models.domain.results import Result, find_most_common
from models.events.calendar import MINOR_LEVELS
from models.events.rounds import NUMBERED_ROUNDS
from models.events.rules import QUALIFYING_ROUNDS
from models.names.spelling import has_surname_of
from models.tennis.types import Level
from scrapers.files.valuebetennis import FeedPlayer, FeedRow

# A file may date qualifying by its main draw, and a Challenger by the week after it.
_EVENT_DAYS = range(-10, MAX_DAYS_AFTER_START + 1)
# The feed's rows do not give the size of a draw, so any of these may be equal.
_EARLY_ROUNDS = {*NUMBERED_ROUNDS, "R128", "R64", "R32", "R16"}
_MAX_EVENT_SPAN = timedelta(len(_EVENT_DAYS))
# TennisMyLife dates some Challengers by an earlier event of the same season.
_MAX_DATE_ERROR = timedelta(days=300)
_SAME_WEEK_TOLERANCE_DAYS = 3
_REGULAR_EVENT_DAYS = 7
# Draws that share this many results are the same, even if their levels or their dates differ.
_CONCLUSIVE_SHARED_MATCH_COUNT = 4
# A name that shares no surname with a player needs this many matches as evidence.
_MIN_SUPPORTING_RESULTS = 2
# Each pass identifies the opponents of the players whom the previous pass identified.
_INFERENCE_PASS_COUNT = 3
# Keeps the running time linear on degenerate input.
_MAX_COMPARISONS = 256

type _DrawKey = tuple[str, bool]
"""A result's event id, and whether it is in the qualifying draw."""


class _Evidence(IntEnum):
    """How strongly a feed's player resembles a result's."""

    CONTRARY = -1
    """The name is that of another player who has results."""
    NONE = 0
    SURNAME = 1
    IDENTITY = 2


class _Proposal(NamedTuple):
    rank: tuple[int, ...]
    """Lowest for the best proposal."""
    draw: FeedDraw
    row: FeedRow
    result_index: int


def select_period_results(results: Sequence[Result], draws: Sequence[FeedDraw]) -> Sequence[Result]:
    """Return the `results` to which `draws` can link. Both are ordered by start date."""
    if not draws:
        return []
    start, end = (
        bisect_left(results, day, key=attrgetter("event_start"))
        for day in (draws[0].start_date - _MAX_DATE_ERROR, draws[-1].start_date + _MAX_EVENT_SPAN)
    )
    return results[start:end]


class FeedLinker:
    """Links each row to at most one of `results`, and each result to at most one row."""

    def __init__(
        self, draws: Sequence[FeedDraw], results: Sequence[Result], roster: Roster
    ) -> None:
        self.row_by_result_index: dict[int, FeedRow] = {}
        self.conflict_reasons: dict[int, str] = {}
        """By `id` of the row, why a row that contradicts a result cannot be added."""
        self.player_ids: dict[FeedPlayer, str] = {}
        """The player whom most of each id's linked matches imply."""
        self.reference_by_draw: dict[FeedDraw, Result] = {}
        """A result of the same draw, for each draw that `results` have."""
        self._results, self._roster = results, roster
        self._links_by_draw: defaultdict[FeedDraw, list[tuple[FeedRow, Result]]] = defaultdict(list)
        self._linked_row_ids: set[int] = set()
        self._votes: defaultdict[FeedPlayer, Counter[str]] = defaultdict(Counter)
        self._has_surname_of = cache(has_surname_of)
        self._indexes_by_pair: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._indexes_by_draw: defaultdict[_DrawKey, list[int]] = defaultdict(list)
        for index, result in enumerate(results):
            self._indexes_by_pair[result.winner_id, result.loser_id].append(index)
            self._indexes_by_draw[_get_draw_key(result)].append(index)
        self._active_ids = set(chain(*self._indexes_by_pair))
        if results:
            self._accept_proposals(self._propose_exact_links(draws))
            for _ in range(_INFERENCE_PASS_COUNT):
                if not self._accept_proposals(self._propose_inferred_links(draws)):
                    break
            self._find_conflicts(draws)

    def get_unlinked_rows(self, draw: FeedDraw) -> list[FeedRow]:
        return [row for row in draw.rows if id(row) not in self._linked_row_ids]

    def get_linked_ids(self, feed_player: FeedPlayer) -> Iterable[str]:
        """Return every player whom a linked match of `feed_player` implies."""
        return self._votes.get(feed_player, ())

    def _get_possible_ids(self, feed_player: FeedPlayer) -> list[str]:
        ids = self._roster.find_candidate_ids(feed_player.name)
        linked_id = self.player_ids.get(feed_player)
        return ids if linked_id is None or linked_id in ids else [linked_id, *ids]

    def _propose_exact_links(self, draws: Iterable[FeedDraw]) -> Iterator[_Proposal]:
        """Propose the results that have the row's winner, loser and score."""
        for draw in draws:
            doubtful: defaultdict[str, list[_Proposal]] = defaultdict(list)
            for row in draw.rows:
                for index in self._find_pair_indexes(row.winner, row.loser):
                    result = self._results[index]
                    if not _has_same_score(row, result):
                        continue
                    proposal = _build_proposal(draw, row, result, index)
                    is_within_event = _is_within_event(row, result)
                    if is_within_event and _is_plausible_event(draw, row, result):
                        yield proposal
                    elif is_within_event or result.level is Level.CHALLENGER:
                        doubtful[result.event_id].append(proposal)
            for proposals in doubtful.values():
                if len(proposals) >= _CONCLUSIVE_SHARED_MATCH_COUNT:
                    yield from proposals

    def _find_pair_indexes(self, winner: FeedPlayer, loser: FeedPlayer) -> list[int]:
        loser_ids = self._get_possible_ids(loser)
        return [
            index
            for winner_id in self._get_possible_ids(winner)
            for loser_id in loser_ids
            for index in self._indexes_by_pair.get((winner_id, loser_id), ())
        ][-_MAX_COMPARISONS:]

    def _propose_inferred_links(self, draws: Iterable[FeedDraw]) -> Iterator[_Proposal]:
        """Propose the unlinked results that differ from a row in the score or in a name."""
        indexes_by_player: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for index, result in enumerate(self._results):
            if index not in self.row_by_result_index:
                first_period = _get_period(result.event_start.toordinal() + _EVENT_DAYS.start)
                for period in first_period, first_period + 1:
                    indexes_by_player[result.winner_id, period].append(index)
                    indexes_by_player[result.loser_id, period].append(index)
        for draw in draws:
            reference = self.reference_by_draw.get(draw)
            same_draw_indexes = [
                index
                for index in (self._indexes_by_draw[_get_draw_key(reference)] if reference else ())
                if index not in self.row_by_result_index
            ][:_MAX_COMPARISONS]
            for row in self.get_unlinked_rows(draw):
                period = _get_period(row.match_date.toordinal())
                nearby_indexes = (
                    index
                    for feed_player in (row.winner, row.loser)
                    for player_id in self._get_possible_ids(feed_player)
                    for index in indexes_by_player.get((player_id, period), ())[:_MAX_COMPARISONS]
                )
                for index in same_draw_indexes if reference else set(nearby_indexes):
                    result = self._results[index]
                    if evidence := self._measure_evidence(draw, row, result):
                        yield _build_proposal(draw, row, result, index, evidence)

    def _measure_evidence(self, draw: FeedDraw, row: FeedRow, result: Result) -> int:
        """Return the evidence that the two are one match, or 0 if it is insufficient."""
        is_same_draw = self._is_same_draw(draw, row, result)
        has_same_score = _has_same_score(row, result) and bool(row.score.known_sets)
        is_nearby = _is_within_event(row, result) and _is_plausible_event(draw, row, result)
        if not (is_same_draw or (has_same_score and is_nearby)):
            return 0
        is_same_round = is_same_draw and draw.get_round(row) == result.round
        evidence = self._compare_players(row.winner, result.winner_id)
        evidence_sum = evidence + self._compare_players(row.loser, result.loser_id)
        if evidence_sum == 2 * _Evidence.IDENTITY:
            is_sufficient = has_same_score or not _can_be_rematch(row, result)
        elif evidence_sum == _Evidence.IDENTITY + _Evidence.SURNAME:
            is_sufficient = has_same_score or is_same_round
        else:
            is_sufficient = evidence_sum == _Evidence.IDENTITY and has_same_score and is_same_round
        return evidence_sum + has_same_score if is_sufficient else 0

    def _compare_players(self, feed_player: FeedPlayer, player_id: str) -> _Evidence:
        if player_id in (possible_ids := self._get_possible_ids(feed_player)):
            return _Evidence.IDENTITY
        player = self._roster.players.get(player_id)
        if player and self._has_surname_of(feed_player.name, player.name):
            return _Evidence.SURNAME
        return _Evidence.NONE if self._active_ids.isdisjoint(possible_ids) else _Evidence.CONTRARY

    def _is_same_draw(self, draw: FeedDraw, row: FeedRow, result: Result) -> bool:
        if reference := self.reference_by_draw.get(draw):
            return _get_draw_key(reference) == _get_draw_key(result)
        # After a gap in the feed, a draw's first row may be from any day of the event.
        is_same_round = draw.get_round(row) == result.round
        max_days = _REGULAR_EVENT_DAYS - 1 if is_same_round else _SAME_WEEK_TOLERANCE_DAYS
        elapsed_days = (draw.start_date - result.event_start).days
        is_same_week = -_SAME_WEEK_TOLERANCE_DAYS <= elapsed_days <= max_days
        return is_same_week and _is_same_draw_type(draw, result)

    def _accept_proposals(self, proposals: Iterable[_Proposal]) -> bool:
        """Link the best proposals, and update what the links imply. Return False if none is new."""
        changed_draws = {}
        for _, draw, row, index in sorted(proposals, key=lambda proposal: proposal.rank):
            if index not in self.row_by_result_index and id(row) not in self._linked_row_ids:
                result = self._results[index]
                self.row_by_result_index[index] = row
                self._linked_row_ids.add(id(row))
                self._votes[row.winner][result.winner_id] += 1
                self._votes[row.loser][result.loser_id] += 1
                changed_draws[draw] = links = self._links_by_draw[draw]
                links.append((row, result))
        for feed_player, votes in self._votes.items():
            ((player_id, count),) = votes.most_common(1)
            is_similar = self._compare_players(feed_player, player_id) >= _Evidence.SURNAME
            if is_similar or count >= _MIN_SUPPORTING_RESULTS:
                self.player_ids[feed_player] = player_id
        for draw, links in changed_draws.items():
            self._link_draw(draw, links)
        return bool(changed_draws)

    def _link_draw(self, draw: FeedDraw, links: list[tuple[FeedRow, Result]]) -> None:
        """Find the same draw in the results, and take its size. Team ties share a feed's draw."""
        ((key, count),) = Counter(_get_draw_key(result) for _, result in links).most_common(1)
        indexes = self._indexes_by_draw[key]
        reference = self._results[indexes[0]]
        is_conclusive = count >= _CONCLUSIVE_SHARED_MATCH_COUNT
        is_same = is_conclusive or 2 * count >= min(len(draw.rows), len(indexes))
        if (
            is_same
            and Level.TEAM not in (draw.event.level, reference.level)
            and key[1] == draw.is_qualifying
        ):
            self.reference_by_draw[draw] = reference
            sizes = (
                int(result.round[1:]) << NUMBERED_ROUNDS.index(row.round)
                for row, result in links
                if row.round in NUMBERED_ROUNDS and result.round[1:].isdecimal()
            )
            draw.size = find_most_common(sizes) or draw.size

    def _find_conflicts(self, draws: Iterable[FeedDraw]) -> None:
        for draw in draws:
            for row in self.get_unlinked_rows(draw):
                if reason := self._find_conflict(draw, row):
                    self.conflict_reasons[id(row)] = reason

    def _find_conflict(self, draw: FeedDraw, row: FeedRow) -> str | None:
        for first, second, reason in (
            (row.winner, row.loser, "listed already"),
            (row.loser, row.winner, "listed already, with the other player winning"),
        ):
            for index in self._find_pair_indexes(first, second):
                result = self._results[index]
                if (
                    (index not in self.row_by_result_index or draw in self.reference_by_draw)
                    and self._is_same_draw(draw, row, result)
                    and not _can_be_rematch(row, result)
                ):
                    return reason
        reference, round_name = self.reference_by_draw.get(draw), draw.get_round(row)
        if reference is None or round_name in ("", "RR"):
            return None
        player_ids = {*self._get_possible_ids(row.winner), *self._get_possible_ids(row.loser)}
        results = (
            self._results[i]
            for i in self._indexes_by_draw[_get_draw_key(reference)][:_MAX_COMPARISONS]
        )
        has_opponent = any(
            result.round == round_name
            and not player_ids.isdisjoint((result.winner_id, result.loser_id))
            for result in results
        )
        return "listed already, with another opponent" if has_opponent else None


def _get_period(ordinal: int) -> int:
    """Return the index of a period that is as long as _EVENT_DAYS."""
    return ordinal // len(_EVENT_DAYS)


def _get_draw_key(result: Result) -> _DrawKey:
    return result.event_id, result.round in QUALIFYING_ROUNDS


def _is_within_event(row: FeedRow, result: Result) -> bool:
    return (row.match_date - result.event_start).days in _EVENT_DAYS


def _is_same_draw_type(draw: FeedDraw, result: Result) -> bool:
    is_same_circuit = (draw.event.level in MINOR_LEVELS) == (result.level in MINOR_LEVELS)
    return is_same_circuit and draw.is_qualifying == (result.round in QUALIFYING_ROUNDS)


def _is_plausible_event(draw: FeedDraw, row: FeedRow, result: Result) -> bool:
    """Return False if `row` may be a rematch in a neighbouring week."""
    if abs((draw.start_date - result.event_start).days) <= _SAME_WEEK_TOLERANCE_DAYS:
        return True
    is_same_round = (
        draw.get_round(row) == result.round or {row.round, result.round} <= _EARLY_ROUNDS
    )
    return is_same_round and _is_same_draw_type(draw, result)


def _can_be_rematch(row: FeedRow, result: Result) -> bool:
    """Return True if the players may have met in a round robin and again in a later round."""
    is_team_tie = Level.TEAM in (row.event.level, result.level)
    return (row.round == "RR") != (result.round == "RR") and not is_team_tie


def _has_same_score(row: FeedRow, result: Result) -> bool:
    known_sets, sets = row.score.known_sets, parse_final_score(result.score).sets
    is_truncated = bool(known_sets) and not row.score.final.sets
    return known_sets == (sets[: len(known_sets)] if is_truncated else sets)


def _build_proposal(
    draw: FeedDraw, row: FeedRow, result: Result, index: int, evidence: int = 0
) -> _Proposal:
    rank = (
        -evidence,
        draw.is_qualifying != (result.round in QUALIFYING_ROUNDS),
        draw.get_round(row) != result.round,
        abs((draw.start_date - result.event_start).days),
        index,
    )
    return _Proposal(rank, draw, row, index)
