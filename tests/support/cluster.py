"""A private PostgreSQL server on loopback, which a test can crash and restart."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.reference import skip_or_fail_in_ci
from tests.support.server import find_free_port


def find_postgres_bin_directory():
    """Return the directory of initdb and pg_ctl, or None."""
    initdb_path = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return initdb_path and Path(initdb_path).resolve().parent


class PostgresCluster:
    def __init__(self, directory):
        self._directory, self._port = directory, find_free_port()
        self._pid_path = Path(directory, "data", "postmaster.pid")
        # PostgreSQL cannot run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(directory, self._user)
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        self._run_program("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8")

    def start(self):
        options = f"-p {self._port} -k {self._directory} -c listen_addresses=127.0.0.1"
        self._run_program("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def crash(self):
        """Stop the server without a checkpoint, unless it has already exited."""
        try:
            self._run_program("pg_ctl", "stop", "-m", "immediate")
        except subprocess.CalledProcessError:
            if self._pid_path.exists():
                raise

    def forbid_file_writes(self):
        """Simulate a full disk until the next start, with a file size limit of 0 bytes."""
        postmaster = psutil.Process(int(self._pid_path.read_text().split()[0]))
        self._limit_file_size(postmaster)
        with suppress(psutil.NoSuchProcess):
            for process in postmaster.children():
                self._limit_file_size(process)

    def _limit_file_size(self, process):
        # Unchecked, because the first failed write makes the other processes exit.
        command = ["prlimit", f"--pid={process.pid}", "--fsize=0"]
        subprocess.run(command, user=self._user, check=False, stderr=subprocess.DEVNULL)

    def _run_program(self, program, *arguments):
        command = [find_postgres_bin_directory() / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._directory, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def run_postgres_cluster():
    with tempfile.TemporaryDirectory() as directory:
        cluster = PostgresCluster(directory)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.crash()


@pytest.fixture
def cluster():
    if not find_postgres_bin_directory():
        skip_or_fail_in_ci("needs PostgreSQL's initdb")
    with run_postgres_cluster() as cluster:
        yield cluster
