"""Draws from loopback sources, through the feeds and the catalogue's checks."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from app.ratings.rating_set import load_bundled_rating_set
from app.tournaments.catalogue import TournamentCatalogue
from models.events.seasons import get_season
from models.tennis.types import Level, Status, Tour
from scrapers.providers.wta.draws import parse_draw
from tests.support.api import get_json
from tests.support.draws import ATP_NAMES, render_wikitext
from tests.support.feeds.matches import FeedMatch
from tests.support.feeds.polling import open_polled_feed
from tests.support.feeds.server import FakeResponse, FeedServer
from tests.support.feeds.wikipedia import WikipediaServer
from tests.support.server import create_test_client

SEASON = get_season(datetime.now(UTC).date())
TITLE = f"{SEASON} Testville Open – Singles"
TOURNAMENT_PATH = f"tournaments/atp-testville-{SEASON}"
FIRST_MATCH = FeedMatch("1", ATP_NAMES[:2], tournament="Testville")
OTHER_NAMES = (
    "Novak Djokovic", "Daniil Medvedev", "Andrey Rublev", "Frances Tiafoe",
    "Lorenzo Musetti", "Jack Draper", "Alex de Minaur", "Karen Khachanov",
)  # fmt: skip
WTA_NAMES = (
    "Iga Swiatek", "Coco Gauff", "Aryna Sabalenka", "Jessica Pegula",
    "Elena Rybakina", "Madison Keys", "Jasmine Paolini", "Emma Navarro",
)  # fmt: skip


def render_page(names=ATP_NAMES, rounds_won=None, year=SEASON):
    return render_wikitext(names, rounds_won, "Testville Open", year)


@pytest.fixture
def client(sqlite_url):
    with create_test_client(sqlite_url) as client:
        yield client


@contextmanager
def open_feed(client, server):
    """Yield a function that polls `server` once for the service of `client`."""
    service = client.app.state.service
    with server, open_polled_feed(server) as poll:
        poll.feed.draw_receiver = service.tournaments.catalogue

        def poll_and_submit():
            result = poll()
            client.portal.call(service.pipeline.submit, result.observations)
            client.portal.call(service.broadcaster.publish_stored_events)
            return result

        yield poll_and_submit


def list_on_board(client, *matches):
    with open_feed(client, FeedServer("espn", *matches)) as poll:
        poll()


def get_names(client, path=TOURNAMENT_PATH):
    return tuple(player["name"] for player in get_json(client, path)["players"])


def test_only_page_with_right_year_tour_and_players_is_accepted_and_then_retained(
    client, monkeypatch
):
    monkeypatch.setattr(TournamentCatalogue, "_iterate_expected_events", lambda *_: ())
    list_on_board(client, FIRST_MATCH)
    wikipedia = WikipediaServer({})
    with open_feed(client, wikipedia) as poll:
        for page, message in (
            (render_page(year=SEASON - 2), f"the edition of {SEASON - 2}"),
            (render_page(WTA_NAMES), "only 0 of 8 positions have rated ATP players"),
            (render_page(OTHER_NAMES), "players on the board are not in this draw"),
        ):
            wikipedia.pages = {TITLE: page}
            assert message in "".join(poll().errors)
            assert get_json(client, TOURNAMENT_PATH)["status"] == "no_draw"

        # Only the search can find this title.
        wikipedia.pages = {(title := f"{SEASON} Grand Prix de Test – Singles"): render_page()}
        assert poll().errors == []
        assert get_names(client) == ATP_NAMES
        assert "/wiki/" in get_json(client, TOURNAMENT_PATH)["source_url"]

        list_on_board(client, replace(FIRST_MATCH, status=Status.WALKOVER, winner=2))
        for page, message in (
            (render_page(rounds_won=dict.fromkeys(ATP_NAMES, 1)), "both players of one match"),
            (render_page(ATP_NAMES[:4] + OTHER_NAMES[:4]), "players have disappeared"),
            (render_page(ATP_NAMES[1:] + ATP_NAMES[:1]), "matches that a scoreboard has reported"),
            (render_page([*ATP_NAMES[:7], ATP_NAMES[0]]), "is already on line"),
        ):
            wikipedia.pages = {title: page}
            assert message in "".join(poll().errors)
            assert get_names(client) == ATP_NAMES

        wikipedia.pages = {title: render_page(rounds_won={ATP_NAMES[0]: 1, ATP_NAMES[2]: 1})}
        assert poll().errors == []
    winners = [match["winner"] for match in get_json(client, TOURNAMENT_PATH)["matches"]]
    assert winners[:3] == [2, 3, None]


def test_event_of_last_year_gets_its_draft_page_before_it_is_on_board(client, time_machine):
    editions = load_bundled_rating_set().get_tour_ratings(Tour.ATP).editions
    start = max(edition.start for edition in editions if edition.name == "Wimbledon")
    time_machine.move_to(start + timedelta(days=364 - 3))
    title = f"Draft:{start.year + 1} Wimbledon Championships – Men's singles"
    with open_feed(client, WikipediaServer({title: render_page(year=start.year + 1)})) as poll:
        assert poll().errors == []
    tournament = get_json(client, f"tournaments/atp-wimbledon-{start.year + 1}")
    assert (tournament["status"], tournament["surface"]) == ("scheduled", "grass")
    assert tournament["format"].startswith("SET5")
    assert len(tournament["opening"]["players"]) == 8

    time_machine.shift(timedelta(days=10))
    list_on_board(client, FeedMatch("1", ATP_NAMES[:2], tournament="Wimbledon"))
    client.app.state.service.tournaments.catalogue.register_board_events()
    client.portal.call(client.app.state.service.broadcaster.publish_stored_events)
    postponed = get_json(client, f"tournaments/{tournament['id']}")
    assert postponed["starts_on"] == datetime.now(UTC).date().isoformat()


def test_round_robin_is_listed_as_not_forecast(client):
    list_on_board(client, replace(FIRST_MATCH, tournament="Nitto ATP Finals"))
    client.app.state.service.tournaments.catalogue.register_board_events()
    (tournament,) = get_json(client, "tournaments")["tournaments"]
    assert tournament["status"] == "not_forecast"
    assert "A round robin is not forecast" in client.get(f"/tournaments/{tournament['id']}").text


def test_captured_wta_draw_has_its_byes_and_the_results_of_the_match_list(
    client, reference_directory
):
    body = (reference_directory / "protocols/wta/draw_2026-09_guadalajara.json").read_bytes()
    lines = parse_draw(body)
    assert [line.entry.line for line in lines if line.entry.is_bye] == [2, 10, 23, 31]
    assert (lines[0].entry.seed, lines[3].entry.entry_code) == (1, "WC")
    names = (lines[2].entry.name, lines[3].entry.name)
    # Too old for the board, so only the draw source can report its result.
    starts_at = datetime.now(UTC) - timedelta(days=3)
    match = FeedMatch("1", names, Tour.WTA, "Guadalajara", Level.TOUR, starts_at=starts_at)
    server = FeedServer("wta", replace(match, status=Status.WALKOVER, winner=2))

    def respond(request):
        if request.path.endswith("/matches"):
            document = orjson.loads(server.render_response(request).body)
            document["matches"][0] |= {
                "PlayerIDA": lines[2].player_id,
                "PlayerIDB": lines[3].player_id,
            }
            return FakeResponse(orjson.dumps(document))
        return request.path.endswith("/draw") and FakeResponse(body)

    server.override = respond
    with open_feed(client, server) as poll:
        assert poll().errors == []
    (summary,) = get_json(client, "tournaments")["tournaments"]
    tournament = get_json(client, f"tournaments/{summary['id']}")
    assert (tournament["source"], len(tournament["players"])) == ("wta", 28)
    assert [match["winner"] for match in tournament["matches"][:3]] == [1, 4, None]
