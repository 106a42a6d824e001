"""The calibration chart, as Plotly traces shared by the dashboard and the HTML report."""

from typing import Any

from models.evaluation.calibration import CalibrationBucket, ForecastMetrics


def build_calibration_trace(
    metrics: ForecastMetrics, name: str, color: str, *, as_residual: bool = False
) -> dict[str, Any]:
    """Return one marker per bucket: the observed win rate and its interval, by mean forecast.

    With `as_residual`, the y value is the observed rate minus the mean forecast.
    """
    rates = [bucket.observed for bucket in metrics.buckets]
    return {
        "name": name,
        "x": [bucket.predicted for bucket in metrics.buckets],
        "y": [bucket.observed.value - as_residual * bucket.predicted for bucket in metrics.buckets],
        "mode": "markers",
        "marker": {"color": color, "size": 7},
        "error_y": {
            "array": [0 if rate.high is None else rate.high - rate.value for rate in rates],
            "arrayminus": [0 if rate.low is None else rate.value - rate.low for rate in rates],
            "color": color,
            "thickness": 1.2,
            "width": 0,
        },
        "hoverinfo": "text",
        "hovertext": [_format_hover_text(bucket) for bucket in metrics.buckets],
    }


def build_reference_trace(color: str, *, as_residual: bool = False) -> dict[str, Any]:
    """Return the dotted line of perfect calibration."""
    return {
        "name": "perfect",
        "x": [0, 1],
        "y": [0, 0 if as_residual else 1],
        "mode": "lines",
        "line": {"color": color, "width": 1, "dash": "dot"},
        "hoverinfo": "skip",
    }


def _format_hover_text(bucket: CalibrationBucket) -> str:
    rate = bucket.observed
    interval = (
        "Too few matches for an interval"
        if rate.low is None
        else f"95% interval: {rate.low:.1%} to {rate.high:.1%}"
    )
    return (
        f"<b>Forecast {bucket.predicted:.1%}, observed {rate.value:.1%}</b>"
        f"<br>{interval}<br>{bucket.forecasts:,} forecasts"
    )
