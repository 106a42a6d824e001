"""Stores the forecasts of the tournaments under way as they move, and announces their changes."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from weakref import WeakSet

from app.matches.events import append_topic_event
from app.priority import pause_for_writer
from app.storage.database import Database, Lock
from app.tournaments.forecast import TournamentForecast
from app.tournaments.forecaster import TournamentForecaster, TournamentState
from app.tournaments.history import TitleChange, append_title_change
from app.tournaments.store import TOURNAMENTS_TOPIC, find_tournament, save_tournament
from app.tournaments.tournament import MAX_DURATION, Tournament
from models.tennis.types import Status

MAX_LATE_CORRECTION = timedelta(days=3)


class ForecastRecorder:
    """Its methods block: call them off the event loop."""

    def __init__(
        self, database: Database, forecaster: TournamentForecaster, clock: Callable[[], datetime]
    ) -> None:
        self._database, self._forecaster, self._clock = database, forecaster, clock
        self._match_ids: set[str] = set()
        self._recorded_states = WeakSet[TournamentState]()

    def save_tournament(self, tournament: Tournament) -> None:
        """Store a draw with its forecast, so that an immediate first ball cannot precede that."""
        with self._database.write(Lock.LIVE) as connection:
            save_tournament(connection, tournament)
        self._record_states([self._forecaster.load_state(tournament.id)])

    def record_changes(self) -> bool:
        """Return whether an event was written."""
        pause_for_writer()
        since = self._clock().date() - MAX_DURATION - MAX_LATE_CORRECTION
        states = self._forecaster.load_states(since)
        # An open page follows a tournament's matches by id, so it must learn of each new one.
        match_ids = {match_id for state in states for match_id in state.board}
        changed = [state for state in states if state not in self._recorded_states]
        has_written = self._record_states(changed, needs_event=not match_ids <= self._match_ids)
        self._recorded_states.update(changed)
        self._match_ids = match_ids
        return has_written

    def _record_states(self, states: Iterable[TournamentState], needs_event: bool = False) -> bool:
        now = self._clock()
        changes = [
            (state, state.forecast, TitleChange(state.history.last_id + 1, now, probabilities))
            for state in states
            if state.forecast and (probabilities := state.history.find_changes(state.forecast))
        ]
        if changes or needs_event:
            with self._database.write(Lock.LIVE) as connection:
                for state, forecast, change in changes:
                    if find_tournament(connection, forecast.tournament.id):  # It may be deleted.
                        is_opening = _is_before_play(state, forecast, now)
                        append_title_change(connection, forecast, change, is_opening)
                append_topic_event(connection, TOURNAMENTS_TOPIC)
        return bool(changes or needs_event)


def _is_before_play(state: TournamentState, forecast: TournamentForecast, now: datetime) -> bool:
    history, progress = state.history, forecast.progress
    if progress.has_started or (history.opening and history.opening.at) != history.updated_at:
        return False
    # After the first day, only a scheduled match shows that the absence of results is real.
    return now.date() <= state.tournament.starts_on or any(
        match.link and match.link.match.status is Status.SCHEDULED
        for match in progress.matches.values()
    )
