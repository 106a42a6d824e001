"""Lists the events on the board and those about to start, and checks the draws of sources."""

import asyncio
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import count

from app.identity.overrides import load_overrides
from app.matches.match import Match
from app.matches.store import load_match
from app.ratings.provider import RatingsProvider
from app.storage.database import Database
from app.storage.tables.tournaments import USER_SOURCE
from app.tournaments.forecaster import TournamentForecaster, TournamentState
from app.tournaments.progress import FIRST_WEEK_DAYS, compute_progress
from app.tournaments.recorder import ForecastRecorder
from app.tournaments.resolving import resolve_source_entries
from app.tournaments.store import find_tournament, load_open_match_ids
from app.tournaments.tournament import MAX_DURATION, Tournament
from models.domain.observation import MatchConditions, TournamentInfo
from models.errors import InputError
from models.events import titles
from models.events.calendar import MINOR_LEVELS
from models.events.seasons import get_season
from models.tennis.types import Level, Origin, Tour
from models.tournament.draw import ROUND_NAMES, DrawEntry
from scrapers.feed import DrawReport, EventListing

SOURCE_PRECEDENCE = (None, "wikipedia", "wta", USER_SOURCE)
"""A draw is replaced only from the same source, or from a later one in this order."""
MAX_DAYS_AHEAD = 5
MIN_RATED_SHARE = 0.5
MIN_BOARD_SHARE = 1 / 3
"""Of the event's players on the board, who may include unlabelled players of its qualifying."""
MIN_RETAINED_SHARE = 0.75

_ROUND_ROBIN_EVENTS = (titles.FINALS, titles.NEXT_GEN, titles.UNITED_CUP, titles.LAVER_CUP)
_UNLISTED_LEVELS = (Level.ITF, Level.EXHIBITION, Level.TEAM)
_LATE_ROUNDS = ("QF", "SF", "F")


