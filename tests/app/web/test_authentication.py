import asyncio
import re
from unittest.mock import AsyncMock

import pytest
from fastapi.routing import iter_route_contexts
from starlette.requests import HTTPConnection

from app.settings import Settings
from app.web import authentication
from app.web.authentication import MAX_QUEUED_REQUESTS, MAX_UNDELAYED_FAILURES, PasswordBackend
from tests.support.server import API_TOKEN, build_score_payload, create_test_client

PASSWORD = "pässword:1"
ORIGIN = "https://app.example.org"


@pytest.fixture(scope="module", params=["", "/tennis"], ids=["root", "sub-path"])
def private_client(request, tmp_path_factory):
    """A client that sends no credentials by default."""
    with (
        pytest.MonkeyPatch.context() as patch,
        create_test_client(
            f"sqlite:///{tmp_path_factory.mktemp('private')}/netcord.db",
            read_password=PASSWORD,
            root_path=request.param,
            cors_origins=ORIGIN,
        ) as client,
    ):
        patch.setattr(authentication, "FAILURE_DELAY_SECONDS", 0)
        del client.headers["Authorization"]
        client.base_url = f"http://localhost{request.param}"
        yield client


@pytest.mark.parametrize("auth", [None, ("user", "wrong"), ("user", "")])
def test_only_health_check_and_static_files_are_open(private_client, auth):
    status_by_route = {
        (method, route.path): private_client.request(
            method, re.sub(r"{.*?}", "icon.svg", route.path), auth=auth
        ).status_code
        for route in iter_route_contexts(private_client.app.routes)
        for method in route.methods
    }
    assert {path for _, path in status_by_route} > {"/", "/openapi.json", "/api/v1/stream"}
    assert {route: status for route, status in status_by_route.items() if status != 401} == {
        ("GET", "/healthz"): 200,
        ("GET", "/static/{version}/{name:path}"): 200,
    }


@pytest.mark.parametrize(
    "options",
    [
        {"auth": ("", PASSWORD)},
        {"auth": ("josé", PASSWORD)},
        {"auth": ("user", API_TOKEN)},
        {"headers": {"Authorization": f"Bearer {API_TOKEN}"}},
        {"headers": {"Authorization": f"Bearer {PASSWORD}".encode()}},
        {"headers": {"X-API-Key": API_TOKEN}},
    ],
)
def test_password_or_token_allows_reads(private_client, options):
    for path in ("/", "/api/v1/ledger.csv", "/metrics"):
        assert private_client.get(path, **options).status_code == 200


def test_cached_response_requires_credentials(private_client):
    etag = private_client.get("/api/v1/matches", auth=("", PASSWORD)).headers["etag"]
    for headers in ({}, {"If-None-Match": etag}, {"Authorization": "Basic ="}):
        response = private_client.get("/api/v1/matches", headers=headers)
        assert response.status_code == 401
        assert response.headers["www-authenticate"].startswith('Basic realm="Netcord"')


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [({}, 401), ({"X-API-Key": PASSWORD.encode()}, 401), ({"X-API-Key": API_TOKEN}, 200)],
)
def test_write_requires_token_besides_password(private_client, headers, expected_status):
    response = private_client.post(
        "/api/v1/scores", json=build_score_payload(), auth=("", PASSWORD), headers=headers
    )
    assert response.status_code == expected_status


def test_failed_health_check_omits_database_address(private_client, monkeypatch):
    error = AsyncMock(return_value='connection to server at "db.internal" failed')
    monkeypatch.setattr(private_client.app.state.service.writer, "check_storage", error)
    response = private_client.get("/healthz")
    assert response.status_code == 503
    assert response.json()["detail"] == "the database is unavailable: see the log"


def test_cors_preflight_needs_no_credentials(private_client):
    headers = {
        "Origin": ORIGIN,
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "x-api-key",
    }
    assert private_client.options("/api/v1/matches", headers=headers).status_code == 200


def test_repeated_failures_queue_attempts_of_that_address_only(monkeypatch):
    monkeypatch.setattr(authentication, "FAILURE_DELAY_SECONDS", 3600)
    backend = PasswordBackend(Settings(read_password="correct"))

    async def get_outcome(host, password):
        scope = {"type": "http", "path": "/", "client": (host, 1)}
        connection = HTTPConnection(scope | {"headers": [(b"x-api-key", password)]})
        task = asyncio.create_task(backend.authenticate(connection))
        await asyncio.sleep(0)
        if not task.done():
            return "delayed"
        error = task.exception()
        return error and authentication.build_rejection_response(connection, error).status_code

    async def assert_outcomes():
        for _ in range(MAX_UNDELAYED_FAILURES):
            assert await get_outcome("client", b"wrong") == 401
        assert await get_outcome("client", b"correct") is None
        for password in [b"wrong"] * (MAX_QUEUED_REQUESTS - 1) + [b"correct"]:
            assert await get_outcome("client", password) == "delayed"
        assert await get_outcome("client", b"wrong") == 429
        assert await get_outcome("other client", b"correct") is None

    asyncio.run(assert_outcomes())
