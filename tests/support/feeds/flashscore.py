"""Renders Flashscore's feed and its HTML board."""

from html import escape
from itertools import groupby

from models.tennis.notation import format_points
from models.tennis.scoring import increment_count, is_in_tiebreak
from models.tennis.types import Level, Status, Tour
from tests.support.feeds.matches import group_matches

_PHASE_STAGE_AND_LABEL_BY_STATUS = {
    Status.SCHEDULED: (1, 1, "12:00"),
    Status.LIVE: (2, 17, "Set 1"),
    Status.SUSPENDED: (3, 36, "Interrupted"),
    Status.FINISHED: (3, 3, "12:00"),
    Status.RETIRED: (3, 8, "Retired"),
    Status.WALKOVER: (3, 9, "Walkover"),
    Status.CANCELLED: (3, 5, "Cancelled"),
}
_SET_KEYS = (("BA", "BB"), ("BC", "BD"), ("BE", "BF"), ("BG", "BH"), ("BI", "BJ"))


def render_response(request, matches, page_size):
    name = request.path.strip("/")
    if name == "f_2_0_0_en_1":
        records = [{"SA": 2}]
        for heading, group in group_matches(matches, _render_heading):
            records += [
                {"ZA": heading},
                *(_render_players(match) | _render_state(match) for match in group),
            ]
        return _encode_records(records)
    if name == "r_2_1":
        return _encode_records([_render_state(match) for match in matches])
    for match in matches:
        if name == f"df_mh_1_{match.id}":
            return _encode_records(_render_finished_games(match))
        if name == f"df_mhs_1_{match.id}":
            return _render_current_game(match)
    return ""


def render_html_response(request, matches, page_size):
    rows = []
    for heading, group in group_matches(
        [] if request.get_parameter("d") else matches, _render_heading
    ):
        rows += [
            f"<h4>{escape(heading)} <a href='/table/'>Draw</a></h4>",
            *map(_render_html_row, group),
        ]
    return f"<html><body><div id='score-data'>{''.join(rows)}</div></body></html>"


def _encode_records(records):
    return "".join(
        "".join(f"{key}÷{value}¬" for key, value in record.items()) + "~" for record in records
    )


def _render_heading(match):
    gender = "MEN" if match.tour is Tour.ATP else "WOMEN"
    is_minor = match.level in (Level.CHALLENGER, Level.ITF)
    category = f"{match.level.upper()} {gender}" if is_minor else match.tour.upper()
    discipline = "DOUBLES" if match.doubles else "SINGLES"
    return f"{category} - {discipline}: {match.tournament} (World), {match.surface}"


def _abbreviate_name(name):
    first, _, last = name.partition(" ")
    return f"{last} {first[0]}."


def _render_players(match):
    record = {"AA": match.id}
    for index, (name_key, id_key, slug_key) in enumerate((("AE", "PX", "WU"), ("AF", "PY", "WV"))):
        first, _, last = match.names[index].partition(" ")
        record[name_key], record[id_key] = (
            _abbreviate_name(match.names[index]),
            match.player_ids[index],
        )
        record[slug_key] = f"{last} {first}".lower().replace(" ", "-")
    return record


def _render_state(match):
    phase, stage, _ = _PHASE_STAGE_AND_LABEL_BY_STATUS[match.status]
    record = {"AA": match.id, "AD": int(match.starts_at.timestamp()), "AB": phase, "AC": stage}
    for keys, games in zip(_SET_KEYS, match.sets, strict=False):
        record |= dict(zip(keys, games, strict=True))
    if match.sets:
        record["AG"], record["AH"] = match.score.sets_won
    if match.point_labels:
        record["WA"], record["WB"] = (label.replace("AD", "A") for label in match.point_labels)
    sides = {"WC": match.server, "AS": match.winner}
    return record | {key: side for key, side in sides.items() if side}


def _get_game_key(score):
    return score.sets, score.games


def _iterate_games(match):
    """Yield the points of each game, and whether that game is over."""
    for game, points in groupby(match.history, lambda point: _get_game_key(point.before)):
        yield list(points), game != _get_game_key(match.score)


def _render_point_labels(score, match):
    return [label.replace("AD", "A") for label in format_points(score, match.format)]


def _render_finished_games(match):
    records = []
    for points in (points for points, is_over in _iterate_games(match) if is_over):
        first, winner = points[0], points[-1].winner
        if first.before.games == (0, 0):
            records.append({"HA": f"Set {len(first.before.sets) + 1}", "HB": "Point by point"})
        games = dict(zip(("HC", "HE"), increment_count(first.before.games, winner), strict=True))
        if not is_in_tiebreak(first.before, match.format):
            scores = ", ".join(
                ":".join(_render_point_labels(point.before, match)) for point in points[1:]
            )
            records.append(games | {"HG": first.server, "HK": winner, "HL": scores})
            continue
        counts = [increment_count(point.before.points, point.winner) for point in points]
        records += [games | {"HD": counts[-1][0], "HF": counts[-1][1], "HK": winner}, {"HB": "TB"}]
        records += [
            {"HC": count1, "HE": count2, "HG": point.server, "HK": point.winner}
            for (count1, count2), point in zip(counts, points, strict=True)
        ]
    return records


def _render_current_game(match):
    if not match.point_labels:
        return ""
    points = next((points for points, is_over in _iterate_games(match) if not is_over), [])
    blocks = [
        f"TS÷SC¬PT÷PT¬PV÷{side}¬PT÷VA¬PV÷{label}¬TE÷SC¬"
        for score in [*(point.before for point in points[1:]), match.score]
        for side, label in enumerate(_render_point_labels(score, match), 1)
    ]
    return f"TS÷GR¬TS÷RWP¬{''.join(blocks)}TE÷RWP¬TE÷GR¬A1÷0¬~"


def _render_html_row(match):
    ball = "<img class='tennis-serve' src='ball.png'>"
    home, away = (
        f"{escape(_abbreviate_name(name))} (Wrl){ball * (match.server == side)}"
        for side, name in enumerate(match.names, 1)
    )
    css_class = {Status.SCHEDULED: "sched", Status.LIVE: "live"}.get(match.status, "fin")
    sets_won = "{}:{}".format(*match.score.sets_won) if match.sets else "-:-"
    games = (
        f" ({','.join(f'{count1}:{count2}' for count1, count2 in match.sets)})"
        if match.sets
        else ""
    )
    link = f"<a href='/match/{match.id}/' class='{css_class}'>{sets_won}</a>"
    stage = _PHASE_STAGE_AND_LABEL_BY_STATUS[match.status][2]
    return f"<span>{stage}</span>{home} - {away} {link}{games}<br/>"
