"""The paper ledger: one unit staked on each flag, at the venue's next quote."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, func, select

from app.markets.signals import is_before_play, is_suspended
from app.matches.market_state import USER_SOURCE, PendingBet, VenueState
from app.matches.match import Match
from app.matches.venue_views import get_bet_probability
from app.storage.database import upsert_rows
from app.storage.tables.markets import ledger
from models.domain.age import compute_age, is_in_future
from models.domain.quote import Settlement
from models.markets.book import compute_expected_value, get_side_probability
from models.markets.settlement import BetStatus, MatchEnd, compute_payout
from models.tennis.notation import format_score
from models.tennis.types import Origin, Phase, Side, Status, get_opponent

# In play, a later quote is a price for a different score.
IN_PLAY_FILL_TIMEOUT = timedelta(minutes=5)

_SELECT_MAX_ID = select(func.max(ledger.c.id))
_SELECT_BETS = select(ledger).where(ledger.c.match_id == bindparam("match_id"))


@dataclass
class Bet:
    """A row of the `ledger` table. Probabilities, prices and the score are the backed player's."""

    id: int
    match_id: str
    origin: str
    phase: str
    side: Side
    player: str
    opponent: str
    tournament: str
    score: str
    source: str
    venue: str
    settlement: str
    flagged_at: datetime
    model: float
    model_version: str
    market: float
    status: str = BetStatus.WAITING
    entered_at: datetime | None = None
    cost: float | None = None
    size: float | None = None
    settled_at: datetime | None = None
    profit: float | None = None
    closing_value: float | None = None


