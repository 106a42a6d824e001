import json
import re
from datetime import timedelta

from bs4 import BeautifulSoup

from app.matches import summary
from tests.support.api import get_json
from tests.support.seed_data import push_scores, simulate_score_updates


def load_match_page(client, updates, **fields):
    """Push `updates`, and return the match, its page and its figure."""
    match = push_scores(client, updates, **fields)
    page = BeautifulSoup(client.get(f"/matches/{match['id']}").text, "html.parser")
    return match, page, json.loads(page.select_one("#chart")["data-figure"])


def test_set_label_has_tiebreak_points_only_if_last_point_was_observed(shared_client, monkeypatch):
    scores = ("6-6 5-5", "6-6 6-5", "7-6 0-0 0-0", "7-6 6-6 2-2", "7-6 6-7 0-0 0-0")
    match, _, figure = load_match_page(shared_client, [{"score": s} for s in scores], id="tiebreak")
    expected = ["Set 1<br><b>7-6(5)</b>", "Set 2<br><b>6-7</b>", "Set 3"]
    assert figure["layout"]["xaxis"]["ticktext"] == expected
    assert "Tiebreak 7-5" in figure["data"][4]["hovertext"][2]

    monkeypatch.setattr(summary, "MAX_SET_POINT_INTERVAL", timedelta(0))
    sets = get_json(shared_client, f"matches/{match['id']}/story")["sets"]
    assert [item["tiebreak_points"] for item in sets] == [None, None]


def test_retirement_between_sets_shows_no_unplayed_set(shared_client):
    updates = [{"score": "5-3 40-0"}, {"score": "6-3 0-0 0-0"}]
    updates.append({"score": "6-3 0-0", "status": "retired", "winner": 2})
    match, page, figure = load_match_page(shared_client, updates, id="retired")
    assert match["scoreboard"]["sets"] == [[6, 3]]
    assert [cell.text for cell in page.select("#hero .games")] == ["6", "3"]
    assert figure["layout"]["xaxis"]["ticktext"] == ["Set 1<br><b>6-3</b>"]
    assert page.title.text == "Sinner v Alcaraz · 6-3 · Netcord"
    assert "Alcaraz won 3-6 (Sinner retired)" in page.select_one("[name=description]")["content"]


def test_turning_point_change_equals_difference_of_displayed_percentages(shared_client):
    rounded_change_count = 0
    for seed in range(6):
        updates = simulate_score_updates(seed)[:100:10]
        match, page, _ = load_match_page(shared_client, updates, id=f"swings{seed}")
        moves = get_json(shared_client, f"matches/{match['id']}/story")["turning_points"]
        for move, item in zip(moves, page.select(".turning-points li"), strict=True):
            before, after = map(int, re.findall(r"(\d+)%", item.text))
            assert item.select_one(".number").text == f"+{after - before}"
            rounded_change_count += round(100 * (move["after"] - move["before"])) != after - before
    assert rounded_change_count, "no turning point distinguishes the two roundings"
