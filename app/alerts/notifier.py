"""Notification delivery through Apprise. Its URLs contain secrets: never log or store them."""

import asyncio
import hashlib
import logging
import re
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from enum import StrEnum
from traceback import walk_tb
from typing import TYPE_CHECKING, NamedTuple

from pydantic import SecretStr

from models.errors import InputError

if TYPE_CHECKING:
    from apprise import NotifyBase

URL_LOGGING_LIBRARIES = ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib")
# A URL may contain commas, so only a comma or space before a scheme is a separator.
_URL_SEPARATOR = re.compile(r"[\s,]+(?=[a-z0-9]{1,32}://)", re.IGNORECASE)


class DeliveryStatus(StrEnum):
    SENT = "sent"
    FAILED = "failed"
    TIMED_OUT = "no answer in time"  # Not retried, because the message may have been delivered.


class Destination(NamedTuple):
    number: int
    """The 1-based position in NETCORD_ALERT_URLS, which identifies the URL in messages."""
    service_name: str
    digest: str
    url: SecretStr


def parse_destinations(urls: SecretStr) -> list[Destination]:
    """Parse NETCORD_ALERT_URLS, and disable the loggers that would print those URLs.

    Raise InputError for a URL that Apprise does not support.
    """
    for name in URL_LOGGING_LIBRARIES:
        logger = logging.getLogger(name)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    destinations_by_url: dict[str, Destination] = {}
    for number, url in enumerate(
        _URL_SEPARATOR.split(urls.get_secret_value().strip(", \t\r\n")), 1
    ):
        if (plugin := _create_plugin(url)) is None:
            raise InputError(f"NETCORD_ALERT_URLS: URL {number} is not a valid Apprise URL")
        digest = hashlib.sha256(url.encode()).hexdigest()[:8]
        destinations_by_url.setdefault(
            url, Destination(number, str(plugin.service_name), digest, SecretStr(url))
        )
    return list(destinations_by_url.values())


def send_notification(destination: Destination, title: str, body: str) -> DeliveryStatus:
    from apprise import Apprise, NotifyFormat

    plugin = _create_plugin(destination.url.get_secret_value())
    assert plugin is not None  # Validated by `parse_destinations`.
    started_at, has_connect_failed = time.monotonic(), False

    def inspect_exception(*_log_arguments: object) -> None:
        # Apprise returns no cause, but a plugin logs a warning while it handles the exception.
        nonlocal has_connect_failed
        has_connect_failed |= _is_connect_error(sys.exception())

    with suppress(Exception):  # The exception's message could contain the URL.
        if Apprise(plugin, log_callback=inspect_exception).notify(
            _escape_mentions(body), _escape_mentions(title), body_format=NotifyFormat.TEXT
        ):
            return DeliveryStatus.SENT
    if has_connect_failed:
        return DeliveryStatus.FAILED
    # Only the elapsed time distinguishes a read timeout from an error response.
    has_timed_out = time.monotonic() - started_at >= plugin.socket_read_timeout
    return DeliveryStatus.TIMED_OUT if has_timed_out else DeliveryStatus.FAILED


async def send_notification_async(
    destination: Destination, title: str, body: str
) -> DeliveryStatus:
    """Run `send_notification` on a daemon thread, so that a hung receiver cannot delay shutdown."""
    future: Future[DeliveryStatus] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(
        target=lambda: future.set_result(send_notification(destination, title, body)), daemon=True
    ).start()
    return await asyncio.wrap_future(future)


def _is_connect_error(error: BaseException | None) -> bool:
    """Return True if `error` arose in a `connect` method, as of urllib3 or smtplib."""
    return error is not None and (
        any(frame.f_code.co_name == "connect" for frame, _ in walk_tb(error.__traceback__))
        or _is_connect_error(error.__context__)
    )


def _create_plugin(url: str) -> NotifyBase | None:
    from apprise import Apprise, AppriseAsset

    with suppress(Exception):  # The exception's message could contain the URL.
        return Apprise.instantiate(url, asset=AppriseAsset(async_mode=False))
    return None


def _escape_mentions(text: str) -> str:
    """Neutralize `@everyone` and `<!channel>`, which an untrusted name could contain."""
    return text.replace("@", "(at)").replace("<", "(").replace(">", ")")
