"""Basic types and enumerations shared by all packages."""

from enum import StrEnum
from typing import Literal, Self

type Side = Literal[1, 2]
type Pair = tuple[int, int]
"""A count for each player, player 1 first."""
SIDES: tuple[Side, Side] = (1, 2)


def get_opponent(side: Side) -> Side:
    return 2 if side == 1 else 1


class CaseInsensitiveEnum(StrEnum):
    """An enumeration with lower-case values, which are looked up in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).lower()), None)


class Tour(CaseInsensitiveEnum):
    """Men's or women's tennis, at any level."""

    ATP = "atp"
    WTA = "wta"


class Surface(CaseInsensitiveEnum):
    """The court surface. Carpet is classified as hard."""

    HARD = "hard"
    CLAY = "clay"
    GRASS = "grass"


class Level(CaseInsensitiveEnum):
    """An event's category. A qualifying match has its event's level and a round starting with Q."""

    SLAM = "slam"
    FINALS = "finals"
    MASTERS = "masters"
    FIVE_HUNDRED = "500"
    TWO_FIFTY = "250"
    TOUR = "tour"  # A main-tour event of unknown category.
    OLYMPICS = "olympics"
    TEAM = "team"  # Davis Cup and Billie Jean King Cup.
    CHALLENGER = "challenger"  # Includes WTA 125.
    ITF = "itf"
    EXHIBITION = "exhibition"


class Phase(CaseInsensitiveEnum):
    """Whether a price or a bet was made before or during play."""

    PRE_MATCH = "pre_match"
    IN_PLAY = "in_play"


class Status(CaseInsensitiveEnum):
    SCHEDULED = "scheduled"
    LIVE = "live"
    SUSPENDED = "suspended"
    FINISHED = "finished"
    RETIRED = "retired"
    WALKOVER = "walkover"
    CANCELLED = "cancelled"

    @property
    def is_in_play(self) -> bool:
        return self in IN_PLAY_STATUSES

    @property
    def is_over(self) -> bool:
        return self not in OPEN_STATUSES


IN_PLAY_STATUSES = (Status.LIVE, Status.SUSPENDED)
OPEN_STATUSES = (*IN_PLAY_STATUSES, Status.SCHEDULED)


class Origin(CaseInsensitiveEnum):
    """The input that created a match. Only `scoreboard` counts in ratings and the track record."""

    SCOREBOARD = "scoreboard"
    PUSHED = "pushed"
    REPLAYED = "replayed"
    SIMULATED = "simulated"


class ModelName(CaseInsensitiveEnum):
    NETCORD = "netcord"
    ELO = "elo"
    BETA = "beta"
