import csv
import math
import re
from datetime import UTC, date, datetime, timedelta
from itertools import combinations
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from typer.testing import CliRunner

from app.backtest.summaries import read_summaries
from app.cli.main import cli
from app.jobs.import_files import import_paths
from app.storage.schema import open_database
from models.errors import InputError
from models.inplay.forecast import compute_opening_price, compute_opening_probability
from models.parameters.store import ParameterStore
from models.tennis.formats import get_default_format
from models.tennis.types import Phase
from tests.support.priors import prior_strategy

NAMES = ("Ann Ash", "Bea Brook", "Cora Cliff", "Dina Dale", "Eva Elm", "Fay Fern")
MARKUP_NAME = "=1+1 <img src=x onerror=alert(1)>"
LOVE_SET = "SSSS;RRRR;SSSS;RRRR;SSSS;RRRR"
FIRST_EVENT_DATE = date(2013, 10, 7)
EVENT_COUNT = 8


def generate_result_rows():
    """Yield a round robin every four weeks, the last five of them in 2014."""
    rng = Random(1)
    for number in range(EVENT_COUNT):
        match_date = FIRST_EVENT_DATE + timedelta(weeks=4 * number + (number > 2))
        event = (f"{match_date.year}-{number}", MARKUP_NAME if number == 4 else f"Town{number}")
        for index, pair in enumerate(combinations(NAMES, 2)):
            winner, loser = pair if index == 0 or rng.random() < 0.75 else pair[::-1]
            # Events with the same scores would be merged as duplicates.
            default_score = f"6-{rng.randrange(5)} 6-{rng.randrange(5)}"
            score = {0: "6-0 6-0", 1: "W/O", 2: "6-3 2-1 RET"}.get(index, default_score)
            yield (
                *event,
                ("Hard", "Clay")[number % 2],
                "I",
                match_date,
                winner,
                loser,
                score,
                3,
                "RR",
            )


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    input_directory = tmp_path_factory.mktemp("backtest")
    header = "tourney_id,tourney_name,surface,tourney_level,tourney_date,"
    header += "winner_name,loser_name,score,best_of,round"
    with (input_directory / "wta_matches.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *generate_result_rows()])
    (input_directory / "odds.csv").write_text(
        "date,player1,player2,odds1,odds2\n2014-01-07,Brook,Ash,4,1.3333333\n"
    )
    (input_directory / "points.csv").write_text(
        "date,tour,server1,server2,winner,pbp\n"
        + "".join(
            f"{match_date},WTA,Ann Ash,{opponent},1,{opening}{LOVE_SET}.{LOVE_SET}\n"
            for match_date, opponent, opening in (
                ("08 Oct 13", "Bea Brook", "R"),
                ("07 Jan 14", "Zoe Nobody", ""),
                ("07 Jan 14", "Bea Brook", ""),
                ("20 Aug 14", "Bea Brook", "RR"),
            )
        )
    )
    with open_database(f"sqlite:///{input_directory / 'netcord.db'}") as database:
        files = [input_directory / "wta_matches.csv", input_directory / "odds.csv"]
        assert not import_paths(database, files, datetime.now(UTC)).file_errors
    return input_directory


@pytest.fixture
def run_backtest(input_directory, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETCORD_DATABASE_URL", f"sqlite:///{input_directory / 'netcord.db'}")

    def run_backtest(command_line):
        arguments = [
            argument.replace("POINTS", str(input_directory / "points.csv"))
            for argument in command_line.split()
        ]
        return CliRunner().invoke(cli, ["backtest", *arguments], catch_exceptions=False).output

    return run_backtest


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def parse_excluded_count(output, reason):
    return int(re.search(rf"^{reason}.* (\d+)$", output, re.MULTILINE)[1])


def test_csv_lists_played_matches_and_table_scores_completed_matches(run_backtest, tmp_path):
    output = run_backtest("--tour wta --from 2013-01-01 --to 2014-12-31 --out all.csv")
    rows = read_csv_rows(tmp_path / "all.csv")
    assert ",".join(rows[0]) == (
        "date,tournament,level,round,best_of,outcome,winner,loser,probability,"
        "score,surface,winner_id,loser_id,expected_games,straight_sets_probability"
    )
    assert len(rows) == 5 * 14
    assert rows[0]["date"] == "2014-01-06"
    assert f"'{MARKUP_NAME}" in {row["tournament"] for row in rows}
    losses = [-math.log(float(row["probability"])) for row in rows if row["outcome"] == "completed"]
    assert re.search(rf"^netcord +65 +{sum(losses) / 65:.4f} \(", output, re.MULTILINE)
    assert parse_excluded_count(output, "no parameters") == 3 * 14
    assert parse_excluded_count(output, "a walkover") == EVENT_COUNT
    assert parse_excluded_count(output, "a retirement, which") == 5
    assert all(f"clay: {model}" in output for model in ("netcord", "elo", "beta"))


def test_length_table_agrees_with_csv_columns(run_backtest, tmp_path):
    output = run_backtest("--tour wta --from 2014-01-01 --out all.csv")
    rows = [row for row in read_csv_rows(tmp_path / "all.csv") if row["outcome"] == "completed"]
    first = [rows[0][name] for name in ("score", "surface", "winner_id", "loser_id")]
    assert first == ["6-0 6-0", "clay", "wta-ann-ash", "wta-bea-brook"]
    predicted = fmean(float(row["expected_games"]) for row in rows)
    observed = fmean(sum(map(int, re.findall(r"\d", row["score"]))) for row in rows)
    assert re.search(rf"best of 3: mean games +65 +{predicted:.2f} +{observed:.2f} ", output)
    predicted = fmean(float(row["straight_sets_probability"]) for row in rows)
    assert re.search(rf"best of 3: straight sets +65 +{predicted:.1%} +100.0% .* no", output)


def test_forecast_is_independent_of_period_and_other_models(run_backtest, tmp_path):
    run_backtest("--tour wta --model elo --model beta --out all.csv")
    run_backtest("--tour WTA --model elo --from 2014-02-03 --to 2014-02-03 --out one.csv")
    run_backtest("--tour wta --out default.csv")
    all_rows, one_day_rows = (
        read_csv_rows(tmp_path / "all.csv"),
        read_csv_rows(tmp_path / "one.csv"),
    )
    assert one_day_rows == all_rows[14:28]
    assert all_rows != read_csv_rows(tmp_path / "default.csv")


def test_imported_odds_in_period_add_market_row(run_backtest):
    assert re.search(rf"^market +{-math.log(0.75):.4f}", run_backtest("--tour wta"), re.MULTILINE)
    assert "market" not in run_backtest("--tour wta --from 2014-03-01")


def test_points_file_prices_every_point_and_counts_excluded_rows(run_backtest, tmp_path):
    output = run_backtest("--points POINTS --out points.csv")
    rows = read_csv_rows(tmp_path / "points.csv")
    assert list(rows[0]) == ["row", "point", "probability"]
    assert [(row["row"], int(row["point"])) for row in rows] == [("3", n) for n in range(1, 49)]
    prices = [float(row["probability"]) for row in rows]
    assert prices == sorted(prices)
    assert re.search(r"(?s)Calibration by set of netcord.*\nset 2 +1 +too few", output)
    for reason in ("no parameters", "a name matches no player", "the players have no result"):
        assert parse_excluded_count(output, reason) == 1


def test_games_only_prices_the_first_point_of_each_game(run_backtest, tmp_path):
    run_backtest("--points POINTS --games-only --out games.csv")
    run_backtest("--points POINTS --games-only --no-server --out no_server.csv")
    known, unknown = (read_csv_rows(tmp_path / name) for name in ("games.csv", "no_server.csv"))
    for rows in (known, unknown):
        assert [int(row["point"]) for row in rows] == list(range(1, 49, 4))
    # After one game, player 1 has held, or may also have broken.
    assert float(unknown[1]["probability"]) > float(known[1]["probability"])


def test_html_report_has_charts_and_no_external_reference(run_backtest, tmp_path):
    run_backtest("--tour wta --report report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("Plotly.newPlot(") >= 2
    markup = re.sub(r"(?s)(<script[^>]*>).*?</script>", r"\1", page)
    assert "By surface" in markup
    assert not re.search(r"src=|https?:", markup)


def test_summary_option_replaces_only_same_phase_and_tour(run_backtest, tmp_path):
    for command_line in ("--tour wta", "--points POINTS", "--tour wta --from 2014-03-01"):
        run_backtest(f"{command_line} --summary figures.json")
    summaries = read_summaries(tmp_path / "figures.json")
    assert [(summary.phase, summary.models["elo"].matches) for summary in summaries] == [
        (Phase.PRE_MATCH, 39),
        (Phase.IN_PLAY, 1),
    ]


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "give --tour"),
        ("--tour atp", "no ATP results"),
        ("--tour wta --games-only", "needs --points"),
        ("--tour wta --from 2015-01-01 --to 2014-01-01", "is after"),
        ("--tour wta --to 2013-12-31", "42: no parameters"),
        ("--tour wta --from 2030-01-01", "none was played"),
        ("--tour wta --best-of 5", "not selected"),
        ("--tour wta --best-of 4", "3 or 5"),
        ("--tour wta --without team,futures", "unknown level 'futures'"),
        ("--tour wta --out nowhere/a.csv", "directory nowhere does not exist"),
        ("--points POINTS --out POINTS", "must be distinct"),
        ("--points POINTS --tour atp", "not selected"),
        ("--points absent.csv", "absent.csv"),
    ],
)
def test_invalid_options_raise_error_naming_cause(run_backtest, command_line, expected_message):
    with pytest.raises(InputError, match=expected_message):
        run_backtest(command_line)


@given(prior_strategy)
def test_backtest_opening_probability_equals_live_opening_price(prior):
    live = compute_opening_price(prior, get_default_format(3), ParameterStore()).probability
    assert compute_opening_probability(prior) == pytest.approx(live, abs=1e-6)
