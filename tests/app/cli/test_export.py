import csv
import re
import sqlite3
from datetime import date

import pytest
from sqlalchemy import func, insert, select
from typer.testing import CliRunner

from app.cli.main import cli
from app.storage.database import Lock
from app.storage.tables.markets import ledger
from models.errors import InputError
from tests.support.reference import PROJECT_ROOT
from tests.support.results_files import ARVO, BRUNO, SERVE_COUNTS, build_row, write_results_file
from tests.support.seed_data import ALCARAZ_ID, SINNER_ID, post_quote
from tests.support.server import create_test_client, push_score
from tests.support.synthetic_tour import import_results_csv

GUIDE = (PROJECT_ROOT / "docs/export.md").read_text()


def run_export(database_url, *arguments):
    env = {"NETCORD_DATABASE_URL": database_url}
    arguments = ["export", *map(str, arguments)]
    return CliRunner().invoke(cli, arguments, env=env, catch_exceptions=False).stdout


def parse_rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_export_of_each_live_kind_equals_its_route_and_has_ids(database_url):
    with create_test_client(database_url, max_ratings_days=100_000) as client:
        match = push_score(client, status="scheduled", score=None, server=None)
        post_quote(client, match, 5, 1.2)
        push_score(client, score="0-0 15-0")
        with client.app.state.service.database.write(Lock.LIVE) as connection:
            entry = connection.execute(select(ledger)).one()._asdict()
            first_id = connection.scalar(select(func.max(ledger.c.id))) + 1
            connection.execute(insert(ledger), [entry | {"id": first_id + n} for n in range(500)])
        rows_by_kind = {
            kind: parse_rows(client.get(f"/api/v1/{path}").text)
            for kind, path in {
                "prices": f"matches/{match['id']}/history.csv",
                "quotes": f"matches/{match['id']}/quotes.csv",
                "ledger": "ledger.csv?origin=pushed",
            }.items()
        }
    assert len(rows_by_kind["ledger"]) == 501
    for kind, expected in rows_by_kind.items():
        assert parse_rows(run_export(database_url, kind)) == expected
        ids = {value for name, value in expected[0].items() if name.endswith("_id")}
        assert ids >= {match["id"], SINNER_ID, ALCARAZ_ID}
        assert parse_rows(run_export(database_url, kind, "--tour", "wta")) == []
    (row,) = parse_rows(run_export(database_url, "matches", "--since", "2020-01-01"))
    assert (row["match_id"], row["origin"], row["score"]) == (match["id"], "pushed", "0-0 15-0")
    assert parse_rows(run_export(database_url, "matches", "--until", "2020-01-01")) == []


def test_ratings_export_has_both_tours(sqlite_url):
    leaders = [
        row for row in parse_rows(run_export(sqlite_url, "ratings")) if row["position"] == "1"
    ]
    assert [(row["tour"], row["id"][:3]) for row in leaders] == [("atp", "atp"), ("wta", "wta")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ledger --surface clay", "--surface applies only"),
        ("ratings --since 2020-01-01", "--since does not apply"),
        ("results --since 2020-01-02 --until 2020-01-01", "is after --until"),
        ("results --out netcord.db", "must name a CSV file"),
        ("results --out .", "must name a CSV file"),
        ("results --out missing/results.csv", "cannot write"),
    ],
)
def test_invalid_option_is_an_error(sqlite_url, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run_export(sqlite_url, *arguments.split())


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_documented_examples_leave_out_missing_counts(
    database, database_url, tmp_path, monkeypatch, capsys
):
    rows = [
        build_row(ARVO, BRUNO, date(2025, 3, 3), **SERVE_COUNTS, w_ace=6, l_ace=0),
        build_row(ARVO, BRUNO, date(2025, 4, 7), **SERVE_COUNTS),
        build_row(BRUNO, ARVO, date(2025, 5, 5), **SERVE_COUNTS, w_ace=3, l_ace=2),
    ]
    import_results_csv(database, write_results_file(tmp_path / "2025.csv", rows))
    monkeypatch.chdir(tmp_path)
    output = run_export(database_url, "results", "--out", "results.csv")
    assert output == "Exported 3 rows to results.csv\n"

    namespace = {}
    exec(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], namespace)
    assert namespace["ace_rates"].to_dict() == {"clay": (6 + 3 + 2) / (2 * (60 + 64))}
    assert "clay" in capsys.readouterr().out

    query = re.search(r"```sql\n(.*?)```", GUIDE, re.DOTALL)[1]
    connection = sqlite3.connect(tmp_path / "netcord.db")
    records = connection.execute(query).fetchall()
    connection.close()
    assert [record[:2] for record in records] == [(ARVO.name, 2), (BRUNO.name, 1)]
