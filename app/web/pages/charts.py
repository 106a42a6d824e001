"""Plotly figures as JSON-serializable dicts, and the layout that they share.

Colors are CSS variables, which `charts.js` resolves for the current theme.
"""

import html
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from app.backtest.calibration_chart import build_calibration_trace, build_reference_trace
from app.queries.calculator import HeatMap
from app.queries.derived_markets import TotalGamesView
from app.queries.outlook import OutlookView
from app.queries.players import RatingHistory, RatingSeries
from app.web.pages.formatting import format_date, format_percent
from models.domain.formatting import format_probability
from models.evaluation.calibration import ForecastMetrics
from models.tennis.types import SIDES, Side, Surface

type Figure = dict[str, Any]
type Trace = dict[str, Any]

TEXT_COLOR = "var(--text)"
MUTED_COLOR = "var(--text-muted)"
BORDER_COLOR = "var(--border-strong)"
BACKGROUND_COLOR = "var(--panel-background)"
TRANSPARENT = "var(--transparent)"
COLOR_BY_SIDE: dict[Side, str] = {1: "var(--player1)", 2: "var(--player2)"}

PROBABILITY_DECIMALS = 4
# The distribution of total games is unbounded in formats with an advantage set.
MIN_BAR_PROBABILITY = 0.001

_MIN_DATE_MARGIN = timedelta(days=14)
_AXIS_DEFAULTS = {
    "gridcolor": "var(--border)",
    "zeroline": False,
    "fixedrange": True,
    "automargin": True,
    "ticklabelstandoff": 6,
}


def escape_label(text: str) -> str:
    """Escape untrusted text for a label, in which Plotly interprets HTML tags."""
    return html.escape(text, quote=False)


def build_figure(
    traces: Sequence[Trace], x_axis: dict[str, Any], y_axis: dict[str, Any], **layout: Any
) -> Figure:
    return {
        "data": traces,
        "layout": {
            "paper_bgcolor": BACKGROUND_COLOR,
            "plot_bgcolor": BACKGROUND_COLOR,
            "font": {"color": MUTED_COLOR, "size": 12},
            "margin": {"t": 8, "r": 8, "b": 8, "l": 8},
            "showlegend": False,
            "hoverlabel": {
                "bgcolor": BACKGROUND_COLOR,
                "bordercolor": BORDER_COLOR,
                "align": "left",
                "font": {"color": TEXT_COLOR, "size": 13},
            },
            "xaxis": _AXIS_DEFAULTS | x_axis,
            "yaxis": _AXIS_DEFAULTS | y_axis,
            # A constant value preserves the user's zoom when the figure is updated.
            "uirevision": "constant",
            **layout,
        },
    }


def build_line(x: Sequence[Any], y: Sequence[Any], color: str, width: float, **style: Any) -> Trace:
    return {
        "x": x,
        "y": y,
        "mode": "lines",
        "line": {"color": color, "width": width, **style},
        "hoverinfo": "skip",
    }


def build_interval(x: Sequence[Any], low: Sequence[float], high: Sequence[float]) -> list[Trace]:
    """Return two traces that shade the area between `low` and `high`."""
    fill = {"fill": "tonexty", "fillcolor": "var(--interval)"}
    return [build_line(x, low, TRANSPARENT, 0), build_line(x, high, TRANSPARENT, 0) | fill]


def build_hover(texts: Sequence[Any]) -> Trace:
    """Return hover options. `hovertemplate` is avoided: it would expand `%{...}` in a name."""
    return {"hoverinfo": "text", "hovertext": texts}


def build_rating_figure(history: RatingHistory, surface: Surface | None) -> Figure:
    """Plot a rating ± one standard deviation. A surface rating is plotted over the overall one."""
    series: RatingSeries = getattr(history, surface or "overall")
    dates = [rating_date.isoformat() for rating_date in history.dates]
    estimates = list(zip(series.rating, series.deviation, strict=True))
    hover_texts = [
        f"<b>{rating} ± {deviation}</b><br>{format_date(rating_date)}"
        for (rating, deviation), rating_date in zip(estimates, history.dates, strict=True)
    ]
    traces = build_interval(
        dates,
        low=[rating - deviation for rating, deviation in estimates],
        high=[rating + deviation for rating, deviation in estimates],
    )
    if surface:
        traces.append(build_line(dates, history.overall.rating, MUTED_COLOR, 1, dash="dot"))
    traces.append(
        build_line(dates, series.rating, f"var(--{surface})" if surface else TEXT_COLOR, 2)
        | build_hover(hover_texts)
        | {"name": "rating", "mode": "lines" if len(dates) > 1 else "markers"}
    )
    return _build_dated_figure(traces, history.dates)


