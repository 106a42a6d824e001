import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from app.queries.markets import list_value_matches
from app.queries.match_search import MatchFilter
from app.queries.matches import list_ranked_matches, load_match_detail
from app.queries.outlook import MatchOutlookRequest
from app.queries.players import load_player_profile
from app.queries.reader import Reader
from tests.support.server import create_test_client, push_score


def build_runtime(playback_mode=None, is_storage_stalled=False):
    return SimpleNamespace(
        playback_mode=playback_mode,
        is_playback=playback_mode in ("demo", "replay"),
        is_storage_stalled=is_storage_stalled,
    )


@pytest.mark.parametrize(
    ("playback_mode", "expected_in_api", "expected_on_dashboard"),
    [(None, False, False), ("fallback", False, True), ("demo", True, True), ("replay", True, True)],
)
def test_simulated_default_depends_on_playback_mode(
    playback_mode, expected_in_api, expected_on_dashboard
):
    reader = Reader(None, None, None, build_runtime(playback_mode))
    assert reader.resolve_simulated() is expected_in_api
    assert replace(reader, is_dashboard=True).resolve_simulated() is expected_on_dashboard
    assert (reader.resolve_simulated(True), reader.resolve_simulated(False)) == (True, False)


@pytest.mark.parametrize("is_storage_stalled", [False, True])
def test_every_query_marks_open_match_stale_only_if_storage_is_stalled(
    sqlite_url, is_storage_stalled
):
    with create_test_client(sqlite_url) as client:
        match_id = push_score(client)["id"]
        quote = {"prices": [{"player": 1, "odds": 2}, {"player": 2, "odds": 2}]}
        client.post(f"/api/v1/matches/{match_id}/quotes", json=quote).raise_for_status()
        runtime = build_runtime(is_storage_stalled=is_storage_stalled)
        reader = replace(client.app.state.reader, runtime=runtime)
        payloads = [
            reader.load_payload(match_id),
            load_match_detail(reader, match_id, MatchOutlookRequest(), []).payload,
            *reader.list_matches(MatchFilter()).payloads,
        ]
        views = [
            *list_value_matches(reader).matches,
            *load_player_profile(reader, "atp-jannik-sinner").upcoming,
        ]
        ranked_matches = list_ranked_matches(reader, None).matches
    assert [json.loads(payload)["stale"] for payload in payloads] == [is_storage_stalled] * 3
    assert [view.stale for view in views] == [is_storage_stalled] * 2
    assert len(ranked_matches) == (0 if is_storage_stalled else 1)
