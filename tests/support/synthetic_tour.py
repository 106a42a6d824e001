"""A synthetic tour whose players' true strengths are known."""

import csv
import math
from datetime import UTC, date, datetime, timedelta
from itertools import batched
from random import Random

from app.jobs.import_files import import_paths
from app.ratings.rating_set import RatingSet, TourRatingEntry, load_bundled_rating_set
from app.ratings.store import rebuild_ratings
from models.domain.observation import MatchConditions
from models.domain.results import Outcome, Player, Result
from models.parameters.store import ParameterStore
from models.ratings.parameters import load_latest_prematch_parameters
from models.ratings.tour_ratings import compute_ratings
from models.tennis.formats import get_default_format
from models.tennis.types import Level, Surface, Tour

GIVEN_NAMES = ("Arvo", "Bruno", "Cyril", "Dario", "Emil", "Fabian", "Goran", "Hugo")
SURNAME_SUFFIXES = ("ow", "et", "ini", "ard", "ex", "ulf", "anek", "oss")
PLAYER_NAMES = [
    f"{given_name} {stem}{suffix}"
    for stem in ("Quill", "Zarn", "Oxb", "Yarr")
    for given_name, suffix in zip(GIVEN_NAMES, SURNAME_SUFFIXES, strict=True)
]
"""In descending order of strength."""
PLAYERS = [
    Player(f"atp-{name.lower().replace(' ', '-')}", Tour.ATP, name, born=date(1995, 1, 1))
    for name in PLAYER_NAMES
]
PLAYERS_BY_ID = {player.id: player for player in PLAYERS}
TRUE_STRENGTHS = {player.id: 1.5 - index / 10 for index, player in enumerate(PLAYERS)}
RANKS = {player.id: rank for rank, player in enumerate(PLAYERS, 1)}
MATCHES_PER_WEEK = len(PLAYERS) - 1
CSV_HEADER = (
    "tourney_id,tourney_name,surface,tourney_level,indoor,tourney_date,round,best_of,score,"
    "winner_id,winner_name,winner_rank,loser_id,loser_name,loser_rank"
)
HARD_COURT_CONDITIONS = MatchConditions(
    "Testville", Level.TWO_FIFTY, Surface.HARD, False, get_default_format(3)
)


def build_result(winner_id, loser_id, match_date, **overrides):
    fields = {
        "event_id": f"atp-{match_date}",
        "tournament": "Testville",
        "event_start": match_date,
        "date": match_date,
        "level": Level.TWO_FIFTY,
        "surface": Surface.HARD,
        "indoor": False,
        "round": "R32",
        "best_of": 3,
        "outcome": Outcome.COMPLETED,
        "score": "6-4 6-4",
        "winner_id": winner_id,
        "loser_id": loser_id,
        "winner_games": 12,
        "loser_games": 8,
    }
    return Result(**dict.fromkeys(Result._fields) | fields | overrides)


def swap_winner(result):
    return result._replace(winner_id=result.loser_id, loser_id=result.winner_id)


def simulate_results(first_monday, week_count, seed=1):
    """Simulate one draw of all players per week. The surface changes every four weeks."""
    rng, results = Random(seed), []
    for week in range(week_count):
        monday, surface = first_monday + timedelta(weeks=week), list(Surface)[week // 4 % 3]
        remaining_ids = rng.sample(list(PLAYERS_BY_ID), len(PLAYERS))
        for round_name in ("R32", "R16", "QF", "SF", "F"):
            round_results = [
                _simulate_result(pair, monday, rng, round=round_name, surface=surface)
                for pair in batched(remaining_ids, 2, strict=True)
            ]
            remaining_ids = [result.winner_id for result in round_results]
            results += round_results
    return results


def _simulate_result(player_ids, match_date, rng, **overrides):
    first_id, second_id = player_ids
    logistic_noise = math.log(1 / rng.random() - 1)
    margin = TRUE_STRENGTHS[first_id] - TRUE_STRENGTHS[second_id] + logistic_noise
    winner_id, loser_id = player_ids if margin > 0 else player_ids[::-1]
    games_lost_per_set = max(0, 4 - int(abs(margin)))
    return build_result(
        winner_id,
        loser_id,
        match_date,
        score=f"6-{games_lost_per_set} 6-{games_lost_per_set}",
        loser_games=2 * games_lost_per_set,
        winner_rank=RANKS[winner_id],
        loser_rank=RANKS[loser_id],
        **overrides,
    )


def rate_results(results):
    """Return ATP ratings computed from `results` only, with the bundled parameters."""
    parameters = load_latest_prematch_parameters(Tour.ATP, ParameterStore())
    return compute_ratings(Tour.ATP, results, PLAYERS_BY_ID, parameters)


def build_rating_set(ratings):
    """Return the bundled rating set, with one tour replaced by `ratings`."""
    entry = TourRatingEntry(ratings, None, ratings, "")
    return RatingSet(load_bundled_rating_set().entries | {ratings.tour: entry})


def write_results_csv(path, results, names=None):
    names = names or {player.id: player.name for player in PLAYERS}
    codes = {player_id: f"Z{index:03}" for index, player_id in enumerate(names)}
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(CSV_HEADER.split(","))
        for result in results:
            start = result.event_start
            writer.writerow(
                [
                    *(f"{start:%Y-9%j}", result.tournament, result.surface.title(), "250", "O"),
                    *(f"{start:%Y%m%d}", result.round, 3, result.score),
                    *(codes[result.winner_id], names[result.winner_id], result.winner_rank),
                    *(codes[result.loser_id], names[result.loser_id], result.loser_rank),
                ]
            )
    return path


def import_results_csv(database, path, rebuild=True):
    report = import_paths(database, [path], datetime(2027, 1, 1, tzinfo=UTC), Tour.ATP)
    assert not report.file_errors
    if rebuild:
        rebuild_ratings(database, ParameterStore())
