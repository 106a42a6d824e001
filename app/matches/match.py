"""The match entity. Its field names are the keys of the JSON in `matches.state`."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from app.matches.market_state import MarketState
from models.domain.observation import Competitor, MatchConditions, TournamentInfo
from models.domain.prior import Price, Prior
from models.inplay.forecast import get_inplay_model
from models.inplay.model import InPlayModel
from models.inplay.state import PlayState
from models.parameters.store import ParameterStore
from models.solver.advance import compute_advance_probability
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName, Origin, Phase, Status, Tour
from models.tracker.state import TrackerState


class IdentityStatus(StrEnum):
    RATED = "rated"
    NEWCOMER = "newcomer"
    UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class MatchPlayer:
    """One of the two players. A player without an `id` is priced with a newcomer's prior."""

    id: str | None
    name: str
    identity: IdentityStatus
    competitor: Competitor
    """The player as the source spelled them."""
    country: str | None = None
    rank: int | None = None
    is_provisional: bool = False
    """The rating is based on few matches, or on none in the past year."""
    last_played: date | None = field(default=None, compare=False)
    """In the ratings that gave the priors. A later result is not a change of player."""


type PlayerPair = tuple[MatchPlayer, MatchPlayer]


@dataclass(slots=True)
class Match:
    """All the state that the pipeline needs to resume a match after a restart."""

    id: str
    origin: Origin
    tour: Tour
    players: tuple[MatchPlayer, MatchPlayer]
    tournament_info: TournamentInfo
    conditions: MatchConditions
    starts_at: datetime
    model: ModelName
    priors: dict[ModelName, Prior]
    ratings_version: str
    tracker_state: TrackerState
    price: Price
    opening_probability: float | None
    """Player 1's, before the first point. None if the match was over when first observed."""
    ratings_as_of: date
    updated_at: datetime
    scored_at: datetime
    """The time of the last score change."""
    corrected_at: datetime | None = None
    is_stale: bool = False
    has_outdated_ratings: bool = False
    sources: list[str] = field(default_factory=list)
    importance: float = 0.0
    inferred_format: MatchFormat | None = None
    """The format that the scores imply, if they were impossible in the assumed one."""
    sparkline: list[float] = field(default_factory=list)
    market: MarketState = field(default_factory=MarketState)
    queued_alert_topics: list[str] = field(default_factory=list)
    has_start_time: bool = True
    """If False, only the day is known, and `starts_at` is 00:00 UTC on that day."""

    @property
    def prior(self) -> Prior:
        return self.priors[self.model]

    @property
    def advance_probability(self) -> float:
        """Player 1's probability of winning or of the opponent retiring, at the published price."""
        if self.tracker_state.status.is_over:
            return self.price.probability
        return compute_advance_probability(
            self.price.probability,
            self.prior.retirement_probabilities,
            self.tracker_state.score,
            self.conditions.format,
        )

    @property
    def phase(self) -> Phase:
        return Phase.PRE_MATCH if self.tracker_state.status is Status.SCHEDULED else Phase.IN_PLAY

    @property
    def is_simulated(self) -> bool:
        """True for a simulation and for the replay of a past match."""
        return self.origin in (Origin.SIMULATED, Origin.REPLAYED)

    @property
    def is_rated(self) -> bool:
        return all(player.identity is IdentityStatus.RATED for player in self.players)

    @property
    def has_games_only(self) -> bool:
        return not self.tracker_state.has_point_data or self.tracker_state.score.points is None

    @property
    def is_in_deciding_set(self) -> bool:
        """False throughout a one-set match."""
        return 0 < len(self.tracker_state.score.sets) == self.conditions.format.best_of - 1

    @property
    def play_state(self) -> PlayState:
        state = self.tracker_state
        return PlayState(state.score, state.server, state.evidence)

    def get_model(self, parameter_store: ParameterStore) -> InPlayModel:
        """Return the in-play model of the published prices."""
        return get_inplay_model(self.prior, self.conditions.format, parameter_store)
