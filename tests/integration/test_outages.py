import shutil
import socket
import sys
import threading
from pathlib import Path

import pytest
import uvicorn
from sqlalchemy import text

from app.runtime.service import Service
from app.settings import Settings
from app.storage.backup import create_backup
from app.storage.database import Database, Lock, StorageError
from app.storage.schema import open_database
from app.web.application import create_app
from app.web.server import build_server_config
from tests.support.server import (
    API_TOKEN,
    build_score_payload,
    create_http_client,
    create_test_client,
    limit_file_size,
    push_score,
    run_server_process,
    wait_until,
)

SIMULATE_FULL_DISK_SQL = """
CREATE FUNCTION raise_disk_full() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
CREATE TRIGGER disk_full BEFORE INSERT ON events EXECUTE FUNCTION raise_disk_full();
CREATE TRIGGER disk_full BEFORE INSERT ON write_probes EXECUTE FUNCTION raise_disk_full();
"""


def assert_push_is_rejected(client, expected_cause):
    response = client.post("/api/v1/scores", json=build_score_payload(score="5-0 0-0"))
    assert response.status_code == 503
    assert expected_cause in response.json()["detail"]
    assert client.get("/healthz").status_code == 503
    assert client.get("/api/v1/matches").json()["matches"][0]["score"] == "0-0 0-0"


def assert_recovery_omits_rejected_score(client):
    wait_until(lambda: client.get("/healthz").is_success, "recovery")
    match = push_score(client, score="0-0 15-0")
    rows = client.get(f"/api/v1/matches/{match['id']}/history").json()["history"]
    assert [(row["score"], row["kind"]) for row in rows] == [
        ("0-0 0-0", "live"),
        ("0-0 15-0", "live"),
    ]


def test_locked_database_returns_503_marks_matches_stale_and_recovers(database_url, monkeypatch):
    monkeypatch.setattr("app.storage.database.LOCK_TIMEOUT_SECONDS", 0.5)
    with create_test_client(database_url, stale_seconds=10) as client:
        push_score(client)
        service = client.app.state.service
        with service.database.write(Lock.LIVE):
            assert_push_is_rejected(client, "lock")
            service.writer.failing_since -= 60
            assert client.get("/api/v1/matches?status=live").json()["matches"][0]["stale"]
        assert_recovery_omits_rejected_score(client)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's prlimit")
def test_full_disk_on_sqlite_returns_503_logs_once_and_recovers(sqlite_url):
    with run_server_process(sqlite_url) as server:
        server.push_score()
        with limit_file_size(server.process.pid, 20_000):
            assert_push_is_rejected(server.client, "disk")
        assert_recovery_omits_rejected_score(server.client)
        assert server.log.count("Prices cannot be stored") == 1


def test_full_disk_on_postgres_returns_503_and_recovers(postgres_url):
    with create_test_client(postgres_url) as client:
        push_score(client)
        database = client.app.state.service.database
        with database.write(Lock.LIVE) as connection:
            connection.exec_driver_sql(SIMULATE_FULL_DISK_SQL)
        assert_push_is_rejected(client, "No space left")
        with database.write(Lock.LIVE) as connection:
            connection.execute(text("DROP FUNCTION raise_disk_full CASCADE"))
        assert_recovery_omits_rejected_score(client)


def test_read_only_postgres_returns_503_without_any_push_and_recovers(postgres_url):
    with create_test_client(postgres_url) as client, Database(postgres_url) as admin:
        push_score(client)
        statement = f"ALTER DATABASE {admin.url.database} SET default_transaction_read_only = "
        with admin.write(Lock.SCHEMA) as connection:
            connection.exec_driver_sql(f"{statement} on")
        with admin.read() as connection:
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        wait_until(lambda: "read-only" in str(client.get("/healthz").json()["detail"]))
        assert_push_is_rejected(client, "read-only")
        with admin.write(Lock.SCHEMA) as connection:
            connection.exec_driver_sql(f"{statement} off")
        assert_recovery_omits_rejected_score(client)


