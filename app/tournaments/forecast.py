"""The forecast of one tournament, from the ratings and its progress."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from app.ratings.rating_set import RatingSet
from app.tournaments.progress import BracketMatch, Progress
from app.tournaments.tournament import Tournament
from models.errors import InputError
from models.ratings.arrays import get_week_index
from models.ratings.tour_ratings import TourRatings
from models.solver.numerics import Floats
from models.tennis.types import ModelName
from models.tournament.bracket_model import BracketModel, MatchPrice
from models.tournament.draw import DrawEntry, MatchSlot, count_rounds, get_round_names
from models.tournament.pairings import (
    build_bracket_model,
    build_position_matchups,
    compute_pair_probabilities,
    compute_strength_sds,
)

RATED_WEEK_RANGE = (-1, 2)
"""Sources date a result by different weeks of its event."""


class RatedBracket(NamedTuple):
    inputs: object
    """Equal for two brackets with the same model."""
    model: BracketModel
    rated_wins: frozenset[tuple[int, int]]
    """The positions of the winner and loser of each recent result that the ratings include."""


@dataclass(frozen=True, eq=False)
class TournamentForecast:
    tournament: Tournament
    progress: Progress
    model: ModelName
    ratings_as_of: date
    bracket: RatedBracket | None
    """None once there is a champion."""
    reach: Floats
    """By position and round, the probability of reaching it. The last round is the title."""

    def apply_picks(self, picks: Mapping[int, int]) -> TournamentForecast:
        """Return the forecast if each position of `picks` wins up to its round index.

        A pick that play has since contradicted is ignored from that match on, so that a shared
        link remains valid. Raise InputError for two picks of one match.
        """
        entries = self.progress.entries
        winners: dict[MatchSlot, int] = {}
        for position, last_round in picks.items():
            for round_index in range(last_round + 1):
                slot = MatchSlot.from_position(position, round_index)
                if self.reach[position, round_index + 1] == 0:
                    break
                if winners.setdefault(slot, position) != position:
                    raise InputError(
                        f"positions {winners[slot] + 1} and {position + 1} cannot both win their "
                        f"{get_round_names(len(entries))[round_index]} match",
                        "picks",
                    )
        if self.bracket is None or not winners:
            return self
        prices = _build_prices(self.progress, self.bracket)
        for slot, position in winners.items():
            is_evidence = prices[slot].is_evidence if slot in prices else True
            prices[slot] = MatchPrice(slot.is_in_top_half(position), is_evidence)
        return replace(self, reach=self.bracket.model.compute_reach_probabilities(prices))


def compute_forecast(
    ratings: RatingSet,
    model: ModelName,
    tournament: Tournament,
    progress: Progress,
    previous: TournamentForecast | None = None,
) -> TournamentForecast:
    """Reuse the bracket model of `previous`, unless the ratings or the players have changed."""
    tour_ratings, entries = ratings.get_tour_ratings(tournament.tour), progress.entries
    bracket = None
    if progress.champion is None:
        previous_bracket = previous.bracket if previous else None
        bracket = _rate_bracket(tour_ratings, model, tournament, entries, previous_bracket)
        reach = bracket.model.compute_reach_probabilities(_build_prices(progress, bracket))
    else:
        reach = np.zeros((len(entries), count_rounds(len(entries)) + 1))
        reach[:, 0] = [not entry.is_bye for entry in entries]
        for slot, match in progress.matches.items():
            if match.winner is not None:
                reach[match.winner, slot.round_index + 1] = 1
    return TournamentForecast(
        tournament, progress, model, tour_ratings.effective_date, bracket, reach
    )


def _rate_bracket(
    ratings: TourRatings,
    model: ModelName,
    tournament: Tournament,
    entries: tuple[DrawEntry, ...],
    previous: RatedBracket | None,
) -> RatedBracket:
    conditions, starts_on = tournament.conditions, tournament.starts_on
    players = [(entry.player_id, entry.is_bye, entry.is_unplaced) for entry in entries]
    # A strong reference would keep outdated ratings in memory.
    inputs = weakref.ref(ratings), model, players, conditions, starts_on
    if previous and previous.inputs == inputs:
        return previous
    by_position = build_position_matchups(ratings, entries, conditions, starts_on)
    match_format, parameters = conditions.format, ratings.parameters
    bracket_model = build_bracket_model(
        entries,
        compute_pair_probabilities(model, ratings.tour, by_position, match_format, parameters),
        compute_strength_sds(model, by_position, match_format.best_of, parameters),
    )
    history = ratings.state.head_to_head
    first_week, last_week = (get_week_index(starts_on) + offset for offset in RATED_WEEK_RANGE)
    recent_pairs = history.players[(history.weeks >= first_week) & (history.weeks <= last_week)]
    player_indexes = by_position.fixtures["players"][:, 0].tolist()
    positions = {player_index: position for position, player_index in enumerate(player_indexes)}
    rated_wins = frozenset(
        (positions[winner], positions[loser])
        for winner, loser in recent_pairs.tolist()
        if winner in positions and loser in positions
    )
    return RatedBracket(inputs, bracket_model, rated_wins)


def _build_prices(progress: Progress, bracket: RatedBracket) -> dict[MatchSlot, MatchPrice]:
    prices = {}
    for slot, match in progress.matches.items():
        if price := _build_price(match, progress.entries, bracket):
            prices[slot] = price
    return prices


def _build_price(
    match: BracketMatch, entries: tuple[DrawEntry, ...], bracket: RatedBracket
) -> MatchPrice | None:
    if match.winner is not None:
        is_top_winner = match.winner == match.top
        # Conditioning on a result that has already moved the ratings would count it twice.
        is_rated = (
            match.winner,
            match.bottom if is_top_winner else match.top,
        ) in bracket.rated_wins
        return MatchPrice(is_top_winner, is_evidence=not (match.is_walkover or is_rated))
    if match.link and not match.link.match.status.is_over:
        probability = match.link.match.advance_probability
        return MatchPrice(probability if match.link.positions[0] == match.top else 1 - probability)
    for position, top_probability in ((match.top, 0), (match.bottom, 1)):
        if position is not None and entries[position].is_withdrawn:
            return MatchPrice(top_probability, is_evidence=False)
    return None
