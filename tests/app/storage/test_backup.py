from contextlib import suppress
from datetime import UTC, date, datetime

import pytest

from app.results.updates import record_update_attempt
from app.storage.backup import create_backup, restore_backup
from app.storage.database import Lock, StorageError
from app.storage.schema import open_database
from app.storage.tables.results import result_files
from models.errors import InputError
from tests.support.clients import PushClient
from tests.support.databases import create_postgres_database
from tests.support.server import (
    create_test_client,
    limit_file_size,
    push_score,
    run_server_process,
    wait_until,
)
from tests.support.synthetic_tour import build_result, import_results_csv, write_results_csv

QUOTE_PAYLOAD = {"prices": [{"player": 1, "odds": "6/4"}, {"player": 2, "odds": "8/15"}]}
LIST_PATHS = (
    "matches",
    "matches?player=sinner",
    "aliases",
    "ledger",
    "calibration",
    "ratings?tour=atp",
)
MATCH_PATH_SUFFIXES = ("", "/history", "/history.csv", "/quotes", "/outlook")


def fetch_responses(client):
    """Return the response text, by path, of the routes that show stored data."""
    matches = client.get("/api/v1/matches").json()["matches"]
    match_paths = [
        f"matches/{match['id']}{suffix}" for match in matches for suffix in MATCH_PATH_SUFFIXES
    ]
    return {
        path: client.get(f"/api/v1/{path}").raise_for_status().text
        for path in (*LIST_PATHS, *match_paths)
    }


@pytest.mark.slow
@pytest.mark.postgres
def test_backup_under_load_restores_to_both_engines(database_url, tmp_path):
    backup_path = tmp_path / "my backup #1?.db"
    with run_server_process(database_url) as server:
        server.client.put("/api/v1/aliases", json={"name": "Fox", "player": "Jannik Sinner"})
        quoted_id = server.push_score(id="quoted")["id"]
        quotes_path = f"/api/v1/matches/{quoted_id}/quotes"
        server.client.post(quotes_path, json=QUOTE_PAYLOAD).raise_for_status()
        server.push_score(id="quoted", score="6-0 6-0")
        with PushClient(server.url, "load") as pusher:
            wait_until(lambda: len(pusher.payloads) > 20, "20 acknowledged scores")
            acknowledged_count = len(pusher.payloads)
            price_count = create_backup(database_url, backup_path)
        original_responses = fetch_responses(server.client)
    assert acknowledged_count + 2 <= price_count <= len(pusher.payloads) + 2

    restored_responses = []
    with create_postgres_database() as postgres_url:
        for target_url in f"sqlite:///{tmp_path}/restored.db", postgres_url:
            assert restore_backup(backup_path, target_url) == price_count
            with create_test_client(target_url) as client:
                restored_responses.append(fetch_responses(client))
                # Pushes are idempotent, so repeating all of them reproduces the final state.
                for payload in pusher.payloads:
                    last_response = push_score(client, **payload)
                assert last_response["probability"] == pusher.responses[-1]["probability"]
                assert last_response["history_id"] == pusher.responses[-1]["history_id"]
    assert restored_responses[0] == restored_responses[1]
    for path, text in restored_responses[0].items():
        if path.endswith(".csv"):
            assert original_responses[path].startswith(text)
        elif path == "aliases" or path.endswith((quoted_id, f"{quoted_id}/outlook")):
            assert original_responses[path] == text


@pytest.fixture(scope="module")
def backup_bytes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("backup")
    source_url = f"sqlite:///{directory}/source.db"
    with create_test_client(source_url) as client:
        push_score(client)
    create_backup(source_url, directory / "backup.db")
    return (directory / "backup.db").read_bytes()


@pytest.fixture
def backup_path(backup_bytes, tmp_path):
    path = tmp_path / "backup.db"
    path.write_bytes(backup_bytes)
    return path


def test_restore_into_served_or_non_empty_database_is_rejected(backup_path, database_url):
    with create_test_client(database_url) as client:
        existing_match = push_score(client, id="existing")
        wait_until(lambda: client.get("/healthz").json()["polling"], "leader election")
        with pytest.raises(StorageError, match="netcord serve"):
            restore_backup(backup_path, database_url)

    def get_restore_error():
        with pytest.raises((InputError, StorageError)) as error_info:
            restore_backup(backup_path, database_url)
        return str(error_info.value)

    # On PostgreSQL, the stopped server releases its lock asynchronously.
    wait_until(lambda: "already contains data" in get_restore_error())
    with create_test_client(database_url) as client:
        assert client.get("/api/v1/matches").json()["matches"] == [existing_match]


def test_restore_after_demo_and_failed_download_succeeds(backup_path, database_url):
    with create_test_client(database_url, demo_fallback=True) as client:
        wait_until(lambda: client.get("/api/v1/matches?simulated=true").json()["matches"])
        record_update_attempt(
            client.app.state.service.database, "tennismylife", datetime.now(UTC), "offline"
        )

    def try_restore():
        with suppress(StorageError):  # PostgreSQL releases the server's lock asynchronously.
            return restore_backup(backup_path, database_url)

    assert wait_until(try_restore) == 1


def test_restore_overwrites_downloaded_but_not_imported_results(backup_path, database_url):
    names = {"atp-jannik-sinner": "Jannik Sinner", "atp-carlos-alcaraz": "Carlos Alcaraz"}
    results = [build_result(*names, date(2025, 7, 7))]
    with open_database(database_url) as database:
        import_results_csv(
            database, write_results_csv(backup_path.parent / "2025.csv", results, names)
        )
        with pytest.raises(InputError, match="already contains data"):
            restore_backup(backup_path, database_url)
        with database.write(Lock.RESULTS) as connection:
            connection.execute(result_files.update().values(downloaded=True))
    assert restore_backup(backup_path, database_url) == 1


@pytest.mark.parametrize("limit_bytes", [1_000, 50_000])
def test_backup_to_full_disk_names_backup_file_and_leaves_none(
    database, database_url, tmp_path, limit_bytes
):
    output_directory = tmp_path / "backups"
    output_directory.mkdir()
    with (
        pytest.raises(InputError, match=r"cannot write .*backup\.db: "),
        limit_file_size(0, limit_bytes),
    ):
        create_backup(database_url, output_directory / "backup.db")
    assert list(output_directory.iterdir()) == []


def test_backup_to_existing_file_is_rejected(backup_path, sqlite_url):
    with pytest.raises(InputError, match="never overwrites"):
        create_backup(sqlite_url, backup_path)


def test_backup_of_missing_database_is_rejected(sqlite_url, tmp_path):
    with pytest.raises(InputError, match="no database"):
        create_backup(sqlite_url, tmp_path / "backup.db")


@pytest.mark.parametrize("size_bytes", [0, 100, 50_000])
def test_truncated_backup_is_rejected(backup_path, sqlite_url, size_bytes):
    backup_path.write_bytes(backup_path.read_bytes()[:size_bytes])
    with pytest.raises(InputError, match="corrupt or truncated"):
        restore_backup(backup_path, sqlite_url)
