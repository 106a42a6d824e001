import asyncio

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

from app.matches.events import MATCHES_TOPIC, get_match_topic
from app.matches.topics import TopicVersions
from app.web import cache, concurrency
from app.web.topics import declare_topics

PATHS = ("/matches", "/matches/a", "/matches/b", "/declared", "/ratings")


@pytest.fixture
def versions():
    return TopicVersions()


@pytest.fixture
def cached_client(versions, monkeypatch):
    """A client of routes that return the topics' version at the time of their call."""
    monkeypatch.setattr(cache, "CACHE_TTL_SECONDS", 3600)
    app = FastAPI()
    app.add_middleware(cache.ResponseCacheMiddleware, versions, asyncio.Event(), "")

    @app.post("/{name}")
    @app.get("/ratings")
    @app.get("/matches")
    @app.get("/matches/{match_id}")
    async def get_version():
        return versions.version

    @app.get("/declared")
    async def get_declared_version(request: Request):
        declare_topics(request, ["draw"])
        return versions.version

    @app.get("/download")
    async def get_download():
        return StreamingResponse(iter(["a,", str(versions.version)]))

    with TestClient(app) as client:
        assert [client.get(path).json() for path in PATHS] == [0] * len(PATHS)
        yield client


def list_invalidated_paths(client):
    return [path for path in PATHS if client.get(path).json()]


@pytest.mark.parametrize(
    ("topics", "expected"),
    [
        ([MATCHES_TOPIC, get_match_topic("a")], ["/matches", "/matches/a"]),
        (["draw"], ["/declared"]),
    ],
)
def test_event_invalidates_only_responses_of_its_topics(cached_client, versions, topics, expected):
    versions.invalidate_topics(topics)
    assert list_invalidated_paths(cached_client) == expected


@pytest.mark.parametrize(("path", "expected"), [("/scores", []), ("/aliases", list(PATHS))])
def test_only_write_without_events_invalidates_everything(cached_client, path, expected):
    cached_client.post(path)
    assert list_invalidated_paths(cached_client) == expected


def test_streaming_response_is_not_buffered_or_cached(cached_client, versions):
    assert "content-length" not in cached_client.get("/download").headers
    versions.invalidate_topics(["unrelated"])
    assert cached_client.get("/download").text == "a,1"


@pytest.mark.parametrize(
    ("slow_seconds", "expected"),
    [(3600, concurrency.MAX_FAST_REQUESTS), (0, concurrency.MAX_REQUESTS)],
)
def test_limiter_admits_more_requests_only_while_others_are_slow(slow_seconds, expected):
    async def count_concurrent_requests():
        started, is_released = [], asyncio.Event()

        async def handle_request(scope, _receive, _send):
            started.append(scope)
            await is_released.wait()

        limiter = concurrency.ReaderLimiter(slow_seconds=slow_seconds)
        requests = asyncio.gather(
            *(limiter.run_app(handle_request, {}, None, None) for _ in range(20))
        )
        for _ in range(50):
            await asyncio.sleep(0)
        concurrent_count = len(started)
        is_released.set()
        await requests
        return concurrent_count, len(started)

    assert asyncio.run(count_concurrent_requests()) == (expected, 20)


def test_only_queued_requests_wait_for_busy_writer(monkeypatch):
    monkeypatch.setattr(concurrency, "WRITER_WAIT_TIMEOUT_SECONDS", 3600)

    async def count_started_requests():
        started, is_writer_idle = [], asyncio.Event()

        async def handle_request(scope, _receive, _send):
            started.append(scope)
            await asyncio.sleep(0)

        limiter = concurrency.ReaderLimiter(is_writer_idle)
        requests = asyncio.gather(
            *(limiter.run_app(handle_request, {}, None, None) for _ in range(20))
        )
        for _ in range(50):
            await asyncio.sleep(0)
        early_count = len(started)
        is_writer_idle.set()
        await requests
        return early_count, len(started)

    assert asyncio.run(count_started_requests()) == (concurrency.MAX_FAST_REQUESTS, 20)
