"""The distributions behind the markets on sets and games. All agree with the model's price."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from models.inplay.mixture import ReweightedMixture
from models.inplay.model import InPlayModel
from models.inplay.node_distributions import (
    NodeDistributions,
    compute_node_distributions,
    get_no_tiebreak_probability,
    invert_match_games,
    invert_player_games,
    is_tiebreak_set,
)
from models.inplay.state import PlayState
from models.solver.numerics import Floats
from models.tennis.formats import MatchFormat
from models.tennis.scoring import Score, get_match_winner
from models.tennis.types import Pair, Side

_MIN_REPORTED_PROBABILITY = 1e-12

type Distribution = dict[int, float]
"""The probability of each value, in ascending order of value."""


@dataclass(frozen=True, slots=True)
class MatchDistributions:
    """Counts cover the whole match, played to its end. Any tiebreak is one game for its winner."""

    set_winners: dict[tuple[Side, ...], float]
    """The probability of each sequence of set winners, from the first set to the last."""
    _compute_current_set_scores: Callable[[], dict[Pair, float]]
    """Deferred, because tables of many matches and backtests do not read it."""
    total_games: Distribution
    game_margin: Distribution
    """Player 1's games minus player 2's."""
    _compute_player_games: Callable[[], tuple[Distribution, Distribution]]
    """Deferred for the same reason."""
    tiebreak_probability: float
    """P(at least one set has a tiebreak). A match tiebreak does not count."""

    @property
    def current_set_scores(self) -> dict[Pair, float]:
        """From player 1's best final score to their worst. Empty if the match is finished."""
        return self._compute_current_set_scores()

    @property
    def player_games(self) -> tuple[Distribution, Distribution]:
        return self._compute_player_games()

    @property
    def set_scores(self) -> dict[Pair, float]:
        """The probability of each final set score, from player 1's best to their worst."""
        scores = _sum_by_key(
            ((winners.count(1), winners.count(2)), probability)
            for winners, probability in self.set_winners.items()
        )
        return {sets: scores[sets] for sets in sorted(scores, key=lambda sets: sets[1] - sets[0])}

    @property
    def set_margin(self) -> Distribution:
        """Player 1's sets minus player 2's."""
        return _sum_by_key((won - lost, p) for (won, lost), p in self.set_scores.items())

    @property
    def total_sets(self) -> Distribution:
        return _sum_by_key((len(winners), p) for winners, p in self.set_winners.items())

    def compute_set_probability(self, set_index: int) -> float | None:
        """Return P(player 1 wins the set | it is played), or None if it will not be played."""
        won, lost = (sum(self._split_by_match_winner(set_index, side)) for side in (1, 2))
        return won / (won + lost) if won + lost else None

    def compute_price_after_set(self, set_index: int, set_winner: Side) -> float | None:
        """Return P(player 1 wins the match | `set_winner` wins the set), or None if impossible."""
        won, lost = self._split_by_match_winner(set_index, set_winner)
        return won / (won + lost) if won + lost else None

    def _split_by_match_winner(self, set_index: int, set_winner: int) -> list[float]:
        by_match_winner = [0.0, 0.0]
        for winners, probability in self.set_winners.items():
            if set_index < len(winners) and winners[set_index] == set_winner:
                by_match_winner[winners[-1] - 1] += probability
        return by_match_winner


