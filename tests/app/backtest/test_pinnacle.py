import math
from datetime import date, timedelta

import pytest

from app.backtest.pinnacle import load_pinnacle_comparisons, update_comparisons
from app.results.table import build_row
from app.storage.bulk import insert_rows
from app.storage.database import Lock, upsert_rows
from app.storage.tables.results import result_fingerprints, results
from app.storage.tables.track_record import pinnacle_comparisons
from models.domain.results import Outcome
from models.tennis.types import Level, Tour
from tests.support.results_files import ARVO, BRUNO, import_valid_paths
from tests.support.server import create_test_client, wait_until
from tests.support.synthetic_tour import build_result
from tests.support.valuebetennis import build_feed_row, format_feed

DAY = date(2025, 6, 2)
# Without the margin, the closing odds give the winner 2/3 and the opening odds 1/2.
ODDS = {
    "winner_opening_odds": 1.9,
    "loser_opening_odds": 1.9,
    "winner_closing_odds": 1.45,
    "loser_closing_odds": 2.9,
}
FORECASTS = [
    (0.8, {"level": Level.SLAM}),
    (0.6, {"level": Level.FIVE_HUNDRED}),
    (0.68, {"level": Level.SLAM, "round": "Q1"}),
    (0.4, {"level": Level.CHALLENGER, "round": "Q1", "date": DAY + timedelta(2)}),
    (0.9, {"outcome": Outcome.RETIRED}),
    (0.9, {"winner_closing_odds": None, "loser_closing_odds": None}),
    (None, {}),
]


def store_forecasts(database):
    with database.write(Lock.RESULTS) as connection:
        for index, (probability, fields) in enumerate(FORECASTS):
            result = build_result("atp-a", "atp-b", DAY, **ODDS | fields)
            insert_rows(connection, results, [build_row(index, Tour.ATP, result)])
            statement = results.update().filter_by(id=index)
            connection.execute(statement.values(winner_probability=probability))
        row = {"tour": "atp", "kind": "probabilities", "fingerprint": "1"}
        upsert_rows(connection, result_fingerprints, [row])
        upsert_rows(connection, pinnacle_comparisons, [{"tour": "atp", "fingerprint": "outdated"}])


def compute_comparison(database, min_edge):
    update_comparisons(database, min_edge)
    with database.read() as connection:
        assert load_pinnacle_comparisons(connection, Tour.WTA) == []
        [comparison] = load_pinnacle_comparisons(connection, None)
    return comparison


def test_comparison_scores_completed_matches_with_odds_and_forecast_by_level(database):
    store_forecasts(database)
    comparison = compute_comparison(database, 0.03)
    assert (comparison.first_day, comparison.last_day) == (DAY, DAY + timedelta(2))
    assert [(row.level, row.matches) for row in comparison.levels] == [
        ("main_tour", 2),
        ("slam", 1),
        ("tour", 1),
        ("qualifying", 1),
        ("challenger", 1),
    ]
    main_tour, qualifying = comparison.levels[0], comparison.levels[3]
    expected_loss = -math.log(0.8 * 0.6) / 2
    assert main_tour.model_log_loss.value == pytest.approx(expected_loss)
    assert main_tour.difference.value == pytest.approx(expected_loss + math.log(2 / 3))
    # At closing, 0.8 backs the winner and 0.6 the loser. At opening, both back the winner.
    assert main_tour.at_closing.mean_return.value == pytest.approx((0.45 - 1) / 2)
    assert main_tour.at_opening.mean_return.value == pytest.approx(0.9)
    assert (qualifying.at_closing.flags, qualifying.at_closing.mean_return) == (0, None)

    assert compute_comparison(database, 0.1).levels[0].at_closing.flags == 1


@pytest.mark.slow
def test_service_compares_only_matches_after_cutoff_of_parameters(sqlite_url, tmp_path):
    odds = {"categorie": "Main tour", "cote1_cloture": 1.45, "cote2_cloture": 2.9}
    rows = [build_feed_row(ARVO[:2], BRUNO[:2], day, **odds) for day in (date(2005, 6, 1), DAY)]
    path = tmp_path / "feed.csv"
    path.write_text(format_feed(rows), encoding="utf-8")
    with create_test_client(sqlite_url) as client:
        assert "No odds to compare yet" in client.get("/accuracy").text
        import_valid_paths(client.app.state.service.database, path)
        wait_until(lambda: "250s and 500s" in client.get("/accuracy").text, "the comparison")
        [comparison] = client.get("/api/v1/calibration?tour=atp").json()["pinnacle"]
    assert (comparison["first_day"], comparison["levels"][0]["matches"]) == (str(DAY), 1)
    assert comparison["levels"][0]["pinnacle_log_loss"]["value"] == pytest.approx(math.log(1.5))
