from collections import Counter
from contextlib import contextmanager

import orjson
import pytest

from app.matches.events import append_topic_event, get_match_topic
from app.queries.reader import Reader
from app.runtime.service import Service
from app.settings import Settings
from app.storage.database import Lock
from app.storage.schema import open_database
from app.web.application import create_app
from app.web.live import page as live_page
from app.web.live.patches import split_regions
from app.web.server import build_server_config
from tests.support.live_pages import open_live_page
from tests.support.seed_data import push_scores, simulate_score_updates
from tests.support.server import (
    API_TOKEN,
    create_http_client,
    create_test_client,
    push_score,
    read_events,
    wait_until,
)
from tests.support.server_thread import run_server_thread

OTHER_MATCH = {"id": "other", "players": ["Casper Ruud", "Holger Rune"]}


@contextmanager
def run_service(database_url, **settings):
    """Yield an in-process service and an HTTP client: TestClient cannot read an endless stream."""
    defaults = {"api_token": API_TOKEN, "sources": "none", "demo_fallback": False}
    with open_database(database_url) as database:
        service = Service(Settings(database_url=database_url, **defaults | settings), database)
        with (
            run_server_thread(build_server_config(create_app(service))) as (host, port),
            create_http_client(f"http://{host}:{port}") as client,
        ):
            yield service, client


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    with run_service(f"sqlite:///{tmp_path_factory.mktemp('live') / 'netcord.db'}") as running:
        yield running


@pytest.fixture
def render_counts(monkeypatch):
    """The number of live renderings by path."""
    counts = Counter()
    render_page = live_page.LivePage._render_page

    def count_rendering(page):
        counts[page._scope["path"]] += 1
        return render_page(page)

    monkeypatch.setattr(live_page.LivePage, "_render_page", count_rendering)
    return counts


def load_regions(client, path):
    return split_regions(client.get(path, headers={"Cache-Control": "no-cache"}).text)


@pytest.mark.parametrize(
    ("path", "max_bytes"),
    [
        ("/?tour=atp&order=watch", 2_000),
        ("/matches/{id}", 8_000),
        ("/matches/{id}?model=elo", 8_000),
    ],
)
def test_patched_page_equals_loaded_page_within_byte_budget(shared_service, path, max_bytes):
    _, client = shared_service
    updates = simulate_score_updates()
    match = push_scores(client, updates[:20])
    path = path.format(id=match["id"])
    with open_live_page(client, path) as page:
        for update in updates[20:30]:
            push_score(client, **update)
            frames = page.read_update()
            assert {name for name, _ in frames} == {"patch"}
            assert len(orjson.dumps(frames)) < max_bytes
        assert page.regions == load_regions(client, path)
    client.delete(f"/api/v1/matches/{match['id']}").raise_for_status()


@pytest.mark.parametrize(
    ("query", "has_preview"), [("", True), ("?model=elo", False), ("?opening=0.3", False)]
)
def test_score_precedes_other_panels_only_with_published_prices(shared_service, query, has_preview):
    _, client = shared_service
    fields = {"id": "preview", "players": ["Jack Draper", "Arthur Fils"]}
    match_id = push_score(client, **fields)["id"]
    path = f"/matches/{match_id}{query}"
    with open_live_page(client, path) as page:
        push_score(client, score="0-0 15-0", **fields)
        _, patch = page.read_frame()
        assert ("next-prices" not in patch) == has_preview
        assert page.regions["live-score"] == load_regions(client, path)["live-score"]
    client.delete(f"/api/v1/matches/{match_id}").raise_for_status()


def test_patched_match_page_omits_rows_that_correction_withdraws(shared_service):
    _, client = shared_service
    fields = {"id": "corrected", "players": ["Alex de Minaur", "Lorenzo Musetti"]}
    match_id = push_score(client, **fields)["id"]
    path = f"/matches/{match_id}"
    with open_live_page(client, path) as page:
        for score in ("0-0 15-0", "0-0 30-0", "0-0 15-15"):
            push_score(client, score=score, **fields)
            page.read_update()
        assert "30-0" not in page.regions["chart-panel"]
        assert page.regions == load_regions(client, path)
    client.delete(f"/api/v1/matches/{match_id}").raise_for_status()