class PaperLedger:
    """The ledger within one transaction. It reads the table, but does not write to it.

    Each bet that it loads or creates is added to `bets_by_match_id`, for `save_bets`.
    """

    def __init__(
        self, connection: Connection, bets_by_match_id: dict[str, list[Bet]], now: datetime
    ) -> None:
        self._connection, self._bets_by_match_id, self._now = connection, bets_by_match_id, now
        self._max_id: int | None = None

    def add_pending_bet(self, match: Match, venue: VenueState) -> None:
        """Record a flag, unless the backed player already has a bet in this phase of the match."""
        model_probability = get_bet_probability(match, venue)
        market_probability = venue.book.probability
        assert market_probability is not None  # A book without a probability is never flagged.
        phase = match.phase
        side: Side = 1 if model_probability > market_probability else 2
        # The user's odds are unverified, so they are excluded from the record like pushed scores.
        is_unverified = venue.source == USER_SOURCE and match.origin is Origin.SCOREBOARD
        origin = Origin.PUSHED if is_unverified else match.origin
        if (origin, phase, side) in match.market.recorded_bets:
            return
        score = match.tracker_state.score if side == 1 else match.tracker_state.score.swap_players()
        bet = Bet(
            id=self._allocate_id(),
            match_id=match.id,
            origin=origin,
            phase=phase,
            side=side,
            player=match.players[side - 1].name,
            opponent=match.players[get_opponent(side) - 1].name,
            tournament=match.conditions.tournament,
            score=format_score(score, match.conditions.format) if phase is Phase.IN_PLAY else "",
            source=venue.source,
            venue=venue.name,
            settlement=venue.settlement,
            flagged_at=self._now,
            model=get_side_probability(model_probability, side),
            model_version=match.prior.version,
            market=get_side_probability(market_probability, side),
        )
        self._load_bets(match).append(bet)
        match.market.recorded_bets.append((origin, phase, side))
        venue.has_bets = True
        if venue.source == USER_SOURCE:  # No next quote is expected.
            self._fill_bet(bet, venue)
        else:
            venue.pending_bets.append(PendingBet(phase, side, self._now))

    def fill_pending_bets(self, match: Match, venue: VenueState, is_book_usable: bool) -> bool:
        """Fill or miss the bets that predate the venue's quote. Return True if there were any.

        A bet is filled whether or not the edge still exists at the new price.
        """
        due_bets = [
            bet
            for bet in venue.pending_bets
            if venue.quoted_at > bet.flagged_at or is_in_future(bet.flagged_at, self._now)
        ]
        for pending_bet in due_bets:
            venue.pending_bets.remove(pending_bet)
            is_fillable = is_book_usable and self._is_within_deadline(match, pending_bet)
            key = (pending_bet.side, venue.source, venue.name, pending_bet.flagged_at)
            for bet in self._load_bets(match):
                if (bet.side, bet.source, bet.venue, bet.flagged_at) != key:
                    continue
                if is_fillable:
                    self._fill_bet(bet, venue)
                else:
                    bet.status = BetStatus.MISSED
        return bool(due_bets)

    def settle_bets(self, match: Match) -> None:
        """Settle a match's bets when it ends, and again if its result is corrected or reverted."""
        market, state = match.market, match.tracker_state
        if not market.recorded_bets:
            return
        match_end = (
            MatchEnd(state.status, state.winner, len(state.score.sets))
            if state.status.is_over
            else None
        )
        if match_end == market.settled_as:
            return
        for venue in market.venues:
            venue.pending_bets.clear()
        for bet in self._load_bets(match):
            bet.settled_at = self._now if match_end else None
            _settle_bet(bet, match, match_end)
        market.settled_as = match_end

    def move_bets(self, target: Match, duplicate: Match, is_swapped: bool) -> None:
        """Reassign the bets of `duplicate` to `target`."""
        target_bets = self._load_bets(target)
        for bet in self._load_bets(duplicate):
            bet.match_id, bet.side = target.id, reorder_side(bet.side, is_swapped)
            target_bets.append(bet)
        del self._bets_by_match_id[duplicate.id]
        if duplicate.market.recorded_bets:
            target.market.recorded_bets += [
                (origin, phase, reorder_side(side, is_swapped))
                for origin, phase, side in duplicate.market.recorded_bets
            ]
            target.market.settled_as = None  # Makes `settle_bets` process all of them.

    def _fill_bet(self, bet: Bet, venue: VenueState) -> None:
        bet.status, bet.entered_at = BetStatus.OPEN, self._now
        bet.cost, bet.size = venue.book.get_cost(bet.side), venue.book.get_available_stake(bet.side)

    def _load_bets(self, match: Match) -> list[Bet]:
        if match.id not in self._bets_by_match_id:
            bets = []
            if match.market.recorded_bets:
                rows = self._connection.execute(_SELECT_BETS, {"match_id": match.id})
                bets = [Bet(**row._asdict()) for row in rows]
            self._bets_by_match_id[match.id] = bets
        return self._bets_by_match_id[match.id]

    def _allocate_id(self) -> int:
        if self._max_id is None:
            self._max_id = self._connection.scalar(_SELECT_MAX_ID) or 0
        self._max_id += 1
        return self._max_id

    def _is_within_deadline(self, match: Match, bet: PendingBet) -> bool:
        if bet.phase is Phase.PRE_MATCH:
            return is_before_play(match, self._now)
        is_live = match.tracker_state.status is Status.LIVE and not is_suspended(match)
        return is_live and compute_age(bet.flagged_at, self._now) <= IN_PLAY_FILL_TIMEOUT


def reorder_side(side: Side, is_swapped: bool) -> Side:
    return get_opponent(side) if is_swapped else side


def save_bets(connection: Connection, bets: Iterable[Bet]) -> None:
    upsert_rows(connection, ledger, [vars(bet) for bet in bets])


def _settle_bet(bet: Bet, match: Match, match_end: MatchEnd | None) -> None:
    if bet.cost is None:
        bet.status = BetStatus.MISSED
        return
    if match_end is None:
        bet.status, bet.profit, bet.closing_value = BetStatus.OPEN, None, None
        return
    closing_probability = _get_closing_probability(bet, match)
    payout = compute_payout(
        Settlement(bet.settlement), match_end, bet.side, closing_probability or bet.market
    )
    bet.status, bet.profit, bet.closing_value = payout.status, payout.compute_profit(bet.cost), None
    # An unplayed match has no closing line, and an in-play bet is placed after it.
    was_played = match_end.status in (Status.FINISHED, Status.RETIRED)
    if closing_probability and was_played and bet.phase == Phase.PRE_MATCH:
        bet.closing_value = compute_expected_value(closing_probability, bet.cost)


def _get_closing_probability(bet: Bet, match: Match) -> float | None:
    for venue in match.market.venues:
        is_bet_venue = (venue.source, venue.name) == (bet.source, bet.venue)
        if is_bet_venue and venue.closing_probability is not None:
            return get_side_probability(venue.closing_probability, bet.side)
    return None
