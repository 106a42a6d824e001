"""The backtest of draws: rebuild each bracket, and forecast it from its first day."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from app.backtest.options import NO_PARAMETERS, NOT_SELECTED, BacktestOptions, require_results
from app.backtest.report import BacktestReport, ReportTable, format_estimate
from app.backtest.walk_forward import WalkForwardForecaster, get_result_format
from app.results.reader import load_players, load_results
from models.domain.results import Outcome, Player, Result
from models.errors import InputError
from models.evaluation.calibration import compute_log_losses, estimate_mean
from models.ratings.matchups import Matchups
from models.ratings.parameters import PrematchParameters, load_all_prematch_parameters
from models.solver.numerics import Floats, Records
from models.tennis.formats import MatchFormat
from models.tennis.types import Level, ModelName, Tour
from models.tournament.draw import ROUND_NAMES, DrawEntry, count_rounds, get_round_names
from models.tournament.pairings import (
    build_bracket_model,
    compute_pair_probabilities,
    compute_strength_sds,
)
from models.tournament.reconstruction import rebuild_draw, select_main_draw

CSV_HEADER = (
    "date", "tour", "tournament", "level", "player_id", "player", "round", "probability", "reached",
)  # fmt: skip
DEFAULT_DRAW_MODELS = (ModelName.NETCORD, ModelName.ELO)
INDEPENDENT = "independent rounds"
MIN_DRAW_SIZE = 8
BUCKET_EDGES = (0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)


class PastDraw(NamedTuple):
    tour: Tour
    first_result: Result
    entries: tuple[DrawEntry, ...]
    format: MatchFormat
    parameters: PrematchParameters
    by_position: Matchups
    """Each player's ratings before their first match."""


class ScoredDraw(NamedTuple):
    tour: Tour
    first_result: Result
    entries: tuple[DrawEntry, ...]
    reach_by_model: dict[str, Floats]
    has_reached: Records
    """By position and round, as each array of `reach_by_model` is."""

    def compute_log_loss(self, model: str, column: int) -> float:
        """Return the mean log loss of the players who reached a round, except through a bye."""
        probabilities = self.reach_by_model[model][:, column][self.has_reached[:, column]]
        return float(compute_log_losses(probabilities[probabilities < 1], True).mean())


def run_draw_backtest(
    connection: Connection, tours: Sequence[Tour], options: BacktestOptions
) -> BacktestReport:
    require_results(connection, tours)
    excluded_counts: Counter[str] = Counter()
    draws = [
        _score_draw(draw, options.models)
        for tour in tours
        for draw in iterate_past_draws(connection, tour, options, excluded_counts)
    ]
    exclusions = [(reason, f"{count:,}") for reason, count in excluded_counts.most_common()]
    if not draws:
        reasons = "; ".join(f"{count}: {reason}" for reason, count in exclusions)
        raise InputError(f"no draw to score ({reasons or 'none started in that period'})")
    tables = [
        *_build_loss_tables(draws),
        _build_calibration_table(draws, options.models[0]),
        ReportTable("Excluded", ("Reason", "Events"), exclusions),
    ]
    subject = f"{' and '.join(map(str.upper, tours))} draws from their first day"
    title = options.build_title(subject, [draw.first_result.event_start for draw in draws])
    players = load_players(connection)
    return BacktestReport(
        [], title, tables, CSV_HEADER, lambda: _iterate_csv_rows(draws, options.models[0], players)
    )


def iterate_past_draws(
    connection: Connection, tour: Tour, options: BacktestOptions, excluded_counts: Counter[str]
) -> Iterator[PastDraw]:
    """Yield the selected draws that can be forecast, and count the others by reason."""
    results = load_results(connection, tour, include_observed=False)
    players = load_players(connection, tour).values()
    forecaster = WalkForwardForecaster(tour, results, players, options.parameter_store)
    parameter_sets = load_all_prematch_parameters(tour, options.parameter_store)
    results_by_event = defaultdict(list)
    for result in select_main_draw(results):
        if options.is_in_period(result.event_start) and result.level is not Level.TEAM:
            results_by_event[result.event_id].append(result)
    for main_draw in results_by_event.values():
        first = main_draw[0]
        earlier = [item for item in parameter_sets if item.until < first.event_start]
        if not options.is_selected(first):
            excluded_counts[NOT_SELECTED] += 1
        elif not earlier:
            excluded_counts[NO_PARAMETERS] += 1
        elif not (entries := rebuild_draw(main_draw)) or len(entries) < MIN_DRAW_SIZE:
            excluded_counts["a round robin, or results are missing"] += 1
        elif by_position := _select_first_matches(forecaster, earlier[-1], main_draw, entries):
            match_format = get_result_format(first, tour)
            yield PastDraw(tour, first, entries, match_format, earlier[-1], by_position)
        else:
            excluded_counts["a player withdrew without playing a match"] += 1


