import os
import re
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from app.storage.database import Lock
from tests.support.reference import PROJECT_ROOT
from tests.support.server import TIMEOUT_SECONDS, create_test_client

# Loads the libraries, then leaves the command 16 MB of address space.
MEMORY_LIMIT_SCRIPT = """
import resource, psutil, app.jobs.import_files, rich.progress
from app.cli.main import main
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**24, -1))
main()
"""


def start_python(database_url, *arguments):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"NETCORD_DATABASE_URL": database_url},
        cwd=PROJECT_ROOT,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_command_status_page_and_metrics_report_installed_version(sqlite_url):
    expected = version("netcord")
    assert CliRunner().invoke(cli, ["--version"]).output == f"netcord {expected}\n"
    with create_test_client(sqlite_url) as client:
        assert f"Netcord {expected}" in client.get("/status").text
        metrics = client.get("/metrics").text
    assert f'netcord_build_info{{version="{expected}"}} 1' in metrics
    assert float(re.search(r"^netcord_database_size_bytes (.*)", metrics, re.MULTILINE)[1]) > 0


def test_backup_to_directory_creates_file_with_dated_name(sqlite_database, sqlite_url, tmp_path):
    directory = tmp_path / "backups"
    directory.mkdir()
    CliRunner().invoke(cli, ["backup", str(directory)], env={"NETCORD_DATABASE_URL": sqlite_url})
    (path,) = directory.iterdir()
    assert re.fullmatch(r"netcord-\d{4}-\d\d-\d\dT\d{6}Z\.db", path.name)


def test_backup_on_sigterm_leaves_no_file(sqlite_database, sqlite_url, tmp_path):
    directory = tmp_path / "backups"
    directory.mkdir()
    with sqlite_database.write(Lock.LIVE) as connection:
        connection.exec_driver_sql(
            "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers "
            "LIMIT 1000000) INSERT INTO write_probes SELECT n FROM numbers"
        )
    with start_python(sqlite_url, "-m", "app", "backup", directory) as process:
        while process.poll() is None and not any(directory.glob("*/*.db")):
            time.sleep(0.002)
        process.terminate()
        _, error_output = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, error_output) in (
        (1, "Error: the backup was interrupted by a signal\n"),
        (128 + signal.SIGTERM, ""),
    )
    assert list(directory.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")
def test_import_out_of_memory_prints_cause_without_traceback(sqlite_database, sqlite_url, tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("winner_name,loser_name,score\n" + "Ann Smith,Eva Jones,6-0 6-0\n" * 400_000)
    with start_python(sqlite_url, "-c", MEMORY_LIMIT_SCRIPT, "import", path) as process:
        _, error_output = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1
    assert re.fullmatch("Error: out of memory.*\n", error_output)
