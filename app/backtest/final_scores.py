"""Score one model's forecasts of totals, set scores and handicaps against final scores."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from app.backtest.report import ReportTable, format_estimate, format_interval_check
from app.backtest.set_calibration import SetForecasts, build_set_calibration_tables
from models.domain.prior import Prior
from models.domain.results import Outcome, Result
from models.errors import InputError
from models.evaluation.calibration import MIN_PROBABILITY, estimate_mean
from models.inplay.distributions import (
    MatchDistributions,
    compute_distributions,
    compute_over_probability,
    count_games_won,
)
from models.inplay.forecast import get_inplay_model
from models.inplay.model import InPlayModel
from models.inplay.node_distributions import is_tiebreak_set
from models.inplay.state import OPENING_STATE, PlayState, infer_evidence
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat
from models.tennis.notation import parse_score
from models.tennis.scoring import Score, get_match_winner
from models.tennis.types import ModelName

MARKETS_TITLE = "Totals, set scores and handicaps"
MEAN_GAMES = "mean games"
_TOTAL_LINES = {3: (18.5, 22.5, 26.5, 30.5), 5: (30.5, 36.5, 42.5, 48.5)}
_HANDICAP_LINES = {3: (2.5, 4.5, 6.5), 5: (3.5, 6.5, 9.5)}
_EXACT_MARKETS = ("Total games", "Set score", "Game margin")


class LengthForecast(NamedTuple):
    """The backtest's CSV uses the field names. Both assume that the match is completed."""

    expected_games: float
    straight_sets_probability: float
    """For either player."""


class FinalScoreEvaluation:
    """Accumulates one model's forecasts and their outcomes. Player 1 is each match's winner."""

    def __init__(self, model_name: ModelName, parameter_store: ParameterStore) -> None:
        self._model_name, self._parameter_store = model_name, parameter_store
        self.invalid_score_count = 0
        # Flat arrays, because a long backtest has millions of values.
        self._pairs: dict[tuple[int, str], array[float]] = defaultdict(lambda: array("d"))
        """(Predicted, observed) pairs, by best-of and measure."""
        self._log_losses: dict[int, array[float]] = defaultdict(lambda: array("d"))
        """Rows with one value for each of `_EXACT_MARKETS`, by best-of."""
        self._set_rows = array("d")
        """Rows of match index, best-of, both set counts, opening price and price."""
        self._match_count = 0

    def add_match(self, result: Result, match_format: MatchFormat, prior: Prior) -> LengthForecast:
        """Forecast `result`, and score the forecast if the match was completed."""
        model = get_inplay_model(prior, match_format, self._parameter_store)
        distributions = compute_distributions(model, OPENING_STATE)
        forecast = LengthForecast(
            sum(total * probability for total, probability in distributions.total_games.items()),
            distributions.total_sets[match_format.sets_to_win],
        )
        score = parse_completed_score(result, match_format)
        if score and match_format.best_of in _TOTAL_LINES:
            self._add_outcomes(model, distributions, forecast, score)
        elif result.outcome is Outcome.COMPLETED:
            self.invalid_score_count += 1
        return forecast

    def build_tables(self) -> list[ReportTable]:
        if not self._match_count:
            return []
        match_indexes, best_of, won, lost, opening, price = np.reshape(self._set_rows, (-1, 6)).T
        forecasts = SetForecasts(
            price, np.ones(len(price), dtype=bool), match_indexes, opening, won, lost, best_of
        )
        subject = f"{self._model_name}, from the score at the start of each set"
        return [
            self._build_market_table(),
            self._build_log_loss_table(),
            *build_set_calibration_tables(subject, forecasts),
        ]

    def _add_outcomes(
        self,
        model: InPlayModel,
        distributions: MatchDistributions,
        forecast: LengthForecast,
        score: Score,
    ) -> None:
        match_format, best_of = model.match_format, model.match_format.best_of
        starts = [Score(score.sets[:set_count]) for set_count in range(len(score.sets))]
        prices = model.compute_probabilities(
            [PlayState(start, None, infer_evidence(start, None, match_format)) for start in starts]
        )
        for start, price in zip(starts, prices, strict=True):
            self._set_rows.extend((self._match_count, best_of, *start.sets_won, prices[0], price))
        self._match_count += 1
        measures = _list_measures(distributions, forecast, score, match_format, prices[0] >= 0.5)
        for name, *pair in measures:
            self._pairs[best_of, name].extend(pair)
        games1, games2 = count_games_won(score, match_format)
        probabilities = (
            distributions.total_games.get(games1 + games2, 0),
            distributions.set_scores[score.sets_won],
            distributions.game_margin.get(games1 - games2, 0),
        )
        self._log_losses[best_of].extend(-math.log(max(p, MIN_PROBABILITY)) for p in probabilities)

    def _build_market_table(self) -> ReportTable:
        rows = []
        for best_of, name in sorted(self._pairs, key=lambda key: key[0]):
            predictions, outcomes = np.reshape(self._pairs[best_of, name], (-1, 2)).T
            predicted, observed = float(predictions.mean()), estimate_mean(outcomes)
            format_spec = ".2f" if name == MEAN_GAMES else ".1%"
            row = (
                f"best of {best_of}: {name}",
                f"{len(outcomes):,}",
                format(predicted, format_spec),
                format_estimate(observed, format_spec),
                format_interval_check(predicted, observed),
            )
            rows.append(row)
        note = "Any tiebreak counts as one game."
        if self.invalid_score_count:
            note += (
                f" Omits {self.invalid_score_count:,} completed matches whose score is unknown or "
                "invalid in the event's format."
            )
        header = ("Measure", "Matches", "Predicted", "Observed", "Within")
        return ReportTable(f"{MARKETS_TITLE} of {self._model_name}", header, rows, note)

    def _build_log_loss_table(self) -> ReportTable:
        def format_cells(log_losses: Iterable[float]) -> Iterator[str]:
            columns = np.reshape(list(log_losses), (-1, len(_EXACT_MARKETS))).T
            return (format_estimate(estimate_mean(column)) for column in columns)

        rows = [
            (f"best of {best_of}", *format_cells(log_losses))
            for best_of, log_losses in sorted(self._log_losses.items())
        ]
        title = f"Log loss of {self._model_name} on the exact outcome"
        return ReportTable(title, ("Length", *_EXACT_MARKETS), rows)


