"""The status of an installation: its sources and its open matches."""

from collections import Counter
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from app.matches.store import load_open_matches
from app.queries.reader import Reader
from app.sources.coverage import Coverage, load_coverage
from app.sources.health import SourceStatus, load_source_statuses
from app.storage.database import Database
from models.tennis.types import Status

_SOURCE_EXAMPLE: dict[str, Any] = {
    "name": "espn",
    "title": "ESPN",
    "gives": ["scores"],
    "description": "games (up to 20 s late, plus its own delay)",
    "terms": "Disney's terms of use restrict automated access, and the API is not documented",
    "enabled": True,
    "state": "ok",
    "last_success": "2026-07-01T13:05:10Z",
    "last_error": "HTTP 503 Service Unavailable",
    "last_error_at": "2026-07-01T09:41:30Z",
    "failures": 0,
    "faults": 0,
    "matches": 64,
    "live": 12,
    "quotes": 0,
    "next_poll_at": "2026-07-01T13:05:20Z",
}


class ScoreboardDelay(BaseModel):
    scoreboard: str = Field(description="A source name, or `pushed`.", examples=["polymarket"])
    market: str = Field(description="The source of the prices.", examples=["polymarket"])
    seconds: int = Field(
        description="How long after the market a score arrives; negative if it arrives first.",
        examples=[30],
    )
    score_count: int = Field(description="The number of score changes compared.", examples=[410])


class SourceList(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sources": [_SOURCE_EXAMPLE], "delays": []}]}
    )

    sources: list[SourceStatus]
    delays: list[ScoreboardDelay] = Field(
        description="Estimated from the markets' moves in the latest matches."
    )


class OpenMatchCounts(NamedTuple):
    """Counts of the real matches that have not ended."""

    count_by_status: Counter[Status]
    stale_count: int


def list_sources(reader: Reader) -> SourceList:
    delays = [
        ScoreboardDelay(scoreboard=scoreboard, market=market, **estimate._asdict())
        for (scoreboard, market), estimate in sorted(reader.runtime.scoreboard_delays.items())
    ]
    with reader.database.read() as connection:
        return SourceList(sources=load_source_statuses(connection, reader.settings), delays=delays)


def load_source_coverage(reader: Reader) -> Coverage:
    with reader.database.read() as connection:
        return load_coverage(connection, reader.settings)


def count_open_matches(database: Database) -> OpenMatchCounts:
    with database.read() as connection:
        matches = [match for match in load_open_matches(connection) if not match.is_simulated]
    return OpenMatchCounts(
        count_by_status=Counter(match.tracker_state.status for match in matches),
        stale_count=sum(match.is_stale for match in matches),
    )


def measure_size_bytes(database: Database) -> int:
    query = "SELECT pg_database_size(current_database())"
    if database.is_sqlite:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with database.read() as connection:
        return int(connection.exec_driver_sql(query).scalar_one())
