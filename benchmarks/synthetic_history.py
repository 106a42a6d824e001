"""Synthetic players and results in a publisher's file layout. Size 1 has 260,000 results."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import count, pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from models.tennis.formats import get_default_format
from models.tennis.notation import format_score
from models.tennis.scoring import (
    ScoreState,
    get_match_winner,
    is_in_tiebreak,
    play_point,
    simulate_match,
)
from models.tennis.types import Side, Tour

BEST_OF_3 = get_default_format(3)
SEASON_COUNT = 27
WEEKS_PER_SEASON = 48
EVENTS_PER_WEEK = {Tour.ATP: 6, Tour.WTA: 2}
# As in the real files, the first seasons have no Challengers.
EARLY_SEASON_COUNT, EARLY_EVENTS_PER_WEEK = 10, 2
PLAYERS_PER_EVENT = 120
YEARLY_TURNOVER = 0.2
ROUNDS = ("R32", "R16", "QF", "SF", "F")
POINTS_MATCH_COUNT = 10_000
MATCH_TEMPLATE_COUNT = 1_000

_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
_PLAYER_COLUMNS = ("id", "name", "hand", "ht", "ioc", "age", "rank")
_SERVE_COLUMNS = ("svpt", "1stIn", "1stWon", "2ndWon")
_RESULTS_HEADER = ",".join(
    ["tourney_id,tourney_name,surface,draw_size,tourney_level,indoor,tourney_date,match_num"]
    + [f"{side}_{column}" for side in ("winner", "loser") for column in _PLAYER_COLUMNS]
    + ["score,best_of,round"]
    + [f"{side}_{column}" for side in "wl" for column in _SERVE_COLUMNS]
)
_POINTS_HEADER = "pbp_id,date,tny_name,tour,draw,server1,server2,winner,pbp,score,adf_flag"


def simulate_best_of_three(rng: Random) -> list[ScoreState]:
    return simulate_match((rng.gauss(0.63, 0.04), rng.gauss(0.63, 0.04)), BEST_OF_3, rng)


def get_point_winner(before: ScoreState, after: ScoreState) -> Side:
    return 1 if play_point(*before, 1, BEST_OF_3)[0] == after.score else 2


class MatchTemplate(NamedTuple):
    """A simulated match from the winner's point of view, reusable for any two players."""

    score: str
    serve_counts: str
    points: str
    winner_served_first: bool


class SyntheticPlayer(NamedTuple):
    id: str
    name: str
    birth_date: date
    strength: float


@dataclass
class SyntheticHistory:
    results: Path
    points: Path
    last_year: int
    row_count: int = 0
    point_count: int = 0
    players: dict[Tour, list[str]] = field(default_factory=dict)
    """The names of the last season's players."""


def write_history(directory: Path, size: int, rng: Random) -> SyntheticHistory:
    history = SyntheticHistory(
        directory / "results", directory / "points.csv", datetime.now(UTC).year - 1
    )
    history.results.mkdir(parents=True)
    templates = [
        _build_match_template(simulate_best_of_three(rng)) for _ in range(MATCH_TEMPLATE_COUNT)
    ]
    names, numbers, points_lines = _generate_names(rng), count(100_000), [_POINTS_HEADER]

    def create_player(year: int) -> SyntheticPlayer:
        birth_date = date(year - 19, 1, 1) - timedelta(days=rng.randrange(2_000))
        return SyntheticPlayer(
            str(next(numbers)), f"{next(names)} {next(names)}", birth_date, rng.gauss(0, 1)
        )

    years = range(history.last_year - SEASON_COUNT + 1, history.last_year + 1)
    for tour, events_per_week in EVENTS_PER_WEEK.items():
        events = [
            [next(names) for _ in range(events_per_week * size)] for _ in range(WEEKS_PER_SEASON)
        ]
        players = [
            create_player(years[0]) for _ in range(events_per_week * size * PLAYERS_PER_EVENT)
        ]
        for year in years:
            players = [
                create_player(year) if rng.random() < YEARLY_TURNOVER else player
                for player in players
            ]
            lines = [_RESULTS_HEADER]
            event_count = size * (
                EARLY_EVENTS_PER_WEEK if year in years[:EARLY_SEASON_COUNT] else events_per_week
            )
            weeks = [cities[:event_count] for cities in events]
            for start_date, city, number, name, winner, loser in _simulate_season(
                year, weeks, players, rng
            ):
                template = rng.choice(templates)
                lines.append(
                    _format_result_line(start_date, city, number, name, winner, loser, template)
                )
                is_recent = year >= history.last_year - 1 and tour is Tour.ATP
                if is_recent and len(points_lines) <= POINTS_MATCH_COUNT:
                    points_lines.append(
                        _format_points_line(
                            len(points_lines), start_date, city, winner, loser, template
                        )
                    )
                    history.point_count += sum(map(str.isalpha, template.points))
            suffix = "_wta" if tour is Tour.WTA else ""
            (history.results / f"{year}{suffix}.csv").write_text("\n".join(lines) + "\n")
            history.row_count += len(lines) - 1
        history.players[tour] = [player.name for player in players]
    history.points.write_text("\n".join(points_lines) + "\n")
    return history


