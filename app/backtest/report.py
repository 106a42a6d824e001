"""The output of a backtest, in a form that both the terminal and the HTML report can render."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from app.backtest.summaries import BacktestSummary
from models.evaluation.calibration import Estimate


@dataclass(frozen=True, slots=True)
class ReportTable:
    """Cells are plain text. The first column labels the row; the others are right-aligned."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True, slots=True)
class BacktestReport:
    summaries: list[BacktestSummary]
    """One per tour."""
    title: str
    tables: list[ReportTable]
    csv_header: Sequence[str]
    iterate_csv_rows: Callable[[], Iterable[Sequence[object]]]
    """Yields the first model's forecasts."""


def format_estimate(estimate: Estimate, format_spec: str = ".4f") -> str:
    value = format(estimate.value, format_spec)
    if estimate.low is None or estimate.high is None:
        return value
    return f"{value} ({estimate.low:{format_spec}} to {estimate.high:{format_spec}})"


def format_interval_check(predicted: float, observed: Estimate) -> str:
    if observed.low is None:
        return "too few"
    return "yes" if observed.contains(predicted) else "no"


def build_exclusion_table(excluded_counts: Counter[str], note: str = "") -> ReportTable:
    rows = [(reason, f"{count:,}") for reason, count in (+excluded_counts).most_common()]
    return ReportTable("Excluded", ("Reason", "Matches"), rows, note)


def format_table(table: ReportTable) -> str:
    """Return the table as aligned text. Rows are never wrapped, so that grep can match them."""
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    lines = [
        "  ".join((label.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)))
        for label, *cells in (table.header, ["-" * width for width in widths], *table.rows)
    ]
    return "\n".join(filter(None, (table.title, *map(str.rstrip, lines), table.note)))
