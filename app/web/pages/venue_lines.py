"""The venues' prices on the chart of a match."""

from collections.abc import Callable, Iterable
from itertools import cycle, product
from typing import NamedTuple

from app.matches.market_state import USER_SOURCE
from app.queries.markets import QuoteSeries
from app.web.pages.charts import PROBABILITY_DECIMALS, Trace, build_line, escape_label

_COLORS = tuple(f"var(--venue{number})" for number in range(1, 5))
_CSS_STYLE_BY_DASH = {"dot": "dotted", "dash": "dashed", "solid": "solid"}


class VenueLine(NamedTuple):
    name: str
    probabilities: list[float | None]
    """Player 1's at each history row; None where the venue had no price."""
    is_entered: bool
    """Entered odds apply to one score, so they are drawn as markers."""
    color: str
    dash: str

    @property
    def css_style(self) -> str:
        return _CSS_STYLE_BY_DASH[self.dash]

    def build_trace(self) -> Trace:
        y = self.probabilities
        # A line does not show a price that lasted for one score.
        sizes = [
            9 if self.is_entered else 5 if price and not (before or after) else 0
            for before, price, after in zip([None, *y], y, [*y[1:], None], strict=False)
        ]
        return build_line(list(range(len(y))), y, self.color, 2, dash=self.dash, shape="hv") | {
            "name": escape_label(self.name),
            "showlegend": True,
            # Plotly creates an element even for a marker of size 0.
            "mode": "markers" if self.is_entered else "lines+markers" if any(sizes) else "lines",
            "marker": {"color": self.color, "size": sizes, "symbol": "square", "opacity": 1},
        }


def build_venue_lines(
    quote_series: Iterable[QuoteSeries], row_count: int, find_index: Callable[[int], int]
) -> list[VenueLine]:
    """`find_index` maps a history id to a row. The order of first quotes keeps colors stable."""
    lines = []
    ordered = sorted(quote_series, key=lambda series: (series.quotes[0]["at"], series.venue))
    for series, (dash, color) in zip(ordered, cycle(product(_CSS_STYLE_BY_DASH, _COLORS))):
        is_entered = series.source == USER_SOURCE
        by_index = {find_index(row["history_id"]): row["probability"] for row in series.quotes}
        probabilities: list[float | None] = []
        latest = None
        for index in range(row_count):
            latest = by_index.get(index, None if is_entered else latest)
            probabilities.append(latest and round(latest, PROBABILITY_DECIMALS))
        if any(probabilities):
            lines.append(VenueLine(series.venue, probabilities, is_entered, color, dash))
    return lines
