"""The options that select a backtest's models and matches, and their validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from app.results.reader import load_results_fingerprint
from models.domain.results import Result
from models.errors import InputError, quote_value
from models.events.rules import QUALIFYING_ROUNDS
from models.parameters.store import ParameterStore
from models.tennis.types import Level, ModelName, Tour

QUALIFYING = "qualifying"
# Reasons for excluding a match that both kinds of backtest report.
NOT_SELECTED = "not selected by the options"
NO_PARAMETERS = "no parameters were fitted before it"


@dataclass(frozen=True, slots=True)
class BacktestOptions:
    models: Sequence[ModelName]
    parameter_store: ParameterStore
    start: date | None = None
    end: date | None = None
    excluded_levels: frozenset[str] = frozenset()
    """Values of `Level`, or QUALIFYING."""
    best_of: int | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start > self.end:
            raise InputError(f"--from {self.start} is after --to {self.end}", "from")
        if unknown_levels := self.excluded_levels - {*Level, QUALIFYING}:
            level, choices = quote_value(min(unknown_levels)), ", ".join((*Level, QUALIFYING))
            raise InputError(f"--without: unknown level {level}; choose from {choices}", "without")
        if self.best_of not in (None, 3, 5):
            raise InputError(f"--best-of must be 3 or 5, got {self.best_of}", "best_of")

    def is_in_period(self, match_date: date) -> bool:
        return (self.start or date.min) <= match_date <= (self.end or date.max)

    def is_selected(self, result: Result) -> bool:
        if result.round in QUALIFYING_ROUNDS and QUALIFYING in self.excluded_levels:
            return False
        return result.level not in self.excluded_levels and self.best_of in (None, result.best_of)

    def build_title(self, subject: str, match_dates: Sequence[date]) -> str:
        parts = [subject, f"{self.start or min(match_dates)} to {self.end or max(match_dates)}"]
        if self.best_of:
            parts.append(f"best of {self.best_of}")
        if self.excluded_levels:
            parts.append(f"without {', '.join(sorted(self.excluded_levels))}")
        return ", ".join(parts)


def require_results(connection: Connection, tours: Sequence[Tour]) -> None:
    """Raise InputError unless the database has results for at least one of `tours`."""
    if tours and not any(load_results_fingerprint(connection, tour).published for tour in tours):
        raise InputError(
            f"the database has no {' or '.join(map(str.upper, tours))} results: "
            "run `netcord update` or `netcord import` first"
        )


def build_no_matches_error(excluded_counts: Counter[str]) -> InputError:
    counts = (+excluded_counts).most_common()
    reasons = "; ".join(f"{count:,}: {reason}" for reason, count in counts)
    return InputError(f"no match to score ({reasons or 'none was played in that period'})")
