import math
from datetime import UTC, datetime

import pytest

from app.queries.ledger import load_ledger
from app.storage.database import Lock
from app.storage.tables.markets import ledger
from tests.support.server import create_test_client, push_score

NOW = datetime(2026, 7, 1, tzinfo=UTC)


def build_row(match_id, phase, profit, **changes):
    text_columns = ("player", "opponent", "tournament", "score", "source", "venue", "model_version")
    return dict.fromkeys(text_columns, "test") | {
        "match_id": match_id,
        "origin": "scoreboard",
        "phase": phase,
        "side": 1,
        "settlement": "advancer_or_half",
        "flagged_at": NOW,
        "model": 0.6,
        "market": 0.5,
        "status": "won",
        "settled_at": NOW,
        "profit": profit,
        "closing_value": None,
        **changes,
    }


def test_totals_are_grouped_by_origin_and_phase_with_one_sample_per_match(database_url):
    with create_test_client(database_url) as client:
        match_ids = [push_score(client, id=str(number))["id"] for number in range(20)]
        # Each match has two bets with the same profit: -1 in ten matches and 2 in the other ten.
        rows = [
            build_row(match_id, phase, profit)
            for match_id, profit in zip(match_ids, [-1.0, 2.0] * 10, strict=True)
            for phase in ("pre_match", "in_play")
        ]
        rows[0]["closing_value"] = 0.25
        rows += [
            build_row(match_ids[0], "in_play", None, status="void"),
            build_row(match_ids[1], "in_play", None, status="open", settled_at=None),
            build_row(match_ids[2], "pre_match", 5.0, origin="pushed"),
        ]
        database = client.app.state.service.database
        with database.write(Lock.LIVE) as connection:
            connection.execute(ledger.insert(), [row | {"id": n} for n, row in enumerate(rows, 1)])
        result = load_ledger(database)
    record = result.record
    half_width = 1.96 * 1.5 / math.sqrt(19)  # 20 samples, each 1.5 from the mean of 0.5.
    for mean_return, bet_count in (
        (record.returns, 40),
        (record.pre_match, 20),
        (record.in_play, 20),
    ):
        assert (mean_return.bets, mean_return.matches, mean_return.mean) == (bet_count, 20, 0.5)
        assert [mean_return.low, mean_return.high] == pytest.approx(
            [0.5 - half_width, 0.5 + half_width]
        )
    assert (record.closing_value.bets, record.closing_value.total) == (1, 0.25)
    assert record.no_return == 1
    assert {origin: other.returns.total for origin, other in result.apart.items()} == {"pushed": 5}