class TournamentCatalogue:
    """The leader's `DrawReceiver`."""

    def __init__(
        self,
        database: Database,
        ratings: RatingsProvider,
        forecaster: TournamentForecaster,
        recorder: ForecastRecorder,
        clock: Callable[[], datetime],
    ) -> None:
        self._database, self._ratings, self._clock = database, ratings, clock
        self._forecaster, self._recorder = forecaster, recorder
        self._seen_match_ids: set[str] = set()
        self._titles: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._board_player_ids: defaultdict[str, set[str]] = defaultdict(set)
        """This and `_titles` are by tournament id, from the matches seen since the start."""
        self._lock = threading.RLock()

    async def list_events(self) -> list[EventListing]:
        return await asyncio.to_thread(self._list_events)

    async def submit_draw(self, report: DrawReport) -> None:
        await asyncio.to_thread(self._submit_draw, report)

    def register_board_events(self) -> None:
        """Store a tournament, as yet without a draw, for each new event on the board."""
        with self._lock:
            with self._database.read() as connection:
                match_ids = load_open_match_ids(connection)
                matches = [load_match(connection, key) for key in match_ids - self._seen_match_ids]
            for match in sorted(matches, key=lambda match: match.starts_at):
                if not (match.conditions.qualifying or match.conditions.level in _UNLISTED_LEVELS):
                    self._register_match(match)
            self._seen_match_ids = match_ids

    def _register_match(self, match: Match) -> None:
        day, round_name = match.starts_at.date(), match.conditions.round
        conditions = self._resolve_conditions(match.tournament_info, match.tour, day)
        if match.origin is Origin.PUSHED and "level" in conditions.assumed:
            return  # The name of a private event is not sent to any source.
        state = self._find_state(match.tour, conditions, day, round_name in _LATE_ROUNDS)
        stored = state.tournament if state else None
        tournament = stored or self._create_tournament(match.tour, conditions, day)
        if tournament.source != USER_SOURCE:
            tournament = replace(
                tournament,
                starts_on=_correct_start_date(state, day) if state else day,
                is_round_robin=tournament.is_round_robin or round_name == "RR",
            )
            if len(conditions.assumed) <= len(tournament.conditions.assumed):
                tournament = replace(tournament, conditions=conditions)
        if tournament != stored:
            self._recorder.save_tournament(tournament)
        self._titles[tournament.id][match.tournament_info.tournament] = None
        self._board_player_ids[tournament.id] |= {
            player.id for player in match.players if player.id
        }

    def _list_events(self) -> list[EventListing]:
        with self._lock:
            self.register_board_events()
            today = self._clock().date()
            states = self._forecaster.load_states(today - MAX_DURATION, is_simulated=False)
            for tournament_id in self._titles.keys() - {state.tournament.id for state in states}:
                del self._titles[tournament_id], self._board_player_ids[tournament_id]
            listings = [
                EventListing(
                    tournament.tour,
                    TournamentInfo(tournament.name, level=tournament.conditions.level),
                    tournament.starts_on,
                    board_titles=tuple(self._titles.get(tournament.id, ())),
                    draw_url=tournament.source_url,
                )
                for state in states
                if _needs_draw(tournament := state.tournament, state, today)
            ]
            return [*listings, *self._iterate_expected_events(today)]

    def _iterate_expected_events(self, today: date) -> Iterator[EventListing]:
        """Yield the tour events that were held at this time in the last year of the results."""
        for tour in Tour:
            ratings = self._ratings.current.get_tour_ratings(tour)
            for edition in ratings.editions:
                if (
                    ratings.state.as_of - edition.start
                ).days > 364 or edition.level in MINOR_LEVELS:
                    continue
                year_count = round((today - edition.start).days / 365.25)
                starts_on = edition.start + timedelta(weeks=round(year_count * 365.25 / 7))
                if -FIRST_WEEK_DAYS <= (starts_on - today).days <= MAX_DAYS_AHEAD:
                    info = TournamentInfo(
                        titles.get_display_name(edition.name), level=edition.level
                    )
                    conditions = self._resolve_conditions(info, tour, starts_on)
                    if not (
                        _is_round_robin(conditions) or self._find_state(tour, conditions, starts_on)
                    ):
                        yield EventListing(tour, info, starts_on)

    def _submit_draw(self, report: DrawReport) -> None:
        tour, starts_on = report.event.tour, report.event.starts_on
        with self._lock:
            conditions = self._resolve_conditions(report.event.info, tour, starts_on)
            state = self._find_state(tour, conditions, starts_on)
            stored = (
                state.tournament if state else self._create_tournament(tour, conditions, starts_on)
            )
            precedence = [*SOURCE_PRECEDENCE, stored.source].index
            if precedence(report.source) < precedence(stored.source) or stored.is_round_robin:
                return
            entries = resolve_source_entries(self._ratings.current, report.entries, tour, starts_on)
            tournament = replace(
                stored, entries=entries, source=report.source, source_url=report.url
            )
            if tournament == stored:
                return
            if state is None and not compute_progress(tournament, ()).has_started:
                # The event is later than it was last year.
                tournament = replace(tournament, starts_on=max(starts_on, self._clock().date()))
            if not report.is_official:
                self._validate_players(tournament, state)
                if stored.entries and state:
                    _validate_update(tournament, state)
            self._recorder.save_tournament(tournament)

    def _validate_players(self, tournament: Tournament, state: TournamentState | None) -> None:
        """Raise InputError if the draw appears to be another tour's or another event's."""
        player_ids = {entry.player_id for entry in tournament.entries if entry.player_id}
        position_count = sum(not entry.is_bye for entry in tournament.entries)
        if len(player_ids) < MIN_RATED_SHARE * position_count:
            raise InputError(
                f"only {len(player_ids)} of {position_count} positions have rated "
                f"{tournament.tour.upper()} players"
            )
        board_ids = self._board_player_ids.get(tournament.id, set())
        if len(board_ids & player_ids) < MIN_BOARD_SHARE * len(board_ids):
            raise InputError("most of the event's players on the board are not in this draw")
        if state and state.tournament.source_url == tournament.source_url:
            return
        if not board_ids and compute_progress(tournament, ()).champion is not None:
            raise InputError("the draw is already complete")
        for other in self._forecaster.load_states_around(
            tournament.starts_on, False, tournament.tour
        ):
            if other.tournament.source_url == tournament.source_url:
                raise InputError(f"the page is the draw of {other.tournament.id}")

    def _resolve_conditions(self, info: TournamentInfo, tour: Tour, day: date) -> MatchConditions:
        with self._database.read() as connection:
            overrides = load_overrides(connection)
        main_draw_info = replace(info, round=ROUND_NAMES[0])
        calendar = self._ratings.current.calendar
        return replace(
            overrides.resolve_conditions(calendar, main_draw_info, tour, day), round=None
        )

    def _find_state(
        self, tour: Tour, conditions: MatchConditions, day: date, is_late_round: bool = False
    ) -> TournamentState | None:
        """Return the edition of the event that includes `day`, or that was expected just after."""
        is_minor = conditions.level in MINOR_LEVELS
        # A location can host a minor event in each of several consecutive weeks.
        is_one_week = is_minor and not is_late_round
        since = day - (timedelta(days=FIRST_WEEK_DAYS) if is_one_week else MAX_DURATION)
        until = day + timedelta(days=2 if is_minor else MAX_DAYS_AHEAD + 2)
        key = titles.get_location(conditions.tournament)
        states = [
            state
            for state in self._forecaster.load_states(since, until, False, tour)
            if state.tournament.event_key == key
            and (state.tournament.conditions.level in MINOR_LEVELS) == is_minor
        ]
        started = (state for state in states if state.tournament.starts_on <= day)
        return next(started, states[-1] if states else None)

    def _create_tournament(self, tour: Tour, conditions: MatchConditions, day: date) -> Tournament:
        location = titles.get_location(conditions.tournament) or "event"
        stem = f"{tour}-{re.sub(r'[^a-z0-9]+', '-', location)[:40]}-{get_season(day)}"
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        with self._database.read() as connection:
            free_id = next(key for key in candidates if not find_tournament(connection, key))
        return Tournament(
            free_id, tour, conditions, day, is_round_robin=_is_round_robin(conditions)
        )


