import pytest
from fastapi.testclient import TestClient

from app.queries.reader import Reader
from tests.support.server import create_test_client, push_score


@pytest.mark.parametrize(
    ("host", "expected_status"),
    [
        ("localhost:8000", 200),
        ("192.168.1.5", 200),
        ("[::1]:8000", 200),
        ("Tennis.example.org", 200),
        ("example.org", 400),
        ("localhost.example.com", 400),
    ],
)
def test_host_header_must_be_local_an_ip_address_or_allowed(shared_client, host, expected_status):
    response = shared_client.get("/api/v1/matches", headers={"Host": host})
    assert response.status_code == expected_status


@pytest.mark.parametrize("path", ["/", "/api/v1/matches", "/unknown"])
def test_every_response_has_content_security_policy(shared_client, path):
    assert "default-src 'self'" in shared_client.get(path).headers["content-security-policy"]


@pytest.mark.parametrize(
    ("request_options", "expected_status"),
    [
        ({"content": b" " * 20_000}, 413),
        ({"content": iter([b" " * 10_000] * 3)}, 413),
        ({"content": b"[" * 16_000}, 422),
        ({"content": b"{"}, 422),
        ({"content": b'{"id": "\\ud800"}'}, 422),
        ({"params": {"padding": "x" * 5_000}}, 414),
    ],
)
def test_malformed_or_oversized_request_returns_error_schema(
    shared_client, request_options, expected_status
):
    headers = {"Content-Type": "application/json"}
    response = shared_client.post("/api/v1/scores", headers=headers, **request_options)
    assert (response.status_code, set(response.json())) == (expected_status, {"detail", "field"})


def test_form_body_error_names_required_content_type(shared_client):
    response = shared_client.post("/api/v1/scores", data={"id": "x"})
    assert "Content-Type: application/json" in response.json()["detail"]


def test_etag_is_constant_until_match_changes(shared_client):
    url = f"/api/v1/matches/{push_score(shared_client)['id']}"
    headers = {"If-None-Match": shared_client.get(url).headers["etag"]}
    assert shared_client.get(url, headers=headers).status_code == 304
    push_score(shared_client, score="0-0 15-0")
    assert shared_client.get(url, headers=headers).json()["score"] == "0-0 15-0"


def test_large_response_is_compressed_only_if_client_accepts_gzip(shared_client):
    uncompressed = shared_client.get("/openapi.json", headers={"Accept-Encoding": "identity"})
    compressed = shared_client.get("/openapi.json")
    assert "content-encoding" not in uncompressed.headers
    assert compressed.headers["content-encoding"] == "gzip"
    assert uncompressed.content == compressed.content


def test_cors_allows_only_configured_origins(sqlite_url):
    with create_test_client(sqlite_url, cors_origins="https://app.example.org") as client:
        responses = [
            client.get("/api/v1/matches", headers={"Origin": origin})
            for origin in ("https://app.example.org", "https://example.com")
        ]
    allowed_origins = [
        response.headers.get("access-control-allow-origin") for response in responses
    ]
    assert allowed_origins == ["https://app.example.org", None]


@pytest.mark.parametrize("prefix", ["/tennis", ""], ids=["forwarded", "stripped"])
def test_forwarded_or_stripped_root_path_is_routed_and_prefixes_urls(sqlite_url, prefix):
    with create_test_client(sqlite_url, root_path="tennis/") as client:
        assert client.get(f"{prefix}/api/v1/matches").json()["matches"] == []
        assert client.get(f"{prefix}/api/v1/matches/none").json()["field"] is None
        assert '"/tennis/static/' in client.get(f"{prefix}/").text
        assert client.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": "/tennis"}]


@pytest.mark.parametrize("path", ["/openapi.json", "/static/1/site.css"])
@pytest.mark.parametrize(
    ("accept_encoding", "expected_encoding"),
    [("gzip;q=0", None), ("br, GZIP; q=0.000", None), ("br;q=0, gzip;q=0.5", "gzip")],
)
def test_gzip_is_used_only_with_quality_above_zero(
    shared_client, path, accept_encoding, expected_encoding
):
    response = shared_client.get(path, headers={"Accept-Encoding": accept_encoding})
    assert response.headers.get("content-encoding") == expected_encoding


def test_unhandled_error_has_content_security_policy_and_is_counted(shared_client, monkeypatch):
    monkeypatch.setattr(Reader, "load_payload", lambda *_: 1 / 0)
    client = TestClient(shared_client.app, "http://localhost", raise_server_exceptions=False)
    response = client.get("/api/v1/matches/any")
    assert response.status_code == 500
    assert "default-src 'self'" in response.headers["content-security-policy"]
    assert 'netcord_responses_total{status="500"} 1.0' in shared_client.get("/metrics").text


def test_no_cache_header_bypasses_response_cache(shared_client, monkeypatch):
    payloads = iter(["1", "2"])
    monkeypatch.setattr(Reader, "load_payload", lambda *_: next(payloads))
    assert shared_client.get("/api/v1/matches/cached").json() == 1
    headers = {"Cache-Control": "no-cache"}
    assert shared_client.get("/api/v1/matches/cached", headers=headers).json() == 2