def build_rating_comparison_figure(
    histories: Sequence[RatingHistory], names: Sequence[str]
) -> Figure:
    traces = []
    for side, history, name in zip(SIDES, histories, names, strict=True):
        ratings = history.overall.rating
        hover_texts = [
            f"<b>{escape_label(name)} {rating}</b><br>{format_date(rating_date)}"
            for rating, rating_date in zip(ratings, history.dates, strict=True)
        ]
        traces.append(
            build_line(list(map(date.isoformat, history.dates)), ratings, COLOR_BY_SIDE[side], 2)
            | build_hover(hover_texts)
            | {"name": f"rating{side}", "mode": "lines" if len(ratings) > 1 else "markers"}
        )
    return _build_dated_figure(traces, [day for history in histories for day in history.dates])


def _build_dated_figure(traces: Sequence[Trace], dates: Sequence[date]) -> Figure:
    x_axis: dict[str, Any] = {"type": "date", "showgrid": False, "fixedrange": False}
    if dates and max(dates) - min(dates) < _MIN_DATE_MARGIN:
        # Plotly would label a shorter axis with hours, and a single date with milliseconds.
        limits = min(dates) - _MIN_DATE_MARGIN, max(dates) + _MIN_DATE_MARGIN
        x_axis["range"] = [limit.isoformat() for limit in limits]
    return build_figure(traces, x_axis, {"tickformat": "d"}, hovermode="x")


def build_total_games_figure(total_games: TotalGamesView) -> Figure | None:
    """Return None if there would be only one bar."""
    bars = [bar for bar in total_games.distribution if bar.probability >= MIN_BAR_PROBABILITY]
    if len(bars) < 2:
        return None
    colors = [TEXT_COLOR if bar.games == total_games.median else BORDER_COLOR for bar in bars]
    trace = {
        "type": "bar",
        "x": [bar.games for bar in bars],
        "y": [round(bar.probability, PROBABILITY_DECIMALS) for bar in bars],
        "marker": {"color": colors, "cornerradius": 2},
        # A live page resends these on every point, and whole hover texts would be 3 kB.
        "customdata": [escape_label(format_probability(bar.over, 1)) for bar in bars],
        "hovertemplate": "<b>%{x} games: %{y:.1%}</b><br>More: %{customdata}<extra></extra>",
    }
    first, last = bars[0].games, bars[-1].games
    # A wider axis prevents a few bars from filling the chart.
    x_axis = {"dtick": 1, "range": [first - 2.5, last + 2.5]} if last - first < 7 else {}
    return build_figure([trace], x_axis, {"tickformat": ".0%", "nticks": 4}, hovermode="x")


def build_heat_map_figure(heat_map: HeatMap, outlook: OutlookView, player1_name: str) -> Figure:
    """Plot player 1's match probability by serve and return probability."""
    hover_texts = [
        [
            f"<b>{escape_label(player1_name)} {format_probability(match_probability)}</b>"
            f"<br>{format_percent(serve_probability, 1)} on serve, "
            f"{format_percent(return_probability, 1)} on return"
            for serve_probability, match_probability in zip(heat_map.serves, row, strict=True)
        ]
        for return_probability, row in zip(heat_map.returns, heat_map.match, strict=True)
    ]
    cells = {
        "type": "heatmap",
        "x": heat_map.serves,
        "y": heat_map.returns,
        "z": [[round(cell, PROBABILITY_DECIMALS) for cell in row] for row in heat_map.match],
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "colorscale": [
            [0, "var(--player2-bright)"],
            [0.5, "var(--subtle-background)"],
            [1, COLOR_BY_SIDE[1]],
        ],
        "colorbar": {"tickformat": ".0%", "thickness": 10, "outlinewidth": 0, "dtick": 0.25},
    } | build_hover(hover_texts)
    current_marker = {
        "x": [outlook.serving[0].now],
        "y": [1 - outlook.serving[1].now],
        "mode": "markers",
        "marker": {
            "size": 14,
            "color": "var(--accent)",
            "line": {"color": "var(--dark-background)", "width": 2},
        },
        "hoverinfo": "skip",
    }
    return build_figure(
        [cells, current_marker],
        _build_heat_map_axis("Points won on serve", heat_map.serves),
        _build_heat_map_axis("Points won on return", heat_map.returns),
    )


def build_calibration_figure(metrics: ForecastMetrics) -> Figure:
    traces = [
        build_reference_trace(MUTED_COLOR),
        build_calibration_trace(metrics, "buckets", COLOR_BY_SIDE[1]),
    ]
    axis_options = {"range": [-0.03, 1.03], "dtick": 0.25}
    return build_figure(
        traces,
        _build_percent_axis("Forecast", **axis_options),
        _build_percent_axis("Observed", **axis_options),
    )


def _build_heat_map_axis(title: str, cell_centers: Sequence[float]) -> dict[str, Any]:
    half_cell = (cell_centers[1] - cell_centers[0]) / 2
    axis_range = [cell_centers[0] - half_cell, cell_centers[-1] + half_cell]
    return _build_percent_axis(title, range=axis_range, showgrid=False)


def _build_percent_axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 8}, "tickformat": ".0%", **options}
