"""The writer's in-memory copy of every open match and of the most recently used ended ones."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import Connection

from app.markets.delays import ScoreboardDelays
from app.matches import store
from app.matches.events import has_reset_after
from app.matches.match import Match, PlayerPair
from app.matches.store import SourceLink
from app.pipeline.linking import MAX_POSTPONEMENT
from app.storage.tables.matches import matches
from models.names.spelling import tokenize_name
from models.tennis.types import Origin

# Scoreboards list a day's results in every poll; caching them avoids a query for each.
MAX_CACHED_ENDED_MATCHES = 500
PRELOAD_PERIOD = timedelta(days=2)
# Only prefixes of words are indexed, because sources transliterate and hyphenate differently.
NAME_PREFIX_LENGTH = 3


class MatchCache:
    """A read-through cache that also holds uncommitted changes: invalidate it after a rollback."""

    def __init__(self) -> None:
        self.open_matches: dict[str, Match] = {}
        self.has_real_matches = False
        self.last_seen_at: dict[str, dict[str, datetime]] = {}
        """By id of an open match, then by source: the time of the last observation. Not stored."""
        self.scoreboard_delays: ScoreboardDelays = {}
        """Replaced, never mutated, so any thread may read or set it. Not stored."""
        self._event_id = 0
        self._is_invalid = True
        # Not an LRUCache: evicting during a transaction could drop an uncommitted change.
        self._ended_matches: OrderedDict[str, Match] = OrderedDict()
        self._links: dict[tuple[str, str], SourceLink] = {}
        self._link_keys_by_match_id: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self._match_ids_by_prefix: defaultdict[str, set[str]] = defaultdict(set)

    def invalidate_all(self) -> None:
        """Reload every match in the next transaction. Safe to call from any thread."""
        self._is_invalid = True

    def load_changes(self, connection: Connection, event_id: int, now: datetime) -> None:
        """Load the changes that other processes have committed, up to `event_id`."""
        if event_id == self._event_id and not self._is_invalid:
            return
        was_invalid, self._is_invalid = self._is_invalid, False
        if was_invalid or event_id < self._event_id or has_reset_after(connection, self._event_id):
            for match_id in [*self.open_matches, *self._ended_matches]:
                self.evict_match(match_id)
            changed_matches = store.load_open_matches(connection) + store.load_matches(
                connection,
                ~matches.c.simulated,
                matches.c.is_over,
                matches.c.starts_at > now - PRELOAD_PERIOD,
                matches.c.origin == Origin.SCOREBOARD.value,
            )
        else:
            changed_matches = store.load_matches(connection, matches.c.revision > self._event_id)
        for match in changed_matches:
            self.evict_match(match.id)
            self.put_match(match)
        self.has_real_matches = store.has_real_matches(connection)
        self._event_id = event_id

    def mark_committed(self, event_id: int) -> None:
        """Record the id of the last committed event, and evict entries beyond the size limit."""
        self._event_id = event_id
        while len(self._ended_matches) > MAX_CACHED_ENDED_MATCHES:
            self.evict_match(next(iter(self._ended_matches)))
        for match_id in self.last_seen_at.keys() - self.open_matches.keys():
            del self.last_seen_at[match_id]

    def load_match(self, connection: Connection, match_id: str) -> Match:
        """Return a match, from the database on a cache miss. Raise NotFoundError if unknown."""
        if match_id in self._ended_matches:
            self._ended_matches.move_to_end(match_id)
        match = self._get_match(match_id)
        if match is None:
            match = store.load_match(connection, match_id)
            self.put_match(match)
        return match

    def put_match(self, match: Match) -> None:
        previous = self._get_match(match.id)
        if match.tracker_state.status.is_over:
            self.open_matches.pop(match.id, None)
            self._ended_matches[match.id] = match
        else:
            self._ended_matches.pop(match.id, None)
            self.open_matches[match.id] = match
        self.has_real_matches |= not match.is_simulated
        if previous is None or previous.players is not match.players:
            if previous is not None:
                self._remove_from_name_index(previous)
            for prefix in _get_match_prefixes(match):
                self._match_ids_by_prefix[prefix].add(match.id)

    def evict_match(self, match_id: str) -> None:
        match = self.open_matches.pop(match_id, None) or self._ended_matches.pop(match_id, None)
        if match:
            self._remove_from_name_index(match)
        for key in self._link_keys_by_match_id.pop(match_id, ()):
            if key in self._links and self._links[key].match_id == match_id:
                del self._links[key]

    def load_link(self, connection: Connection, source: str, source_id: str) -> SourceLink | None:
        link = self._links.get((source, source_id))
        if link is None and (link := store.load_link(connection, source, source_id)):
            self.load_match(connection, link.match_id)
            self.put_link(link)
        return link

    def put_link(self, link: SourceLink) -> None:
        self._links[link.source, link.source_id] = link
        self._link_keys_by_match_id[link.match_id].add((link.source, link.source_id))

    def find_by_names(self, first_names: Iterable[str], second_names: Iterable[str]) -> list[Match]:
        """Return the cached matches that share a word prefix with a name of each player."""
        first_ids, second_ids = (
            set[str]().union(
                *(self._match_ids_by_prefix.get(prefix, ()) for prefix in _get_prefixes(names))
            )
            for names in (first_names, second_names)
        )
        return [
            self.open_matches.get(match_id) or self._ended_matches[match_id]
            for match_id in sorted(first_ids & second_ids)
        ]

    def find_by_players(
        self, connection: Connection, players: PlayerPair, starts_at: datetime
    ) -> list[Match]:
        """Return candidate matches of `players`, including stored ones near `starts_at`."""
        first, second = players
        if first.id and second.id:
            since, until = starts_at - MAX_POSTPONEMENT, starts_at + MAX_POSTPONEMENT
            for match_id in store.find_match_ids_by_players(
                connection, first.id, second.id, since, until
            ):
                self.load_match(connection, match_id)
        return self.find_by_names(*((player.name, player.competitor.name) for player in players))

    def _get_match(self, match_id: str) -> Match | None:
        return self.open_matches.get(match_id) or self._ended_matches.get(match_id)

    def _remove_from_name_index(self, match: Match) -> None:
        for prefix in _get_match_prefixes(match):
            self._match_ids_by_prefix[prefix].discard(match.id)
            if not self._match_ids_by_prefix[prefix]:
                del self._match_ids_by_prefix[prefix]


def _get_match_prefixes(match: Match) -> set[str]:
    return _get_prefixes(
        name for player in match.players for name in (player.name, player.competitor.name)
    )


def _get_prefixes(names: Iterable[str]) -> set[str]:
    words = (word for name in names for word in tokenize_name(name))
    return {word[:NAME_PREFIX_LENGTH] for word in words if len(word) > 1}
