"""Time Netcord beside public libraries that do the same job, if they are installed."""

import math
import time
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from random import Random
from statistics import median

from app.results.reader import load_players, load_results
from app.storage.schema import open_database
from benchmarks.installation import Installation
from benchmarks.pricing import ROUND_COUNT, measure_mean_seconds
from benchmarks.report import Report, build_min_target
from benchmarks.synthetic_history import BEST_OF_3, simulate_best_of_three
from models.domain.results import Result
from models.parameters.store import ParameterStore
from models.ratings.parameters import load_latest_prematch_parameters
from models.ratings.tour_ratings import compute_ratings
from models.solver.probabilities import compute_win_probabilities
from models.tennis.types import Tour

INSTALL_COMMAND = "pip install --ignore-requires-python tennisim kickscore"
# kickscore takes about 2 ms a result, so a longer history would take minutes.
MAX_RATED_RESULTS = 12_000


def time_peers(report: Report, installation: Installation, rng: Random) -> None:
    report.print_heading("Peers")
    if missing := [name for name in ("tennisim", "kickscore") if not find_spec(name)]:
        print(f"Not installed: {', '.join(missing)}. Run `{INSTALL_COMMAND}`")
    if "tennisim" not in missing:
        _time_exact_prices(report, rng)
    if "kickscore" not in missing:
        _time_ratings(report, installation)


def _time_exact_prices(report: Report, rng: Random) -> None:
    """Price the scores of simulated matches, each with new serve probabilities."""
    compute_peer_probability = import_module("tennisim.match").prob_match
    ratios, own_seconds = [], []
    for _ in range(ROUND_COUNT):
        scores = [  # tennisim takes a score from the server's side.
            score if server == 1 else score.swap_players()
            for score, server in simulate_best_of_three(rng)[:-1]
        ]
        own_cases = [
            (rng.uniform(0.5, 0.75), rng.uniform(0.5, 0.75), BEST_OF_3, score, 1)
            for score in scores
        ]
        peer_cases = [
            (serve1, serve2, *score.sets_won, *score.games, *(score.points or ()))
            for serve1, serve2, _, score, _ in own_cases
        ]
        own_seconds.append(measure_mean_seconds(compute_win_probabilities, own_cases))
        ratios.append(measure_mean_seconds(compute_peer_probability, peer_cases) / own_seconds[-1])
        own_probability = compute_win_probabilities(*own_cases[0][:2], BEST_OF_3, scores[0], 1)
        if not math.isclose(own_probability.match, compute_peer_probability(*peer_cases[0])):
            raise SystemExit(f"Netcord and tennisim disagree at {peer_cases[0]}")
    report.add_result(
        "one exact price, against tennisim",
        median(ratios),
        "× as fast",
        build_min_target(10),
        f"{1e6 * median(own_seconds):.1f} µs",
    )


def _time_ratings(report: Report, installation: Installation) -> None:
    with open_database(installation.url) as database, database.read() as connection:
        results, players = load_results(connection, Tour.WTA), load_players(connection, Tour.WTA)
    results = results[-MAX_RATED_RESULTS:]
    parameters = load_latest_prematch_parameters(Tour.WTA, ParameterStore())
    cases = [(Tour.WTA, results, players, parameters)]
    own_seconds = median(measure_mean_seconds(compute_ratings, cases) for _ in range(3))
    _time_kickscore_fit(results[:100])  # Excludes the compilation of its kernels from the timing.
    peer_seconds = _time_kickscore_fit(results)
    report.add_result(
        f"rating the latest {len(results):,} results, against a kickscore fit",
        peer_seconds / own_seconds,
        "× as fast",
        build_min_target(40),
        f"{own_seconds:.2f} s against {peer_seconds:.0f} s",
    )


def _time_kickscore_fit(results: Sequence[Result]) -> float:
    """Fit one drifting skill per player, with the library's default tolerance."""
    kickscore = import_module("kickscore")
    kernel = kickscore.kernel.Constant(var=0.4) + kickscore.kernel.Matern32(var=0.2, lscale=3.0)
    model = kickscore.BinaryModel()
    for result in sorted(results, key=lambda result: result.date):
        for player_id in {result.winner_id, result.loser_id} - model.item.keys():
            model.add_item(player_id, kernel=kernel)
        model.observe([result.winner_id], [result.loser_id], t=result.date.toordinal() / 365.25)
    start_time = time.perf_counter()
    model.fit()
    return time.perf_counter() - start_time
