"""The live pipeline stores the same prices for a replayed match as the backtest computes."""

import pytest
from sqlalchemy import select

from app.backtest.in_play import price_recorded_matches
from app.backtest.points import join_points
from app.demo.replay import load_recorded_matches, play_replay
from app.storage.schema import open_database
from app.storage.tables.matches import match_links
from models.parameters.store import ParameterStore
from models.tennis.types import ModelName
from scrapers.files.points import PointsFile, read_points_file
from tests.support.server import create_test_client

pytestmark = pytest.mark.slow

POINTS_PER_SECOND = 1000
BUNDLED_STORE = ParameterStore()


@pytest.fixture(scope="module")
def sample_matches(reference_directory, reference_database_url):
    """Select from 2014 the shortest match, and per format the one with most tiebreak points."""
    archive = read_points_file(reference_directory / "data/points/pbp_matches_atp_main_archive.csv")
    season = PointsFile([match for match in archive.matches if match.date.year == 2014], [])
    with open_database(reference_database_url) as database, database.read() as connection:
        matches = join_points(connection, season, list(ModelName), BUNDLED_STORE).matches
        matches.sort(key=lambda match: sum(node.is_tiebreak for node in match.nodes))
        shortest = min(matches, key=lambda match: len(match.nodes))
        sample = [shortest, *{match.format: match for match in matches}.values()]
        points_matches = [match.recorded for match in sample]
        return sample, load_recorded_matches(connection, points_matches, BUNDLED_STORE)


@pytest.mark.parametrize("model", ModelName)
def test_stored_prices_equal_backtest_prices_at_every_point(sample_matches, model, sqlite_url):
    matches, recordings = sample_matches
    assert {match.format.best_of for match in matches} == {3, 5}
    prices = price_recorded_matches(matches, [model], BUNDLED_STORE)
    with create_test_client(sqlite_url, model=model) as client:
        service = client.app.state.service
        submit = service.pipeline.submit
        client.portal.call(play_replay, submit, recordings, len(recordings), POINTS_PER_SECOND)
        with service.database.read() as connection:
            links = connection.execute(select(match_links.c.source_id, match_links.c.match_id))
            match_ids = {int(row_number): match_id for row_number, match_id in links}
        for match in matches:
            row_number = match.recorded.row_number
            response = client.get(f"/api/v1/matches/{match_ids[row_number]}/history")
            actual = [row["probability"] for row in response.json()["history"]]
            expected = prices.probability[model][prices.row == row_number].tolist()
            expected.append(float(match.recorded.winner == 1))
            # The first stored price is the opening price, from before the toss.
            assert actual[1:] == pytest.approx(expected, abs=1e-12)
