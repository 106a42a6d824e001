"""The current forecasts: a function of the database and the ratings, cached in each process.

A point writes nothing here. The next read applies the matches that changed since the last one.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date

from cachetools import LRUCache
from sqlalchemy import Connection

from app.matches.events import MAX_RETAINED_EVENTS, load_latest_event_id
from app.matches.match import Match
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from app.storage.database import Database
from app.tournaments import store
from app.tournaments.forecast import TournamentForecast, compute_forecast
from app.tournaments.history import TitleHistory
from app.tournaments.progress import BoardMatch, compute_progress
from app.tournaments.tournament import MAX_DURATION, MAX_EARLY_START, Tournament
from models.events.titles import is_qualifying_title
from models.tennis.types import ModelName, Tour
from models.tournament.draw import DrawEntry

MAX_CACHED_TOURNAMENTS = 256


@dataclass(frozen=True, eq=False)
class TournamentState:
    """A snapshot of one tournament."""

    tournament: Tournament
    board: Mapping[str, BoardMatch]
    """The matches that can belong to it, by id."""
    history: TitleHistory
    forecast: TournamentForecast | None = None
    """None without a draw."""


@dataclass(slots=True)
class _CacheEntry:
    state: TournamentState
    player_ids: frozenset[str]
    ratings_version: str | None = None
    """Of `state.forecast`; None if the draw or the board has changed since."""
    is_history_current: bool = False

    def can_include(self, player_ids: set[str | None]) -> bool:
        """Return True for a match with a player of the draw, or with no rated player."""
        return player_ids == {None} or not self.player_ids.isdisjoint(player_ids)


class TournamentForecaster:
    """Thread-safe. Its methods block: call them off the event loop."""

    def __init__(self, database: Database, ratings: RatingsProvider, model: ModelName) -> None:
        self._database, self._ratings, self._model = database, ratings, model
        self._entries = LRUCache[str, _CacheEntry](MAX_CACHED_TOURNAMENTS)
        self._cursor, self._aliases = 0, ratings.current.aliases
        self._lock = threading.Lock()

    def load_state(self, tournament_id: str) -> TournamentState:
        """Raise NotFoundError for an unknown id."""
        with self._lock, self._database.read() as connection:
            return self._load_states(connection, [tournament_id])[0]

    def load_states(
        self,
        since: date,
        until: date = date.max,
        is_simulated: bool | None = None,
        tour: Tour | None = None,
        page: slice = slice(None),
    ) -> list[TournamentState]:
        """Return the tournaments that start from `since` to `until`, the latest first."""
        with self._lock, self._database.read() as connection:
            ids = store.load_tournament_ids(connection, since, until, is_simulated, tour)
            return self._load_states(connection, ids[page])

    def load_states_around(
        self, day: date, is_simulated: bool, tour: Tour
    ) -> list[TournamentState]:
        """Return the tournaments that can have a match on `day`."""
        return self.load_states(day - MAX_DURATION, day + MAX_EARLY_START, is_simulated, tour)

    def _load_states(self, connection: Connection, ids: Iterable[str]) -> list[TournamentState]:
        ratings = self._ratings.current
        self._apply_changes(connection, ratings)
        return [self._load_state(connection, ratings, tournament_id) for tournament_id in ids]

    def _load_state(
        self, connection: Connection, ratings: RatingSet, tournament_id: str
    ) -> TournamentState:
        if (entry := self._entries.get(tournament_id)) is None:
            tournament = store.load_tournament(connection, tournament_id)
            if not tournament.entries:
                return TournamentState(tournament, {}, TitleHistory())
            entry = self._entries[tournament_id] = _load_entry(connection, ratings, tournament)
        state = entry.state
        if entry.ratings_version != ratings.version:
            progress = compute_progress(state.tournament, state.board.values())
            forecast = compute_forecast(
                ratings, self._model, state.tournament, progress, state.forecast
            )
            state = replace(state, forecast=forecast)
        if not entry.is_history_current:
            state = replace(state, history=state.history.load_new_rows(connection, tournament_id))
        entry.state, entry.ratings_version, entry.is_history_current = state, ratings.version, True
        return state

    def _apply_changes(self, connection: Connection, ratings: RatingSet) -> None:
        cursor, latest_id = self._cursor, load_latest_event_id(connection)
        if ratings.aliases != self._aliases or not 0 <= latest_id - cursor < MAX_RETAINED_EVENTS:
            self._entries.clear()
        if self._entries and latest_id != cursor:
            event_names = store.load_event_names(connection, cursor)
            if "reset" in event_names:
                self._entries.clear()
            if "topic" in event_names:
                unchanged_ids = store.filter_unchanged_ids(connection, list(self._entries), cursor)
                for tournament_id in self._entries.keys() - unchanged_ids:
                    del self._entries[tournament_id]
                for entry in self._entries.values():
                    entry.is_history_current = False
            self._apply_changed_matches(connection, cursor, ratings)
        self._cursor, self._aliases = latest_id, ratings.aliases

    def _apply_changed_matches(
        self, connection: Connection, cursor: int, ratings: RatingSet
    ) -> None:
        entries = list(self._entries.values())

        def is_relevant(match_id: str, player_ids: set[str | None]) -> bool:
            return any(
                match_id in entry.state.board or entry.can_include(player_ids) for entry in entries
            )

        for match in store.load_changed_matches(connection, cursor, is_relevant):
            for entry in entries:
                _apply_match(entry, match, ratings)


def _load_entry(connection: Connection, ratings: RatingSet, tournament: Tournament) -> _CacheEntry:
    entries = tuple(_redirect_player(entry, ratings) for entry in tournament.entries)
    player_ids = {entry.player_id for entry in entries if entry.player_id}
    redirects = ratings.aliases.redirects
    player_ids |= {old_id for old_id, new_id in redirects.items() if new_id in player_ids}
    state = TournamentState(replace(tournament, entries=entries), {}, TitleHistory())
    entry = _CacheEntry(state, frozenset(player_ids))
    for match in store.load_tournament_matches(connection, tournament, player_ids):
        _apply_match(entry, match, ratings)
    return entry


def _apply_match(entry: _CacheEntry, match: Match, ratings: RatingSet) -> None:
    tournament, board = entry.state.tournament, entry.state.board
    player_ids = {player.id for player in match.players}
    board_match = None
    if (
        (match.tour, match.is_simulated) == (tournament.tour, tournament.is_simulated)
        and entry.can_include(player_ids)
        and tournament.earliest_date <= match.starts_at.date() <= tournament.latest_date
        and not _is_qualifying(match, tournament)
    ):
        board_match = BoardMatch.from_match(match, ratings.calendar)
        first, second = (_redirect_player(player, ratings) for player in board_match.players)
        board_match = board_match._replace(players=(first, second))
    if board_match != board.get(match.id):
        # A copy, because other threads may be reading the previous state.
        new_board = {key: value for key, value in board.items() if key != match.id}
        new_board |= {match.id: board_match} if board_match else {}
        entry.state, entry.ratings_version = replace(entry.state, board=new_board), None


def _is_qualifying(match: Match, tournament: Tournament) -> bool:
    """For a Slam match with no round, the draw's first day overrides the calendar's estimate."""
    info = match.tournament_info
    is_stated = bool(info.qualifying or info.round or is_qualifying_title(info.tournament))
    return match.conditions.qualifying and (
        is_stated or match.starts_at.date() < tournament.starts_on
    )


def _redirect_player(entry: DrawEntry, ratings: RatingSet) -> DrawEntry:
    new_id = ratings.aliases.redirects.get(entry.player_id or "")
    return replace(entry, player_id=new_id) if new_id else entry
