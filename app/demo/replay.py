"""Replay of real matches from a point-by-point file through the live pipeline."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from app.backtest.points import JoinedMatch, join_points
from app.demo.timeline import MatchTimeline, SubmitCallback, play_timelines
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat
from models.tennis.scoring import reconstruct_match
from models.tennis.types import ModelName, Origin, Status
from scrapers.files.points import PointsFile, PointsMatch

logger = logging.getLogger(__name__)

SOURCE_NAME = "replay"
MATCH_BREAK_POINT_INTERVALS = 5

# Point-by-point files write tournament names without spaces, as in "ATPTestvilleOpen2012".
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d{4})")


class RecordedMatch(NamedTuple):
    scheduled_observation: Observation
    """Its `priors` are those of the match date, or None if the current ratings must be used."""
    match_format: MatchFormat
    server_won: bytes


def filter_matches(
    matches: Sequence[PointsMatch], player: str, year: int | None
) -> list[PointsMatch]:
    """Return the matches of `year` (None for any) in which a name contains `player`."""
    substring = player.strip().casefold()
    return [
        match
        for match in matches
        if year in (None, match.date.year)
        and any(substring in name.casefold() for name in match.names)
    ]


def load_recorded_matches(
    connection: Connection, matches: Sequence[PointsMatch], parameter_store: ParameterStore
) -> list[RecordedMatch]:
    """Return the matches that have historical priors, then the others, each in file order."""
    points_file = PointsFile(list(matches), [])
    joined_matches = join_points(connection, points_file, list(ModelName), parameter_store).matches
    joined_row_numbers = {match.recorded.row_number for match in joined_matches}
    unjoined_matches = (match for match in matches if match.row_number not in joined_row_numbers)
    return [
        *map(_convert_joined_match, joined_matches),
        *map(_convert_points_match, unjoined_matches),
    ]


async def play_replay(
    submit: SubmitCallback,
    recorded_matches: Sequence[RecordedMatch],
    concurrent_match_count: int,
    points_per_second: float,
) -> None:
    pending_matches = iter(recorded_matches)
    point_interval = timedelta(seconds=1 / points_per_second)

    def create_next_timeline(starts_at: datetime) -> MatchTimeline | None:
        match = next(pending_matches, None)
        if match is None:
            return None
        states = reconstruct_match(match.server_won, match.match_format)
        times = [starts_at + index * point_interval for index in range(len(states))]
        return MatchTimeline(match.scheduled_observation, match.match_format, states, times)

    def create_successor(timeline: MatchTimeline) -> MatchTimeline | None:
        ends_at = max(timeline.times[-1], datetime.now(UTC))
        return create_next_timeline(ends_at + MATCH_BREAK_POINT_INTERVALS * point_interval)

    now = datetime.now(UTC)
    initial_timelines = [
        timeline
        for index in range(concurrent_match_count)
        if (timeline := create_next_timeline(now + index * point_interval / concurrent_match_count))
    ]
    await play_timelines(submit, initial_timelines, create_successor)
    logger.info("Every match has been replayed")


def _convert_points_match(match: PointsMatch) -> RecordedMatch:
    tournament = _WORD_BOUNDARY.sub(" ", match.tournament) or "Replay"
    observation = Observation(
        source=SOURCE_NAME,
        source_id=str(match.row_number),
        tour=match.tour,
        players=(Competitor(match.names[0]), Competitor(match.names[1])),
        tournament_info=TournamentInfo(
            tournament, qualifying=match.qualifying, format=match.format
        ),
        status=Status.SCHEDULED,
        starts_at=datetime.combine(match.date, time(12), UTC),
        sequence=0,
        origin=Origin.REPLAYED,
    )
    return RecordedMatch(observation, match.format, match.server_won)


def _convert_joined_match(match: JoinedMatch) -> RecordedMatch:
    """Add the result's tournament details and the priors of the match date."""
    observation = _convert_points_match(match.recorded).scheduled_observation
    tournament_info = replace(
        observation.tournament_info,
        tournament=match.result.tournament,
        level=match.result.level,
        round=match.result.round or None,
        surface=match.result.surface,
        indoor=match.result.indoor,
        format=match.format,
    )
    observation = replace(observation, tournament_info=tournament_info, priors=match.priors)
    return RecordedMatch(observation, match.format, match.recorded.server_won)