def test_session_opened_while_postgres_was_read_only_writes_after_recovery(postgres_url):
    with Database(postgres_url) as admin, Database(postgres_url) as database:
        statement = f"ALTER DATABASE {admin.url.database} SET default_transaction_read_only = "
        for value in "on", "off":
            with admin.write(Lock.SCHEMA) as connection:
                connection.exec_driver_sql(statement + value)
            with database.read() as connection:
                assert connection.scalar(text("SHOW transaction_read_only")) == value


@pytest.mark.parametrize(
    ("suffix", "replace_file"),
    [("", None), ("-wal", None), ("-shm", None), ("", shutil.move), ("", shutil.copyfile)],
)
def test_deleted_or_replaced_sqlite_file_returns_503(sqlite_url, tmp_path, suffix, replace_file):
    with create_test_client(sqlite_url) as client:
        push_score(client)
        path = Path(client.app.state.service.database.label + suffix)
        if replace_file:
            create_backup(sqlite_url, tmp_path / "backup.db")
            replace_file(tmp_path / "backup.db", path)
        else:
            path.unlink()
        push_response = client.post("/api/v1/scores", json=build_score_payload(score="0-0 15-0"))
        for response in push_response, client.get("/healthz"):
            assert response.status_code == 503
            assert f"{path.name} was deleted or replaced" in response.json()["detail"]
        assert path.exists() == bool(replace_file)


@pytest.mark.parametrize("is_within_statement", [False, True])
def test_server_takes_over_from_process_stalled_in_write(
    postgres_url, monkeypatch, is_within_statement
):
    monkeypatch.setattr("app.storage.leader_election.STALLED_WRITE_TIMEOUT_SECONDS", 0.1)
    with (
        create_test_client(postgres_url) as client,
        Database(postgres_url) as stalled_database,
        pytest.raises(StorageError),
        stalled_database.write(Lock.LIVE) as connection,
    ):
        if is_within_statement:
            # As in `executemany`. PostgreSQL's idle timeout does not run until a Sync message.
            pgconn = connection.connection.driver_connection.pgconn
            pgconn.enter_pipeline_mode()
            pgconn.send_query_params(b"SELECT 1", None)
            pgconn.send_flush_request()
            pgconn.flush()
        assert push_score(client)["history_id"] == 1


def test_postgres_ends_idle_write(postgres_url, monkeypatch):
    monkeypatch.setattr("app.storage.database.IDLE_WRITE_TIMEOUT_SECONDS", 0.2)
    query = text("SELECT pg_advisory_xact_lock(:key), 'acquired'").bindparams(key=int(Lock.LIVE))
    with (
        Database(postgres_url) as database,
        pytest.raises(StorageError, match=r"idle-in-transaction|closed the connection"),
        database.write(Lock.LIVE),
        database.read() as connection,
    ):
        assert connection.execute(query).one()[1] == "acquired"


def test_stream_client_that_stops_reading_is_disconnected(sqlite_url, monkeypatch):
    monkeypatch.setattr("app.web.server.WRITE_STALL_TIMEOUT_SECONDS", 0.2)
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    with (
        open_database(sqlite_url) as database,
        socket.socket() as stream_socket,
        create_http_client(f"http://{host}:{port}") as client,
    ):
        service = Service(Settings(api_token=API_TOKEN, demo_fallback=False), database)
        # Small buffers fill after a few hundred events.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        stream_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        server = uvicorn.Server(build_server_config(create_app(service)))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stream_socket.connect((host, port))
        stream_socket.sendall(b"GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_until(lambda: service.broadcaster.subscriber_count == 1, "the subscription")
        push_count = 0
        while service.broadcaster.subscriber_count and push_count < 5_000:
            push_score(client, id=f"match-{push_count}")
            push_count += 1
        assert 10 < push_count < 5_000
        server.should_exit = True
        thread.join()
