"""The pre-match backtest: forecast every played match from the results that precede it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from app.backtest.comparison import (
    ModelForecasts,
    build_comparison_tables,
    build_event_groupings,
    build_group_masks,
)
from app.backtest.final_scores import FinalScoreEvaluation, LengthForecast
from app.backtest.market import build_market_tables, join_odds
from app.backtest.options import (
    NO_PARAMETERS,
    NOT_SELECTED,
    QUALIFYING,
    BacktestOptions,
    build_no_matches_error,
    require_results,
)
from app.backtest.report import BacktestReport, build_exclusion_table
from app.backtest.summaries import BacktestSummary
from app.backtest.walk_forward import PriorRequest, WalkForwardForecaster, get_result_format
from app.results.reader import load_players, load_results
from models.domain.prior import Prior
from models.domain.results import Outcome, Result
from models.events.rules import QUALIFYING_ROUNDS
from models.inplay.forecast import compute_opening_probability
from models.tennis.types import ModelName, Phase, Tour

CSV_HEADER = (
    "date", "tournament", "level", "round", "best_of", "outcome", "winner", "loser", "probability",
    "score", "surface", "winner_id", "loser_id", *LengthForecast._fields,
)  # fmt: skip
_EARLY_STAGE, _LATE_STAGE = "earlier rounds", "quarter-finals on"
_LATE_ROUNDS = ("QF", "SF", "BR", "F")


def run_pre_match_backtest(
    connection: Connection, tour: Tour, options: BacktestOptions
) -> BacktestReport:
    require_results(connection, [tour])
    results = load_results(connection, tour, include_observed=False)
    players = load_players(connection, tour)
    in_period = [index for index, result in enumerate(results) if options.is_in_period(result.date)]
    selected = [index for index in in_period if options.is_selected(results[index])]
    played = [index for index in selected if results[index].outcome is not Outcome.WALKOVER]
    forecaster = WalkForwardForecaster(tour, results, players.values(), options.parameter_store)
    priors = _forecast_results(forecaster, results, played, options.models)
    probabilities = {
        model: {index: compute_opening_probability(prior) for index, prior in by_index.items()}
        for model, by_index in priors.items()
    }
    retirements = {
        index: prior.retirement_probabilities for index, prior in priors[options.models[0]].items()
    }
    baseline = probabilities[options.models[0]]
    scored = [index for index in baseline if results[index].outcome is Outcome.COMPLETED]
    excluded_counts = Counter(
        {
            NOT_SELECTED: len(in_period) - len(selected),
            "a walkover": len(selected) - len(played),
            NO_PARAMETERS: len(played) - len(baseline),
            "a retirement, which is in the CSV but is not scored": len(baseline) - len(scored),
        }
    )
    if not scored:
        raise build_no_matches_error(excluded_counts)
    evaluation = FinalScoreEvaluation(options.models[0], options.parameter_store)
    lengths = {
        index: evaluation.add_match(results[index], get_result_format(results[index], tour), prior)
        for index, prior in priors[options.models[0]].items()
    }

    def iterate_csv_rows() -> Iterator[Sequence[object]]:
        for index, probability in baseline.items():
            result = results[index]
            event = (result.date, result.tournament, result.level, result.round, result.best_of)
            names = (players[result.winner_id].name, players[result.loser_id].name)
            details = (result.score, result.surface, result.winner_id, result.loser_id)
            yield (*event, result.outcome, *names, probability, *details, *lengths[index])

    scored_results = [results[index] for index in scored]
    forecasts = ModelForecasts(
        {
            model: np.array([by_index[index] for index in scored])
            for model, by_index in probabilities.items()
        },
        outcomes=np.ones(len(scored), dtype=bool),
        match_indexes=np.arange(len(scored)),
    )
    groupings = build_event_groupings(scored_results, forecasts.match_indexes)
    groupings["stage"] = build_group_masks(
        [_get_stage(result) for result in scored_results],
        (QUALIFYING, _EARLY_STAGE, _LATE_STAGE),
        forecasts.match_indexes,
    )
    odds = join_odds(connection, tour, results, players.values(), options.start, options.end)
    tables = [
        *build_comparison_tables(forecasts, groupings),
        *evaluation.build_tables(),
        *build_market_tables(odds, results, probabilities, retirements),
        build_exclusion_table(excluded_counts),
    ]
    dates = [result.date for result in scored_results]
    title = options.build_title(f"{tour.upper()} before the match", dates)
    summary = BacktestSummary(
        title, Phase.PRE_MATCH, tour, min(dates), max(dates), forecasts.metrics
    )
    return BacktestReport([summary], title, tables, CSV_HEADER, iterate_csv_rows)


def _forecast_results(
    forecaster: WalkForwardForecaster,
    results: Sequence[Result],
    indexes: list[int],
    models: Sequence[ModelName],
) -> dict[ModelName, dict[int, Prior]]:
    """Forecast the results at `indexes`, omitting those that no parameter set predates."""
    requests = [
        PriorRequest(
            forecaster.get_result_index(results[index]),
            is_swapped=False,
            format=get_result_format(results[index], forecaster.tour),
        )
        for index in indexes
    ]
    return {
        model: {
            index: prior
            for index, prior in zip(
                indexes, forecaster.compute_priors(model, requests), strict=True
            )
            if prior is not None
        }
        for model in models
    }


def _get_stage(result: Result) -> str:
    if result.round in QUALIFYING_ROUNDS:
        return QUALIFYING
    return _LATE_STAGE if result.round in _LATE_ROUNDS else _EARLY_STAGE
