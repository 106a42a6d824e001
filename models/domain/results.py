"""Players and their past matches: the input of ratings and backtests."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from models.tennis.types import Level, Surface, Tour


class Outcome(StrEnum):
    COMPLETED = "completed"
    RETIRED = "retired"  # Includes defaults and unfinished matches.
    WALKOVER = "walkover"


# Never mutated. A frozen class takes several times as long to create, and a tour has 20,000.
@dataclass(slots=True, unsafe_hash=True)
class Player:
    id: str
    """A permanent id assigned by Netcord, such as `atp-jannik-sinner`."""
    tour: Tour
    name: str
    other_names: tuple[str, ...] = ()
    country: str | None = None
    born: date | None = None
    hand: str | None = None
    height_cm: int | None = None
    first_played: date | None = None
    last_played: date | None = None
    matches: int = 0
    rank: int | None = None
    """The official ranking in the latest result that has one."""


class Result(NamedTuple):
    """One past match. A count is None if it is unknown or implausible."""

    event_id: str
    """Shared by all matches of one edition, including qualifying."""
    tournament: str
    event_start: date
    """The first day of this draw, regardless of the meaning of the file's date column."""
    date: date
    """The date in the results file: either the event's first day or the match date."""
    level: Level
    surface: Surface | None
    indoor: bool | None
    round: str
    """R128 to R16, QF, SF, BR, F, RR or Q1 to Q4; empty if unknown."""
    best_of: int
    outcome: Outcome
    score: str
    """From the winner's point of view."""
    winner_id: str
    loser_id: str
    winner_games: int | None
    loser_games: int | None
    winner_serve_points: int | None
    winner_serve_won: int | None
    loser_serve_points: int | None
    loser_serve_won: int | None
    winner_rank: int | None
    loser_rank: int | None
    winner_rank_points: int | None
    loser_rank_points: int | None
    winner_entry: str | None
    loser_entry: str | None
    minutes: int | None
    winner_aces: int | None = None
    winner_double_faults: int | None = None
    winner_serve_games: int | None = None
    winner_break_points_saved: int | None = None
    winner_break_points_faced: int | None = None
    loser_aces: int | None = None
    loser_double_faults: int | None = None
    loser_serve_games: int | None = None
    loser_break_points_saved: int | None = None
    loser_break_points_faced: int | None = None
    winner_opening_odds: float | None = None
    loser_opening_odds: float | None = None
    winner_closing_odds: float | None = None
    loser_closing_odds: float | None = None
    source: str | None = None
    """None for a match from a results file."""


def find_most_common[T](values: Iterable[T | None]) -> T | None:
    """Return the most frequent value other than None, or the first of several that tie.

    Used to reconcile result rows that disagree about an event or a player.
    """
    counts = Counter(values)
    counts.pop(None, None)
    return max(counts, key=counts.__getitem__, default=None)
