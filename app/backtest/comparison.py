"""Compare several models' forecasts of the same matches, overall and by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.backtest.report import ReportTable, format_estimate, format_interval_check
from models.domain.results import Result
from models.evaluation.calibration import (
    ForecastMetrics,
    compute_log_losses,
    compute_metrics,
    estimate_mean,
)
from models.solver.numerics import Floats
from models.tennis.types import Level, ModelName, Surface

type Mask = NDArray[np.bool_]
type GroupMasks = Mapping[str, Mask]
"""For each group's label, the mask of its forecasts."""

_METRIC_HEADERS = ("Matches", "Log loss", "Brier", "Accuracy", "Calibration error")


@dataclass(frozen=True)
class ModelForecasts:
    """Arrays with one element per forecast. The first model is the baseline for differences."""

    probabilities: Mapping[ModelName, Floats]
    outcomes: Mask
    """True where the forecast's player won."""
    match_indexes: NDArray[np.intp]

    def select_rows(self, mask: Mask) -> ModelForecasts:
        probabilities = {model: values[mask] for model, values in self.probabilities.items()}
        return ModelForecasts(probabilities, self.outcomes[mask], self.match_indexes[mask])

    @cached_property
    def metrics(self) -> dict[ModelName, ForecastMetrics]:
        """Empty if there are no forecasts."""
        return {
            model: metrics
            for model, values in self.probabilities.items()
            if (metrics := compute_metrics(values, self.outcomes, self.match_indexes))
        }


def build_group_masks(
    match_labels: ArrayLike, group_labels: Sequence[str], match_indexes: NDArray[np.intp]
) -> GroupMasks:
    """Return a forecast mask per group label. `match_indexes` index into `match_labels`."""
    labels = np.asarray(match_labels, dtype=str)
    return {label: (labels == label)[match_indexes] for label in group_labels}


def build_event_groupings(
    results: Sequence[Result], match_indexes: NDArray[np.intp]
) -> dict[str, GroupMasks]:
    surfaces = [result.surface or "unknown" for result in results]
    levels = [result.level for result in results]
    lengths = [f"best of {result.best_of}" for result in results]
    return {
        "surface": build_group_masks(surfaces, (*Surface, "unknown"), match_indexes),
        "level": build_group_masks(levels, tuple(Level), match_indexes),
        "length": build_group_masks(lengths, sorted(set(lengths)), match_indexes),
    }


def build_comparison_tables(
    forecasts: ModelForecasts, groupings: Mapping[str, GroupMasks]
) -> list[ReportTable]:
    baseline, *other_models = forecasts.probabilities
    headers = (*_METRIC_HEADERS, f"Behind {baseline} by") if other_models else _METRIC_HEADERS
    note = "Parentheses give 95% confidence intervals, from resampling whole matches."
    overall_rows = list(_format_metric_rows(forecasts, all_intervals=True))
    tables = [ReportTable("Overall", ("Model", *headers), overall_rows, note)]
    for name, masks in groupings.items():
        rows = [
            (f"{label}: {model}" if other_models else label, *cells)
            for label, mask in masks.items()
            for model, *cells in _format_metric_rows(forecasts.select_rows(mask))
        ]
        tables.append(ReportTable(f"By {name}", (name.capitalize(), *headers), rows))
    return [*tables, *(_build_calibration_table(*item) for item in forecasts.metrics.items())]


def _format_metric_rows(
    forecasts: ModelForecasts, *, all_intervals: bool = False
) -> Iterator[list[str]]:
    losses = {
        model: compute_log_losses(values, forecasts.outcomes)
        for model, values in forecasts.probabilities.items()
    }
    baseline = next(iter(losses))
    for model, metrics in forecasts.metrics.items():
        brier, accuracy = metrics.brier, metrics.accuracy
        row = [
            model,
            f"{metrics.matches:,}",
            format_estimate(metrics.log_loss),
            format_estimate(brier) if all_intervals else f"{brier.value:.4f}",
            format_estimate(accuracy, ".1%") if all_intervals else f"{accuracy.value:.1%}",
            f"{metrics.calibration_error:.4f}",
        ]
        if model != baseline:
            difference = estimate_mean(losses[model] - losses[baseline], forecasts.match_indexes)
            row.append(format_estimate(difference, "+.4f"))
        elif len(losses) > 1:
            row.append("")
        yield row


def _build_calibration_table(model: ModelName, metrics: ForecastMetrics) -> ReportTable:
    rows = [
        (
            f"{bucket.start:.0%} to {bucket.end:.0%}",
            f"{bucket.forecasts:,}",
            f"{bucket.predicted:.1%}",
            format_estimate(bucket.observed, ".1%"),
            format_interval_check(bucket.predicted, bucket.observed),
        )
        for bucket in metrics.buckets
    ]
    within_count = sum(bucket.is_within_interval for bucket in metrics.buckets)
    interval_count = sum(bucket.observed.low is not None for bucket in metrics.buckets)
    return ReportTable(
        f"Calibration of {model}: {within_count} of {interval_count} buckets within their interval",
        ("Bucket", "Forecasts", "Predicted", "Won", "Within"),
        rows,
        "Each forecast counts for both players, so the two halves mirror each other.",
    )
