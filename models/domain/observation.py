"""One source's report of one match at one time. Every score enters Netcord in this form."""

from dataclasses import dataclass
from datetime import datetime

from models.domain.prior import Prior
from models.tennis.formats import MatchFormat
from models.tennis.notation import Scoreline
from models.tennis.types import Level, ModelName, Origin, Side, Status, Surface, Tour


@dataclass(frozen=True, slots=True)
class Competitor:
    """A player as one source reports them, before name resolution."""

    name: str
    source_id: str | None = None
    full_name: str | None = None
    """The unabbreviated name, in any word order, if `name` has only initials."""
    country: str | None = None
    """An IOC code."""


@dataclass(frozen=True, slots=True)
class TournamentInfo:
    """The event and round as a source reports them. Fields that it gets wrong are left as None."""

    tournament: str
    city: str | None = None
    level: Level | None = None
    round: str | None = None
    """R128 to R16, QF, SF, F, RR, BR or Q1 to Q3; R1 to R4 if the draw size is unknown."""
    qualifying: bool = False
    surface: Surface | None = None
    indoor: bool | None = None
    best_of: int | None = None
    format: MatchFormat | None = None


@dataclass(frozen=True, slots=True)
class PointRecord:
    """The score after one point of a source's point history, and the next server."""

    scoreline: Scoreline
    server: Side | None
    played_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Observation:
    """Scores, `server` and `winner` use the order of `players`, which is the source's order."""

    source: str
    source_id: str
    tour: Tour
    players: tuple[Competitor, Competitor]
    tournament_info: TournamentInfo
    status: Status
    starts_at: datetime | None = None
    scoreline: Scoreline | None = None
    server: Side | None = None
    winner: Side | None = None
    sequence: int | None = None
    """Increases with each new state of the match, if the source orders its states."""
    point_history: tuple[PointRecord, ...] = ()
    """The earlier points, oldest first, if the source provides them."""
    origin: Origin = Origin.SCOREBOARD
    priors: dict[ModelName, Prior] | None = None
    """For a replay: each model's prior as of the match date, used instead of current ratings."""
    has_start_time: bool = True
    """If False, the source gives only the day, and `starts_at` is 00:00 UTC on that day."""
    is_delayed: bool = False
    """The source reports that this score is behind play."""


@dataclass(frozen=True, slots=True)
class MatchConditions:
    """The resolved event, court and format of a match."""

    tournament: str
    level: Level
    surface: Surface
    indoor: bool
    format: MatchFormat
    round: str | None = None
    qualifying: bool = False
    assumed: tuple[str, ...] = ()
    """The names of those of `level`, `surface`, `indoor` and `format` that are only estimates."""
