"""Render a backtest report as one self-contained HTML file."""

from itertools import product

import plotly.graph_objects as go
from jinja2 import Environment, FileSystemLoader

from app.backtest.calibration_chart import build_calibration_trace, build_reference_trace
from app.backtest.report import BacktestReport
from app.backtest.summaries import BacktestSummary
from app.paths import TEMPLATES_DIRECTORY
from models.tennis.types import ModelName

# The Okabe-Ito palette, with a distinct symbol per model, for colour-blind readers.
_COLORS = {ModelName.NETCORD: "#0072b2", ModelName.ELO: "#d55e00", ModelName.BETA: "#009e73"}
_SYMBOLS = {ModelName.NETCORD: "circle", ModelName.ELO: "square", ModelName.BETA: "diamond"}
_PLOTLY_CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}


def render_html_report(report: BacktestReport) -> str:
    charts = [
        _build_figure(summary, as_residual).to_html(
            full_html=False,
            include_plotlyjs=index == 0,
            config=_PLOTLY_CONFIG,
            div_id=f"chart-{index}",
        )
        for index, (summary, as_residual) in enumerate(product(report.summaries, (False, True)))
    ]
    environment = Environment(loader=FileSystemLoader(TEMPLATES_DIRECTORY), autoescape=True)
    return environment.get_template("backtest_report.html").render(report=report, charts=charts)


def _build_figure(summary: BacktestSummary, as_residual: bool) -> go.Figure:
    figure = go.Figure([build_reference_trace("#888", as_residual=as_residual)])
    for model, metrics in summary.models.items():
        trace = build_calibration_trace(metrics, model, _COLORS[model], as_residual=as_residual)
        figure.add_scatter(
            **trace | {"mode": "lines+markers"}, line_width=1, marker_symbol=_SYMBOLS[model]
        )
    subject = "calibration residuals" if as_residual else "calibration in 20 buckets"
    y_title = "Observed minus predicted" if as_residual else "Observed"
    return figure.update_layout(
        title=f"{summary.tour.upper()}: {subject}",
        template="plotly_white",
        height=460,
        margin={"l": 60, "r": 10, "t": 60, "b": 40},
        legend={"orientation": "h", "y": -0.2},
        xaxis={"title": "Predicted", "tickformat": ".0%"},
        yaxis={"title": y_title, "tickformat": ".0%"},
    )
