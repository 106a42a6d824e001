"""Serve an application over HTTP from a thread, which is cheaper than a server process."""

import socket
from contextlib import contextmanager
from threading import Thread

import uvicorn

from tests.support.server import wait_until


@contextmanager
def run_server_thread(config):
    """Yield the loopback address of a uvicorn server with `config`."""
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started, "the server to start")
            yield listener.getsockname()
        finally:
            server.should_exit = True
            thread.join()