def compute_distributions(
    model: InPlayModel, state: PlayState, mixture: ReweightedMixture | None = None
) -> MatchDistributions:
    """`mixture` is the one at `state`, if the caller has built it."""
    score, match_format = state.score, model.match_format
    games1, games2 = count_games_won(score, match_format)
    past_winners: tuple[Side, ...] = tuple(1 if won > lost else 2 for won, lost in score.sets)
    had_tiebreak = any(
        is_tiebreak_set(games, match_format.get_set_rule(set_index))
        for set_index, games in enumerate(score.sets)
    )
    if get_match_winner(score, match_format):
        return MatchDistributions(
            set_winners={past_winners: 1.0},
            _compute_current_set_scores=dict,
            total_games={games1 + games2: 1.0},
            game_margin={games1 - games2: 1.0},
            _compute_player_games=lambda: ({games1: 1.0}, {games2: 1.0}),
            tiebreak_probability=float(had_tiebreak),
        )
    mixture = mixture or ReweightedMixture(model, state)
    rows = [
        compute_node_distributions(model, position, mixture.weights[:, row_index])
        for row_index, position in enumerate(mixture.batch.positions)
    ]
    transform = reduce(add, (row.transform for row in rows))
    totals, margins = invert_match_games(transform, match_format)
    max_margin = len(margins) // 2
    margins = np.concatenate([margins[-max_margin:], margins[: max_margin + 1]])
    tiebreak_probability = 1.0 if had_tiebreak else 1 - get_no_tiebreak_probability(transform)

    def compute_player_games() -> tuple[Distribution, Distribution]:
        remaining1, remaining2 = invert_player_games(transform, match_format)
        return _build_distribution(remaining1, games1), _build_distribution(remaining2, games2)

    return MatchDistributions(
        set_winners=_mix_set_winners(mixture, rows, past_winners),
        _compute_current_set_scores=partial(_mix_current_set_scores, mixture, rows),
        total_games=_build_distribution(totals, games1 + games2),
        game_margin=_build_distribution(margins, games1 - games2 - max_margin),
        _compute_player_games=compute_player_games,
        # Rounding removes the numerical error of the transform from a certain outcome.
        tiebreak_probability=abs(round(tiebreak_probability, 12)),
    )


def compute_over_probability(distribution: Distribution, line: float) -> float:
    """Return P(value > `line`). A handicap h is covered if the margin is over -h."""
    over = sum(probability for value, probability in distribution.items() if value > line)
    return over / sum(distribution.values())


def count_games_won(score: Score, match_format: MatchFormat) -> Pair:
    games1, games2 = score.games
    for set_index, (won, lost) in enumerate(score.sets):
        is_match_tiebreak = match_format.get_set_rule(set_index).is_match_tiebreak
        games1 += won > lost if is_match_tiebreak else won
        games2 += lost > won if is_match_tiebreak else lost
    return games1, games2


def _mix_set_winners(
    mixture: ReweightedMixture, rows: list[NodeDistributions], past_winners: tuple[Side, ...]
) -> dict[tuple[Side, ...], float]:
    terms = []
    for row_index, row in enumerate(rows):
        by_match_winner = row.set_winner_probabilities @ mixture.weights[:, row_index].T
        for winners, probabilities in zip(row.set_winners, by_match_winner.tolist(), strict=True):
            terms.append((past_winners + winners, probabilities[winners[-1] - 1]))
    return _sum_by_key(terms)


def _mix_current_set_scores(
    mixture: ReweightedMixture, rows: list[NodeDistributions]
) -> dict[Pair, float]:
    terms: list[tuple[Pair, float]] = []
    for row_index, row in enumerate(rows):
        for winner, _, scores, probabilities in row.current_set:
            mixed = probabilities @ mixture.set_winner_weights[winner - 1, row_index]
            terms += zip(scores, mixed.tolist(), strict=True)
    by_score = _sum_by_key(terms)
    won = sorted((score for score in by_score if score[0] > score[1]), key=sum)
    lost = sorted((score for score in by_score if score[0] < score[1]), key=sum, reverse=True)
    return {s: by_score[s] for s in won + lost if by_score[s] > _MIN_REPORTED_PROBABILITY}


def _build_distribution(probabilities: Floats, first_value: int) -> Distribution:
    return {
        value: probability
        for value, probability in enumerate(probabilities.tolist(), first_value)
        if probability > _MIN_REPORTED_PROBABILITY
    }


def _sum_by_key[K: (int, Pair, tuple[Side, ...])](
    terms: Iterable[tuple[K, float]],
) -> dict[K, float]:
    """Return the sum for each key, in ascending order of key."""
    sums: dict[K, float] = defaultdict(float)
    for key, term in terms:
        sums[key] += term
    return dict(sorted(sums.items()))
