"""The payout of a bet under each venue's rules, and the mean return of settled bets."""

import math
from enum import StrEnum
from typing import NamedTuple

from models.domain.quote import Settlement
from models.tennis.types import Side, Status

# With fewer matches, the normal approximation gives an interval that is too narrow.
MIN_MATCHES_FOR_INTERVAL = 20
_Z_95 = 1.96


class BetStatus(StrEnum):
    WAITING = "waiting"  # Flagged, and pending the venue's next quote.
    MISSED = "missed"  # The next quote was unusable or was never received.
    OPEN = "open"
    WON = "won"
    LOST = "lost"
    PART_PAID = "part_paid"  # An exchange paid a price between 0 and 1 for an unplayed match.
    VOID = "void"
    UNKNOWN = "unknown"  # The match was cancelled, or left the scoreboards without a result.


class MatchEnd(NamedTuple):
    status: Status
    winner: Side | None
    sets_completed: int


class Payout(NamedTuple):
    status: BetStatus
    per_share: float | None = None
    """None if the bet has neither a profit nor a loss."""

    def compute_profit(self, cost: float) -> float | None:
        """Return the profit per unit staked on shares bought at `cost`."""
        return None if self.per_share is None else self.per_share / cost - 1


def pays_advancing_player(rule: Settlement, sets_completed: int) -> bool:
    """Return True if a retirement after `sets_completed` sets pays the opponent's backers."""
    return rule is not Settlement.VOID_BEFORE_A_SET or sets_completed > 0


def compute_payout(rule: Settlement, match_end: MatchEnd, side: Side, fair_price: float) -> Payout:
    """Return the payout of a share of `side`. `fair_price` estimates an exchange's fair price."""
    # Only a walkover counts as unplayed. A match that disappeared from the scoreboards also ends
    # as cancelled but may have been played, and paying 0.5 would give every long shot a profit.
    if match_end.status is Status.WALKOVER:
        if rule is Settlement.VOID_BEFORE_A_SET:
            return Payout(BetStatus.VOID)
        if rule is Settlement.ADVANCER_OR_FAIR:
            return Payout(BetStatus.PART_PAID, fair_price)
        if rule is Settlement.ADVANCER_OR_HALF:
            return Payout(BetStatus.PART_PAID, 0.5)
    is_retirement = match_end.status is Status.RETIRED
    if is_retirement and not pays_advancing_player(rule, match_end.sets_completed):
        return Payout(BetStatus.VOID)
    if match_end.winner is None:
        return Payout(BetStatus.UNKNOWN)
    return Payout(BetStatus.WON, 1.0) if match_end.winner == side else Payout(BetStatus.LOST, 0.0)


class ReturnSums(NamedTuple):
    """Sufficient statistics for the mean return per bet and its confidence interval.

    Bets on one match share its result, so each match is one sample. With `n` bets and a total
    return of `t` in a match, the fields are sums over the matches.
    """

    match_count: int = 0
    bet_count: int = 0
    """The sum of `n`."""
    total: float = 0.0
    """The sum of `t`."""
    bet_count_squared: int = 0
    """The sum of `n * n`."""
    cross_product: float = 0.0
    """The sum of `n * t`."""
    total_squared: float = 0.0
    """The sum of `t * t`."""

    @property
    def mean(self) -> float | None:
        return self.total / self.bet_count if self.bet_count else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval, from the cluster-robust variance of a ratio estimator."""
        if self.match_count < MIN_MATCHES_FOR_INTERVAL:
            return None
        mean = self.total / self.bet_count
        squared_residuals = (
            self.total_squared - 2 * mean * self.cross_product + mean**2 * self.bet_count_squared
        )
        variance = max(squared_residuals, 0) * self.match_count / (self.match_count - 1)
        standard_error = math.sqrt(variance) / self.bet_count
        return mean - _Z_95 * standard_error, mean + _Z_95 * standard_error
