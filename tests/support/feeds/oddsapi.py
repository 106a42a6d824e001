"""Renders the format of The Odds API."""

from datetime import UTC, datetime

from models.tennis.types import SIDES


def render_response(request, matches, page_size):
    priced = [match for match in matches if match.price is not None]
    if request.path == "/sports":
        keys = sorted({_get_sport_key(match) for match in priced})
        other_sport = {"key": "soccer_epl", "group": "Soccer", "active": True}
        return [other_sport, *({"key": key, "group": "Tennis", "active": True} for key in keys)]
    return [
        _render_event(match)
        for match in priced
        if request.path == f"/sports/{_get_sport_key(match)}/odds"
    ]


def _get_sport_key(match):
    return f"tennis_{match.tour}_{match.tournament.lower()}"


def _render_event(match):
    outcomes = [
        {"name": match.names[side - 1], "price": round(1 / match.get_bid_and_ask(side)[1], 3)}
        for side in SIDES[::-1]
    ]
    market = {"key": "h2h", "last_update": datetime.now(UTC), "outcomes": outcomes}
    return {
        "id": match.id,
        "sport_key": _get_sport_key(match),
        "sport_title": f"{match.tour.upper()} {match.tournament}",
        "commence_time": match.starts_at,
        "home_team": match.names[0],
        "away_team": match.names[1],
        "bookmakers": [{"key": "testbook", "title": "Testbook", "markets": [market]}],
    }
