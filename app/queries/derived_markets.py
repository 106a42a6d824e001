"""The JSON of the markets on sets and games."""

from bisect import bisect, bisect_left
from collections.abc import Iterable
from itertools import accumulate, pairwise

from pydantic import BaseModel, Field

from models.inplay.distributions import Distribution
from models.tennis.formats import MatchFormat
from models.tennis.types import Pair, Side


class SetScoreView(BaseModel):
    score: str = Field(description="With player 1 first.", examples=["2-1"])
    winner: Side
    probability: float = Field(examples=[0.19])


class GameCountView(BaseModel):
    games: int = Field(examples=[22])
    probability: float = Field(description="The probability of exactly `games`.", examples=[0.08])
    over: float = Field(description="The probability of more than `games`.", examples=[0.45])


class TotalGamesView(BaseModel):
    """Games in the whole match, including those already played. A tiebreak counts as one game."""

    mean: float = Field(examples=[23.4])
    median: int = Field(examples=[22])
    distribution: list[GameCountView]

    def list_lines(self) -> list[LineView]:
        """Return every undecided line, including those next to an impossible count."""
        return [
            LineView(line=games + 0.5, probability=count.over)
            for count, next_count in pairwise(self.distribution)
            for games in range(count.games, next_count.games)
        ]


class SetCountView(BaseModel):
    sets: int = Field(examples=[3])
    probability: float = Field(description="The probability of exactly `sets`.", examples=[0.37])
    over: float = Field(description="The probability of more than `sets`.", examples=[0])


class LineView(BaseModel):
    """A handicap, which is added to player 1's count, or a total."""

    line: float = Field(examples=[-2.5])
    probability: float = Field(
        description="The probability that player 1 wins with the handicap, or that the count is "
        "over the total.",
        examples=[0.48],
    )


def build_score_views(probability_by_score: dict[Pair, float]) -> list[SetScoreView]:
    return [
        SetScoreView(score=f"{won}-{lost}", winner=1 if won > lost else 2, probability=probability)
        for (won, lost), probability in probability_by_score.items()
    ]


def build_total_games_view(total_games: Distribution) -> TotalGamesView:
    distribution = [
        GameCountView(games=games, probability=probability, over=over)
        for games, probability, over in _list_with_over_probabilities(total_games)
    ]
    return TotalGamesView(
        mean=sum(games * probability for games, probability in total_games.items()),
        median=next(count.games for count in distribution if count.over <= 0.5),
        distribution=distribution,
    )


def build_total_sets_views(total_sets: Distribution) -> list[SetCountView]:
    return [
        SetCountView(sets=sets, probability=probability, over=over)
        for sets, probability, over in _list_with_over_probabilities(total_sets)
    ]


def build_game_handicaps(game_margin: Distribution) -> list[LineView]:
    """Return every half-game line that is still undecided, in ascending order."""
    return _build_handicaps(game_margin, range(-max(game_margin), -min(game_margin)))


def build_set_handicaps(set_margin: Distribution, match_format: MatchFormat) -> list[LineView]:
    """Return every half-set line of the format, in ascending order."""
    return _build_handicaps(set_margin, range(-match_format.sets_to_win, match_format.sets_to_win))


def find_even_line(distribution: Distribution) -> LineView | None:
    """Return the half line whose over is closest to 0.5, or None if only one value is possible."""
    values, unders = list(distribution)[:-1], list(accumulate(distribution.values()))[:-1]
    if not values:
        return None
    above_index = min(bisect(unders, 0.5), len(unders) - 1)
    index = min(max(above_index - 1, 0), above_index, key=lambda index: abs(unders[index] - 0.5))
    return LineView(line=values[index] + 0.5, probability=1 - unders[index])


def _build_handicaps(margin: Distribution, whole_lines: Iterable[int]) -> list[LineView]:
    """Return each of `whole_lines` plus 0.5, which is covered by a margin of at least -line."""
    margins, at_least = list(margin), _list_tail_probabilities(margin)
    return [
        LineView(line=line + 0.5, probability=at_least[bisect_left(margins, -line)])
        for line in whole_lines
    ]


def _list_with_over_probabilities(distribution: Distribution) -> list[tuple[int, float, float]]:
    """Return each value, its probability and the probability of any greater value."""
    overs = _list_tail_probabilities(distribution)[1:]
    return list(zip(distribution, distribution.values(), overs, strict=True))


def _list_tail_probabilities(distribution: Distribution) -> list[float]:
    """Return the probability of at least each value, from exactly 1, followed by 0."""
    tails = list(accumulate(reversed(distribution.values()), initial=0.0))
    return [tail / tails[-1] for tail in reversed(tails)]
