"""Renders the format of Live Tennis API."""

from models.tennis.types import SIDES, Level, Status

_STATUS_FIELDS = {
    Status.SCHEDULED: ("upcoming", None),
    Status.LIVE: ("live", None),
    Status.SUSPENDED: ("live", "Interrupted"),
    Status.FINISHED: ("completed", None),
    Status.RETIRED: ("completed", "Retired"),
    Status.WALKOVER: ("completed", "Walk Over"),
    Status.CANCELLED: ("cancelled", "Cancelled"),
}


def render_response(request, matches, page_size):
    if request.path != "/matches":
        found = (match for match in matches if request.path == f"/matches/{match.id}")
        return next(map(_render_match, found), None)
    selected = [
        match
        for match in matches
        if _STATUS_FIELDS[match.status][0] == request.get_parameter("status")
    ]
    start, limit = (
        int(request.get_parameter("offset", "0")),
        min(int(request.get_parameter("limit")), page_size),
    )
    page = [_render_match(match) for match in selected[start : start + limit]]
    return {"data": page, "meta": {"limit": limit, "offset": start, "count": len(page)}}


def _render_match(match):
    status, event_status = _STATUS_FIELDS[match.status]
    score = {
        "sets": match.score.sets_won,
        "games": [[games[index] for games in match.sets] for index in (0, 1)],
        "points": match.point_labels or (None, None),
        "server": match.server,
    }
    return {
        "id": match.id,
        "tournament": f"M15 {match.tournament}" if match.level is Level.ITF else match.tournament,
        "surface": match.surface,
        "indoor": False,
        "format": f"BO{match.format.best_of}",
        "is_doubles": match.doubles,
        "scheduled_time": match.starts_at,
        "status": status,
        "event_status": event_status,
        "winner": match.winner,
        "score": score if match.sets else None,
        "players": {
            f"p{side}": {"id": int(player_id), "name": name, "tour": match.tour}
            for side, player_id, name in zip(SIDES, match.player_ids, match.names, strict=True)
        },
    }
