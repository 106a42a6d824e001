"""One database with its data directory, used through the `netcord` command."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.synthetic_history import SyntheticHistory
from tests.support.databases import create_postgres_database
from tests.support.server import run_server_process

COMMAND_TIMEOUT_SECONDS = 1_200
MEGABYTE = 1e6
# A search reads every process of the system.
_SAMPLES_PER_CHILD_SEARCH = 20


class ResourceUsage(NamedTuple):
    seconds: float
    megabytes: float


@contextmanager
def create_empty_database(dialect: str) -> Iterator[str]:
    if dialect == "postgresql":
        with create_postgres_database() as url:
            yield url
    else:
        with tempfile.TemporaryDirectory(prefix="netcord-bench-") as directory:
            yield f"sqlite:///{directory}/netcord.db"


@contextmanager
def run_bare_server(dialect: str) -> Iterator[Any]:
    with (
        create_empty_database(dialect) as url,
        run_server_process(url, (), module="benchmarks.bare") as server,
    ):
        yield server


@dataclass(frozen=True)
class Installation:
    dialect: str
    size: int
    url: str
    directory: Path
    history: SyntheticHistory

    @property
    def label(self) -> str:
        return f"{self.dialect}, size {self.size}"

    def run_command(self, *arguments: object, **env: str) -> ResourceUsage:
        """Return the wall time and peak memory of a command. Raise RuntimeError if it fails."""
        env = {"NETCORD_DATABASE_URL": self.url, "NETCORD_SOURCES": "none"} | env
        command = [sys.executable, "-m", "app", *map(str, arguments)]
        with tempfile.TemporaryFile() as output:
            start_time = time.perf_counter()
            process = subprocess.Popen(command, env=os.environ | env, stdout=output, stderr=output)
            timer = threading.Timer(COMMAND_TIMEOUT_SECONDS, process.kill)
            timer.start()
            peak = _measure_peak_memory(process)
            seconds = time.perf_counter() - start_time
            timer.cancel()
            if process.returncode:
                output.seek(0)
                raise RuntimeError(f"netcord {arguments[0]} failed:\n{output.read().decode()}")
        return ResourceUsage(seconds, peak / MEGABYTE)

    @contextmanager
    def run_server(self, **env: str) -> Iterator[Any]:
        """Yield a server that has finished its start-up work."""
        with run_server_process(self.url, **{"NETCORD_STALE_SECONDS": "3600"} | env) as server:
            wait_until_idle(server)
            yield server


def _measure_peak_memory(process: subprocess.Popen[bytes]) -> int:
    """Return the highest total of the process and its descendants."""
    # ru_maxrss would include this process's memory, which the child shares until exec.
    monitored, peak = psutil.Process(process.pid), 0
    children: list[psutil.Process] = []
    sample_indexes = count(1)
    while process.poll() is None:
        if next(sample_indexes) % _SAMPLES_PER_CHILD_SEARCH == 0:
            children = monitored.children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(item.memory_info().rss for item in (monitored, *children)))
        time.sleep(0.005)
    return peak


def wait_until_idle(server: Any) -> None:
    process = psutil.Process(server.process.pid)
    while process.cpu_percent(0.5) > 50 or any(map(_is_worker, process.children())):
        pass


def _is_worker(process: psutil.Process) -> bool:
    """The resource tracker of `multiprocessing` outlives the workers."""
    try:
        return "resource_tracker" not in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


def measure_rss_megabytes(server: Any) -> float:
    return float(psutil.Process(server.process.pid).memory_info().rss / MEGABYTE)
