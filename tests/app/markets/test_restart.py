from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from tests.support.api import get_json
from tests.support.feeds.matches import FeedMatch, build_straight_sets_points, play_points
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import FeedServer
from tests.support.server import create_test_client, wait_until


@pytest.mark.parametrize("source", ["kalshi", "polymarket"])
def test_bet_on_match_played_while_stopped_is_settled_at_next_start(sqlite_url, source):
    starts_at = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    match = FeedMatch("m1", ("Jannik Sinner", "Carlos Alcaraz"), starts_at=starts_at, price=0.19)

    def get_bet_statuses():
        return [entry["status"] for entry in get_json(client, "ledger")["entries"]]

    with FeedServer(source, match) as server:
        settings = build_source_settings(server, max_ratings_days=100_000)
        with create_test_client(sqlite_url, **settings) as client:
            wait_until(lambda: get_bet_statuses() == ["open"], "a filled bet")
        server.put_matches(play_points(match, build_straight_sets_points())[-1])
        with (
            time_machine.travel(starts_at + timedelta(days=3)),
            create_test_client(sqlite_url, **settings) as client,
        ):
            wait_until(lambda: get_bet_statuses() != ["open"], "settlement")
            assert get_bet_statuses() == ["won"]