def parse_completed_score(result: Result, match_format: MatchFormat) -> Score | None:
    """Return the score with the winner first, or None unless it completes `match_format`."""
    if result.outcome is not Outcome.COMPLETED:
        return None
    try:
        score = parse_score(result.score, match_format, is_finished=True)
    except InputError:
        return None
    return score if get_match_winner(score, match_format) == 1 else None


def _list_measures(
    distributions: MatchDistributions,
    forecast: LengthForecast,
    score: Score,
    match_format: MatchFormat,
    favourite_won: bool,
) -> Iterator[tuple[str, float, float]]:
    """Yield each measure's name, forecast and outcome.

    Sides are the favourite's, because a forecast from the winner's side is selected by its outcome.
    """
    games1, games2 = count_games_won(score, match_format)
    yield MEAN_GAMES, forecast.expected_games, games1 + games2
    for line in _TOTAL_LINES[match_format.best_of]:
        over_probability = compute_over_probability(distributions.total_games, line)
        yield f"over {line} games", over_probability, games1 + games2 > line
    has_tiebreak = any(
        is_tiebreak_set(games, match_format.get_set_rule(set_index))
        for set_index, games in enumerate(score.sets)
    )
    yield "a tiebreak", distributions.tiebreak_probability, has_tiebreak
    yield "straight sets", forecast.straight_sets_probability, 0 in score.sets_won
    direction = 1 if favourite_won else -1
    for sets, probability in list(distributions.set_scores.items())[::direction]:
        won, lost = sets[::direction]
        yield f"favourite {won}-{lost} in sets", probability, sets == score.sets_won
    margins = {direction * margin: p for margin, p in distributions.game_margin.items()}
    for line in _HANDICAP_LINES[match_format.best_of]:
        is_covered = direction * (games1 - games2) > line
        yield f"favourite -{line} games", compute_over_probability(margins, line), is_covered
