"""Run the service in a subprocess or in the test's own process."""

import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from fastapi.testclient import TestClient

from app.runtime.service import Service
from app.settings import Settings
from app.storage.schema import open_database
from app.web.application import create_app
from tests.support.reference import PROJECT_ROOT

API_TOKEN = "a-token-for-tests"
AUTH_HEADERS = {"Authorization": f"Bearer {API_TOKEN}"}
TIMEOUT_SECONDS = 90
POLL_INTERVAL_SECONDS = 0.05


def build_score_payload(**fields):
    """Return a request body for POST /scores."""
    return {
        "id": "final",
        "tour": "atp",
        "players": ["Jannik Sinner", "Carlos Alcaraz"],
        "tournament": "Rome",
        "surface": "clay",
        "format": "SET3-S:6/TB7",
        "score": "0-0 0-0",
        "server": 1,
        "status": "live",
    } | fields


def push_score(client, **fields):
    response = client.post("/api/v1/scores", json=build_score_payload(**fields))
    assert response.status_code == 200, response.text
    return response.json()


def wait_until(predicate, description="predicate", timeout_seconds=TIMEOUT_SECONDS):
    """Poll `predicate` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, (
            f"timed out after {timeout_seconds} s waiting for {description}; "
            f"last result: {result!r}"
        )
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def limit_file_size(pid, size_bytes):
    """Simulate a full disk for one process. A `pid` of 0 is the current process."""
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


def create_http_client(base_url):
    return httpx.Client(
        base_url=base_url, headers=AUTH_HEADERS, timeout=TIMEOUT_SECONDS, trust_env=False
    )


def read_events(response):
    """Yield each server-sent event of a streamed response as (id, name, data)."""
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield fields.get("id"), fields["event"], json.loads(fields["data"])
            fields = {}


class ServerProcess:
    """A server subprocess that can be killed and restarted on the same port."""

    def __init__(self, database_url, log_directory, command, env, module="app"):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = create_http_client(self.url)
        self.env = {
            "NETCORD_DATABASE_URL": database_url,
            "NETCORD_SOURCES": "none",
            "NETCORD_API_TOKEN": API_TOKEN,
            "NETCORD_DEMO_FALLBACK": "false",
        } | {name: str(value) for name, value in env.items()}
        self._command = [sys.executable, "-m", module, *map(str, command), "--port", str(self.port)]
        self._log_path = Path(log_directory) / "serve.log"
        self.process = None

    @property
    def log(self):
        return self._log_path.read_text()

    def start(self):
        with self._log_path.open("a") as log_file:
            self.process = subprocess.Popen(
                self._command,
                env=os.environ | self.env,
                cwd=PROJECT_ROOT,
                stdout=log_file,
                stderr=log_file,
            )
        wait_until(self._is_healthy, "the server to start")

    def stop(self):
        """Send SIGTERM and return the exit status."""
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def push_score(self, **fields):
        return push_score(self.client, **fields)

    def _is_healthy(self):
        assert self.process.poll() is None, self.log
        try:
            return self.client.get("/healthz").is_success
        except httpx.TransportError:
            return False


@contextmanager
def run_server_process(database_url, command=("serve",), module="app", **env):
    """Yield a started ServerProcess. The keys of `env` are full names, such as NETCORD_SOURCES."""
    with tempfile.TemporaryDirectory() as log_directory:
        server = ServerProcess(database_url, log_directory, command, env, module)
        try:
            server.start()
            yield server
        finally:
            server.client.close()
            if server.process:
                server.stop()


@contextmanager
def create_test_client(database_url, **settings):
    """Yield a client of an in-process service. The keys of `settings` are fields of Settings."""
    defaults = {"api_token": API_TOKEN, "sources": "none", "demo_fallback": False}
    with open_database(database_url) as database:
        service = Service(Settings(database_url=database_url, **defaults | settings), database)
        with TestClient(create_app(service), "http://localhost", headers=AUTH_HEADERS) as client:
            yield client
