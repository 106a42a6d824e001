"""Describes what the enabled sources give, and how to get more."""

from typing import NamedTuple

from sqlalchemy import Connection

from app.settings import Settings
from app.sources.choices import format_enable_command, load_enabled_sources
from app.sources.config import get_missing_key_message
from scrapers.providers import SourceSpec
from scrapers.providers.kalshi import KALSHI
from scrapers.providers.polymarket import POLYMARKET


class Coverage(NamedTuple):
    has_scoreboard: bool
    summary: str
    suggestion: str = ""
    """A clause that introduces `command`. Both are empty if a source already gives points."""
    command: str = ""


def load_coverage(connection: Connection, settings: Settings) -> Coverage:
    scoreboards = [
        spec
        for spec in load_enabled_sources(connection, settings)
        if "scores" in spec.data_types and not get_missing_key_message(spec, settings)
    ]
    if not scoreboards:
        command = format_enable_command(POLYMARKET.name, settings)
        return Coverage(False, "No scoreboard is enabled.", "For games and prices", command)
    summary = f"Scores: {'; '.join(map(_describe_scoreboard, scoreboards))}."
    if any(spec.has_points for spec in scoreboards):
        return Coverage(True, summary)
    command = format_enable_command(KALSHI.name, settings)
    return Coverage(True, summary, "For every point, if you trade at Kalshi", command)


def describe_data(spec: SourceSpec) -> str:
    """Return what `spec` gives, such as `games (about 30 s late), prices`."""
    scores = f"{_get_score_unit(spec)} ({spec.score_delay})"
    return ", ".join(scores if name == "scores" else name for name in spec.data_types)


def _describe_scoreboard(spec: SourceSpec) -> str:
    return f"{_get_score_unit(spec)} from {spec.title}, {spec.score_delay}"


def _get_score_unit(spec: SourceSpec) -> str:
    return "points" if spec.has_points else "games"
