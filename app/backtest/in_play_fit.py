"""Fit the in-play parameters: serve averages and match lengths to results, the rest to points."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection

from app.backtest.final_scores import parse_completed_score
from app.backtest.points import JoinedMatch, build_game_states, build_point_states, join_points
from app.backtest.walk_forward import PriorRequest, WalkForwardForecaster, get_result_format
from app.results.reader import load_players, load_results
from models.domain.results import Result
from models.errors import InputError
from models.events.rules import QUALIFYING_ROUNDS
from models.inplay.fit import (
    LengthExample,
    TrainingExample,
    build_initial_parameters,
    fit_match_lengths,
    fit_weights,
)
from models.inplay.parameters import PARAMETER_BOUNDS, InPlayParameters
from models.inplay.score_rates import (
    TABLE_FORMATS,
    SerializedScoreRates,
    fit_score_rates,
    serialize_score_rates,
)
from models.parameters.schema import INPLAY_KIND, SCORE_RATES_KIND
from models.parameters.store import ParameterStore
from models.ratings.arrays import SURFACES
from models.ratings.fit import compute_serve_averages
from models.ratings.parameters import PrematchParameterSet
from models.tennis.types import Level, ModelName, Tour
from scrapers.files.points import PointsFile, PointsMatch

MIN_MATCHES = 500
RECENT_YEARS = 8
"""The period of results used for the serve averages and the match lengths."""
_NON_TOUR_LEVELS = (Level.TEAM, Level.CHALLENGER, Level.ITF, Level.EXHIBITION)


def fit_in_play(
    connection: Connection,
    files: Sequence[PointsFile],
    prematch: PrematchParameterSet,
    until: date,
    parameter_store: ParameterStore,
) -> dict[str, dict[str, Any]]:
    """Return the contents of each kind of parameter file. A tour with no points is unchanged."""
    recorded = [match for file in files for match in file.matches if match.date <= until]
    _require_sample_size(len(recorded), "matches with points", until)
    matches_by_tour: dict[Tour, list[PointsMatch]] = {}
    for match in recorded:
        matches_by_tour.setdefault(match.tour, []).append(match)
    contents = {
        kind: dict(parameter_store.read_file(kind, until.year))
        for kind in (INPLAY_KIND, SCORE_RATES_KIND)
    }
    for tour, matches in matches_by_tour.items():
        joined = join_points(
            connection, PointsFile(matches, []), [ModelName.NETCORD], parameter_store, prematch
        ).matches
        _require_sample_size(
            len(joined), f"{tour.upper()} matches with both points and a result", until
        )
        results = load_results(connection, tour, include_observed=False)
        players = load_players(connection, tour).values()
        forecaster = WalkForwardForecaster(tour, results, players, parameter_store, prematch)
        contents[INPLAY_KIND][tour] = _fit_tour(forecaster, until, joined).to_json()
        contents[SCORE_RATES_KIND][tour] = _fit_score_tables(joined)
    return contents


def _require_sample_size(count: int, description: str, until: date) -> None:
    if count < MIN_MATCHES:
        raise InputError(
            f"an in-play fit needs {MIN_MATCHES} {description}, got {count} up to {until}", "points"
        )


def _fit_tour(
    forecaster: WalkForwardForecaster, until: date, joined: Sequence[JoinedMatch]
) -> InPlayParameters:
    since = until - timedelta(days=365 * RECENT_YEARS)
    requests = [
        PriorRequest(index, False, get_result_format(result, forecaster.tour))
        for index, result in enumerate(forecaster.results)
        if since < result.date <= until and _is_on_main_tour(result)
    ]
    length_examples, best_of_three_results, best_of_three_priors = [], [], []
    priors = forecaster.compute_priors(ModelName.NETCORD, requests)
    for request, prior in zip(requests, priors, strict=True):
        result = forecaster.results[request.result_index]
        if prior and (score := parse_completed_score(result, request.format)):
            length_examples.append(LengthExample(prior, request.format, score))
            if request.format.best_of == 3:
                best_of_three_results.append(result)
                best_of_three_priors.append(prior)
    description = f"recent main-tour {forecaster.tour.upper()} results"
    _require_sample_size(len(best_of_three_results), description, until)
    averages = compute_serve_averages(best_of_three_results).tolist()
    serve_averages = dict(zip(SURFACES, averages, strict=True))
    parameters = build_initial_parameters(until, serve_averages, best_of_three_priors)
    parameters = fit_match_lengths(parameters, length_examples)
    parameters = fit_weights(parameters, _build_training_examples(joined))
    # The fitted log-odds scale changes the lengths slightly, so refit.
    parameters = fit_match_lengths(parameters, length_examples)
    rounded = {name: round(getattr(parameters, name), 4) for name in PARAMETER_BOUNDS}
    return replace(parameters, **rounded)


def _is_on_main_tour(result: Result) -> bool:
    return result.level not in _NON_TOUR_LEVELS and result.round not in QUALIFYING_ROUNDS


def _build_training_examples(matches: Sequence[JoinedMatch]) -> list[TrainingExample]:
    examples = []
    for index, match in enumerate(matches):
        _, point_states = build_point_states(match)
        _, game_states = build_game_states(match)
        _, unknown_server_states = build_game_states(match, is_server_known=False)
        example = TrainingExample.from_batches(
            match.priors[ModelName.NETCORD],
            match.format,
            match.recorded.winner == 1,
            [point_states, game_states, unknown_server_states],
            sample_offset=index,
        )
        examples.append(example)
    return examples


def _fit_score_tables(matches: Sequence[JoinedMatch]) -> dict[str, SerializedScoreRates]:
    tables = {}
    for best_of in TABLE_FORMATS:
        if selected := [match for match in matches if match.format.best_of == best_of]:
            server_won = b"".join(match.recorded.server_won for match in selected)
            state_sequences = [(match.format, match.nodes) for match in selected]
            rates = fit_score_rates(state_sequences, best_of, server_won.count(1) / len(server_won))
            tables[str(best_of)] = serialize_score_rates(rates)
    return tables
