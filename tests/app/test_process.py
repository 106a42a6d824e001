import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from app import process
from app.process import UnavailableError, run_in_process, run_periodically, run_with_restart
from app.storage.database import Database
from models.errors import NetcordError
from tests.support.reference import PROJECT_ROOT
from tests.support.server import wait_until

# Records the worker's pid atomically, as the target of a symbolic link, and blocks.
BLOCKING_CODE = "import os, time; os.symlink(str(os.getpid()), {path!r}); time.sleep(300)"


def wait_for_worker(path):

    wait_until(path.is_symlink, "the worker to start")
    return psutil.Process(int(path.readlink().name))


def has_exited(worker):
    try:
        return worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_run_in_process_returns_result_from_lower_priority_process():
    expected = min(os.nice(0) + process.WORKER_NICENESS, 19)
    assert asyncio.run(run_in_process(os.nice, 0)) == expected


@pytest.mark.parametrize(
    ("function", "argument", "expected_message"),
    [
        (Database, "mysql://host/name", "^NETCORD_DATABASE_URL must start with"),
        (Path.read_text, Path("/no/such/file"), "^FileNotFoundError: "),
        (os._exit, 3, "terminated unexpectedly"),
    ],
)
def test_worker_failure_raises_netcord_error(function, argument, expected_message):
    with pytest.raises(NetcordError, match=expected_message):
        asyncio.run(run_in_process(function, argument))


def test_cancellation_kills_worker(tmp_path):
    async def start_and_cancel():
        code = BLOCKING_CODE.format(path=str(tmp_path / "pid"))
        task = asyncio.create_task(run_in_process(exec, code))
        worker = await asyncio.to_thread(wait_for_worker, tmp_path / "pid")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return worker

    worker = asyncio.run(start_and_cancel())
    wait_until(lambda: has_exited(worker), "the worker to exit")


def test_worker_exits_when_parent_is_killed(tmp_path):
    code = BLOCKING_CODE.format(path=str(tmp_path / "pid"))
    script = f"import asyncio, app.process; asyncio.run(app.process.run_in_process(exec, {code!r}))"
    with subprocess.Popen([sys.executable, "-c", script], cwd=PROJECT_ROOT) as parent:
        wait_for_worker(tmp_path / "pid")
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    wait_until(lambda: all(map(has_exited, descendants)), "every child process to exit")


@pytest.fixture
def delays(monkeypatch):
    """Record the delays passed to asyncio.sleep, without waiting."""
    recorded_delays = []

    async def record_delay(seconds):
        recorded_delays.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", record_delay)
    return recorded_delays


def build_task(*outcomes):
    """Return a task that raises or returns each of `outcomes` in turn."""
    pending_outcomes = iter(outcomes)

    async def task():
        outcome = next(pending_outcomes)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    return task


def test_unexpected_errors_restart_task_with_capped_backoff(delays, caplog):
    assert asyncio.run(run_with_restart(build_task(*[ValueError()] * 8, "done"))) == "done"
    assert delays == [1, 2, 4, 8, 16, 32, 60, 60]
    assert [record.exc_info[0] for record in caplog.records] == [ValueError] * 8


def test_unavailable_error_is_retried_without_backoff_or_warning(delays, caplog):
    asyncio.run(run_with_restart(build_task(*[UnavailableError("down")] * 3, None)))
    assert delays == [1, 1, 1]
    assert caplog.records == []


def test_periodic_task_uses_returned_delay_once_and_resets_backoff(delays):
    failures = ValueError(), ValueError()
    task = build_task(None, 0.0, None, *failures, None, *failures, asyncio.CancelledError())
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(run_periodically(task, 30))
    assert delays == [30, 0, 30, 1, 2, 30, 1, 2]


def test_nested_worker_leaks_no_semaphore():
    code = (
        "import app.process\nwith app.process.open_worker() as worker: worker.submit(int).result()"
    )
    script = f"import asyncio, app.process; asyncio.run(app.process.run_in_process(exec, {code!r}))"
    command = [sys.executable, "-c", script]
    assert subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, check=True).stderr == b""
