import csv
import io
import re
import shutil
from collections import Counter, defaultdict
from datetime import date, timedelta
from operator import itemgetter
from random import Random

import pytest

from app.ratings.store import rebuild_ratings
from app.storage.schema import open_database
from models.parameters.store import ParameterStore
from models.tennis.types import Tour
from tests.support.api import get_json
from tests.support.results_files import (
    ARVO,
    BRUNO,
    CYRIL,
    SERVE_COUNTS,
    build_row,
    import_valid_paths,
    write_results_file,
)
from tests.support.server import create_test_client

ARVO_ID, BRUNO_ID = "atp-arvo-quillow", "atp-bruno-zarnet"
GAME_COUNTS = {"w_SvGms": 10, "w_bpSaved": 2, "w_bpFaced": 3}
GAME_COUNTS |= {"l_SvGms": 10, "l_bpSaved": 4, "l_bpFaced": 7}
START = date(2026, 8, 10)
SAMPLE_SIZE = 50
FILE_PATTERN_BY_TOUR = {Tour.WTA: "sackmann_wta/*.csv", Tour.ATP: "tennismylife/**/*.csv"}
# One file has its first rows in the middle of its header.
SPLICED_HEADER = re.compile(r"(winner_name,win)(5-339.*?Ben)(ner_hand.*?\n202)", re.DOTALL)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("statistics")
    cells_by_week = [
        SERVE_COUNTS | GAME_COUNTS | {"w_ace": 6, "w_df": 0},
        # 38 service games are impossible in a match of 20 games.
        SERVE_COUNTS
        | GAME_COUNTS
        | {"w_SvGms": 28, "winner": BRUNO, "loser": ARVO, "surface": "Hard"},
        {},
        {"score": "W/O"},
        {"loser": CYRIL, "score": "6-1 RET"},
    ]
    rows = [
        build_row(match_date=START + timedelta(weeks=week), **cells)
        for week, cells in enumerate(cells_by_week)
    ]
    url = f"sqlite:///{directory / 'netcord.db'}"
    with open_database(url) as database:
        import_valid_paths(database, write_results_file(directory / "2026.csv", rows))
        rebuild_ratings(database, ParameterStore())
    with create_test_client(url) as client:
        yield client


def test_shares_cover_only_matches_with_their_counts(client):
    statistics = get_json(client, f"players/{ARVO_ID}/statistics")
    assert (statistics["wins"], statistics["losses"]) == (3, 1)
    assert statistics["serve_points_won"] == (42 + 36) / (60 + 64)
    assert statistics["return_points_won"] == (28 + 18) / (64 + 60)
    assert (statistics["hold_rate"], statistics["break_rate"]) == (0.9, 0.3)
    assert (statistics["ace_rate"], statistics["double_fault_rate"]) == (0.1, 0)
    assert statistics["samples"]["ace_rate"] == {"matches": 1, "count": 6, "total": 60}
    assert statistics["tour_average"]["hold_rate"] == pytest.approx(0.8)
    by_surface = {"hard": [0, 1], "clay": [3, 0], "grass": [0, 0]}
    assert statistics["seasons"] == [{"season": 2026, "record": [3, 1], "by_surface": by_surface}]


@pytest.mark.parametrize(
    ("query", "expected"),
    [({"surface": "Hard"}, 36 / 64), ({"until": START}, 0.7), ({"since": "2026-08-20"}, None)],
)
def test_filter_selects_matches_of_share(client, query, expected):
    statistics = get_json(client, f"players/{ARVO_ID}/statistics", **query)
    assert statistics["serve_points_won"] == expected


def test_head_to_head_excludes_walkover_and_gives_predicted_price(client):
    names = {"player1": "Zarnet", "player2": ARVO_ID}
    comparison = get_json(client, "head-to-head", **names)
    assert comparison["wins"] == [1, 2]
    assert [meeting["winner_id"] for meeting in comparison["meetings"]] == [
        ARVO_ID,
        BRUNO_ID,
        ARVO_ID,
    ]
    assert comparison["wins_by_surface"]["clay"] == [0, 2]
    prediction = get_json(client, "predict", surface="clay", **names)
    assert comparison["probabilities"]["clay"] == pytest.approx(prediction["probability"])


@pytest.mark.parametrize(
    ("path", "status", "field"),
    [
        (f"players/{ARVO_ID}/statistics?since=2026-02-01&until=2026-01-01", 422, "since"),
        ("players/atp-nobody/statistics", 404, None),
        ("head-to-head?player1=Quillow&player2=Quillow", 422, "player2"),
        ("head-to-head?player1=Nobody+Known&player2=Quillow", 422, "player1"),
    ],
)
def test_invalid_request_names_field(client, path, status, field):
    assert get_json(client, path, status)["field"] == field


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/head-to-head", "Choose two players"),
        (f"/head-to-head?player1={ARVO_ID}", 'value="Arvo Quillow"'),
        ("/head-to-head?player1=Quillow&player2=Zarnet&period=meetings", "124 points"),
        ("/head-to-head?player1=Sinner&player2=Alcaraz", "netcord update"),
        ("/head-to-head?player1=Quillow&player2=Swiatek", "different tours"),
        (f"/players/{ARVO_ID}?period=2026&surface=hard", "56.2%"),
        (f"/players/{ARVO_ID}?offset=2", 'rel="prev"'),
    ],
)
def test_page_shows_statistics_or_says_what_to_do(client, path, expected):
    assert expected in client.get(path).raise_for_status().text


