"""The summary of a match's price history: sets, breaks, turning points and comeback."""

from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from app.matches.history import HistoryRow
from app.matches.match import Match
from models.errors import InputError
from models.evaluation.match_summary import PricedScore, SetEnd, find_minimum_index, summarize_match
from models.markets.book import get_side_probability
from models.tennis.formats import MatchFormat
from models.tennis.notation import parse_score
from models.tennis.scoring import (
    Score,
    count_games_played,
    get_match_winner,
    get_server,
    is_in_tiebreak,
)
from models.tennis.types import OPEN_STATUSES, Side, Status
from models.tracker.evidence import count_points_to_win_game

# After a longer interval, a tiebreak may have continued past its last observed set point.
MAX_SET_POINT_INTERVAL = timedelta(seconds=60)

_HistoryId = Annotated[int, Field(description="The id of the history row.", examples=[97])]


class SetView(BaseModel):
    history_id: _HistoryId
    number: int = Field(examples=[1])
    games: tuple[int, int] = Field(examples=[[6, 4]])
    winner: Side
    tiebreak_points: tuple[int, int] | None = Field(
        None, description="Null unless the last point of a tiebreak was observed."
    )


class BreakView(BaseModel):
    history_id: _HistoryId
    winner: Side = Field(description="The player who broke serve.")


class TurningPointView(BaseModel):
    history_id: _HistoryId
    score_before: str = Field(examples=["6-4 4-4 30-40"])
    score: str = Field(examples=["6-4 4-5 0-0"])
    winner: Side = Field(description="The player whose probability increased.")
    before: float = Field(description="That player's previous probability.", examples=[0.31])
    after: float = Field(examples=[0.44])


class ComebackView(BaseModel):
    history_id: _HistoryId
    score: str = Field(examples=["4-6 3-5 15-40"])
    probability: float = Field(
        description="The winner's lowest observed probability.", examples=[0.04]
    )


class MatchSummaryView(BaseModel):
    """Computed from the history without its withdrawn rows."""

    sets: list[SetView] = Field(description="The end of each completed set.")
    breaks: list[BreakView] = Field(description="The breaks of serve that are certain.")
    turning_points: list[TurningPointView] = Field(
        description="The largest price changes, in order of play."
    )
    excitement: float = Field(
        description="The sum of the squared price changes, scaled so that matches between equal "
        "players average 1.",
        examples=[1.42],
    )
    comeback: ComebackView | None = Field(
        description="Null unless the match was played to completion. If `partial`, also null "
        "unless the winner was observed below 0.5 after the first game."
    )
    partial: bool = Field(
        default=False,
        description="More than two consecutive games were not observed, as when a match is first "
        "seen in play. The other fields describe only the observed scores.",
    )


class PriceSeries(NamedTuple):
    """History rows from the last pre-match price on, without withdrawn rows, and their scores."""

    rows: list[HistoryRow]
    priced_scores: list[PricedScore]


def build_price_series(match: Match, history: Iterable[HistoryRow]) -> PriceSeries:
    rows = [row for row in history if not row["withdrawn"]]
    while len(rows) > 1 and rows[0]["status"] == rows[1]["status"] == Status.SCHEDULED:
        del rows[0]
    series = PriceSeries([], [])
    match_format, first_server = match.conditions.format, match.tracker_state.first_server
    had_wrong_server = False
    for row in rows:
        try:
            score, server, is_decided = _parse_row_score(row["score"], match_format, first_server)
        except InputError:
            continue  # The score predates a change of format, and is impossible in the new one.
        # A row has the server that was known when it was published, which may have been corrected.
        has_wrong_server = row["server"] != server if row["server"] else had_wrong_server
        is_early_end = row["status"] not in OPEN_STATUSES and not is_decided
        is_repriced = is_early_end or has_wrong_server != had_wrong_server
        series.priced_scores.append(PricedScore(score, server, row["probability"], is_repriced))
        series.rows.append(row)
        had_wrong_server = has_wrong_server
    return series


@lru_cache(maxsize=8192)  # The page of a live match parses the whole history after every point.
def _parse_row_score(
    text: str, match_format: MatchFormat, first_server: Side | None
) -> tuple[Score, Side | None, bool]:
    """Return the score, its server, and whether the score ends the match."""
    score = parse_score(text, match_format)
    server = first_server and get_server(score, first_server, match_format)
    return score, server, bool(get_match_winner(score, match_format))


def build_match_summary(match: Match, series: PriceSeries) -> MatchSummaryView:
    rows = series.rows
    summary = summarize_match(series.priced_scores, match.conditions.format)
    return MatchSummaryView(
        sets=[
            SetView(
                history_id=rows[set_end.score_index]["id"],
                number=set_end.number,
                games=set_end.games,
                winner=set_end.winner,
                tiebreak_points=_find_tiebreak_points(series, set_end, match.conditions.format),
            )
            for set_end in summary.sets
        ],
        breaks=[
            BreakView(history_id=rows[service_break.score_index]["id"], winner=service_break.winner)
            for service_break in summary.breaks
        ],
        turning_points=[
            _build_turning_point(rows[move.score_index - 1], rows[move.score_index])
            for move in summary.turning_points
        ],
        excitement=summary.excitement,
        comeback=_find_comeback(match, series, summary.has_gaps),
        partial=summary.has_gaps,
    )


def _find_tiebreak_points(
    series: PriceSeries, set_end: SetEnd, match_format: MatchFormat
) -> tuple[int, int] | None:
    index, winner = set_end.score_index, set_end.winner
    before = series.priced_scores[index - 1].score
    if (
        before.points is None
        or len(before.sets) != set_end.number - 1
        or not is_in_tiebreak(before, match_format)
        or match_format.get_set_rule(len(before.sets)).is_match_tiebreak  # `games` has its points.
        or count_points_to_win_game(before, winner, match_format) != 1
        or series.rows[index]["at"] - series.rows[index - 1]["at"] > MAX_SET_POINT_INTERVAL
    ):
        return None
    return before.points[0] + (winner == 1), before.points[1] + (winner == 2)


def _build_turning_point(before: HistoryRow, after: HistoryRow) -> TurningPointView:
    winner: Side = 1 if after["probability"] > before["probability"] else 2
    return TurningPointView(
        history_id=after["id"],
        score_before=before["score"],
        score=after["score"],
        winner=winner,
        before=get_side_probability(before["probability"], winner),
        after=get_side_probability(after["probability"], winner),
    )


def _find_comeback(match: Match, series: PriceSeries, has_gaps: bool) -> ComebackView | None:
    winner = match.tracker_state.winner
    if winner is None or match.tracker_state.status is not Status.FINISHED or not series.rows:
        return None
    index = find_minimum_index(series.priced_scores, winner)
    row, score = series.rows[index], series.priced_scores[index].score
    probability = get_side_probability(row["probability"], winner)
    # An observed deficit is a fact; any other minimum would be a claim about the gaps too.
    is_deficit = probability < 0.5 and count_games_played(score) > 0
    if Status(row["status"]).is_over or (has_gaps and not is_deficit):
        return None
    return ComebackView(history_id=row["id"], score=row["score"], probability=probability)
