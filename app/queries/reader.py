"""Read access to stored matches, with the stale and simulated policies applied."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from app.markets.delays import ScoreboardDelays
from app.matches.match import Match
from app.matches.store import load_match, load_payload
from app.matches.views import mark_payload_stale
from app.queries.match_search import MatchFilter, MatchPage, list_matches
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from app.storage.database import Database
from app.tournaments.service import TournamentService
from models.tennis.types import Origin


class RuntimeStatus(Protocol):
    """The state of the serving process that the policies depend on."""

    @property
    def playback_mode(self) -> str | None:
        """`demo`, `replay`, `fallback` (no scoreboard has responded yet) or None."""

    @property
    def is_playback(self) -> bool:
        """True for a demo or a replay, whose matches are in a temporary database."""

    @property
    def is_storage_stalled(self) -> bool:
        """True if writes have been failing for longer than the stale timeout."""

    @property
    def scoreboard_delays(self) -> ScoreboardDelays:
        """The latest estimates, which the value flags use."""

    @property
    def tournaments(self) -> TournamentService:
        """The current forecasts of the draws."""


@dataclass(frozen=True, slots=True)
class Reader:
    """The entry point of the queries, and the one implementation of two policies.

    Stale policy: while storage is stalled, the writer cannot record that a match became stale, so
    every open match is marked stale when it is read.

    Simulated policy: a list contains either real or simulated matches. Simulated matches are the
    default during a demo or a replay. The dashboard also shows them during the demo fallback; API
    clients must then request them.
    """

    settings: Settings
    database: Database
    ratings_provider: RatingsProvider
    runtime: RuntimeStatus
    is_dashboard: bool = False

    @property
    def ratings(self) -> RatingSet:
        """The current ratings. A refresh replaces the object, so read it once per query."""
        return self.ratings_provider.current

    @property
    def playback_mode(self) -> str | None:
        return self.runtime.playback_mode

    @property
    def is_storage_stalled(self) -> bool:
        return self.runtime.is_storage_stalled

    @property
    def default_origin(self) -> Origin:
        """The origin of the matches that are listed by default."""
        return Origin.SIMULATED if self.resolve_simulated() else Origin.SCOREBOARD

    @property
    def pushed_origin(self) -> Origin:
        """The origin of pushed scores. A temporary database must not contain real matches."""
        return Origin.SIMULATED if self.runtime.is_playback else Origin.PUSHED

    def resolve_simulated(self, requested: bool | None = None) -> bool:
        """Return whether to list simulated matches; None selects the default."""
        if requested is not None:
            return requested
        return self.playback_mode is not None if self.is_dashboard else self.runtime.is_playback

    def apply_stale_policy(self, payloads: Iterable[str]) -> list[str]:
        return list(map(mark_payload_stale, payloads) if self.is_storage_stalled else payloads)

    def list_matches(self, match_filter: MatchFilter) -> MatchPage:
        return self.list_match_pages([match_filter])[0]

    def list_match_pages(self, match_filters: Iterable[MatchFilter]) -> list[MatchPage]:
        """Return one page per filter, all from the same database snapshot."""
        with self.database.read() as connection:
            pages = [
                list_matches(
                    connection,
                    self._apply_alias(match_filter),
                    self.resolve_simulated(match_filter.simulated),
                )
                for match_filter in match_filters
            ]
        return [replace(page, payloads=self.apply_stale_policy(page.payloads)) for page in pages]

    def _apply_alias(self, match_filter: MatchFilter) -> MatchFilter:
        """Replace a `player` that is an alias with the id that it denotes."""
        targets = self.ratings.aliases.find_targets(match_filter.player, match_filter.tour)
        player_ids = list(filter(None, targets.values()))
        if len(player_ids) != 1 or match_filter.player_id:
            return match_filter
        return replace(match_filter, player="", player_id=player_ids[0])

    def load_payload(self, match_id: str) -> str:
        """Return the JSON of a match, in the form of `MatchView`."""
        with self.database.read() as connection:
            payload = load_payload(connection, match_id)
        return self.apply_stale_policy([payload])[0]

    def load_match(self, match_id: str) -> Match:
        """Return the stored entity. The stale policy applies only to payloads."""
        with self.database.read() as connection:
            return load_match(connection, match_id)
