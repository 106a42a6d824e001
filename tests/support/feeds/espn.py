"""Renders ESPN's format: games only, the away player first, and a best-of that is always 5."""

from models.tennis.types import Status, Tour
from tests.support.feeds.matches import group_matches

_NAME_AND_STATE_BY_STATUS = {
    Status.SCHEDULED: ("STATUS_SCHEDULED", "pre"),
    Status.LIVE: ("STATUS_IN_PROGRESS", "in"),
    Status.SUSPENDED: ("STATUS_SUSPENDED", "post"),
    Status.FINISHED: ("STATUS_FINAL", "post"),
    Status.RETIRED: ("STATUS_RETIRED", "post"),
    Status.WALKOVER: ("STATUS_WALKOVER", "post"),
    Status.CANCELLED: ("STATUS_CANCELED", "post"),
}


def render_response(request, matches, page_size):
    if request.path not in ("/atp/scoreboard", "/wta/scoreboard"):
        return None
    tour_matches = [match for match in matches if request.path.startswith(f"/{match.tour}")]
    events = group_matches(tour_matches, lambda match: match.tournament)
    return {"events": [_render_event(name, group) for name, group in events]}


def _render_event(name, matches):
    return {
        "name": name,
        "groupings": [
            {
                "grouping": {"slug": slug},
                "competitions": [_render_competition(match) for match in group],
            }
            for slug, group in group_matches(matches, _get_draw_slug)
        ],
    }


def _get_draw_slug(match):
    gender = "mens" if match.tour is Tour.ATP else "womens"
    return f"{gender}-{'doubles' if match.doubles else 'singles'}"


def _render_competition(match):
    name, state = _NAME_AND_STATE_BY_STATUS[match.status]
    return {
        "id": match.id,
        "date": f"{match.starts_at:%Y-%m-%dT%H:%MZ}",
        "status": {"type": {"name": name, "state": state}},
        "format": {"regulation": {"periods": 5}},
        "round": {"displayName": "Round 1"},
        "competitors": [_render_competitor(match, side) for side in (2, 1)],
    }


def _render_competitor(match, side):
    record = {
        "id": match.player_ids[side - 1],
        "order": side,
        "athlete": {"displayName": match.names[side - 1]},
        "linescores": [{"value": float(games[side - 1])} for games in match.sets],
    }
    if match.server:
        record["possession"] = match.server == side
    if match.winner:
        record["winner"] = match.winner == side
    return record
