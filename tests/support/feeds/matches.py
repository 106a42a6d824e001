"""Match states for the fake sources to serve."""

import zlib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from models.tennis.formats import MatchFormat, get_default_format
from models.tennis.notation import build_scoreline
from models.tennis.scoring import LOVE_ALL, Score, get_match_winner, play_point
from models.tennis.types import Level, Side, Status, Surface, Tour, get_opponent


class FeedPoint(NamedTuple):
    before: Score
    server: Side
    winner: Side


class FeedSideMarket(NamedTuple):
    market_type: str
    line: float | None
    outcomes: tuple[str, str]
    price: float
    """The midpoint of the first outcome."""


@dataclass(frozen=True)
class FeedMatch:
    """One state of a match. Each name starts with the given name."""

    id: str
    names: tuple[str, str] = ("Arlo Quillfeather", "Bram Marshgrove")
    tour: Tour = Tour.ATP
    tournament: str = "Testville"
    level: Level = Level.TOUR
    surface: Surface = Surface.HARD
    format: MatchFormat = field(default_factory=lambda: get_default_format(3))
    starts_at: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    status: Status = Status.SCHEDULED
    score: Score = LOVE_ALL
    server: Side | None = None
    winner: Side | None = None
    history: tuple[FeedPoint, ...] = ()
    """The points played, for sources that publish a point history."""
    price: float | None = None
    """The market's probability that player 1 wins. None is an empty order book."""
    doubles: bool = False
    side_markets: tuple[FeedSideMarket, ...] = ()

    def swap_players(self):
        return replace(
            self,
            names=self.names[::-1],
            score=self.score.swap_players(),
            server=self.server and get_opponent(self.server),
            winner=self.winner and get_opponent(self.winner),
            history=tuple(
                FeedPoint(before.swap_players(), get_opponent(server), get_opponent(winner))
                for before, server, winner in self.history
            ),
            price=self.price and 1 - self.price,
        )

    @property
    def sets(self):
        """The games of each set that has started."""
        if self.status in (Status.SCHEDULED, Status.WALKOVER, Status.CANCELLED):
            return ()
        return build_scoreline(self.score, self.format).sets

    @property
    def point_labels(self):
        if self.status is not Status.LIVE:
            return None
        return build_scoreline(self.score, self.format).points

    @property
    def player_ids(self):
        return tuple(str(zlib.crc32(name.encode())) for name in self.names)

    @property
    def display_names(self):
        return tuple(f"{name}/Pat Partner" if self.doubles else name for name in self.names)

    def get_bid_and_ask(self, side):
        """Return a player's price minus and plus one cent."""
        probability = self.price if side == 1 else 1 - self.price
        return max(round(probability - 0.01, 2), 0), min(round(probability + 0.01, 2), 1)


def play_points(match, point_winners, first_server=1):
    """Return the state of `match` at 0-0 and after each point."""
    states = [replace(match, status=Status.LIVE, score=LOVE_ALL, server=first_server, history=())]
    for point_winner in point_winners:
        last = states[-1]
        score, server = play_point(last.score, last.server, point_winner, match.format)
        winner = get_match_winner(score, match.format)
        states.append(
            replace(
                last,
                status=Status.FINISHED if winner else Status.LIVE,
                score=score,
                server=None if winner else server,
                winner=winner,
                history=(*last.history, FeedPoint(last.score, last.server, point_winner)),
            )
        )
    return states


def build_straight_sets_points(winner=1):
    """Return the point winners of 7-6 6-0: 12 holds from deuce, a 7-2 tiebreak and 6 love games."""
    loser = get_opponent(winner)
    games = [[1, 2] * 3 + [side, side] for side in (1, 2) * 6]
    return [point for game in games for point in game] + [loser] * 2 + [winner] * (7 + 24)


def group_matches(matches, key):
    groups = {}
    for match in matches:
        groups.setdefault(key(match), []).append(match)
    return groups.items()
