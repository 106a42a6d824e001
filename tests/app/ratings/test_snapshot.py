"""Which results replace the snapshot, and what an installation with fewer results is served."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from app.ratings import walk_forward
from app.ratings.rating_set import load_bundled_rating_set
from app.ratings.snapshot import can_replace_snapshot, covers_main_tour, load_bundled_ratings
from app.storage.schema import open_database
from models.ratings.compaction import compact_ratings
from models.ratings.merging import merge_stored_ratings
from models.tennis.types import Level, Tour
from tests.support.api import get_json
from tests.support.server import create_test_client
from tests.support.synthetic_tour import (
    PLAYERS,
    PLAYERS_BY_ID,
    build_result,
    import_results_csv,
    rate_results,
    simulate_results,
    write_results_csv,
)

SNAPSHOT = load_bundled_ratings(Tour.WTA)
REFITTED = replace(SNAPSHOT.parameters, third_set_surplus=0.0)
STARS = {"atp-jannik-sinner": "Jannik Sinner", "atp-carlos-alcaraz": "Carlos Alcaraz"}
SINNER, ALCARAZ = STARS


def build_results(main_tour=1.0, lower_levels=1.0, first_season=2018, month=12):
    """Return the given shares of the snapshot's match counts."""
    results = []
    for (season, is_main_tour), count in SNAPSHOT.season_match_counts.items():
        level, share = (Level.TOUR, main_tour) if is_main_tour else (Level.ITF, lower_levels)
        if season >= first_season:
            result = build_result(SINNER, ALCARAZ, date(season, month, 28), level=level)
            results += [result] * int(share * count)
    return results


@pytest.mark.parametrize(
    ("options", "has_main_tour", "is_complete"),
    [
        ({}, True, True),
        ({"lower_levels": 0.5}, True, False),
        ({"main_tour": 0}, False, False),
        ({"first_season": 2021}, False, False),
        ({"month": 6}, False, False),
    ],
)
def test_snapshot_is_replaced_by_all_levels_or_after_a_refit(options, has_main_tour, is_complete):
    results = build_results(**options)
    assert covers_main_tour(Tour.WTA, results) == has_main_tour
    assert can_replace_snapshot(Tour.WTA, results, SNAPSHOT.parameters) == is_complete
    assert can_replace_snapshot(Tour.WTA, results, REFITTED) == has_main_tour


def test_main_tour_results_supply_the_past_and_the_snapshot_the_present(
    sqlite_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(walk_forward, "covers_main_tour", lambda *_: True)
    first_monday = date(2021, 1, 4)
    # Only in the stored results, one star loses to the other every week.
    results = simulate_results(first_monday, 12) + [
        build_result(ALCARAZ, SINNER, first_monday + timedelta(weeks=week), score="6-0 6-0")
        for week in range(12, 70)
    ]
    names = {player.id: player.name for player in PLAYERS_BY_ID.values()} | STARS
    stars = {"player1": SINNER, "player2": ALCARAZ}
    with create_test_client(sqlite_url) as client:
        expected = get_json(client, "predict", **stars)["probability"]
    with open_database(sqlite_url) as database:
        import_results_csv(database, write_results_csv(tmp_path / "results.csv", results, names))
    with create_test_client(sqlite_url) as client:
        assert get_json(client, "predict", **stars)["probability"] == expected > 0.3
        assert get_json(client, "predict", **stars, on="2022-05-01")["probability"] < 0.1
        others = get_json(client, "predict", player1=PLAYERS[0].id, player2=PLAYERS[-1].id)
        assert others["probability"] > 0.6
        table = get_json(client, "ratings", tour="atp", on="2022-05-01")
    match_counts = {row["id"]: row["matches"] for row in table["ratings"]}
    assert 50 < match_counts[SINNER] == match_counts[ALCARAZ] <= 58


def test_stored_history_is_shifted_to_the_snapshots_scale():
    stored = rate_results(simulate_results(date(2025, 1, 6), 4))
    snapshot = compact_ratings(stored)
    snapshot.history["elo"] += 250
    merged, index = merge_stored_ratings(snapshot, stored), 1
    expected = stored.get_player_history(index)["elo"] + 250
    assert merged.get_player_history(index)["elo"].tolist() == expected.tolist()


def test_itf_namesake_does_not_make_a_tour_players_short_name_ambiguous():
    index = load_bundled_rating_set().player_index
    assert len(index.find_candidates("Alcaraz", Tour.ATP)) > 1
    assert index.find_player("Alcaraz").id == ALCARAZ
