"""The ratings of both tours at one point in time, and the priors that they imply.

This module does not import SQLAlchemy, which would delay a forecast from the snapshot.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from app.ratings.snapshot import compute_snapshot_fingerprint, load_bundled_ratings
from models.domain.observation import MatchConditions
from models.domain.prior import Prior
from models.domain.results import Player
from models.events.calendar import EventCalendar
from models.names.aliases import NO_ALIASES, AliasTable
from models.names.player_index import PlayerIndex
from models.ratings.freshness import are_ratings_outdated
from models.ratings.matchups import Matchups
from models.ratings.priors import compute_priors
from models.ratings.tour_ratings import TourRatings
from models.tennis.types import ModelName, Tour


class RatingBuild(NamedTuple):
    """Identifies the inputs of stored ratings. The fields are columns of the `ratings` table."""

    input_fingerprint: str
    results_fingerprint: str
    observed_count: int
    """The number of included results that came from a scoreboard and were in no results file."""
    built_at: datetime


@dataclass(frozen=True)
class TourRatingEntry:
    base: TourRatings
    """The result of the last rebuild, or the snapshot if there was none."""
    build: RatingBuild | None
    current: TourRatings
    """`base` with the results observed on scoreboards since then."""
    results_fingerprint: str
    is_exact: bool = True
    """False if `base` includes an observed result that was later withdrawn or changed."""


class RatingSet:
    """Immutable, so any thread may read it."""

    def __init__(
        self,
        entries: Mapping[Tour, TourRatingEntry],
        previous: RatingSet | None = None,
        aliases: AliasTable | None = None,
    ) -> None:
        self.entries = entries
        self.aliases: AliasTable = aliases or (previous.aliases if previous else NO_ALIASES)
        # Caching a bound method would create a reference cycle, which would retain every outdated
        # instance until the next full garbage collection.
        self._get_matchups = lru_cache(maxsize=8)(partial(_build_matchups, entries))
        if previous and all(entries[tour].base is previous.entries[tour].base for tour in Tour):
            self.player_index, self.calendar = previous.player_index, previous.calendar

    @cached_property
    def version(self) -> str:
        """Changes whenever a prior can change."""
        fingerprints = [
            (
                (entry.build.input_fingerprint, entry.build.results_fingerprint)
                if entry.build
                else compute_snapshot_fingerprint(tour),
                entry.results_fingerprint,
            )
            for tour, entry in self.entries.items()
        ]
        return hashlib.sha256(repr(fingerprints).encode()).hexdigest()[:12]

    @cached_property
    def player_index(self) -> PlayerIndex:
        tours = [entry.base for entry in self.entries.values()]
        return PlayerIndex(
            (player for ratings in tours for player in ratings.players.values()),
            {player_id for ratings in tours for player_id in ratings.list_itf_level_ids()},
        )

    @cached_property
    def calendar(self) -> EventCalendar:
        return EventCalendar(
            edition for entry in self.entries.values() for edition in entry.base.editions
        )

    def build_name_indexes(self) -> None:
        """Trigger the lazy construction of the indexes, so that no live score waits for it."""
        for tour in Tour:
            self.player_index.find_candidates("Smith", tour)
            self.get_tour_ratings(tour).get_official_rank("")

    def get_tour_ratings(self, tour: Tour) -> TourRatings:
        return self.entries[tour].current

    def get_effective_date(self, tour: Tour) -> date:
        """Return the date of the ratings that is reported to users."""
        return self.get_tour_ratings(tour).effective_date

    def is_outdated(self, tour: Tour, today: date, max_missed_days: int) -> bool:
        return are_ratings_outdated(tour, self.get_effective_date(tour), today, max_missed_days)

    def is_from_snapshot(self, tour: Tour) -> bool:
        return self.get_tour_ratings(tour).is_from_snapshot

    def find_player(self, text: str, tour: Tour | None = None) -> Player:
        """Return the player for a typed id, alias or name. Raise InputError unless there is one."""
        return self.player_index.find_player(text, tour, self.aliases)

    def get_player(self, player_id: str) -> Player | None:
        candidates = (entry.current.players.get(player_id) for entry in self.entries.values())
        return next(filter(None, candidates), None)

    def get_last_played(self, player_id: str | None) -> date | None:
        player = self.get_player(player_id or "")
        return player.last_played if player else None

    def compute_prior(
        self,
        model: ModelName,
        tour: Tour,
        first_id: str | None,
        second_id: str | None,
        conditions: MatchConditions,
        match_date: date,
    ) -> Prior:
        """Return the first player's prior. A missing or unrated id is treated as a newcomer."""
        matchups = self._get_matchups(tour, first_id, second_id, conditions, match_date)
        parameters = self.get_tour_ratings(tour).parameters
        return compute_priors(model, tour, matchups, [conditions.format], parameters)[0]


def _build_matchups(
    entries: Mapping[Tour, TourRatingEntry],
    tour: Tour,
    first_id: str | None,
    second_id: str | None,
    conditions: MatchConditions,
    match_date: date,
) -> Matchups:
    ratings = entries[tour].current
    players = ratings.players.get(first_id or ""), ratings.players.get(second_id or "")
    fixtures = ratings.state.build_upcoming_fixture(players, conditions, match_date)
    return ratings.state.build_matchups(fixtures, ratings.parameters.hyperparameters)


def load_bundled_rating_set() -> RatingSet:
    """Return the ratings that an empty database gives."""
    snapshots = map(load_bundled_ratings, Tour)
    return RatingSet(
        {ratings.tour: TourRatingEntry(ratings, None, ratings, "") for ratings in snapshots}
    )
