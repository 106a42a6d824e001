"""Rebuilds the bracket of a finished event from its results."""

from collections.abc import Sequence

from models.domain.results import Result
from models.events.rules import QUALIFYING_ROUNDS
from models.tournament.draw import ROUND_NAMES, DrawEntry

_IGNORED_ROUNDS = (*QUALIFYING_ROUNDS, "BR")


def select_main_draw(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.round not in _IGNORED_ROUNDS]


def rebuild_draw(main_draw: Sequence[Result]) -> tuple[DrawEntry, ...] | None:
    """Return the entries, named by id, or None unless the results form one complete knockout.

    The winner of each match comes first. A player with no first-round result has a bye.
    """
    round_names = {result.round for result in main_draw}
    rounds = ROUND_NAMES[-len(round_names) - 1 : -1]
    losers = {(result.round, result.winner_id): result.loser_id for result in main_draw}
    champions = [result.winner_id for result in main_draw if result.round == "F"]
    if round_names != set(rounds) or len(champions) != 1:
        return None
    entries = [DrawEntry(champions[0], player_id=champions[0], rounds_won=len(rounds))]
    for round_index, round_name in reversed(list(enumerate(rounds))):
        winners, entries = entries, []
        for winner in winners:
            loser_id = losers.get((round_name, winner.name))
            if loser_id is None and round_index > 0:
                return None
            loser = DrawEntry(loser_id or "", not loser_id, loser_id, rounds_won=round_index)
            entries += winner, loser
    player_ids = [entry.player_id for entry in entries if entry.player_id]
    is_complete = len(set(player_ids)) == len(player_ids) == len(main_draw) + 1
    return tuple(entries) if is_complete else None
