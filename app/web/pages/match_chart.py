"""The chart of a match: player 1's win probability after each observed score."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from app.matches.history import HistoryRow
from app.matches.summary import MatchSummaryView
from app.matches.views import MatchView
from app.queries.markets import QuoteSeries
from app.web.pages.charts import (
    BACKGROUND_COLOR,
    BORDER_COLOR,
    COLOR_BY_SIDE,
    PROBABILITY_DECIMALS,
    TEXT_COLOR,
    TRANSPARENT,
    Figure,
    Trace,
    build_figure,
    build_hover,
    build_interval,
    build_line,
    escape_label,
)
from app.web.pages.formatting import get_short_names
from app.web.pages.venue_lines import build_venue_lines
from models.domain.formatting import format_probability
from models.tennis.types import SIDES, Pair, Side, Status

# The x axis of an unfinished match extends past the last score. Its minimum length prevents the
# first few scores from being stretched across the whole chart.
LIVE_X_RANGE_FACTOR = 1.08
MIN_LIVE_X_RANGE = 24

_HOVER_NOTE_BY_KIND = {"correction": "Corrected score", "backfill": "Backfilled score"}
_MARKER_OUTLINE = {"color": BACKGROUND_COLOR, "width": 1.5}
# The areas between the line and 0.5, in the color of the favorite. `charts.js` computes their
# coordinates from the line, so that a point does not send them.
_FAVORITE_FILLS = [
    build_line([], [], TRANSPARENT, 0)
    | {"name": f"fill{side}", "fill": "toself", "fillcolor": f"var(--player{side}-tint)"}
    for side in SIDES
]
# Plotly spends a third of an update on measuring the tick labels, whose size is known here.
_MARGIN = {"t": 6, "r": 4, "b": 42, "l": 38}
_Y_AXIS = {
    "automargin": False,
    "ticklabeloverflow": "allow",
    # The player labels are outside [0, 1], where the line cannot overlap them.
    "range": [-0.1, 1.1],
    "tickvals": [0.1, 0.3, 0.5, 0.7, 0.9],
    "ticktext": ["90%", "70%", "50%", "70%", "90%"],
}


def format_set_score(games: Pair, tiebreak_points: Pair | None) -> str:
    """Format a set as `6-4` or, with the points of the tiebreak's loser, as `7-6(5)`."""
    return f"{games[0]}-{games[1]}" + (f"({min(tiebreak_points)})" if tiebreak_points else "")


@lru_cache(maxsize=16_384)  # A live page formats its whole history after every point.
def _format_favorite(probability: float, name1: str, name2: str) -> str:
    name = name1 if probability >= 0.5 else name2
    return f"{name} {escape_label(format_probability(max(probability, 1 - probability)))}"


