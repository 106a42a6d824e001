import pytest

from app.backtest.final_scores import FinalScoreEvaluation, parse_completed_score
from models.domain.results import Outcome, Result
from models.parameters.store import ParameterStore
from models.tennis.formats import parse_format
from models.tennis.types import ModelName
from tests.support.priors import build_prior
from tests.support.scores import BEST_OF_THREE


def build_result(score, outcome=Outcome.COMPLETED):
    return Result(*[None] * len(Result._fields))._replace(score=score, outcome=outcome)


def build_market_table(probability, score, match_format=BEST_OF_THREE):
    evaluation = FinalScoreEvaluation(ModelName.NETCORD, ParameterStore())
    prior = build_prior(ModelName.NETCORD, probability)
    for result in build_result(score), build_result(""), build_result("6-1 RET", Outcome.RETIRED):
        evaluation.add_match(result, match_format, prior)
    return evaluation.build_tables()[0]


def list_settled_measures(table):
    return [row[0].removeprefix("best of 3: ") for row in table.rows if row[3] == "100.0%"]


@pytest.mark.parametrize("score", ["", "6-4", "6-4 6-4 6-4", "4-6 4-6", "6-4 4-6 9-7"])
def test_score_that_does_not_complete_format_is_none(score):
    assert parse_completed_score(build_result(score), BEST_OF_THREE) is None


def test_markets_are_forecast_and_settled_from_favourite_side():
    won, lost = (build_market_table(probability, "7-6(3) 6-2") for probability in (0.8, 0.2))
    assert [row[:3] for row in won.rows] == [row[:3] for row in lost.rows]
    both = ["over 18.5 games", "a tiebreak", "straight sets"]
    handicaps = ["favourite -2.5 games", "favourite -4.5 games"]
    assert list_settled_measures(won) == [*both, "favourite 2-0 in sets", *handicaps]
    assert list_settled_measures(lost) == [*both, "favourite 0-2 in sets"]
    assert "Omits 1 completed" in won.note


@pytest.mark.parametrize("last_set", ["[10-8]", "[1-0]"])
def test_match_tiebreak_counts_as_one_game_and_no_tiebreak(last_set):
    table = build_market_table(0.6, f"6-4 4-6 {last_set}", parse_format("SET3-S:6/TB7-F:TB10"))
    assert table.rows[0][3] == "21.00"
    assert list_settled_measures(table) == ["over 18.5 games", "favourite 2-1 in sets"]