def test_board_is_queried_only_for_event_that_adds_or_moves_row(shared_service, monkeypatch):
    _, client = shared_service
    path, query_count, list_match_pages = "/?tour=wta", 0, Reader.list_match_pages

    def count_query(*arguments):
        nonlocal query_count
        query_count += 1
        return list_match_pages(*arguments)

    monkeypatch.setattr(Reader, "list_match_pages", count_query)
    fields = {"id": "moved", "tour": "wta", "players": ["Iga Swiatek", "Coco Gauff"]}
    with open_live_page(client, path) as page:
        for update, expected_count in [
            ({"status": "scheduled", "score": None}, 1),
            ({"score": "6-0 5-0 30-0"}, 1),
            ({"score": "6-0 5-0 40-0"}, 0),
            ({"score": "6-0 6-0", "status": "finished"}, 1),
        ]:
            query_count = 0
            push_score(client, **fields | update)
            page.read_frame()
            assert query_count == expected_count
            assert page.regions == load_regions(client, path)


def test_page_is_rendered_once_per_event_of_its_topic_and_only_while_open(
    shared_service, render_counts
):
    service, client = shared_service
    fields = {"id": "once", "players": ["Andrey Rublev", "Tommy Paul"]}
    path = f"/matches/{push_score(client, **fields)['id']}"
    with (
        open_live_page(client, path) as compressed_page,
        open_live_page(client, path, headers={"Accept-Encoding": "identity"}) as plain_page,
    ):
        push_score(client, **OTHER_MATCH)
        push_score(client, score="0-0 15-0", **fields)
        assert compressed_page.read_update() == plain_page.read_update()
    wait_until(lambda: not service.broadcaster.subscriber_count, "the page to close")
    push_score(client, score="0-0 30-0", **fields)
    assert render_counts == {path: 2}


def test_topic_event_renders_page_and_is_omitted_from_api_stream(shared_service, render_counts):
    service, client = shared_service
    match_id = push_score(client, **OTHER_MATCH)["id"]
    path = f"/matches/{match_id}"
    with open_live_page(client, path), client.stream("GET", "/api/v1/stream") as response:
        with service.database.write(Lock.LIVE) as connection:
            append_topic_event(connection, get_match_topic(match_id))
        wait_until(lambda: render_counts[path] == 2, "the second rendering")
        push_score(client, score="0-0 0-15", **OTHER_MATCH)
        assert next(read_events(response))[1] == "match"


def test_deleted_match_sends_reload_frame(shared_service):
    _, client = shared_service
    match_id = push_score(client, id="deleted", players=["Ben Shelton", "Taylor Fritz"])["id"]
    with open_live_page(client, f"/matches/{match_id}") as page:
        client.delete(f"/api/v1/matches/{match_id}")
        assert page.read_frame() == ("reload", {})


@pytest.mark.parametrize("path", ["/docs", "/unknown", "/?tour=unknown"])
def test_page_that_is_not_live_sends_only_reload_frame(shared_service, path):
    assert shared_service[1].get(f"/live{path}").text == "event: reload\ndata: {}\n\n"


@pytest.mark.parametrize("path", ["/api/v1/stream", "/live/", "/metrics"])
def test_path_that_is_not_a_page_returns_404(shared_service, path):
    assert shared_service[1].get(f"/live{path}").status_code == 404


def test_unchanged_page_sends_pings_and_shows_stalled_storage(shared_service, monkeypatch):
    _, client = shared_service
    monkeypatch.setattr(live_page, "HEARTBEAT_INTERVAL_SECONDS", 0.01)
    path = f"/live/matches/{push_score(client, score='0-0 0-30', **OTHER_MATCH)['id']}"
    with client.stream("GET", path) as response:
        events = read_events(response)
        assert [next(events)[1] for _ in range(2)] == ["snapshot", "ping"]
        monkeypatch.setattr(Service, "is_storage_stalled", True)
        assert "out of date" in str(next(data for _, name, data in events if name == "patch"))


def test_stream_requires_read_password_and_counts_towards_max_streams(sqlite_url):
    with run_service(sqlite_url, read_password="a-long-password", max_streams=1) as (_, client):
        assert client.get("/live/", headers={"Authorization": ""}).status_code == 401
        with open_live_page(client, "/", auth=("reader", "a-long-password")):
            assert client.get("/live/").status_code == 429


def test_score_pushed_to_another_process_patches_page(postgres_url):
    with run_service(postgres_url) as (_, client), create_test_client(postgres_url) as other_client:
        path = f"/matches/{push_score(other_client)['id']}"
        with open_live_page(client, path) as page:
            push_score(other_client, score="0-0 15-0")
            page.read_update()
            assert "0-0 15-0" in page.regions["title"]
            assert page.regions == load_regions(other_client, path)
