from bs4 import BeautifulSoup

from tests.support.api import get_json


def test_featured_matches_have_heading_and_descending_stakes(seeded_client):
    section = BeautifulSoup(seeded_client.get("/").text, "html.parser").find(id="featured-matches")
    featured_ids = [card["id"].removeprefix("featured-") for card in section.select("article")]
    assert section.h2.text == "Most at stake"
    assert featured_ids == [
        match["id"] for match in get_json(seeded_client, "watch")["matches"][:3]
    ]
    # This match started after the first one, so the order is not that of the list.
    assert featured_ids[0] == seeded_client.matches["tiebreak"]["id"]
