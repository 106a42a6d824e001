from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from app.identity.overrides import (
    Alias,
    EventOverride,
    Overrides,
    load_overrides,
    load_overrides_fingerprint,
    remove_alias,
    set_alias,
    set_event_override,
)
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import InputError, NotFoundError
from models.events.calendar import EventCalendar
from models.tennis.types import Level, Status, Surface, Tour
from tests.support.players import PLAYER_INDEX, TODAY
from tests.support.server import create_test_client, push_score, wait_until


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A shared client for tests that store no alias or override."""
    with create_test_client(
        f"sqlite:///{tmp_path_factory.mktemp('identity')}/netcord.db"
    ) as client:
        yield client


def resolve_name(overrides, name, **fields):
    competitor = Competitor(name, **fields)
    player = overrides.resolve_competitor(PLAYER_INDEX, competitor, Tour.ATP, TODAY).player
    return player and player.name


def resolve_conditions(overrides, title):
    return overrides.resolve_conditions(EventCalendar([]), TournamentInfo(title), Tour.ATP, TODAY)


def test_alias_resolves_initials_but_not_namesake_with_full_name():
    overrides = Overrides([Alias(Tour.ATP, "Martin A.", "atp-andrej-martin")])
    assert resolve_name(overrides, "a. martin") == "Andrej Martin"
    assert resolve_name(overrides, "Martin A.", full_name="martin andres") == "Andres Martin"


def test_alias_without_player_makes_name_unrated():
    assert resolve_name(Overrides([Alias(Tour.ATP, "Sinner J.", None)]), "Sinner J.") is None


def test_most_specific_event_override_takes_precedence():
    overrides = Overrides(
        events=[
            EventOverride("Lyon Open", surface=Surface.CLAY),
            EventOverride("Lyon", surface=Surface.GRASS, indoor=True),
            EventOverride("Lyon", Tour.WTA, level=Level.MASTERS),
        ]
    )
    lyon = resolve_conditions(overrides, "ATP Lyon Open")
    assert (lyon.surface, lyon.indoor, lyon.level) == (Surface.CLAY, True, Level.TOUR)
    assert not {"surface", "indoor"} & set(lyon.assumed)
    assert "surface" in resolve_conditions(overrides, "Lyons Cup").assumed


def test_each_edit_is_stored_and_changes_fingerprint(database):
    def load_state():
        with database.read() as connection:
            overrides = load_overrides(connection)
            fingerprint = load_overrides_fingerprint(connection)
        return fingerprint, resolve_name(overrides, "Martin A."), len(overrides.events)

    states = [load_state()]
    for apply_edit in (
        lambda: set_alias(database, PLAYER_INDEX, "Martin A.", "Andrej Martin", None),
        lambda: set_alias(database, PLAYER_INDEX, "A. Martin", "atp-andres-martin", None),
        lambda: set_event_override(database, EventOverride("Lyon", indoor=False)),
        lambda: remove_alias(database, "martin a", None),
    ):
        apply_edit()
        states.append(load_state())
    fingerprints, names, event_counts = zip(*states, strict=True)
    assert len(set(fingerprints)) == len(fingerprints)
    assert names == (None, "Andrej Martin", "Andres Martin", "Andres Martin", None)
    assert event_counts == (0, 0, 0, 1, 1)


def test_full_table_rejects_new_override_and_replaces_existing_one(database, monkeypatch):
    monkeypatch.setattr("app.identity.overrides.MAX_ROWS_PER_TABLE", 1)
    set_event_override(database, EventOverride("Lyon", indoor=True))
    with pytest.raises(InputError, match="limit of 1 event overrides"):
        set_event_override(database, EventOverride("Metz", indoor=True))
    replacement = EventOverride("LYON", surface=Surface.CLAY)
    set_event_override(database, replacement)
    with database.read() as connection:
        assert load_overrides(connection).events == [replacement]


def test_commands_set_list_and_remove_aliases_and_overrides(sqlite_url):
    def run_cli(*args):
        return CliRunner().invoke(cli, args, env={"NETCORD_DATABASE_URL": sqlite_url})

    run_cli("alias", "The Fox", "Sinner")
    run_cli("event", "Lyon", "--surface", "Clay", "--outdoor", "--format", "best of 5")
    assert run_cli("alias").output == "The Fox (ATP): atp-jannik-sinner\n"
    assert run_cli("event").output.startswith("Lyon (both tours): clay; outdoor; Best of 5")
    assert run_cli("alias", "the fox", "--remove").exit_code == 0
    assert run_cli("event", "LYON", "--remove").exit_code == 0
    assert run_cli("alias").output == "No aliases are set.\n"
    assert run_cli("event").output == "No overrides are set.\n"
    assert isinstance(run_cli("alias", "The Fox", "--remove").exception, NotFoundError)
    for args in (["alias", "The Fox"], ["alias", "X Y", "--unrated"], ["event", "Lyon"]):
        assert isinstance(run_cli(*args).exception, InputError)


def test_alias_and_override_reprice_live_match_without_changing_history(sqlite_url):
    observation = Observation(
        "espn",
        "1",
        Tour.ATP,
        (Competitor("The Fox"), Competitor("Taylor Fritz")),
        TournamentInfo("Atlantis Open"),
        Status.LIVE,
        datetime.now(UTC),
    )
    with create_test_client(sqlite_url) as client:
        client.portal.call(client.app.state.service.pipeline.submit, [observation])

        def get_match():
            return client.get("/api/v1/matches").json()["matches"][0]

        initial = get_match()
        assert initial["players"][0]["id"] is None
        client.put("/api/v1/aliases", json={"name": "The Fox", "player": "Sinner"})
        client.put("/api/v1/event-overrides", json={"event": "atlantis", "surface": "grass"})
        wait_until(lambda: get_match()["players"][0]["id"] == "atp-jannik-sinner")
        wait_until(lambda: get_match()["surface"] == "grass")
        assert get_match()["probability"] > initial["probability"]
        history = client.get(f"/api/v1/matches/{initial['id']}/history").json()["history"]
        assert history[0]["probability"] == initial["probability"]
        assert client.get("/api/v1/aliases").json()["total"] == 1
        assert client.delete("/api/v1/aliases", params={"name": "the fox"}).status_code == 204
        wait_until(lambda: get_match()["players"][0]["id"] is None)


def test_pushed_ambiguous_name_is_unrated(client):
    players = push_score(client, players=["Blanch D.", "Sinner J."])["players"]
    assert [player["id"] for player in players] == [None, "atp-jannik-sinner"]


@pytest.mark.parametrize(
    ("path", "body", "expected_field"),
    [
        ("aliases", {"name": "a\0b", "player": "Sinner"}, "name"),
        ("aliases", {"name": "X Y", "player": "Nobody Atall"}, "player"),
        ("aliases", {"name": "X Y", "player": None}, "tour"),
        ("event-overrides", {"event": "Lyon"}, "event"),
        ("event-overrides", {"event": "Lyon", "format": "best of 4"}, "format"),
    ],
)
def test_invalid_edit_returns_422_with_token_and_401_without(client, path, body, expected_field):
    response = client.put(f"/api/v1/{path}", json=body)
    assert (response.status_code, response.json()["field"]) == (422, expected_field)
    response = client.put(f"/api/v1/{path}", json=body, headers={"Authorization": ""})
    assert response.status_code == 401
    assert client.get(f"/api/v1/{path}").json()["total"] == 0