def _generate_names(rng: Random) -> Iterator[str]:
    used = set()
    while True:
        if (word := "".join(rng.choices(_SYLLABLES, k=4)).title()) not in used:
            used.add(word)
            yield word


def _simulate_season(
    year: int, events: list[list[str]], players: list[SyntheticPlayer], rng: Random
) -> Iterator[tuple[date, str, int, str, SyntheticPlayer, SyntheticPlayer]]:
    draw_size = 2 ** len(ROUNDS)
    for week, cities in enumerate(events):
        start_date = date.fromisocalendar(year, week + 2, 1)
        entrants = rng.sample(players, draw_size * len(cities))
        for event_index, city in enumerate(cities):
            remaining, numbers = entrants[event_index :: len(cities)], count(1)
            for name in ROUNDS:
                pairs, remaining = zip(remaining[::2], remaining[1::2], strict=True), []
                for player, opponent in pairs:
                    if rng.random() > 1 / (1 + math.exp(opponent.strength - player.strength)):
                        player, opponent = opponent, player
                    remaining.append(player)
                    yield start_date, city, next(numbers), name, player, opponent


def _format_result_line(
    start_date: date,
    city: str,
    number: int,
    name: str,
    winner: SyntheticPlayer,
    loser: SyntheticPlayer,
    template: MatchTemplate,
) -> str:
    surface = ("Hard", "Clay", "Grass", "Hard")[
        (start_date.isocalendar().week - 2) * 4 // WEEKS_PER_SEASON
    ]
    player_cells = ",".join(
        f"{player.id},{player.name},R,180,ESP,{(start_date - player.birth_date).days / 365.25:.1f},"
        f"{math.ceil(200 / math.exp(player.strength))}"
        for player in (winner, loser)
    )
    event = f"{start_date.year}-{city},{city},{surface},32,250,O,{start_date:%Y%m%d},{number}"
    return f"{event},{player_cells},{template.score},3,{name},{template.serve_counts}"


def _format_points_line(
    number: int,
    start_date: date,
    city: str,
    winner: SyntheticPlayer,
    loser: SyntheticPlayer,
    template: MatchTemplate,
) -> str:
    names = f"{winner.name},{loser.name},1"
    if not template.winner_served_first:
        names = f"{loser.name},{winner.name},2"
    event = f"{start_date:%d %b %y},{city},ATP,Main"
    return f"{number},{event},{names},{template.points},{template.score},0"


def _build_match_template(states: list[ScoreState]) -> MatchTemplate:
    final = states[-1].score
    winner = get_match_winner(final, BEST_OF_3)
    served, won, points = [0, 0], [0, 0], ""
    for before, after in pairwise(states):
        server_won = get_point_winner(before, after) == before.server
        served[before.server != winner] += 1
        won[before.server != winner] += server_won
        points += "S" if server_won else "R"
        if after.score.sets != before.score.sets:
            points += "."
        elif after.score.games != before.score.games:
            points += ";"
        elif is_in_tiebreak(after.score, BEST_OF_3) and after.server != before.server:
            points += "/"
    serve_counts = ",".join(
        f"{total},{total * 2 // 3},{won_count * 2 // 3},{won_count - won_count * 2 // 3}"
        for total, won_count in zip(served, won, strict=True)
    )
    score = format_score(final if winner == 1 else final.swap_players(), BEST_OF_3)
    return MatchTemplate(score, serve_counts, points.rstrip("."), states[0].server == winner)
