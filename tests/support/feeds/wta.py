"""Renders the WTA's format, for women's matches only."""

import zlib
from datetime import timedelta

from models.tennis.notation import format_points
from models.tennis.scoring import is_in_tiebreak, play_point
from models.tennis.types import Level, Status, Tour
from tests.support.feeds.matches import group_matches

_STATE_BY_STATUS = {Status.SCHEDULED: "U", Status.LIVE: "P", Status.SUSPENDED: "S"}
_WINNER_CODES = {Status.FINISHED: (2, 3), Status.RETIRED: (4, 5), Status.WALKOVER: (6, 7)}


def render_response(request, matches, page_size):
    wta_matches = [match for match in matches if match.tour is Tour.WTA]
    events = dict(
        group_matches(wta_matches, lambda match: str(zlib.crc32(match.tournament.encode())))
    )
    match request.path.strip("/").split("/"):
        case ["tournaments"]:
            size = int(request.get_parameter("pageSize"))
            page = list(events.items())[int(request.get_parameter("page")) * size :][:size]
            return {"content": [_render_tournament(key, group[0]) for key, group in page]}
        case ["tournaments", key, _, "matches"]:
            return {
                "tournament": _render_tournament(key, events[key][0]) if key in events else None,
                "matches": [_render_match(match) for match in events.get(key, [])],
            }
        case ["tournaments", key, _, "matches", match_id, "point-by-point"]:
            return next(
                (_render_point_history(match) for match in events[key] if match.id == match_id),
                None,
            )
    return None


def _render_tournament(key, match):
    return {
        "tournamentGroup": {"id": int(key), "name": match.tournament.upper()},
        "title": f"{match.tournament} - {match.tournament}, USA",
        "year": match.starts_at.year,
        "level": "WTA 125" if match.level is Level.CHALLENGER else "WTA 250",
        "surface": match.surface.title(),
        "inOutdoor": "O",
    }


def _render_match(match):
    code = _WINNER_CODES[match.status][match.winner - 1] if match.winner else 0
    record = {
        "MatchID": match.id,
        "DrawMatchType": "D" if match.doubles else "S",
        "DrawLevelType": "M",
        "CourtID": 1,
        "MatchState": _STATE_BY_STATUS.get(match.status, "F"),
        "MatchTimeStamp": match.starts_at,
        "Serve": "AB"[match.server - 1] if match.server else "",
        "Winner": str(code),
    }
    for index, side in enumerate("AB"):
        first, _, last = match.names[index].partition(" ")
        record |= {f"PlayerNameFirst{side}": first, f"PlayerNameLast{side}": last}
        record[f"PlayerID{side}"] = match.player_ids[index]
        record[f"Point{side}"] = (
            match.point_labels[index].replace("AD", "A") if match.point_labels else ""
        )
        for number in range(5):
            games = str(match.sets[number][index]) if number < len(match.sets) else ""
            record[f"ScoreSet{number + 1}{side}"] = games
    return record


def _render_point_history(match):
    points = []
    for number, (before, server, winner) in enumerate(match.history, 1):
        after, _ = play_point(before, server, winner, match.format)
        if (after.sets, after.games) == (before.sets, before.games):
            labels = [label.replace("AD", "A") for label in format_points(after, match.format)]
        else:
            labels = list(format_points(before, match.format))
            point_count = before.points[winner - 1] + 1
            labels[winner - 1] = str(point_count) if is_in_tiebreak(before, match.format) else "G"
        points.append(
            {
                "pointNumber": number,
                "setNumber": len(before.sets) + 1,
                "gameNumber": sum(before.games) + 1,
                "server": "AB"[server - 1],
                "timestamp": match.starts_at + timedelta(milliseconds=number),
                "scoreAfterPoint": {
                    "gameScore": {"teamAScore": labels[0], "teamBScore": labels[1]}
                },
            }
        )
    teams = zip("AB", match.player_ids, strict=True)
    return {
        "contestants": [{"team": team, "playerId": player_id} for team, player_id in teams],
        "points": points,
    }
