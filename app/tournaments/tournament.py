"""The tournament entity. Its field names are the keys of the JSON in `tournaments.state`."""

from dataclasses import dataclass
from datetime import date, timedelta

from models.domain.observation import MatchConditions
from models.events.calendar import MINOR_LEVELS
from models.events.titles import get_location
from models.tennis.types import Tour
from models.tournament.draw import DrawEntry

MAX_EARLY_START = timedelta(days=2)
"""A match may precede `starts_on`, which can be an estimate, or a date in another time zone."""
MAX_DURATION = timedelta(days=17)
MAX_MINOR_DURATION = timedelta(days=9)


@dataclass(frozen=True, slots=True)
class Tournament:
    """The main singles draw of one edition of an event."""

    id: str
    tour: Tour
    conditions: MatchConditions
    starts_on: date
    entries: tuple[DrawEntry, ...] = ()
    """Empty while the draw is unknown. Their results are the draw source's, not a scoreboard's."""
    source: str | None = None
    source_url: str | None = None
    is_round_robin: bool = False
    is_simulated: bool = False

    @property
    def name(self) -> str:
        return self.conditions.tournament

    @property
    def event_key(self) -> str:
        return get_location(self.name)

    @property
    def earliest_date(self) -> date:
        return self.starts_on - MAX_EARLY_START

    @property
    def latest_date(self) -> date:
        is_minor = self.conditions.level in MINOR_LEVELS
        return self.starts_on + (MAX_MINOR_DURATION if is_minor else MAX_DURATION)
