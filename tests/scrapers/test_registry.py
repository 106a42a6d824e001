"""A provider package alone defines a source's settings, polling, status and saved responses."""

import subprocess
import sys

import pytest

from scrapers.registry import SOURCE_REGISTRY
from tests.support.feeds.server import FeedServer, respond_with
from tests.support.reference import PROJECT_ROOT
from tests.support.server import run_server_process, wait_until

DECLARATION = """
from pydantic import Field
from scrapers.providers import SourceSpec

SOURCES = (
    SourceSpec(
        name="club-board",
        title="Club Board",
        data_types=("scores",),
        terms="club members only",
        default_url="https://club.invalid",
        feed_path=f"{__name__}.feed:ClubFeed",
        requires_key=True,
        options={"court": (int, Field(1, ge=1, description="The court number."))},
    ),
)
"""
FEED = """
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.tennis.types import Status, Tour
from scrapers.feed import Feed
from scrapers.parsing.records import JsonRecord, parse_records

def parse_match(record):
    players = (Competitor(record.require_text("home")), Competitor(record.require_text("away")))
    match_id, info = record.require_text("id"), TournamentInfo("Club Open")
    return Observation("club-board", match_id, Tour.ATP, players, info, Status.LIVE)

def parse_board(body):
    return parse_records(JsonRecord.from_body(body).require_list("courts"), "id", parse_match)

class ClubFeed(Feed):
    json_parsers = {"courts": parse_board}

    async def poll(self, now):
        with self.collect_result() as result:
            params = {"key": self.config.key, "court": self.config.options["court"]}
            parsed = await self.fetch_and_parse(parse_board, "/board", params)
            result.observations += result.add_parse_result(parsed)
        yield result
"""
# Runs `netcord` as if the provider were in scrapers/providers/.
LAUNCHER = """
import scrapers.providers
scrapers.providers.__path__.append({providers_directory!r})
from app.cli.main import main
main()
"""


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.slow
def test_new_provider_package_is_configured_polled_and_reported(tmp_path, sqlite_url, monkeypatch):
    package = tmp_path / "providers" / "club"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(DECLARATION)
    (package / "feed.py").write_text(FEED)
    (tmp_path / "launcher.py").write_text(LAUNCHER.format(providers_directory=str(package.parent)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with FeedServer("espn") as site:
        site.override = respond_with(
            200, b'{"courts": [{"id": 1, "home": "Ada Quill", "away": "Bea Marsh"}]}'
        )
        environment = {
            "NETCORD_DATABASE_URL": sqlite_url,
            "NETCORD_SOURCES": "club-board",
            "NETCORD_CLUB_BOARD_URL": site.url,
            "NETCORD_CLUB_BOARD_KEY": "member-1234",
            "NETCORD_CLUB_BOARD_COURT": "7",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

        output = run_python("-m", "launcher", "sources", "--save", tmp_path / "saved")
        assert "Source club-board (scores): club members only" in output
        assert "club-board: ok; matches: 1 (1 live)" in output
        assert site.requests[0].query == {"key": ["member-1234"], "court": ["7"]}

        saved_path = tmp_path / "saved" / "club-board-01-board-200.json"
        output = run_python("-m", "launcher", "sources", "--read", saved_path)
        assert "Club Open: Ada Quill v Bea Marsh, live" in output

        with run_server_process(sqlite_url, module="launcher", **environment) as server:
            wait_until(lambda: server.client.get("/api/v1/sources").json()["sources"][0]["live"])
            assert "Club Board" in server.client.get("/status").text
            (match,) = server.client.get("/api/v1/matches").json()["matches"]
            assert match["source"] == "club-board"


def test_importing_settings_imports_no_feed_or_http_library():
    modules = run_python("-c", "import sys, app.settings; print(*sys.modules)").split()
    assert "scrapers.providers.espn" in modules
    assert {"scrapers.feed", "scrapers.http", "httpx", "bs4"}.isdisjoint(modules)


def test_docs_state_terms_of_every_source():
    page = (PROJECT_ROOT / "docs/sources.md").read_text()
    terms_section = page.partition("\n## Terms\n")[2].partition("\n## ")[0]
    assert [name for name in SOURCE_REGISTRY if f"`{name}`" not in terms_section] == []
