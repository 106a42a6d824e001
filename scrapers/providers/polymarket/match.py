"""Combines what the catalogue and the two sockets report about one match."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.quote import Quote, Settlement
from models.errors import quote_value
from models.events.titles import SLAMS, find_named_event
from models.names.pairs import detect_name_swap
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Pair, Side, Status, Tour
from scrapers.errors import ParseError
from scrapers.feed import START_TIME_WINDOW
from scrapers.parsing.scores import has_games, infer_final_status
from scrapers.providers.polymarket import POLYMARKET
from scrapers.providers.polymarket.books import PolymarketBook, build_quote
from scrapers.providers.polymarket.catalogue import PolymarketMarket, Resolution
from scrapers.providers.polymarket.scores import (
    PolymarketReport,
    ReportPhase,
    SportsFrame,
    get_standard_set_winner,
)

CATALOGUE_CACHE_TTL = timedelta(seconds=300)
NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(slots=True, eq=False)
class PolymarketMatch:
    market: PolymarketMarket
    listed_at: datetime
    """The time of the last catalogue that listed the market."""
    frame: SportsFrame | None = None
    """The latest frame, for the league and the round, which the catalogue lacks."""
    report: PolymarketReport | None = None
    """The latest usable report."""
    reported_at: datetime = NEVER
    is_from_socket: bool = False
    confirmed_until: datetime = NEVER
    """An unfinished match is not observed after this time, so that its score becomes stale."""
    first_live_at: datetime | None = None
    """Set while the match is under way but has had no usable score."""
    resolution: Resolution | None = None
    is_published: bool = False
    quoted_at: datetime = NEVER
    next_lookup_at: datetime = NEVER
    next_book_request_at: datetime = NEVER

    @property
    def has_started(self) -> bool:
        return bool(self.first_live_at or (self.report and self.report.phase))

    @property
    def has_ended(self) -> bool:
        return bool(self.resolution or (self.report and self.report.phase is ReportPhase.ENDED))

    @property
    def is_decided(self) -> bool:
        """Whether the settlement or a complete final score gives the outcome."""
        return self.has_ended and bool(self.resolution or self._get_outcome()[0] is Status.FINISHED)

    @property
    def tour(self) -> Tour | None:
        return self.market.tour or (self.frame.tour if self.frame else None)

    def reset_times(self) -> None:
        self.reported_at = self.confirmed_until = self.quoted_at = NEVER
        self.next_lookup_at = self.next_book_request_at = NEVER

    def is_active(self, now: datetime) -> bool:
        return not self.is_decided and (self.has_started or self.market.is_near_start(now))

    def is_quotable(self, now: datetime) -> bool:
        market = self.market
        is_due = self.has_started or (market.starts_at or now) <= now + START_TIME_WINDOW
        return market.is_open and bool(market.token_ids) and is_due and not self.has_ended

    def apply_frame(self, frame: SportsFrame, now: datetime, ttl: timedelta) -> None:
        """Raise ParseError if the frame names other players than the market."""
        is_swapped = detect_name_swap(self.market.players, frame.players)
        if is_swapped is None:
            expected, actual = (" v ".join(pair) for pair in (self.market.players, frame.players))
            raise ParseError(f"expected {quote_value(expected)}, got {quote_value(actual)}")
        report = self._complete_report(frame.report.swap_players() if is_swapped else frame.report)
        self.frame = frame
        if not self._check_usable(report, now):
            self.confirmed_until = NEVER
        elif not self._is_superseded_by_result(report):
            self.report, self.reported_at = report, now
            self.is_from_socket, self.confirmed_until = True, now + ttl

    def apply_market(self, market: PolymarketMarket, now: datetime, ttl: timedelta) -> None:
        """Apply the catalogue's record, which may come from a cache that predates `report`."""
        if market.players != self.market.players:
            self.report = self.frame = self.first_live_at = self.resolution = None
        self.market, self.resolution = market, market.resolution or self.resolution
        report = self._complete_report(market.report)
        is_socket_current = self.is_from_socket and now <= self.confirmed_until
        if self.report and is_socket_current and report.phase is not ReportPhase.ENDED:
            return
        if self._is_behind(report) and now - self.reported_at < CATALOGUE_CACHE_TTL:
            return
        if not self._is_superseded_by_result(report) and self._check_usable(report, now):
            self.report, self.reported_at = report, now
            self.is_from_socket, self.confirmed_until = False, now + ttl

    def _is_behind(self, report: PolymarketReport) -> bool:
        return self.report is not None and report.progress < self.report.progress

    def _is_superseded_by_result(self, report: PolymarketReport) -> bool:
        return report.phase is not ReportPhase.ENDED and self.is_decided and self._is_behind(report)

    def _complete_report(self, report: PolymarketReport) -> PolymarketReport:
        """Keep the last score if play stops with none, with zeros, or with one set's alone."""
        previous = self.report
        if previous and report.phase >= ReportPhase.SUSPENDED and has_games(previous.sets):
            is_complete = has_games(report.sets) and len(report.sets) >= len(previous.sets)
            return report if is_complete else replace(report, scoreline=previous.scoreline)
        return report

    def _check_usable(self, report: PolymarketReport, now: datetime) -> bool:
        """Return False, and record the start of play, if a match in play has no usable score."""
        if report.scoreline or report.phase not in (ReportPhase.LIVE, ReportPhase.SUSPENDED):
            return True
        self.first_live_at = self.first_live_at or now
        return False

    def build_observation(self, now: datetime) -> Observation | None:
        """Return None if no source confirms the match's state, or if it is for another day."""
        market, report, starts_at = self.market, self.report, self.market.starts_at
        is_in_window = starts_at is not None and abs(starts_at - now) <= START_TIME_WINDOW
        scoreline, winner = report.scoreline if report else None, None
        if self.has_ended:
            status, scoreline, winner = self._get_outcome()
        elif self.first_live_at and not (report and report.phase):
            # Play has begun, so the start time must not suggest that the pre-match price applies.
            if not self.is_published:
                return None
            status, starts_at = Status.SCHEDULED, min(starts_at or now, self.first_live_at)
        elif report is None or now > self.confirmed_until:
            return None
        else:
            status = Status[report.phase.name]
        is_in_play = status.is_in_play and not self.has_ended
        if not (self.tour and (self.is_published or is_in_window or is_in_play)):
            return None
        self.is_published = True
        return Observation(
            source=POLYMARKET.name,
            source_id=market.id,
            tour=self.tour,
            players=(Competitor(market.players[0]), Competitor(market.players[1])),
            tournament_info=self._build_tournament_info(),
            status=status,
            starts_at=starts_at,
            scoreline=None if status is Status.SCHEDULED else scoreline,
            winner=winner,
        )

    def _build_tournament_info(self) -> TournamentInfo:
        info, frame = self.market.tournament_info or TournamentInfo("Unknown event"), self.frame
        if frame is None:
            return info
        return replace(
            info,
            level=Level.CHALLENGER if "challenger" in frame.league else info.level,
            round=frame.round,
            qualifying=info.qualifying or frame.is_qualifying,
        )

    def _get_outcome(self) -> tuple[Status, Scoreline | None, Side | None]:
        """Return the status, score and winner of a match that has ended."""
        report, resolution = self.report, self.resolution
        winner = resolution.winner if resolution else None
        if resolution and not winner:
            return Status.CANCELLED, None, None
        if report is None or report.phase is not ReportPhase.ENDED:
            return Status.FINISHED, None, winner  # The settlement arrived before the final score.
        sets = report.sets
        status = infer_final_status(sets, _count_sets_won(sets), winner, self._infer_best_of(sets))
        if status is Status.WALKOVER and self.market.settlement is Settlement.ADVANCER_OR_HALF:
            # This market pays a winner only if play began.
            status = Status.RETIRED if sets else Status.FINISHED
        return status, report.scoreline, winner

    def _infer_best_of(self, sets: tuple[Pair, ...]) -> int:
        """Return 5 if it may be: the leader by two sets to love can still retire."""
        info = self._build_tournament_info()
        is_slam = find_named_event(info.tournament) in SLAMS or bool(
            self.frame and self.frame.league == "grand slam"
        )
        is_mens_main_draw = is_slam and self.tour is not Tour.WTA and not info.qualifying
        return 5 if is_mens_main_draw or max(_count_sets_won(sets[:-1])) >= 2 else 3

    def build_quote(
        self,
        books_by_token_id: Mapping[str, PolymarketBook],
        quoted_at: datetime,
        *,
        is_streamed: bool = False,
    ) -> Quote:
        # The pipeline ignores a quote that predates the last, and the venue's clock is not ours.
        self.quoted_at = min(max(quoted_at, self.quoted_at), datetime.now(UTC))
        return build_quote(self.market, books_by_token_id, self.quoted_at, is_streamed=is_streamed)


def _count_sets_won(sets: tuple[Pair, ...]) -> Pair:
    winners = [get_standard_set_winner(games) for games in sets]
    return winners.count(1), winners.count(2)