def _is_round_robin(conditions: MatchConditions) -> bool:
    is_named = titles.find_named_event(conditions.tournament) in _ROUND_ROBIN_EVENTS
    return is_named or conditions.level is Level.FINALS


def _correct_start_date(state: TournamentState, match_date: date) -> date:
    """Return the first day, given a new match. Before play, the stored one may be an estimate."""
    if state.forecast is None or state.forecast.progress.has_started:
        return min(state.tournament.starts_on, match_date)
    links = (match.link for match in state.forecast.progress.matches.values())
    return min([match_date, *(link.match.starts_on for link in links if link)])


def _needs_draw(tournament: Tournament, state: TournamentState, today: date) -> bool:
    """Return whether a source that is not official should be asked for the draw."""
    is_over = today > tournament.latest_date or (
        state.forecast is not None and compute_progress(tournament, ()).champion is not None
    )
    return tournament.source in SOURCE_PRECEDENCE[:2] and not (tournament.is_round_robin or is_over)


def _validate_update(tournament: Tournament, previous: TournamentState) -> None:
    """Raise InputError if a new version of a draw loses its players, or the board's pairings."""

    def get_names(entries: Iterable[DrawEntry]) -> set[str]:
        return {entry.name for entry in entries if entry.name}

    def count_played_matches(version: Tournament) -> int:
        matches = compute_progress(version, previous.board.values()).matches.values()
        return sum(bool(match.link and match.link.match.has_started) for match in matches)

    names = get_names(previous.tournament.entries)
    if len(names & get_names(tournament.entries)) < MIN_RETAINED_SHARE * len(names):
        raise InputError("over a quarter of the players have disappeared from the draw")
    if count_played_matches(tournament) < count_played_matches(previous.tournament):
        raise InputError("the draw no longer has the matches that a scoreboard has reported")
