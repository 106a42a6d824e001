"""`netcord sources --list`, `--enable` and `--disable`, and their effect on a running service."""

import json

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from app.cli.main import cli
from app.runtime.service import open_service
from app.settings import Settings
from app.web.application import create_app
from scrapers.registry import DEFAULT_SOURCE_NAMES, SOURCE_REGISTRY
from tests.support.feeds.server import FeedServer, respond_with
from tests.support.feeds.states import STATES
from tests.support.server import create_test_client, wait_until


@pytest.fixture
def run_sources(sqlite_url, monkeypatch):
    monkeypatch.delenv("NETCORD_SOURCES")
    monkeypatch.setenv("NETCORD_DATABASE_URL", sqlite_url)
    return lambda *arguments: CliRunner().invoke(cli, ["sources", *arguments])


def list_enabled_names(run_sources):
    entries = json.loads(run_sources("--list", "--json").stdout)
    assert [set(entry) for entry in entries] == [{"name", "enabled", "terms"}] * len(
        SOURCE_REGISTRY
    )
    return {entry["name"] for entry in entries if entry["enabled"]}


def test_choices_are_stored_and_environment_decides_alone(run_sources, monkeypatch):
    assert list_enabled_names(run_sources) == set(DEFAULT_SOURCE_NAMES)
    output = run_sources("--enable", "Flashscore", "--disable", "polymarket").stdout
    assert SOURCE_REGISTRY["flashscore"].terms in output
    assert list_enabled_names(run_sources) == {*DEFAULT_SOURCE_NAMES, "flashscore"} - {"polymarket"}
    assert "flashscore (on): points" in run_sources("--list").stdout
    monkeypatch.setenv("NETCORD_SOURCES", "polymarket")
    assert "NETCORD_SOURCES is set" in run_sources("--enable", "wta").stderr
    assert list_enabled_names(run_sources) == {"polymarket"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--enable flashscore --enable kalshee", "unknown source 'kalshee'"),
        ("--enable flashscore --disable flashscore", "both"),
        ("--enable flashscore --list", "cannot be used together"),
        ("--json", "requires --list"),
    ],
)
def test_invalid_options_are_rejected_and_store_nothing(run_sources, arguments, expected):
    assert expected in str(run_sources(*arguments.split()).exception)
    assert "flashscore" not in list_enabled_names(run_sources)


def test_running_service_polls_source_only_while_it_is_enabled(run_sources, monkeypatch):
    monkeypatch.setattr("app.sources.runner.CHOICE_REFRESH_SECONDS", 0.02)
    run_sources(*(f"--disable={name}" for name in DEFAULT_SOURCE_NAMES))
    with FeedServer("kalshi", STATES[1]) as kalshi, FeedServer("espn", STATES[1]) as espn:
        settings = Settings(
            kalshi_url=kalshi.url, espn_url=espn.url, poll_seconds=0.05, demo_fallback=False
        )
        with (
            open_service(settings) as service,
            TestClient(create_app(service), "http://localhost") as client,
        ):
            run_sources("--enable", "espn")
            espn.wait_for_polls()
            assert kalshi.requests == []
            for path in ("/", "/status"):
                page = client.get(path).text
                assert "games from ESPN" in page
                assert "netcord sources --enable kalshi" in page
            run_sources("--enable", "kalshi", "--disable", "espn")
            kalshi.wait_for_polls(3)
            request_count = len(espn.requests)
            kalshi.wait_for_polls(3)
            assert len(espn.requests) == request_count


def test_status_page_shows_time_of_next_attempt_after_retry_after(sqlite_url):
    with FeedServer("espn") as espn:
        espn.override = respond_with(429, Retry_After="3600")
        with create_test_client(sqlite_url, sources="espn", espn_url=espn.url) as client:
            next_poll_at = wait_until(
                lambda: client.get("/api/v1/sources").json()["sources"][0]["next_poll_at"]
            )
            assert f'Next attempt <time datetime="{next_poll_at[:19]}' in client.get("/status").text
