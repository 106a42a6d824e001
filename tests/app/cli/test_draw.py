import csv
import json
from itertools import batched

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from models.errors import InputError
from tests.support.draws import ATP_NAMES


def run_command(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def draw_path(tmp_path):
    return tmp_path / "draw.txt"


def test_list_of_names_gives_json_and_csv_that_agree_with_predict(draw_path, tmp_path):
    draw_path.write_text("\n".join([*ATP_NAMES[:6], "Bye", "Alcaraz [2]"]))
    options = ("--surface", "clay", "--best-of", 5, "--json")
    forecast = json.loads(run_command("draw", draw_path, *options, "--out", tmp_path / "out.csv"))
    prediction = json.loads(run_command("predict", *ATP_NAMES[:2], *options))
    first, *_, last = forecast["players"]
    assert forecast["rounds"] == ["QF", "SF", "F", "W"]
    assert first["probabilities"][1] == pytest.approx(prediction["advance_probability"], abs=1e-9)
    assert (last["position"], last["id"], last["seed"]) == (8, "atp-carlos-alcaraz", 2)
    assert last["probabilities"][:2] == [1, 1]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [float(row["W"]) for row in rows] == [
        p["probabilities"][-1] for p in forecast["players"]
    ]


def test_results_in_file_are_facts_unless_ignored(draw_path):
    draw_path.write_text("player,rounds_won\nSinner,0\nAlcaraz,1")
    assert run_command("draw", draw_path).splitlines()[3].split()[1:] == [
        "Alcaraz",
        "2",
        "yes",
        "1.00",
    ]
    assert "yes" not in run_command("draw", draw_path, "--ignore-results")


@pytest.mark.parametrize(
    ("last_name", "message"),
    [
        ("Zzyzx Quux", "line 5: unknown ATP player 'Zzyzx Quux'"),
        ("Iga Swiatek", "line 5: unknown ATP player 'Iga Swiatek'"),
        ("Sinner J.", "line 5: 'Jannik Sinner' is already on line 1"),
    ],
)
def test_unknown_or_repeated_name_is_rejected_with_its_line(draw_path, last_name, message):
    draw_path.write_text("\n".join([*ATP_NAMES[:3], "", last_name]))
    with pytest.raises(InputError, match=message):
        run_command("draw", draw_path)


def test_slam_draws_resolve_and_name_their_champions(reference_directory, draw_path, is_full_run):
    header, *lines = (reference_directory / "data/draws/slam_draws.csv").read_text().splitlines()
    for draw_lines in list(batched(lines, 128, strict=True))[0 if is_full_run else -1 :]:
        draw_path.write_text("\n".join([header, *draw_lines]))
        players = json.loads(run_command("draw", draw_path, "--json"))["players"]
        assert all(player["id"] for player in players)
        expected = [int(line.rpartition(",")[2]) + 1 for line in draw_lines]
        assert [sum(player["probabilities"]) for player in players] == expected
