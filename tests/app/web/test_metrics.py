from tests.support.server import push_score


def test_metrics_count_matches_and_responses(client):
    push_score(client)
    lines = client.get("/metrics").text.splitlines()
    assert 'netcord_matches{status="live"} 1.0' in lines
    assert 'netcord_responses_total{status="200"} 1.0' in lines
    assert "netcord_database_up 1.0" in lines
