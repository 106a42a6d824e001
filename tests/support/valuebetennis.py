"""Renders results in Valuebetennis's layout, with its reported faults, and serves the files."""

import csv
import hashlib
import io
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from models.domain.results import Outcome
from models.tennis.types import Level, Surface
from tests.support.feeds.server import FakeResponse, FeedServer

HEADER = (
    "match_id;date;tournoi;tournoi_id;categorie;genre;surface;tour;joueur1;joueur1_id;joueur2;"
    "joueur2_id;cote1_ouverture;cote2_ouverture;cote1_cloture;cote2_cloture;vainqueur_id;score;"
    "duree_min"
)
GAPS = (
    (date(2024, 1, 23), date(2024, 3, 9)),
    (date(2024, 10, 11), date(2024, 10, 23)),
    (date(2026, 5, 7), date(2026, 5, 25)),
)
REPORTED_SPELLINGS = {
    "Coco Gauff": "Cori Gauff",
    "Taylor Fritz": "Taylor Harry Fritz",
    "Paula Badosa": "Paula Badosa Gibert",
    "J.J. Wolf": "Jeff Wolf",
    "J J Wolf": "Jeff Wolf",
    "Sasi Kumar Mukund": "Mukund Sasikumar",
    "Sasikumar Mukund": "Mukund Sasikumar",
    "Lesia Tsurenko": "Lesya Tsurenko",
    "Daniel Merida": "Daniel Merida Aguilar",
}
RESPELLED_SHARE = 0.06
SECOND_ID_SHARE = 0.004
FAULTY_ROW_SHARE = 0.002
PLACEHOLDER_SHARE = 0.005

_CATEGORY_BY_LEVEL = {
    Level.SLAM: "Grand Chelem",
    Level.MASTERS: "Masters",
    Level.CHALLENGER: "Challenger",
    Level.ITF: "ITF",
    Level.TEAM: "Coupe Davis / BJK Cup",
    Level.EXHIBITION: "",
    Level.OLYMPICS: "",
}
_SURFACE_NAMES = {Surface.HARD: "dur", Surface.CLAY: "terre battue", Surface.GRASS: "gazon"}
_NUMBERED_ROUNDS = ("R128", "R64", "R32", "R16")
_NUMBER_BY_ROUND = {"Q1": 1, "Q2": 2, "Q3": 3, "Q4": 3, "RR": 8, "QF": 9, "SF": 10, "F": 12}
_RESPELLINGS = (
    lambda given, surname: f"{given} Andrea {surname}",
    lambda given, surname: f"{given} {surname} Quintela",
    lambda given, surname: f"{surname} {given}",
    lambda given, surname: f"{given.replace('i', 'y')} {surname.replace('v', 'w')}",
    lambda given, surname: f"{given} {surname.split()[0]}",
    lambda _given, surname: f"Kit {surname}",
)


def build_feed_row(winner, loser, day, **overrides):
    """Return the cells of one row by column name. A player is a pair of an id and a name."""
    return {
        "match_id": f"{day:%j}{winner[0]}{loser[0]}",
        "date": f"{day} 11:00:00",
        "tournoi": "Eastport Open - Eastport",
        "tournoi_id": f"{day:%y%W}",
        "categorie": "ITF",
        "genre": "atp",
        "surface": "dur",
        "tour": 4,
        "joueur1_id": winner[0],
        "joueur1": winner[1],
        "joueur2_id": loser[0],
        "joueur2": loser[1],
        "vainqueur_id": winner[0],
        "score": "6-4 6-4",
    } | overrides


def format_feed(rows):
    output = io.StringIO()
    csv.DictWriter(output, HEADER.split(";"), delimiter=";", lineterminator="\n").writerows(rows)
    text = re.sub(r"(?<=;)[^;\n]* [^;\n]*", r'"\g<0>"', output.getvalue())
    return f"\ufeff{HEADER}\n{text}"


@dataclass
class RenderedFeed:
    rows: list = field(default_factory=list)
    source_results: list = field(default_factory=list)
    """The result that each of `rows` renders; None for a faulty row."""

    def format_seasons(self):
        """Return each season's text, by year."""
        rows_by_season = defaultdict(list)
        for row in sorted(self.rows, key=lambda row: row["date"]):
            rows_by_season[int(row["date"][:4])].append(row)
        return {season: format_feed(rows) for season, rows in rows_by_season.items()}