def read_matches_by_name(paths):
    """Return each player's played matches as (row, column prefix), without using Netcord's code."""
    rows_by_key, matches = {}, defaultdict(list)
    for path in paths:
        text = SPLICED_HEADER.sub(r"\1\3\2", path.read_text(encoding="utf-8-sig"))
        rows = csv.DictReader(io.StringIO(text), restval="")
        for row in rows if "score" in rows.fieldnames else ():
            key = itemgetter("tourney_id", "round", "winner_name", "loser_name", "score")(row)
            if key not in rows_by_key or not has_possible_counts(rows_by_key[key]):
                rows_by_key[key] = row
    for row in rows_by_key.values():
        if row["score"].strip() not in ("W/O", "DEF"):
            matches[row["winner_name"]].append((row, "w"))
            matches[row["loser_name"]].append((row, "l"))
    return matches


def read_counts(row):
    return {key: int(text) for key, text in row.items() if key[1] == "_" and text.isdigit()}


def has_possible_counts(row):
    counts, score = read_counts(row), row["score"]
    if not (counts.get("w_svpt") and counts.get("l_svpt")):
        return False
    game_count = sum(int(a) + int(b) for a, b in re.findall(r"(\d+)-(\d+)", score))
    point_count = counts["w_svpt"] + counts["l_svpt"]
    is_completed = score[-1:] in "0123456789)"
    return all(
        counts[f"{side}_1stWon"] <= counts[f"{side}_1stIn"]
        and counts[f"{side}_2ndWon"] <= counts[f"{side}_svpt"] - counts[f"{side}_1stIn"]
        for side in "wl"
    ) and (not is_completed or 4 * game_count <= point_count <= 14 * game_count)


def has_possible_serve_games(row):
    counts, sets = read_counts(row), re.findall(r"(\d+)-(\d+)", row["score"])
    games = counts.get("w_SvGms"), counts.get("l_SvGms")
    game_count = sum(int(a) + int(b) for a, b in sets)
    is_checkable = all(games) and row["score"][-1:] in "0123456789)"
    return not is_checkable or abs(sum(games) - game_count) <= len(sets)


def sum_counts(matches):
    """Return the numerator and denominator of each share, keyed by (share, index)."""
    totals = Counter()

    def add_fraction(name, count, total):
        totals.update({(name, "count"): count, (name, "total"): total})

    for row, own in matches:
        counts = read_counts(row)
        if not has_possible_counts(row):
            continue
        for side in "wl":
            points, games = counts[f"{side}_svpt"], counts.get(f"{side}_SvGms")
            won = counts[f"{side}_1stWon"] + counts[f"{side}_2ndWon"]
            if side == own:
                add_fraction("serve_points_won", won, points)
                for name, key in ("ace_rate", f"{side}_ace"), ("double_fault_rate", f"{side}_df"):
                    if key in counts:
                        add_fraction(name, counts[key], points)
            else:
                add_fraction("return_points_won", points - won, points)
            if games and f"{side}_bpFaced" in counts and has_possible_serve_games(row):
                breaks = counts[f"{side}_bpFaced"] - counts[f"{side}_bpSaved"]
                if breaks > games:
                    continue
                if side == own:
                    add_fraction("hold_rate", games - breaks, games)
                else:
                    add_fraction("break_rate", breaks, games)
    return +totals


def assert_sample_equals_file_sums(client, tour, results_directory):
    paths = sorted(results_directory.glob(FILE_PATTERN_BY_TOUR[tour]))
    matches_by_name = read_matches_by_name(paths)
    rng = Random(18)
    names = [name for name, rows in matches_by_name.items() if len(rows) > 40]
    for name in rng.sample(names, SAMPLE_SIZE):
        matches = matches_by_name[name]
        row, own = rng.choice(matches)
        opponent = row["loser_name" if own == "w" else "winner_name"]
        comparison = get_json(
            client, "head-to-head", player1=name, player2=opponent, tour=tour.value
        )
        meetings = [item for item in matches if opponent in item[0].values()]
        career = get_json(client, f"players/{comparison['players'][0]['id']}/statistics")
        for statistics, rows in (career, matches), (comparison["statistics"][0], meetings):
            sides = [side for _, side in rows]
            assert [statistics["wins"], statistics["losses"]] == list(map(sides.count, "wl")), name
            assert sum_counts(rows) == {
                (share, key): sample[key]
                for share, sample in statistics["samples"].items()
                for key in ("count", "total")
                if sample[key]
            }, name
            for share, sample in statistics["samples"].items():
                assert statistics[share] == (
                    sample["count"] / sample["total"] if sample["total"] else None
                )
        assert len(comparison["meetings"]) == sum(comparison["wins"]) == len(meetings)


@pytest.mark.slow
def test_random_players_and_pairs_equal_sums_over_reference_files(
    reference_directory, reference_database_url, tmp_path, is_full_run
):
    tours = list(Tour) if is_full_run else [Tour.WTA]
    copy = shutil.copy(reference_database_url.removeprefix("sqlite:///"), tmp_path)
    with open_database(f"sqlite:///{copy}") as database:
        rebuild_ratings(database, ParameterStore(), tours)
    with create_test_client(f"sqlite:///{copy}") as client:
        for tour in tours:
            assert_sample_equals_file_sums(client, tour, reference_directory / "data/results")