def _select_first_matches(
    forecaster: WalkForwardForecaster,
    parameters: PrematchParameters,
    main_draw: Sequence[Result],
    entries: Sequence[DrawEntry],
) -> Matchups | None:
    """Return the row of each position's first match, or None if a player has none.

    A rating changes only with its own player's matches, so these are the ratings of the first day.
    """
    locations: dict[str | None, tuple[int, bool]] = {}
    for result in main_draw:
        if result.outcome is not Outcome.WALKOVER:
            for player_id in (result.winner_id, result.loser_id):
                location = forecaster.get_result_index(result), player_id == result.loser_id
                locations.setdefault(player_id, location)
    if len(locations) <= len(main_draw):
        return None
    locations[None] = min(locations.values())  # A bye's row is not used.
    rows, is_swapped = np.array([locations[entry.player_id] for entry in entries]).T
    by_position = forecaster.get_matchups(parameters).select_rows(rows, is_swapped)
    result_counts = by_position.fixtures["earlier_result_count"]
    result_counts[:] = result_counts.min()
    return by_position


def _score_draw(draw: PastDraw, models: Sequence[ModelName]) -> ScoredDraw:
    reach_by_model: dict[str, Floats] = {}
    for model in models:
        probabilities = compute_pair_probabilities(
            model, draw.tour, draw.by_position, draw.format, draw.parameters
        )
        sds = compute_strength_sds(model, draw.by_position, draw.format.best_of, draw.parameters)
        variants = {model: sds} | ({INDEPENDENT: 0 * sds} if model is ModelName.NETCORD else {})
        for label, variant_sds in variants.items():
            bracket_model = build_bracket_model(draw.entries, probabilities, variant_sds)
            reach_by_model[label] = bracket_model.compute_reach_probabilities({})
    rounds_won = np.array([-1 if entry.is_bye else entry.rounds_won for entry in draw.entries])
    has_reached = rounds_won[:, None] >= np.arange(count_rounds(len(draw.entries)) + 1)
    return ScoredDraw(draw.tour, draw.first_result, draw.entries, reach_by_model, has_reached)


def _build_loss_tables(draws: Sequence[ScoredDraw]) -> list[ReportTable]:
    first_model, *other_models = draws[0].reach_by_model

    def build_row(label: str, selected: Sequence[ScoredDraw], column: int = -1) -> list[str]:
        losses = {
            model: np.array([draw.compute_log_loss(model, column) for draw in selected])
            for model in draws[0].reach_by_model
        }
        differences = (losses[model] - losses[first_model] for model in other_models)
        return [
            label,
            f"{len(selected):,}",
            format_estimate(estimate_mean(losses[first_model]), ".3f"),
            *(format_estimate(estimate_mean(values), "+.3f") for values in differences),
        ]

    groups: defaultdict[str, list[ScoredDraw]] = defaultdict(list)
    for draw in draws:
        for label in ("all", draw.tour.upper(), f"level {draw.first_result.level}"):
            groups[label].append(draw)
    labels = sorted(groups, key=lambda label: (label != "all", label))
    round_rows = [
        build_row(ROUND_NAMES[column], selected, column)
        for column in range(1 - len(ROUND_NAMES), 0)
        if (selected := [draw for draw in draws if draw.has_reached.shape[1] > -column])
    ]
    header = ("Draws", first_model, *(f"{model}: extra loss" for model in other_models))
    return [
        ReportTable(
            "Log loss of the title",
            ("", *header),
            [build_row(label, groups[label]) for label in labels],
            f"A positive extra loss means that {first_model} is better. Intervals are 95%, from "
            "resampling whole draws.",
        ),
        ReportTable("Log loss of the players who reached each round", ("", *header), round_rows),
    ]


def _build_calibration_table(draws: Sequence[ScoredDraw], model: ModelName) -> ReportTable:
    probabilities = np.concatenate([draw.reach_by_model[model].ravel() for draw in draws])
    outcomes = np.concatenate([draw.has_reached.ravel() for draw in draws])
    draw_indexes = np.repeat(np.arange(len(draws)), [draw.has_reached.size for draw in draws])
    rows = []
    for low, high in pairwise(BUCKET_EDGES):
        selected = (probabilities > 0) & (probabilities >= low) & (probabilities < high)
        if selected.any():
            observed = estimate_mean(outcomes[selected], draw_indexes[selected])
            predicted = probabilities[selected].mean()
            cells = f"{selected.sum():,}", f"{predicted:.2%}", format_estimate(observed, ".2%")
            rows.append((f"{low:.0%} to {high:.0%}", *cells))
    title = f"Calibration of {model}: every player's probability of every round"
    return ReportTable(title, ("Bucket", "Forecasts", "Predicted", "Observed"), rows)


def _iterate_csv_rows(
    draws: Sequence[ScoredDraw], model: ModelName, players: Mapping[str, Player]
) -> Iterator[Sequence[object]]:
    for draw in draws:
        first, round_names = draw.first_result, get_round_names(len(draw.entries))
        event = first.event_start, draw.tour, first.tournament, first.level
        for entry, probabilities in zip(draw.entries, draw.reach_by_model[model], strict=True):
            for index, probability in enumerate(probabilities.tolist()):
                if entry.player_id and index:
                    player = entry.player_id, players[entry.player_id].name
                    has_reached = int(entry.rounds_won >= index)
                    yield (*event, *player, round_names[index], probability, has_reached)