def render_feed(history, *, gaps=GAPS, seed=1):
    """Render `history`, which maps each tour to its results and its players by id.

    The odds are fictional, but each match has a distinct opening price.
    """
    rng, feed = Random(seed), RenderedFeed()
    event_numbers = {}
    for tour, (results, players) in history.items():
        first_rounds = defaultdict(lambda: len(_NUMBERED_ROUNDS))
        for result in results:
            if result.round in _NUMBERED_ROUNDS:
                index = _NUMBERED_ROUNDS.index(result.round)
                first_rounds[result.event_id] = min(first_rounds[result.event_id], index)
        for result in results:
            number, day = _schedule_match(result, first_rounds[result.event_id])
            if any(first <= day <= last for first, last in gaps):
                continue
            is_team = result.level is Level.TEAM
            event_key = (tour, day.year) if is_team else result.event_id
            row = build_feed_row(
                _render_player(players[result.winner_id], day, seed),
                _render_player(players[result.loser_id], day, seed),
                day,
                match_id=len(feed.rows),
                tournoi="Team Cup"
                if is_team
                else f"{result.tournament} Open - {result.tournament}",
                tournoi_id=event_numbers.setdefault(event_key, len(event_numbers) + 1),
                categorie=_CATEGORY_BY_LEVEL.get(result.level, "Main tour"),
                genre=tour.value,
                surface=_SURFACE_NAMES.get(result.surface, "") + " intérieur" * bool(result.indoor),
                tour=rng.randint(13, 17) if is_team else number,
                score=_render_score(result),
                duree_min=result.minutes,
            )
            if result.level is not Level.ITF:
                row |= _render_odds(rng, row["match_id"])
            elif rng.random() < 0.4:
                row["date"] = f"{day} 00:00:00"
            row = _swap_players(row) if rng.random() < 0.5 else row
            row["score"] = row["score"][:20]
            _append_with_faults(feed, row, result, rng)
    return feed


def _schedule_match(result, first_round_index):
    """Return the feed's number of the round, and a plausible day of play."""
    number = _NUMBER_BY_ROUND.get(result.round, "")
    index = {"QF": 4, "SF": 5, "BR": 6, "F": 6}.get(result.round, first_round_index)
    if result.round in _NUMBERED_ROUNDS:
        index = _NUMBERED_ROUNDS.index(result.round)
        number = 4 + index - first_round_index
    days = (index - first_round_index) * (2 if first_round_index == 0 else 1) + 1
    if result.round.startswith("Q") and result.round != "QF":
        days = number - (7 if result.level is Level.SLAM else 3)
    is_dated_by_match = result.date > result.event_start
    return number, result.date if is_dated_by_match else result.event_start + timedelta(days)


def _render_player(player, day, seed):
    digest = hashlib.sha256(f"{seed} {player.id}".encode()).digest()
    code, share = int.from_bytes(digest[:4]), int.from_bytes(digest[4:6]) / 2**16
    given_name, _, surname = player.name.partition(" ")
    name = player.name
    if share < RESPELLED_SHARE and surname:
        name = _RESPELLINGS[digest[6] % len(_RESPELLINGS)](given_name, surname)
    has_second_id = share > 1 - SECOND_ID_SHARE and day.month > 6
    return code + has_second_id, REPORTED_SPELLINGS.get(player.name, name)


def _render_score(result):
    if result.outcome is Outcome.WALKOVER:
        return ""
    return re.sub(r" ?(RET|DEF)|[\[\]]", "", result.score)


def _render_odds(rng, match_id):
    """The last digits of the winner's odds are `match_id`, which makes them distinct."""
    cells = {}
    for suffix in "ouverture", "cloture":
        probability = rng.uniform(0.25, 0.9)
        cells[f"cote1_{suffix}"] = f"{0.97 / probability:.3f}{match_id:06}"
        cells[f"cote2_{suffix}"] = f"{0.97 / (1 - probability):.3f}"
    return cells


def _swap_players(row):
    swapped = {re.sub("[12]", lambda n: str(3 - int(n[0])), key): v for key, v in row.items()}
    return swapped | {"score": re.sub(r"(\d+)-(\d+)", r"\2-\1", row["score"])}


def _append_with_faults(feed, row, result, rng):
    rows = [(row, result)]
    fault = rng.random()
    if fault < FAULTY_ROW_SHARE / 2:
        rows = [(row | {"vainqueur_id": 1}, None)]
    elif fault < FAULTY_ROW_SHARE:
        pairs = {f"joueur{side}": f"{row[f'joueur{side}']}/Kit Partner" for side in (1, 2)}
        rows.append((row | pairs, None))
    elif fault < FAULTY_ROW_SHARE + PLACEHOLDER_SHARE:
        placeholder = {key: "" for key in row if key.startswith("cote")}
        placeholder |= {
            "date": f"{row['date'][:10]} 00:00:00",
            "score": rng.choice(("", row["score"])),
        }
        rows.insert(0, (row | placeholder | {"match_id": f"9{row['match_id']:08}"}, None))
    for rendered_row, source_result in rows:
        feed.rows.append(rendered_row)
        feed.source_results.append(source_result)


class FakeFeedSite(FeedServer):
    """Serves `text_by_season`. A value may also be a FakeResponse."""

    def __init__(self, text_by_season):
        super().__init__("espn")
        self.text_by_season = text_by_season

    def handle_request(self, request):
        self.requests.append(request)
        season = re.fullmatch(r"/datasets/valuebetennis-matchs-(\d+)\.csv", request.path)
        text = self.text_by_season.get(season and int(season[1]), FakeResponse(status=404))
        if isinstance(text, FakeResponse):
            return text
        etag = f'"{hashlib.sha256(text.encode()).hexdigest()[:20]}"'
        if request.headers.get("if-none-match") == etag:
            return FakeResponse(status=304)
        return FakeResponse(text.encode(), headers={"ETag": etag})
