"""The bundled snapshot of the ratings, which serves every installation that has fewer results."""

import hashlib
import zipfile
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from app.ratings.serialization import deserialize_ratings, serialize_ratings
from models.domain.results import Player, Result
from models.parameters.files import write_atomically
from models.ratings.arrays import CIRCUITS, get_monday
from models.ratings.compaction import compact_ratings
from models.ratings.coverage import count_season_matches
from models.ratings.parameters import PrematchParameters
from models.ratings.tour_ratings import TourRatings
from models.tennis.types import Tour

SNAPSHOT_DIRECTORY = Path(__file__).parent / "bundled"
COVERAGE_SEASON_COUNT = 8
MIN_COVERAGE = 0.8
MAX_LAG = timedelta(weeks=2)


@cache
def load_bundled_ratings(tour: Tour) -> TourRatings:
    return deserialize_ratings(tour, _get_snapshot_path(SNAPSHOT_DIRECTORY, tour).read_bytes())


def load_bundled_players(tour: Tour | None = None) -> list[Player]:
    """Return recent players and former top players. An import reuses their ids."""
    tours = [tour] if tour else list(Tour)
    return [player for tour in tours for player in load_bundled_ratings(tour).player_list]


@cache
def compute_snapshot_fingerprint(tour: Tour) -> str:
    data = _get_snapshot_path(SNAPSHOT_DIRECTORY, tour).read_bytes()
    return hashlib.sha256(data).hexdigest()[:12]


def can_replace_snapshot(
    tour: Tour, results: Sequence[Result], parameters: PrematchParameters
) -> bool:
    """Return whether to serve ratings that are computed from `results` alone.

    The snapshot's ratings are valid only with its own parameters, so a refit needs fewer results.
    """
    snapshot = load_bundled_ratings(tour)
    if parameters.fingerprint != snapshot.parameters.fingerprint:
        return covers_main_tour(tour, results)
    return _covers_seasons(snapshot.season_match_counts, snapshot.state.as_of, results)


def covers_main_tour(tour: Tour, results: Sequence[Result]) -> bool:
    """Return whether `results` have almost all recent main-tour matches of the snapshot's input."""
    snapshot = load_bundled_ratings(tour)
    counts = {key: count for key, count in snapshot.season_match_counts.items() if key[1]}
    last_week = snapshot.state.active_weeks.get_weeks(CIRCUITS.index("tour"))[-1]
    return _covers_seasons(counts, get_monday(int(last_week)), results)


def _covers_seasons(
    expected_counts: Mapping[tuple[int, bool], int], last_date: date, results: Sequence[Result]
) -> bool:
    match_counts = count_season_matches(results)
    is_complete = all(
        match_counts[season, is_main_tour] >= MIN_COVERAGE * expected_count
        for (season, is_main_tour), expected_count in expected_counts.items()
        if season > last_date.year - COVERAGE_SEASON_COUNT
    )
    return is_complete and max(result.date for result in results) >= last_date - MAX_LAG


def write_snapshot(ratings: TourRatings, output_directory: Path) -> Path:
    path = _get_snapshot_path(output_directory, ratings.tour)
    data = serialize_ratings(compact_ratings(ratings), zipfile.ZIP_ZSTANDARD)
    with write_atomically(path, create_parents=True) as temporary_path:
        temporary_path.write_bytes(data)
    return path


def _get_snapshot_path(directory: Path, tour: Tour) -> Path:
    return directory / f"{tour}.zip"
