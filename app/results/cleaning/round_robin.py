"""The playing order of a tour final's round robin, which undated results files do not give."""

import math
from collections import defaultdict
from collections.abc import Iterable

from app.results.cleaning.candidates import CandidateResult
from app.results.cleaning.draws import EventDraw
from app.results.cleaning.players import PlayerCluster
from models.tennis.types import Level

GROUP_SIZE = 4


def infer_matchdays(candidates: Iterable[CandidateResult]) -> dict[CandidateResult, int]:
    """Return the matchday, from 1 to 3, of each round-robin match of the tour finals.

    By the usual schedule, a group opens with its first seed against its fourth, and its second
    against its third. The two winners meet next, as do the losers. No match's own result is used.
    """
    matches_by_draw: defaultdict[EventDraw, list[CandidateResult]] = defaultdict(list)
    for candidate in candidates:
        if candidate.round == "RR" and candidate.draw.level is Level.FINALS:
            matches_by_draw[candidate.draw].append(candidate)
    matchdays: dict[CandidateResult, int] = {}
    for matches in matches_by_draw.values():
        for seeds in _list_groups(matches):
            opening_pairs = {seeds[0], seeds[-1]}, set(seeds[1:-1])
            openers = [match for match in matches if {match.winner, match.loser} in opening_pairs]
            second_pairs = {match.winner for match in openers}, {match.loser for match in openers}
            matchdays |= {m: 2 for m in matches if {m.winner, m.loser} in second_pairs}
            matchdays |= dict.fromkeys(openers, 1)
        matchdays |= {match: 3 for match in matches if match not in matchdays}
    return matchdays


def _list_groups(matches: Iterable[CandidateResult]) -> list[list[PlayerCluster]]:
    """Return each group's players by rank, without alternates, who are ranked lower."""
    ranks: dict[PlayerCluster, tuple[float, str]] = {}
    groups: list[set[PlayerCluster]] = []
    for match in matches:
        for player, columns in (match.winner, match.row.winner), (match.loser, match.row.loser):
            ranks[player] = columns.rank or math.inf, columns.name
        pair = {match.winner, match.loser}
        joined = pair.union(*(group for group in groups if group & pair))
        groups = [group for group in groups if not group & pair] + [joined]
    return [sorted(group, key=ranks.__getitem__)[:GROUP_SIZE] for group in groups]
