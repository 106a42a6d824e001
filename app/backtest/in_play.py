"""The in-play backtest: price every point or game of recorded matches with the live models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from sqlalchemy import Connection

from app.backtest.comparison import (
    Mask,
    ModelForecasts,
    build_comparison_tables,
    build_event_groupings,
)
from app.backtest.options import (
    NOT_SELECTED,
    BacktestOptions,
    build_no_matches_error,
    require_results,
)
from app.backtest.points import (
    Indexes,
    JoinedMatch,
    build_game_states,
    build_point_states,
    join_points,
    list_states_without_server,
)
from app.backtest.report import BacktestReport, build_exclusion_table
from app.backtest.set_calibration import (
    SetForecasts,
    build_set_calibration_tables,
    build_set_masks,
)
from app.backtest.summaries import BacktestSummary
from models.inplay.forecast import compute_opening_probability, get_inplay_model
from models.parameters.store import ParameterStore
from models.solver.numerics import Floats
from models.tennis.types import ModelName, Pair, Phase, Tour
from scrapers.files.points import PointsFile

CSV_HEADER = ("row", "point", "probability")


class ScoreDetail(StrEnum):
    """What the scoreboard reports. The values are used in titles."""

    POINTS = "in play"
    GAMES = "in play, games only"
    GAMES_WITHOUT_SERVER = "in play, games only, no server"


@dataclass(frozen=True, slots=True)
class InPlayPrices:
    """Arrays with one element per price. Player 1 is the first server."""

    match_indexes: Indexes
    """An index into the priced matches."""
    row: Indexes
    """The match's data row in its file, from 1."""
    point_numbers: Indexes
    """The number of the next point, from 1."""
    sets: Indexes
    """Has shape (price, 2): the sets that each player has won."""
    outcome: Mask
    """True if player 1 won the match."""
    probability: dict[ModelName, Floats]


def run_in_play_backtest(
    connection: Connection,
    points_file: PointsFile,
    tour: Tour | None,
    options: BacktestOptions,
    detail: ScoreDetail,
) -> BacktestReport:
    period_matches = [match for match in points_file.matches if options.is_in_period(match.date)]
    recorded_matches = [match for match in period_matches if tour in (None, match.tour)]
    require_results(connection, sorted({match.tour for match in recorded_matches}))
    joined = join_points(
        connection,
        replace(points_file, matches=recorded_matches),
        options.models,
        options.parameter_store,
    )
    matches = [match for match in joined.matches if options.is_selected(match.result)]
    excluded_counts = joined.excluded_counts.copy()
    other_tour_count = len(period_matches) - len(recorded_matches)
    excluded_counts[NOT_SELECTED] = other_tour_count + len(joined.matches) - len(matches)
    if not matches:
        raise build_no_matches_error(excluded_counts)
    prices = price_recorded_matches(matches, options.models, options.parameter_store, detail)
    forecasts = ModelForecasts(prices.probability, prices.outcome, prices.match_indexes)

    def iterate_csv_rows() -> Iterable[Sequence[object]]:
        columns = (prices.row, prices.point_numbers, prices.probability[options.models[0]])
        return zip(*(column.tolist() for column in columns), strict=True)

    def summarize_tour(tour: Tour) -> BacktestSummary:
        in_tour = np.array([match.recorded.tour is tour for match in matches])
        dates = [match.recorded.date for match in matches if match.recorded.tour is tour]
        title = options.build_title(f"{tour.upper()} {detail}", dates)
        selected = (
            forecasts if in_tour.all() else forecasts.select_rows(in_tour[prices.match_indexes])
        )
        return BacktestSummary(title, Phase.IN_PLAY, tour, min(dates), max(dates), selected.metrics)

    summaries = list(map(summarize_tour, sorted({match.recorded.tour for match in matches})))
    groupings = build_event_groupings([match.result for match in matches], prices.match_indexes)
    set_forecasts = _build_set_forecasts(matches, prices, options.models[0])
    groupings["stage"] = {
        "first point": prices.point_numbers == 1,
        **build_set_masks(set_forecasts),
    }
    tables = [
        *build_comparison_tables(forecasts, groupings),
        *build_set_calibration_tables(options.models[0], set_forecasts),
        build_exclusion_table(excluded_counts, "Invalid rows are counted over the whole file."),
    ]
    title = f"{'; '.join(summary.title for summary in summaries)}: {len(prices.row):,} prices"
    return BacktestReport(summaries, title, tables, CSV_HEADER, iterate_csv_rows)


def price_recorded_matches(
    matches: Sequence[JoinedMatch],
    models: Sequence[ModelName],
    parameter_store: ParameterStore,
    detail: ScoreDetail = ScoreDetail.POINTS,
) -> InPlayPrices:
    """Price before every point or, if `detail` has no points, before every game."""
    point_numbers: list[Indexes] = []
    set_counts: list[Pair] = []
    probabilities: dict[ModelName, list[Floats]] = {name: [np.empty(0)] for name in models}
    for match in matches:
        build_states = build_point_states if detail is ScoreDetail.POINTS else build_game_states
        indexes, states = build_states(match)
        point_numbers.append(indexes + 1)
        set_counts += [position.sets for position in states.positions]
        for name, arrays in probabilities.items():
            model = get_inplay_model(match.priors[name], match.format, parameter_store)
            if detail is ScoreDetail.GAMES_WITHOUT_SERVER:
                live_states = list_states_without_server(match, indexes)
                arrays.append(np.array(model.compute_probabilities(live_states)))
            else:
                arrays.append(model.compute_batch_probabilities(states))
    match_indexes = np.repeat(np.arange(len(matches)), list(map(len, point_numbers)))
    return InPlayPrices(
        match_indexes=match_indexes,
        row=np.array([match.recorded.row_number for match in matches], np.intp)[match_indexes],
        point_numbers=np.concatenate([np.empty(0, dtype=np.intp), *point_numbers]),
        sets=np.array(set_counts, dtype=np.intp).reshape(-1, 2),
        outcome=np.array([match.recorded.winner == 1 for match in matches], bool)[match_indexes],
        probability={name: np.concatenate(arrays) for name, arrays in probabilities.items()},
    )


def _build_set_forecasts(
    matches: Sequence[JoinedMatch], prices: InPlayPrices, model: ModelName
) -> SetForecasts:
    opening = np.array([compute_opening_probability(match.priors[model]) for match in matches])
    best_of = np.array([match.format.best_of for match in matches])
    return SetForecasts(
        prices.probability[model],
        prices.outcome,
        prices.match_indexes,
        opening_probabilities=opening[prices.match_indexes],
        sets_won=prices.sets[:, 0],
        sets_lost=prices.sets[:, 1],
        best_of=best_of[prices.match_indexes],
    )
