"""An upgrade keeps every stored value. The tables below list the only permitted differences."""

import io
import json
import zipfile
import zlib
from collections import Counter
from operator import itemgetter

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert, select, text

from app.matches.store import load_match
from app.paths import MIGRATIONS_DIRECTORY
from app.storage.database import Database, Lock
from app.storage.schema import open_database

EMPTY_TABLES = {"write_probes"}
# Derived from other tables, or compared by `assert_same_results`.
DROPPED_TABLES = {"ledger_totals", "careers", "result_batches", "result_shelves"}
RENAMED_TABLES = {
    "result_stamps": "result_fingerprints",
    "tallied_matches": "track_record_matches",
    "tally_lots": "track_record_groups",
}
# By released table name.
RENAMED_COLUMNS = {
    "alerts": {"done_with": "completed_digests"},
    "past_odds": {"turn": "occurrence"},
    "players": {"listed": "has_results"},
    "ratings": {
        "basis": "input_fingerprint",
        "layout": "schema_fingerprint",
        "observed": "observed_count",
        "packed": "archive",
        "stamp": "results_fingerprint",
    },
    "result_files": {"packed": "compressed_text"},
    "result_stamps": {"stamp": "fingerprint"},
    "source_health": {"memory": "feed_state", "setup": "config_digest"},
    "tallied_matches": {"sums": "statistics"},
    "tally_lots": {"lot": "bootstrap_group", "sums": "statistics"},
}
RENAMED_JSON_KEYS = {
    "after_setback": "worst_case_probabilities",
    "alerted": "queued_alert_topics",
    "billing": "tournament_info",
    "chance": "probability",
    "closing": "closing_probability",
    "doubt": "log_odds_sd",
    "ending_step": "ending_transition_number",
    "entered": "recorded_bets",
    "fitted_format": "inferred_format",
    "glimpses": "late_game_scores",
    "has_entries": "has_bets",
    "joined_late": "has_missing_start",
    "opening": "opening_probability",
    "parts": "contributions",
    "path": "encoded_positions",
    "projections": "forecasts",
    "provisional": "is_provisional",
    "recount_due": "is_evidence_stale",
    "sees_points": "has_point_data",
    "stale": "is_stale",
    "step": "history_id",
    "steps": "transition_count",
    "streak": "confirmation",
    "track": "tracker_state",
    "voices": "source_states",
    "waiting": "pending_bets",
    "written": "competitor",
}


def reflect_tables(connection):
    metadata = MetaData()
    metadata.reflect(connection, only=lambda name, _: name != "alembic_version")
    return metadata.tables


def read_tables(database):
    with database.read() as connection:
        return {
            name: [row._asdict() for row in connection.execute(select(table))]
            for name, table in reflect_tables(connection).items()
        }


def normalize_value(table_name, column_name, value, new_key_by_old_key):
    """Return a comparable form of a stored value. The names are those of the release."""
    match table_name, column_name:
        case ("matches", "state") | ("source_health", "memory") if value.startswith(("{", "[")):

            def rename_keys(node):
                return {new_key_by_old_key.get(key, key): child for key, child in node.items()}

            return json.dumps(json.loads(value, object_hook=rename_keys), sort_keys=True)
        case "ratings", "packed":
            # The arrays only: the archive's member names and metadata keys have changed.
            archive = zipfile.ZipFile(io.BytesIO(value))
            names = [name for name in archive.namelist() if name not in ("facts", "metadata")]
            return tuple(sorted(map(archive.read, names)))
        case "ratings", "layout":
            return None  # A digest of those names.
    return value


def assert_same_results(released_tables, upgraded_tables):
    """Compare each result's tour and fields, in playing order."""
    batches = {row["digest"]: row["packed"] for row in released_tables["result_batches"]}
    expected = [
        [chunk["tour"], *json.loads(line)]
        for chunk in sorted(released_tables["result_shelves"], key=itemgetter("tour", "shelf"))
        for line in zlib.decompress(batches[chunk["batch"]]).splitlines()
    ]
    rows = sorted(upgraded_tables["results"], key=itemgetter("tour", "id"))
    actual = [list(row.values())[1 : len(expected[0]) + 1] for row in rows]
    assert json.loads(json.dumps(actual, default=str)) == expected


def drop_files_fingerprints(rows):
    """The upgrade marks the files as pending, so that they fill the new columns."""
    return [row for row in rows if row["kind"] != "files"]


