import socket

import pytest
from fastapi import FastAPI, Request

from app.web import server
from tests.support.server import TIMEOUT_SECONDS
from tests.support.server_thread import run_server_thread

REQUEST_HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def address():
    app = FastAPI()

    @app.post("/")
    async def count_body_bytes(request: Request):
        return len(await request.body())

    config = server.build_server_config(app)
    config.timeout_keep_alive = 10 * TIMEOUT_SECONDS
    with run_server_thread(config) as address:
        yield address


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(server, "REQUEST_TIMEOUT_SECONDS", 0.2)


def read_until_closed(connection):
    with connection.makefile("rb") as file:
        return file.read()


@pytest.mark.parametrize(
    ("header_bytes", "expected_status"), [(60_000, b"200"), (66_000, b"400"), (100_000, b"400")]
)
def test_headers_over_64_kb_return_400(address, header_bytes, expected_status):
    headers = b"X-Padding: %s\r\nContent-Length: 10000\r\n\r\n" % (b"x" * header_bytes)
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        connection.sendall(REQUEST_HEAD + headers + b"x" * 10_000)
        assert connection.recv(12).endswith(expected_status)


def test_endless_header_closes_connection(address):
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        connection.sendall(REQUEST_HEAD + b"X-Padding: ")
        with pytest.raises(ConnectionError):
            for _ in range(1_000):
                connection.sendall(b"x" * 100_000)


@pytest.mark.usefixtures("short_timeout")
@pytest.mark.parametrize(
    "data",
    [b"", b"GET /", REQUEST_HEAD, REQUEST_HEAD + b"Content-Length: 9\r\n\r\n{"],
    ids=["nothing", "request line", "headers", "body"],
)
def test_incomplete_request_is_disconnected(address, data):
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        connection.sendall(data)
        assert read_until_closed(connection) == b""


@pytest.mark.usefixtures("short_timeout")
def test_timeout_applies_to_second_request_but_not_between_requests(address):
    with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
        connection.sendall(REQUEST_HEAD + b"\r\n")
        with socket.create_connection(address, TIMEOUT_SECONDS) as idle_connection:
            read_until_closed(idle_connection)  # Waits for one timeout.
        connection.sendall(REQUEST_HEAD + b"\r\n" + REQUEST_HEAD)
        assert read_until_closed(connection).count(b"200 OK") == 2
