import pytest
from bs4 import BeautifulSoup

from app.settings import load_settings
from models.errors import InputError
from tests.support.seed_data import push_scores
from tests.support.server import create_test_client, push_score

ORIGINS = "https://blog.example.org https://*.example.net:8443"


def load_page(client, path):
    return BeautifulSoup(client.get(path).raise_for_status().text, "html.parser")


def load_open_graph_tags(client, path):
    tags = load_page(client, path).select("meta[property]")
    return {tag["property"].removeprefix("og:"): tag["content"] for tag in tags}


@pytest.fixture(scope="module")
def private_client(tmp_path_factory):
    with create_test_client(
        f"sqlite:///{tmp_path_factory.mktemp('sharing') / 'netcord.db'}",
        frame_ancestors="https://Blog.example.org/, https://*.example.net:8443",
        root_path="/tennis",
        public_url="https://example.org/tennis/",
        read_password="a-password",
    ) as client:
        yield client


def test_only_embed_page_allows_configured_frame_ancestors(private_client):
    def get_frame_ancestors(path):
        policy = private_client.get(path).headers["content-security-policy"]
        return policy.partition("frame-ancestors ")[2]

    path = f"/matches/{push_score(private_client)['id']}"
    for prefix in ("", "/tennis"):
        assert get_frame_ancestors(f"{prefix}{path}/embed?theme=dark") == f"'self' {ORIGINS}"
    for other_path in ("/", path, f"{path}?next=/embed", "/players/embed", f"/api/v1{path}/embed"):
        assert get_frame_ancestors(other_path) == "'self'"


def test_private_instance_requires_password_for_embed_page_and_says_so(private_client):
    path = f"/matches/{push_score(private_client)['id']}"
    for url in (f"{path}/embed", f"/live{path}/embed"):
        assert private_client.get(url, headers={"Authorization": ""}).status_code == 401
    dialog = load_page(private_client, path).select_one("#embed")
    assert "needs its password" in dialog.text
    assert dialog.button["data-copy-embed"] == f"https://example.org/tennis{path}/embed"


@pytest.mark.parametrize(
    "value",
    [
        "*",
        "example.org",
        "https://*",
        "https://example.org/blog",
        "https://example.org https://example.net",
        "https://example.org;script-src",
    ],
)
def test_frame_ancestor_that_is_not_an_origin_is_rejected(value):
    with pytest.raises(InputError, match="NETCORD_FRAME_ANCESTORS: item 2 must be an origin"):
        load_settings(frame_ancestors=f"http://localhost:3000,{value}")


def test_open_graph_tags_have_escaped_names_and_result_but_no_live_price(private_client):
    fields = {"id": "tags", "tournament": 'Rome "<b>', "round": "F"}
    fields["starts_at"] = "2026-05-17T15:00Z"
    path = f"/matches/{push_score(private_client, score='3-6 6-6 3-6', **fields)['id']}"
    tags = load_open_graph_tags(private_client, path)
    assert tags["title"] == 'Jannik Sinner v Carlos Alcaraz · Rome "<b>'
    assert tags["url"] == f"https://example.org/tennis{path}"
    assert tags["description"].startswith("Final · 17 May 2026. The")
    push_score(private_client, score="3-6 6-7", status="finished", **fields)
    description = load_open_graph_tags(private_client, path)["description"]
    assert description.startswith("Final · 17 May 2026 · Alcaraz won 6-3 7-6(3).")


def test_embed_page_has_names_score_chart_and_credit_but_no_navigation(seeded_client):
    path = f"/matches/{seeded_client.matches['live']['id']}"
    page, match_page = load_page(seeded_client, f"{path}/embed"), load_page(seeded_client, path)
    assert (
        page.select_one("#chart")["data-figure"] == match_page.select_one("#chart")["data-figure"]
    )
    assert [name.text.strip() for name in page.select(".name")] == [
        "Jannik Sinner",
        "Carlos Alcaraz",
    ]
    assert page.select(".score-cells") == match_page.select(".score-cells")
    assert "CC BY-NC-SA" in page.footer.text
    assert not page.select("nav, form, button, .simulated")
    assert "NETCORD_FRAME_ANCESTORS" in match_page.select_one("#embed").text
    assert "url" not in load_open_graph_tags(seeded_client, path)

    scheduled_page = load_page(
        seeded_client, f"/matches/{seeded_client.matches['scheduled']['id']}/embed"
    )
    assert "starts with the first point" in scheduled_page.text
    assert seeded_client.get("/matches/unknown/embed").status_code == 404
    assert seeded_client.get(f"{path}/embed?theme=blue").status_code == 422


def test_embed_page_labels_stale_score(private_client, monkeypatch):
    match = push_scores(private_client, [{}, {"score": "1-0"}], id="stale")
    monkeypatch.setattr(type(private_client.app.state.service), "is_storage_stalled", True)
    page = load_page(private_client, f"/matches/{match['id']}/embed")
    assert "Stale" in page.header.text
    assert page.main.has_attr("data-stale")
