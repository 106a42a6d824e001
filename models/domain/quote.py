"""A market's prices for one match at one time."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Self

from models.domain.observation import Competitor, TournamentInfo
from models.tennis.types import CaseInsensitiveEnum, Tour


class Settlement(CaseInsensitiveEnum):
    """How a venue settles a match that is not completed."""

    ADVANCER_OR_HALF = "advancer_or_half"  # A retirement loses; a walkover pays 0.5 per share.
    ADVANCER_ALWAYS = "advancer_always"  # The advancing player wins, also by walkover.
    ADVANCER_OR_FAIR = "advancer_or_fair"  # A retirement loses; a walkover pays a fair price.
    VOID_BEFORE_A_SET = "void_before_a_set"  # Stakes are refunded unless a set was completed.


@dataclass(frozen=True, slots=True)
class PlayerQuote:
    """The best prices of a share that pays 1 if `player` wins; None for an empty side of the book.

    A bookmaker has only an ask: the reciprocal of its decimal odds.
    """

    player: Competitor
    ask: float | None
    bid: float | None = None
    ask_size: float | None = None
    """The number of shares available at the ask."""


class SideMarketKind(StrEnum):
    SET_WINNER = "set_winner"
    SET_HANDICAP = "set_handicap"
    GAME_HANDICAP = "game_handicap"
    TOTAL_SETS = "total_sets"
    TOTAL_GAMES = "total_games"

    @property
    def is_total(self) -> bool:
        return self in (SideMarketKind.TOTAL_SETS, SideMarketKind.TOTAL_GAMES)


class SideQuote(NamedTuple):
    """An exchange's best asks in one side market: over and under, or player 1 and player 2."""

    kind: SideMarketKind
    line: float
    """The total, the handicap that is added to player 1's count, or the number of the set."""
    asks: tuple[float | None, float | None]
    sizes: tuple[float | None, float | None]
    fee_rate: float
    fee_exponent: float

    def swap_players(self) -> Self:
        if self.kind.is_total:
            return self
        line = self.line if self.kind is SideMarketKind.SET_WINNER else -self.line
        return self._replace(line=line, asks=self.asks[::-1], sizes=self.sizes[::-1])


class SideQuotes(NamedTuple):
    """All the open side markets of a match at one venue."""

    quoted_at: datetime
    quotes: tuple[SideQuote, ...]

    def swap_players(self) -> Self:
        return self._replace(quotes=tuple(quote.swap_players() for quote in self.quotes))


@dataclass(frozen=True, slots=True)
class Quote:
    """Each of `player_quotes` names its player; their order is arbitrary."""

    source: str
    venue: str
    """The exchange or bookmaker."""
    source_id: str
    """The source's id for the match; the same as in its scoreboard, if it has one."""
    tour: Tour | None
    player_quotes: tuple[PlayerQuote, PlayerQuote]
    settlement: Settlement
    tournament_info: TournamentInfo | None = None
    starts_at: datetime | None = None
    quoted_at: datetime | None = None
    """When the venue last confirmed the price, if that can precede the request."""
    fee_rate: float = 0.0
    """A taker pays `fee_rate * (price * (1 - price)) ** fee_exponent` per share."""
    volume: float | None = None
    fee_exponent: float = 1.0
    is_streamed: bool = False
    """Whether the quote arrived between polls. The next poll repeats the latest one."""
    commission: float = 0.0
    """The fraction of a bet's winnings that the venue retains."""
    is_opening: bool = False
    """Whether this is the user's starting price for the match rather than a current price."""
    side_quotes: SideQuotes | None = None
    """In the order of `player_quotes`. None leaves the previous ones unchanged."""

    def swap_players(self) -> Self:
        return replace(
            self,
            player_quotes=self.player_quotes[::-1],
            side_quotes=self.side_quotes and self.side_quotes.swap_players(),
        )