class MatchChart:
    """Builds the figure of a match. The x coordinate of a history row is its index in `rows`.

    The `meta` of a trace is its label in the legend of a saved image.
    """

    def __init__(
        self,
        match: MatchView,
        rows: Sequence[HistoryRow],
        summary: MatchSummaryView,
        quote_series: Sequence[QuoteSeries],
    ) -> None:
        self._match, self._rows, self._summary = match, rows, summary
        self._history_ids = [row["id"] for row in rows]
        self._probabilities = [round(row["probability"], PROBABILITY_DECIMALS) for row in rows]
        short_names = get_short_names(*(player.name for player in match.players))
        self._names = [escape_label(name) for name in short_names]
        self.venue_lines = build_venue_lines(quote_series, len(rows), self._find_index)
        last_index = len(rows) - 1
        self._x_max = (
            max(last_index, 1)
            if match.status.is_over
            else max(last_index * LIVE_X_RANGE_FACTOR, MIN_LIVE_X_RANGE)
        )

    def build_figure(self) -> Figure:
        indexes = list(range(len(self._rows)))
        low_trace, high_trace = build_interval(
            indexes,
            low=[round(row["low"], PROBABILITY_DECIMALS) for row in self._rows],
            high=[round(row["high"], PROBABILITY_DECIMALS) for row in self._rows],
        )
        traces = [
            low_trace,
            high_trace | {"meta": "Interquartile range"},
            *_FAVORITE_FILLS,
            build_line(indexes, self._probabilities, TEXT_COLOR, 2)
            | {"name": "model", "meta": "Win probability"}
            | build_hover(self._build_hover_texts()),
            *(line.build_trace() for line in self.venue_lines),
            *self._build_marker_traces(),
        ]
        return build_figure(
            traces,
            self._build_x_axis(),
            _Y_AXIS,
            hovermode="x",
            shapes=[self._build_set_boundary(end.history_id) for end in self._summary.sets],
            annotations=[self._build_player_label(side) for side in SIDES],
            margin=_MARGIN,
        )

    def _find_index(self, history_id: int) -> int:
        """Return the index of a row or, if it was withdrawn, of the closest preceding row."""
        return max(bisect_right(self._history_ids, history_id) - 1, 0)

    def _build_hover_texts(self) -> list[str]:
        break_winner_by_id = {game.history_id: game.winner for game in self._summary.breaks}
        tiebreak_points_by_id = {end.history_id: end.tiebreak_points for end in self._summary.sets}
        texts = []
        for index, row in enumerate(self._rows):
            probability, server = row["probability"], row["server"]
            is_decided = probability in (0, 1) and Status(row["status"]).is_over
            lines = [
                f"<b>{self._names[probability < 0.5]} won</b>"
                if is_decided
                else f"<b>{_format_favorite(probability, *self._names)}</b>",
                "Before the match" if row["status"] == Status.SCHEDULED else row["score"],
            ]
            if points := tiebreak_points_by_id.get(row["id"]):
                lines.append(f"Tiebreak {points[0]}-{points[1]}")
            if break_winner := break_winner_by_id.get(row["id"]):
                lines.append(f"{self._names[break_winner - 1]} broke serve")
            elif server and not is_decided:
                lines.append(f"{self._names[server - 1]} to serve")
            lines += (
                f"{escape_label(line.name)}: {_format_favorite(market, *self._names)}"
                for line in self.venue_lines
                if (market := line.probabilities[index])
            )
            if note := _HOVER_NOTE_BY_KIND.get(row["kind"]):
                lines.append(note)
            texts.append("<br>".join(lines))
        return texts

    def _build_markers(self, history_ids: Sequence[int], **marker: Any) -> Trace:
        x = [self._find_index(history_id) for history_id in history_ids]
        y = [self._probabilities[index] for index in x]
        return {"x": x, "y": y, "mode": "markers", "marker": marker, "hoverinfo": "skip"}

    def _build_marker_traces(self) -> list[Trace]:
        """Mark the breaks, the turning points and, in an unfinished match, the current score."""
        breaks, moves = self._summary.breaks, self._summary.turning_points
        traces = [
            self._build_markers(
                [game.history_id for game in breaks],
                symbol="diamond",
                size=11,
                color=[COLOR_BY_SIDE[game.winner] for game in breaks],
                line=_MARKER_OUTLINE,
            )
            | {"name": "breaks", "meta": "Break"},
            self._build_markers(
                [move.history_id for move in moves], symbol="circle-open", size=17, color=TEXT_COLOR
            )
            | {
                "name": "turning_points",
                "meta": "Biggest swings",
                "mode": "markers+text",
                "text": [f"<b>{number}</b>" for number in range(1, len(moves) + 1)],
                "textposition": [
                    "top center" if move.winner == 1 else "bottom center" for move in moves
                ],
                "textfont": {"color": TEXT_COLOR},
                "cliponaxis": False,
            },
        ]
        if not self._match.status.is_over:
            traces.append(
                self._build_markers(
                    self._history_ids[-1:], size=10, color=TEXT_COLOR, line=_MARKER_OUTLINE
                )
            )
        return traces

    def _build_x_axis(self) -> dict[str, Any]:
        """Return the x axis, with one tick label at the center of each set."""
        label_by_set_end: dict[float, str] = {
            self._find_index(end.history_id): (
                f"Set {end.number}<br><b>{format_set_score(end.games, end.tiebreak_points)}</b>"
            )
            for end in self._summary.sets
        }
        set_count = len(self._match.scoreboard.sets)
        last_set_number = max((end.number for end in self._summary.sets), default=0)
        if self._match.status is not Status.FINISHED and set_count > last_set_number:
            label_by_set_end[self._x_max] = f"Set {set_count}"
        padding = self._x_max / 80
        return {
            "range": [-padding, self._x_max + padding],
            "automargin": False,
            # The last set of a match that is over can be too short for its label.
            "ticklabeloverflow": "hide past div" if self._match.status.is_over else "allow",
            "fixedrange": False,
            "showgrid": False,
            "showspikes": True,
            "spikemode": "across",
            "spikethickness": -2,
            "spikedash": "solid",
            "spikecolor": BORDER_COLOR,
            "tickangle": 0,
            "tickvals": [(start + end) / 2 for start, end in pairwise([0, *label_by_set_end])],
            "ticktext": list(label_by_set_end.values()),
        }

    def _build_set_boundary(self, history_id: int) -> dict[str, Any]:
        x = self._find_index(history_id)
        line = {"color": BORDER_COLOR, "width": 1}
        return {"type": "line", "layer": "below", "line": line, "x0": x, "x1": x, "y0": 0, "y1": 1}

    def _build_player_label(self, side: Side) -> dict[str, Any]:
        return {
            "text": f"<b>{self._names[side - 1]}</b>",
            "font": {"color": COLOR_BY_SIDE[side], "size": 13},
            "showarrow": False,
            "xref": "paper",
            "x": 0,
            "xshift": 6,
            "y": 1 if side == 1 else 0,
            "yanchor": "bottom" if side == 1 else "top",
            "yshift": 4 if side == 1 else -4,
        }
