"""Matches, quotes and results for page tests. The players are real; the scores are synthetic."""

from datetime import UTC, date, datetime, timedelta
from random import Random

from app.storage.schema import open_database
from models.tennis.formats import get_default_format
from models.tennis.notation import format_score
from models.tennis.scoring import simulate_match
from tests.support.server import push_score
from tests.support.synthetic_tour import build_result, import_results_csv, write_results_csv

BEST_OF_3 = get_default_format(3)
SINNER_ID, ALCARAZ_ID = "atp-jannik-sinner", "atp-carlos-alcaraz"


def simulate_score_updates(seed=4):
    """Return the `score` and `server` fields before each point of a match and after the last."""
    return [
        {"score": format_score(score, BEST_OF_3), "server": server}
        for score, server in simulate_match((0.64, 0.62), BEST_OF_3, Random(seed))
    ]


def push_scores(client, updates, **fields):
    """Push each of `updates`, merged with `fields`, and return the last response body."""
    return [push_score(client, **fields | update) for update in updates][-1]


def post_quote(client, match, odds1, odds2, **fields):
    prices = [{"player": 1, "odds": odds1}, {"player": 2, "odds": odds2}]
    path = f"/api/v1/matches/{match['id']}/quotes"
    return client.post(path, json={"prices": prices, **fields}).raise_for_status().json()


def import_head_to_head_results(database_url, directory):
    """Import three results from 2019, won by Sinner, Alcaraz and Sinner in that order."""
    pairs = [(SINNER_ID, ALCARAZ_ID), (ALCARAZ_ID, SINNER_ID), (SINNER_ID, ALCARAZ_ID)]
    results = [build_result(*pair, date(2019, month, 4)) for month, pair in enumerate(pairs, 2)]
    names = {SINNER_ID: "Jannik Sinner", ALCARAZ_ID: "Carlos Alcaraz"}
    with open_database(database_url) as database:
        import_results_csv(database, write_results_csv(directory / "2019.csv", results, names))


def seed_matches(client):
    """Create four live matches, one scheduled and one finished. Return their JSON by key."""
    updates = simulate_score_updates()
    atp_event = {"level": "masters"}
    wta_event = {"tour": "wta", "tournament": "Eastbourne", "surface": "grass", "level": "250"}
    matches = {}

    def add_match(key, players, match_updates, event):
        matches[key] = push_scores(client, match_updates, id=key, players=players, **event)

    starts_at = (datetime.now(UTC) + timedelta(hours=3)).isoformat()
    scheduled = {"status": "scheduled", "score": None, "server": None, "starts_at": starts_at}
    add_match("live", ["Jannik Sinner", "Carlos Alcaraz"], updates[:60], atp_event)
    add_match("tiebreak", ["Iga Swiatek", "Coco Gauff"], [{"score": "6-4 4-6 6-6 6-5"}], wta_event)
    add_match(
        "one_sided", ["Novak Djokovic", "Quill Nobody"], [{"score": "6-0 5-0 15-0"}], atp_event
    )
    add_match("break_point", ["Casper Ruud", "Holger Rune"], [{"score": "3-3 30-40"}], atp_event)
    add_match("finished", ["Daniil Medvedev", "Taylor Fritz"], updates, atp_event)
    add_match("scheduled", ["Aryna Sabalenka", "Elena Rybakina"], [scheduled], wta_event)
    post_quote(client, matches["live"], 1.9, 1.95)
    post_quote(client, matches["scheduled"], 4.0, 1.3)
    add_match("live", ["Jannik Sinner", "Carlos Alcaraz"], updates[60:90], atp_event)
    return matches
