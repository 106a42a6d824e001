"""Find the result of a match that is identified only by two names and a date.

The search ignores the winner, so the matches that join are an unbiased sample.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from enum import StrEnum
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from models.domain.observation import Competitor
from models.domain.results import Player, Result
from models.events.rules import QUALIFYING_ROUNDS
from models.names.aliases import NO_ALIASES, AliasTable
from models.names.player_index import PlayerIndex
from models.names.spelling import has_initial_of, has_surname_of
from models.tennis.types import Level, Tour

# Allows for rain delays, time zones and listed start times.
DATE_TOLERANCE_DAYS = 3
# Of two candidate results, one must be this much nearer to the date; otherwise neither joins.
MIN_SEPARATION_DAYS = 2
# A name that shares no surname or initial with a player needs this many matches as evidence.
MIN_SUPPORTING_RESULTS = 2
_ROUNDS = ("R128", "R64", "R32", "R16", "QF", "SF", "F")
# The typical first and last day of each round, as offsets from the start of the event.
_ONE_WEEK_SCHEDULE = dict(
    zip(_ROUNDS, [(0, 2), (0, 2), (0, 3), (2, 4), (4, 5), (5, 6), (5, 7)], strict=True)
)
_TWO_WEEK_SCHEDULE = dict(
    zip(_ROUNDS, [(0, 4), (1, 6), (3, 8), (5, 10), (7, 11), (9, 13), (11, 14)], strict=True)
)
_UNKNOWN_ROUND_DAYS = (0, 8)
_QUALIFYING_DAYS = (-3, 3)
_SLAM_QUALIFYING_DAYS = (-7, 4)


class JoinFailure(StrEnum):
    UNKNOWN_PLAYER = "a name matches no player in the results"
    NO_MATCH = "the players have no result near that date"
    AMBIGUOUS = "more than one result matches"


class MatchReference(NamedTuple):
    first_name: str
    second_name: str
    date: date


class JoinedResult(NamedTuple):
    result: Result
    is_first_winner: bool
    """True if the first name is the result's winner."""
    inferred_player: tuple[str, Player] | None = None
    """A name that did not resolve, with the player whom the opponent and the date imply."""


class ResultFinder:
    """An index of one tour's results. Pass all of them, walkovers included; filter afterwards."""

    def __init__(
        self,
        results: Iterable[Result],
        players: Iterable[Player],
        tour: Tour,
        aliases: AliasTable = NO_ALIASES,
    ) -> None:
        self._tour, self._aliases = tour, aliases
        self._results_by_pair: dict[frozenset[str], list[Result]] = defaultdict(list)
        self._two_week_event_ids = set()
        for result in results:
            self._results_by_pair[frozenset((result.winner_id, result.loser_id))].append(result)
            if result.round == "R128":
                self._two_week_event_ids.add(result.event_id)
        self._index = index = PlayerIndex(player for player in players if player.tour is tour)
        self.find_player_ids = cache(
            lambda name: [player.id for player in index.find_possible_players(name, tour, aliases)]
        )

    def find_results(
        self, references: Sequence[MatchReference]
    ) -> list[JoinedResult | JoinFailure]:
        """Join by both names, then infer an unresolved name from the opponent and the date."""
        joins = [self.find_result(*reference) for reference in references]
        used_results = {join.result for join in joins if isinstance(join, JoinedResult)}
        inferences = [
            (index, inferred, *inferred.inferred_player)
            for index, join in enumerate(joins)
            if join in (JoinFailure.UNKNOWN_PLAYER, JoinFailure.NO_MATCH)
            for inferred in self._iterate_inferences(references[index])
            if inferred.inferred_player and inferred.result not in used_results
        ]
        supporting_results = defaultdict(set)
        for _, inferred, name, player in inferences:
            supporting_results[name, player.id].add(inferred.result)
        accepted = defaultdict(list)
        for index, inferred, name, player in inferences:
            if (
                has_surname_of(name, player.name)
                or has_initial_of(name, player.name)
                or len(supporting_results[name, player.id]) >= MIN_SUPPORTING_RESULTS
            ):
                accepted[index].append(inferred)
        for index, (inferred, *others) in accepted.items():
            joins[index] = JoinFailure.AMBIGUOUS if others else inferred
        return joins

    def find_result(
        self, first_name: str, second_name: str, match_date: date
    ) -> JoinedResult | JoinFailure:
        """Each name may be a full name, a surname with initials, or a bare surname."""
        pairs = list(product(self.find_player_ids(first_name), self.find_player_ids(second_name)))
        if not pairs:
            return JoinFailure.UNKNOWN_PLAYER
        candidates = [
            (distance, JoinedResult(result, result.winner_id == pair[0]))
            for pair in pairs
            for result in self._results_by_pair.get(frozenset(pair), ())
            if (distance := self._compute_distance_days(result, match_date)) <= DATE_TOLERANCE_DAYS
        ]
        if not candidates:
            return JoinFailure.NO_MATCH
        (distance, nearest), *others = sorted(candidates, key=lambda candidate: candidate[0])
        if any(other_distance - distance < MIN_SEPARATION_DAYS for other_distance, _ in others):
            return JoinFailure.AMBIGUOUS
        return nearest

    def _iterate_inferences(self, reference: MatchReference) -> Iterator[JoinedResult]:
        """Yield the results near the date of one name's player, if the other name is unresolved."""
        first_name, second_name, match_date = reference
        for name, opponent_name in (first_name, second_name), (second_name, first_name):
            opponent = self._resolve_name(opponent_name, match_date)
            if opponent is None or self._resolve_name(name, match_date):
                continue
            if self._aliases.find_targets(name, self._tour):
                continue
            for result in self._results_by_player.get(opponent.id, ()):
                if self._compute_distance_days(result, match_date) <= DATE_TOLERANCE_DAYS:
                    is_winner = result.loser_id == opponent.id
                    player = self._index.get_player(
                        result.winner_id if is_winner else result.loser_id
                    )
                    if player:
                        yield JoinedResult(
                            result, is_winner == (name == first_name), (name, player)
                        )

    def _resolve_name(self, name: str, match_date: date) -> Player | None:
        """Return the player for `name`, or the only candidate if it is a bare surname."""
        player, candidates = self._index.resolve_competitor(
            Competitor(name), self._tour, match_date, is_main_draw=True, aliases=self._aliases
        )
        is_unique_surname = len(candidates) == len(name.split()) == 1
        return candidates[0] if is_unique_surname else player

    @cached_property
    def _results_by_player(self) -> dict[str, list[Result]]:
        results_by_player: defaultdict[str, list[Result]] = defaultdict(list)
        for pair, results in self._results_by_pair.items():
            for player_id in pair:
                results_by_player[player_id] += results
        return results_by_player

    def _compute_distance_days(self, result: Result, match_date: date) -> int:
        """Return the days between `match_date` and the dates on which `result` is expected."""
        if result.date > result.event_start:  # The file dates the match, not only its event.
            return abs((match_date - result.date).days)
        if result.round in QUALIFYING_ROUNDS:
            first, last = _SLAM_QUALIFYING_DAYS if result.level is Level.SLAM else _QUALIFYING_DAYS
        else:
            is_two_weeks = result.event_id in self._two_week_event_ids
            schedule = _TWO_WEEK_SCHEDULE if is_two_weeks else _ONE_WEEK_SCHEDULE
            first, last = schedule.get(result.round, _UNKNOWN_ROUND_DAYS)
        offset = (match_date - result.event_start).days
        return max(first - offset, offset - last, 0)
