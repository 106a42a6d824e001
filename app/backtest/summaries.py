"""Backtest summaries as JSON: the bundled figures, and the file of `backtest --summary`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import product
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from models.errors import InputError
from models.evaluation.calibration import ForecastMetrics
from models.tennis.types import ModelName, Phase, Tour

BUNDLED_SUMMARIES_PATH = Path(__file__).with_name("bundled.json")
DECIMAL_PLACES = 5


@dataclass(frozen=True, slots=True)
class BacktestSummary:
    """Each model's metrics on the same matches, all played after its parameters' cutoff."""

    title: str
    phase: Phase
    tour: Tour
    first_day: date
    last_day: date
    models: dict[ModelName, ForecastMetrics]


_SUMMARIES_ADAPTER = TypeAdapter(list[BacktestSummary])


@cache
def load_bundled_summaries() -> list[BacktestSummary]:
    return read_summaries(BUNDLED_SUMMARIES_PATH)


def read_summaries(path: Path) -> list[BacktestSummary]:
    try:
        return _SUMMARIES_ADAPTER.validate_json(path.read_bytes(), extra="forbid")
    except OSError, ValidationError:
        raise InputError(f"{path} is not a readable file of backtest summaries") from None


def merge_summaries(path: Path, new_summaries: Sequence[BacktestSummary]) -> str:
    """Return the JSON of `path`, with `new_summaries` replacing any of equal phase and tour."""
    existing = read_summaries(path) if path.exists() else []
    by_key = {(summary.phase, summary.tour): summary for summary in (*existing, *new_summaries)}
    ordered = [by_key[key] for key in product(Phase, Tour) if key in by_key]
    rounded = json.loads(
        _SUMMARIES_ADAPTER.dump_json(ordered),
        parse_float=lambda number: round(float(number), DECIMAL_PLACES),
    )
    return "[\n" + ",\n".join(map(json.dumps, rounded)) + "\n]\n"
