import pytest

from tests.support.server import API_TOKEN, build_score_payload, create_test_client


def test_write_without_configured_token_returns_403(sqlite_url):
    with create_test_client(sqlite_url, api_token=None) as client:
        response = client.post("/api/v1/scores", json=build_score_payload())
    assert response.status_code == 403
    assert "NETCORD_API_TOKEN" in response.json()["detail"]


@pytest.mark.parametrize("authorization", [b"", b"Bearer wrong", b"Bearer caf\xe9", b"Basic a"])
def test_every_write_route_returns_401_for_invalid_token(shared_client, authorization):
    paths = shared_client.get("/openapi.json").json()["paths"]
    write_routes = [(method, path) for path in paths for method in paths[path] if method != "get"]
    assert ("post", "/api/v1/scores") in write_routes
    write_routes.remove(("post", "/api/v1/draws/forecast"))  # It stores nothing.
    for method, path in write_routes:
        headers = {b"Authorization": authorization}
        assert shared_client.request(method, path, json={}, headers=headers).status_code == 401, (
            path
        )


@pytest.mark.parametrize(("api_key", "expected_status"), [(API_TOKEN, 200), ("wrong", 401)])
def test_api_key_header_authorizes_write_beside_basic_login(
    shared_client, api_key, expected_status
):
    response = shared_client.post(
        "/api/v1/scores",
        json=build_score_payload(),
        auth=("proxy-user", "proxy-password"),
        headers={"X-API-Key": api_key},
    )
    assert response.status_code == expected_status