def assert_same_values(released_tables, upgraded_tables):
    assert_same_results(released_tables, upgraded_tables)
    for table_name in released_tables.keys() - DROPPED_TABLES - EMPTY_TABLES:
        released_rows = released_tables[table_name]
        upgraded_rows = upgraded_tables[RENAMED_TABLES.get(table_name, table_name)]
        if table_name == "result_stamps":
            released_rows = drop_files_fingerprints(released_rows)
            upgraded_rows = drop_files_fingerprints(upgraded_rows)
        renames = RENAMED_COLUMNS.get(table_name, {})
        expected = Counter(
            tuple(normalize_value(table_name, name, row[name], RENAMED_JSON_KEYS) for name in row)
            for row in released_rows
        )
        actual = Counter(
            tuple(
                normalize_value(table_name, name, row[renames.get(name, name)], {})
                for name in released_rows[0]
            )
            for row in upgraded_rows
        )
        assert expected, table_name
        assert actual == expected, table_name


@pytest.fixture
def released_database(release):
    """An unmigrated copy of the released database."""
    with Database(f"sqlite:///{release.extract_file('netcord.db', 'original.db')}") as database:
        yield database


def test_upgrade_keeps_every_stored_value(released_database, upgraded_url):
    with open_database(upgraded_url) as database:
        assert_same_values(read_tables(released_database), read_tables(database))


def create_released_database(url, released_tables):
    """Create the released schema in the empty database at `url`, and insert the rows."""
    with Database(url) as database, database.write(Lock.SCHEMA) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
        command.upgrade(config, "0001")
        tables = reflect_tables(connection)
        for table in tables["matches"].metadata.sorted_tables:
            if rows := released_tables[table.name]:
                connection.execute(insert(table), rows)


def test_upgrade_in_place_on_postgres_keeps_every_stored_value(released_database, postgres_url):
    released_tables = read_tables(released_database)
    create_released_database(postgres_url, released_tables)
    with open_database(postgres_url) as database:
        assert_same_values(released_tables, read_tables(database))


def test_upgrade_migrates_more_matches_than_one_batch(release):
    with Database(release.database_url) as database, database.write(Lock.LIVE) as connection:
        matches = reflect_tables(connection)["matches"]
        row = connection.execute(select(matches)).first()._asdict()
        connection.execute(insert(matches), [row | {"id": f"copy{n}"} for n in range(1_200)])
    with open_database(release.database_url) as database, database.read() as connection:
        states = connection.scalars(text("SELECT state FROM matches")).all()
    assert len(states) == 1_209
    assert all("tracker_state" in json.loads(state) for state in states)


def test_restore_leaves_released_backup_unchanged(release, sqlite_url):
    path = release.extract_file("backup.db")
    original_bytes = path.read_bytes()
    release.run_command("restore", path, database_url=sqlite_url)
    assert path.read_bytes() == original_bytes


def test_backup_of_released_database_does_not_migrate_it(release, tmp_path):
    release.run_command("backup", tmp_path / "before-upgrade.db")
    for url in release.database_url, f"sqlite:///{tmp_path}/before-upgrade.db":
        with Database(url) as database, database.read() as connection:
            assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "0001"


def test_every_released_match_loads(release):
    with open_database(release.database_url) as database, database.read() as connection:
        match_ids = connection.scalars(text("SELECT id FROM matches WHERE merged_into IS NULL"))
        assert len([load_match(connection, match_id) for match_id in match_ids.all()]) == 8


@pytest.mark.parametrize(
    "json_path",
    [
        "$",
        "$.players[0]",
        "$.players[0].competitor",
        "$.tournament_info",
        "$.conditions.format.final",
        "$.priors.netcord",
        "$.tracker_state",
        "$.tracker_state.score",
        "$.market",
        "$.market.venues[0]",
        "$.market.forecasts",
    ],
)
def test_unknown_key_in_stored_match_is_an_error(release, json_path):
    match_id = release.read_json("continuation.json")["polled_match"]["id"]
    with open_database(release.database_url) as database, database.write(Lock.LIVE) as connection:
        connection.execute(
            text("UPDATE matches SET state = json_set(state, :path, 1)"),
            {"path": f"{json_path}.unknown_key"},
        )
        with pytest.raises(ValueError, match="unknown_key"):
            load_match(connection, match_id)
