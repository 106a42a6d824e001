"""Measure the effect on `elo` of the surface blend, its threshold and the retirement discount."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from app.backtest.options import BacktestOptions
from app.backtest.report import format_estimate
from app.results.reader import load_players, load_results
from models.domain.results import Outcome
from models.evaluation.calibration import compute_log_losses, estimate_mean
from models.ratings import elo
from models.ratings.parameters import load_latest_prematch_parameters
from models.ratings.state import RatingState, filter_played
from models.solver.numerics import Floats
from models.tennis.types import Surface, Tour

THRESHOLDS = (10, 20, 30, 40, 50, 60, 80, 100, 150, 200, 400)


def evaluate_elo_claims(
    connection: Connection, tour: Tour, options: BacktestOptions
) -> Iterator[tuple[str, str]]:
    """Yield each claim with its result. A gain is the relative reduction in log loss."""
    results = filter_played(load_results(connection, tour, include_observed=False))
    state = RatingState()
    serve_averages = load_latest_prematch_parameters(tour, options.parameter_store).serve_averages
    prepared = state.prepare_matches(results, load_players(connection, tour), serve_averages)
    undiscounted, _ = elo.EloTable.create_initial(len(state.player_stats)).process_matches(
        prepared.fixtures, prepared.outcomes, prepared.batches, retirement_weight=1
    )
    scored_indexes = [
        index
        for index, result in enumerate(results)
        if result.outcome is Outcome.COMPLETED
        and options.is_in_period(result.date)
        and options.is_selected(result)
    ]

    def compute_losses(ratings: Floats, threshold: float = elo.BLEND_MATCHES) -> Floats:
        return compute_log_losses(
            elo.predict_win_probabilities(ratings[scored_indexes], threshold), True
        )

    default_losses, unblended_losses = (
        compute_losses(prepared.elo_before),
        compute_losses(prepared.elo_before, np.inf),
    )
    yield "Gain from the surface blend", _format_gain(unblended_losses, default_losses)
    for surface in Surface:
        on_surface = np.array([results[index].surface is surface for index in scored_indexes])
        yield (
            f"The same, on {surface}",
            _format_gain(unblended_losses[on_surface], default_losses[on_surface]),
        )
    best = min(
        THRESHOLDS, key=lambda threshold: compute_losses(prepared.elo_before, threshold).mean()
    )
    yield f"Best threshold from {THRESHOLDS[0]} to {THRESHOLDS[-1]}", str(best)
    yield (
        "Gain from halving K for retirements",
        _format_gain(compute_losses(undiscounted), default_losses),
    )


def _format_gain(losses_without_rule: Floats, losses_with_rule: Floats) -> str:
    return format_estimate(
        estimate_mean((losses_without_rule - losses_with_rule) / losses_without_rule.mean()), "+.2%"
    )
