import pytest

from models.tennis.formats import FORMAT_NAMES
from models.tennis.types import ModelName
from tests.support.api import get_json
from tests.support.seed_data import post_quote, push_scores, simulate_score_updates
from tests.support.server import push_score

PLAYER_QUERY = {"player1": "Sinner", "player2": "Alcaraz"}


@pytest.fixture(scope="module")
def live_match(shared_client):
    return push_scores(shared_client, simulate_score_updates()[:30], id="live")


@pytest.mark.parametrize("model", ModelName)
def test_opening_is_reproduced_at_love_all_in_every_format(shared_client, model):
    for format_code, opening in zip(FORMAT_NAMES, [0.03, 0.31, 0.5, 0.97] * 3, strict=False):
        query = {"model": model.value, "format": format_code, "opening": opening}
        prediction = get_json(shared_client, "predict", **PLAYER_QUERY, **query)
        assert prediction["probability"] == pytest.approx(opening, abs=1e-9)
        assert prediction["pre_match"] == pytest.approx(opening, abs=1e-9)
        assert prediction["parts"]["opening"] == pytest.approx(opening - 0.5)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"opening": "62%"}, 0.62),
        ({"opening": "0,999"}, 0.999),
        ({"opening": "1e-3"}, 0.001),
        ({"odds1": "1.5", "odds2": "2.5"}, 0.625),
        ({"odds1": "1/2", "odds2": "6/4"}, 0.625),
        ({"odds1": "-200", "odds2": " 150"}, 0.625),  # An unescaped plus sign is a space.
    ],
)
@pytest.mark.parametrize("players", [PLAYER_QUERY, {}, {"tour": "wta"}])
def test_calculator_starts_from_probability_or_odds(shared_client, query, expected, players):
    outlook = get_json(shared_client, "calculator", **players, **query)["outlook"]
    assert outlook["probability"] == pytest.approx(expected, abs=1e-9)
    handicaps = {line["line"]: line["probability"] for line in outlook["set_handicap"]}
    assert handicaps[-0.5] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("query", "expected_field"),
    [
        *(({"opening": text}, "opening") for text in ("0", "1", "62", "1.8", "nan", "-0.2", "x")),
        ({"opening": "0.6", "odds1": "1.5", "odds2": "2.5"}, "opening"),
        ({"opening": "0.99", "model": "beta"}, "opening"),
        ({"odds1": "1.5"}, "odds2"),
        ({"odds2": "1.5"}, "odds1"),
        ({"odds1": "1.5", "odds2": "1"}, "odds2"),
        ({"odds1": "1.1", "odds2": "1.1"}, "odds1"),
    ],
)
def test_invalid_starting_price_returns_422_with_field(
    shared_client, live_match, query, expected_field
):
    for path in "predict", "predict/outlook", "calculator":
        assert (
            get_json(shared_client, path, 422, **PLAYER_QUERY, **query)["field"] == expected_field
        )
    for name in "outlook", "history", "history.csv", "story":
        path = f"matches/{live_match['id']}/{name}"
        assert get_json(shared_client, path, 422, **query)["field"] == expected_field


def test_starting_price_with_serve_probabilities_returns_422(shared_client):
    query = {"serve1": 0.6, "serve2": 0.6, "opening": 0.7}
    assert get_json(shared_client, "calculator", 422, **query)["field"] == "serve1"


def test_price_typed_during_play_drives_history_and_outlook_and_stores_nothing(
    shared_client, live_match
):
    path = f"matches/{live_match['id']}"
    published = get_json(shared_client, f"{path}/history")["history"]
    history = get_json(shared_client, f"{path}/history", opening=0.2)["history"]
    body = get_json(shared_client, f"{path}/outlook", opening=0.2)
    assert (body["model"], body["opening"]) == ("market", pytest.approx(0.2))
    assert history[0]["probability"] == pytest.approx(0.2, abs=1e-9)
    assert history[-1]["probability"] == pytest.approx(body["outlook"]["probability"])
    assert history[-1]["probability"] < published[-1]["probability"]
    assert get_json(shared_client, f"{path}/history")["history"] == published
    assert get_json(shared_client, path)["probability"] == live_match["probability"]


def test_market_model_without_stored_opening_returns_422(shared_client, live_match):
    path = f"matches/{live_match['id']}/outlook"
    assert get_json(shared_client, path, 422, model="market")["field"] == "model"


def test_market_model_starts_from_stored_opening(shared_client):
    fields = {"id": "quoted", "players": ["Casper Ruud", "Holger Rune"]}
    match = push_score(shared_client, **fields, status="scheduled", score=None, server=None)
    post_quote(shared_client, match, 4.0, 1.25)
    path = f"matches/{match['id']}/outlook"
    outlook = get_json(shared_client, path, model="market")["outlook"]
    assert outlook["probability"] == pytest.approx(0.25 / 1.05, abs=1e-9)
    match = push_score(shared_client, **fields, score="1-0 15-0", server=2)
    outlook = get_json(shared_client, path, model="market")["outlook"]
    assert outlook["probability"] == pytest.approx(match["market"]["from_market"])


def test_server_parameter_applies_only_while_server_is_unknown(shared_client):
    fields = {"id": "toss", "players": ["Daniil Medvedev", "Taylor Fritz"]}
    match = push_score(shared_client, **fields, status="scheduled", score=None, server=None)

    def get_outcomes(**query):
        body = get_json(shared_client, f"matches/{match['id']}/outlook", **query)
        return [branch["outcome"] for branch in body["outlook"]["tree"]]

    assert get_outcomes() == [None, None]
    assert get_outcomes(server=2) == ["break", "hold"]
    push_score(shared_client, **fields, score="0-0 15-0", server=1)
    assert get_outcomes(server=2) == ["hold", "break"]


def test_prediction_outlook_lists_every_market_consistently(shared_client):
    query = {**PLAYER_QUERY, "score": "7-6 3-2 30-15", "server": 1, "best_of": 5}
    body = get_json(shared_client, "predict/outlook", **query)
    outlook = body.pop("outlook")
    assert body == get_json(shared_client, "predict", **query)
    assert outlook["advance_probability"] == body["advance_probability"]
    assert outlook["tiebreak_probability"] == 1
    sets = {score["score"]: score["probability"] for score in outlook["set_scores"]}
    handicaps = {line["line"]: line["probability"] for line in outlook["set_handicap"]}
    assert handicaps[-1.5] == pytest.approx(sets["3-0"] + sets["3-1"])
    assert (handicaps[1.5], handicaps[2.5]) == pytest.approx((1 - sets["1-3"], 1))
    assert outlook["total_sets"][0] == pytest.approx(
        {"sets": 3, "probability": sets["3-0"], "over": 1 - sets["3-0"]}
    )
    mean1, mean2 = (games["mean"] for games in outlook["player_games"])
    assert mean1 + mean2 == pytest.approx(outlook["total_games"]["mean"])
    lines = outlook["game_handicap"]
    lowest_margin = -lines[-1]["line"] - 0.5
    assert lowest_margin + sum(line["probability"] for line in lines) == pytest.approx(
        mean1 - mean2
    )
    won_scores = [score for score in outlook["current_set_scores"] if score["winner"] == 1]
    assert [score["score"] for score in won_scores] == ["6-2", "6-3", "6-4", "7-5", "7-6"]
    assert sum(score["probability"] for score in won_scores) == pytest.approx(outlook["set"])
    chance, if_won, if_lost = outlook["next_set"].values()
    assert chance * if_won + (1 - chance) * if_lost == pytest.approx(body["probability"])
