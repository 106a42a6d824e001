"""Build results files of fictional players in both publishers' layouts, and import them."""

import csv
import io
from datetime import UTC, date, datetime, timedelta
from itertools import combinations, islice
from typing import NamedTuple

from app.jobs.import_files import import_paths
from app.results.cleaning.steps import clean_results
from app.results.reader import load_players, load_results
from app.storage.schema import load_metadata
from models.tennis.types import Tour
from scrapers.files.results import parse_results
from scrapers.files.table import TENNISMYLIFE_HEADER, parse_table

NOW = datetime(2026, 10, 12, tzinfo=UTC)
MONDAY = date(2025, 3, 3)
JUNE = date(2025, 6, 2)
TENNISMYLIFE_COLUMNS = TENNISMYLIFE_HEADER.strip().split(",")
SACKMANN_COLUMNS = sorted(
    (name for name in TENNISMYLIFE_COLUMNS if name != "indoor"), key=lambda name: "rank" in name
)
SERVE_COUNTS = {
    "w_svpt": 60,
    "w_1stIn": 40,
    "w_1stWon": 30,
    "w_2ndWon": 12,
    "l_svpt": 64,
    "l_1stIn": 38,
    "l_1stWon": 25,
    "l_2ndWon": 11,
}


class FakePlayer(NamedTuple):
    id: str
    name: str
    birth_date: date | None
    ioc: str = "EST"
    rank: int = 100


ARVO = FakePlayer("Q001", "Arvo Quillow", date(1995, 1, 10), rank=11)
BRUNO = FakePlayer("Z002", "Bruno Zarnet", date(1997, 5, 20), "FRA", 22)
CYRIL = FakePlayer("O003", "Cyril Oxbard", date(1999, 9, 30), "CZE", 33)
DARIO = FakePlayer("Y004", "Darío Yarrini", date(2001, 2, 14), "ITA", 44)
EMIL = FakePlayer("V005", "Emil Vextrabay", date(2003, 7, 7), "SWE", 55)
FABIAN = FakePlayer("M006", "Fabian Mombrel", date(1993, 11, 2), "GER", 66)
ATP_PLAYERS = (ARVO, BRUNO, CYRIL, DARIO, EMIL, FABIAN)
GRETA = FakePlayer("290001", "Greta Ulfanek", date(2000, 4, 4))
HANNA = FakePlayer("290002", "Hanna Wendlow", date(2002, 6, 6), "POL")


def build_row(winner=ARVO, loser=BRUNO, match_date=MONDAY, **overrides):
    """Return the cells of one result by column name. The event id is derived from the date."""
    player_cells = {
        f"{side}_{column}": value
        for side, player in (("winner", winner), ("loser", loser))
        for column, value in {
            **player._asdict(),
            "age": player.birth_date and round((match_date - player.birth_date).days / 365.25, 3),
        }.items()
    }
    return {
        **player_cells,
        "tourney_id": f"{match_date:%Y-9%j}",
        "tourney_name": "Northport",
        "tourney_level": "250",
        "tourney_date": f"{match_date:%Y%m%d}",
        "surface": "Clay",
        "indoor": "O",
        "score": "6-4 6-4",
        "round": "R32",
        "best_of": 3,
        **overrides,
    }


def build_weekly_rows(count, start_date=MONDAY):
    """Return one win of ARVO over BRUNO per week."""
    return [build_row(match_date=start_date + timedelta(weeks=week)) for week in range(count)]


def build_round_robin(count=6, match_date=MONDAY, **overrides):
    """Return `count` matches of one event, each with a distinct pair and score."""
    return [
        build_row(*pair, match_date, round="RR", score=f"6-{index % 5} 6-{index // 5}") | overrides
        for index, pair in enumerate(islice(combinations(ATP_PLAYERS, 2), count))
    ]


def format_csv(rows, columns=TENNISMYLIFE_COLUMNS):
    output = io.StringIO()
    writer = csv.DictWriter(output, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def write_results_file(path, rows, columns=TENNISMYLIFE_COLUMNS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_csv(rows, columns), encoding="utf-8")
    return path


def parse_csv(text):
    return parse_results(parse_table("results.csv", text.encode()))


def clean_rows(*rows_per_file, sackmann_rows=(), tour=Tour.ATP, **options):
    """Run `clean_results` on one TennisMyLife file per argument, and an optional Sackmann file."""
    texts = list(map(format_csv, rows_per_file))
    if sackmann_rows:
        texts.append(format_csv(sackmann_rows, SACKMANN_COLUMNS))
    return clean_results(tour, list(map(parse_csv, texts)), **options)


def import_valid_paths(database, *paths, now=NOW, tour=None):
    """Import `paths`, assert that no file was rejected, and return the report."""
    report = import_paths(database, paths, now, tour)
    assert report.file_errors == {}
    return report


def load_stored_results(database, tour=Tour.ATP):
    with database.read() as connection:
        return load_results(connection, tour)


def load_stored_players(database):
    with database.read() as connection:
        return load_players(connection)


def dump_tables(database):
    """Return the set of rows of every table, by table name."""
    with database.read() as connection:
        return {
            name: set(connection.execute(table.select()))
            for name, table in load_metadata().tables.items()
        }
