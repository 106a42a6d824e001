"""The uvicorn server: connection limits, process tuning, start-up and shutdown."""

import asyncio
import ctypes
import gc
import logging
import os
import platform
import socket
import sys
import threading
from contextlib import suppress
from importlib.metadata import version

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.runtime.service import Playback, Service, open_service
from app.settings import Settings
from app.web.application import create_app
from models.errors import InputError

log = logging.getLogger(__name__)

MAX_HEADER_BYTES = 64 * 1024
REQUEST_TIMEOUT_SECONDS = 20.0
WRITE_STALL_TIMEOUT_SECONDS = 20.0
GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS = 2
FORCED_EXIT_TIMEOUT_SECONDS = 4.5

# The writer thread shares the GIL with the event loop, which by default waits 5 ms to acquire it.
GIL_SWITCH_INTERVAL_SECONDS = 0.0001
MMAP_THRESHOLD_BYTES = 1024 * 1024
# Parameter numbers of mallopt(3).
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def run_server(settings: Settings, host: str, port: int, playback: Playback | None = None) -> None:
    """Serve until SIGINT or SIGTERM."""
    settings = settings.model_copy(update={"allowed_hosts": (*settings.allowed_hosts, host)})
    _configure_logging(settings.log_level)
    tune_allocator()
    with open_service(settings, playback) as service, _create_listener(host, port) as listener:
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}{settings.root_path}"
        service.pipeline.outbox.base_url = settings.public_url or url
        _log_startup_info(service, url)
        config = build_server_config(create_app(service))
        tune_process()
        with suppress(KeyboardInterrupt):
            _UvicornServer(config, service).run([listener])


def build_server_config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=LimitedHttpProtocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS,
    )


def tune_allocator() -> None:
    """Make glibc release the arrays of replaced ratings, which it retains in per-thread arenas."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 4 * MMAP_THRESHOLD_BYTES)


def tune_process() -> None:
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
    gc.freeze()  # Exclude long-lived modules and ratings from garbage collection passes.
    if sys.platform != "win32":
        import resource

        # Each stream client uses a file descriptor, and the usual soft limit is 1,024.
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


class LimitedHttpProtocol(HttpToolsProtocol):
    """Rejects oversized request headers, and disconnects clients that stop sending or reading.

    It also adds the connection's `transport` to the scope, for the streams of live pages.
    """

    _header_bytes: int | None = 0
    """The size of the request headers so far; None while the body is being received."""
    _is_request_complete = False
    _request_timer: asyncio.TimerHandle | None = None
    _stall_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_request_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_request_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._is_request_complete = False
        while self._header_bytes is not None and self._header_bytes + len(data) > MAX_HEADER_BYTES:
            # Parse up to the limit, because the remainder may be a body or another request.
            allowed_bytes = MAX_HEADER_BYTES - self._header_bytes
            self._header_bytes = MAX_HEADER_BYTES
            super().data_received(data[:allowed_bytes])
            data = data[allowed_bytes:]
            if self.transport.is_closing():
                return
            if self._header_bytes == MAX_HEADER_BYTES:
                self.send_400_response(f"Headers must not exceed {MAX_HEADER_BYTES} bytes.")
                return
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        # A request that arrives in one segment, as most do, needs no timer.
        if not self._is_request_complete:
            self._start_request_timer()

    def on_message_begin(self) -> None:
        self._is_request_complete = False
        super().on_message_begin()
        self.scope["transport"] = self.transport  # type: ignore[typeddict-unknown-key]

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        # Uvicorn has no keep-alive timeout if the response preceded the end of the body.
        self._is_request_complete = not self.cycle.response_complete
        self._cancel_request_timer()
        super().on_message_complete()

    def _start_request_timer(self) -> None:
        if self._request_timer is None:
            self._request_timer = self.loop.call_later(
                REQUEST_TIMEOUT_SECONDS, self.transport.abort
            )

    def _cancel_request_timer(self) -> None:
        if self._request_timer:
            self._request_timer.cancel()
            self._request_timer = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_stall_timer()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._stall_timer:
            self._stall_timer.cancel()

    def _start_stall_timer(self) -> None:
        buffered_bytes = self.transport.get_write_buffer_size()
        self._stall_timer = self.loop.call_later(
            WRITE_STALL_TIMEOUT_SECONDS, self._abort_if_stalled, buffered_bytes
        )

    def _abort_if_stalled(self, previous_buffered_bytes: int) -> None:
        buffered_bytes = self.transport.get_write_buffer_size()
        if buffered_bytes >= previous_buffered_bytes:
            log.debug(
                "Disconnected a client that read no data for %d s", WRITE_STALL_TIMEOUT_SECONDS
            )
            self.transport.abort()
        elif buffered_bytes:
            self._start_stall_timer()


class _UvicornServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Acknowledged writes are committed, so it is safe to exit while a thread is blocked on the
        # database.
        exit_timer = threading.Timer(FORCED_EXIT_TIMEOUT_SECONDS, os._exit, [0])
        exit_timer.daemon = True
        exit_timer.start()
        log.info("Stopping")
        self._service.broadcaster.close()
        await super().shutdown(sockets)
        # Uvicorn would re-raise the signal and terminate the process before cleanup completes.
        self._captured_signals.clear()


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(f"cannot listen on {host} port {port}: {reason}", "port") from None


def _log_startup_info(service: Service, url: str) -> None:
    settings = service.settings
    log.info("Netcord %s", version("netcord"))
    if service.playback_mode:
        log.info("Running a %s: no source is polled and no data is saved", service.playback_mode)
    else:
        log.info("Database: %s", service.database.label)
    if settings.read_password:
        log.info("This instance is private: requests require NETCORD_READ_PASSWORD or the token")
    if settings.api_token is None:
        log.info("Writes are disabled because NETCORD_API_TOKEN is not set")
    log.info("Netcord is at %s/", url)


def _configure_logging(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%F %T")
    # Library loggers stay at WARNING: their lower levels log URLs that contain API keys.
    for name in ("app", "scrapers"):
        logging.getLogger(name).setLevel(level.upper())
