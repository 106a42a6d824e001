"""Written scores reach the same parser through every route."""

import pytest

from tests.support.server import push_score


def test_running_tiebreak_in_brackets_has_same_probability_as_plain_points(shared_client):
    def get_probability(score):
        query = {"player1": "Sinner", "player2": "Alcaraz", "server": 1, "score": score}
        return shared_client.get("/api/v1/predict", params=query).json()["probability"]

    expected = get_probability("6-4 6-6 0-6")
    assert get_probability("6-4 6-6(0-6)") == expected < get_probability("6-4 6-6")


@pytest.mark.parametrize(
    ("status", "expected_score"), [("live", "6-4 4-6 0-0 1-0"), ("finished", "6-4 4-6 1-0")]
)
def test_pushed_status_decides_whether_bracketed_1_0_is_finished(client, status, expected_score):
    match = push_score(
        client, tournament="Laver Cup", format=None, status=status, score="6-4 4-6 [1-0]"
    )
    assert (match["status"], match["score"]) == (status, expected_score)
