"""The private instance: authentication of every request with the read password or the token."""

import asyncio
import base64
import secrets
from dataclasses import dataclass, field

from cachetools import TTLCache
from fastapi import Response
from fastapi.security.utils import get_authorization_scheme_param
from pydantic import SecretStr
from starlette.authentication import AuthenticationBackend, AuthenticationError
from starlette.requests import HTTPConnection

from app.settings import Settings
from app.web.dependencies import API_KEY_HEADER
from app.web.errors import build_error_response

MAX_UNDELAYED_FAILURES = 5
FAILURE_DELAY_SECONDS = 1.0
FAILURE_TTL_SECONDS = 900
MAX_QUEUED_REQUESTS = 10
MAX_TRACKED_CLIENTS = 10_000

_BASIC_CHALLENGE = 'Basic realm="Netcord", charset="UTF-8"'


class TooManyAttemptsError(AuthenticationError):
    pass


@dataclass
class _ClientFailures:
    failure_count: int = 0
    queued_count: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class PasswordBackend(AuthenticationBackend):
    """Accepts the password or the token, and limits each client address's rate of failures."""

    def __init__(self, settings: Settings) -> None:
        self._root_path = settings.root_path
        configured: list[SecretStr | None] = [settings.read_password, settings.api_token]
        self._secrets = [secret.get_secret_value().encode() for secret in configured if secret]
        self._failures = TTLCache[str, _ClientFailures](MAX_TRACKED_CLIENTS, FAILURE_TTL_SECONDS)

    async def authenticate(self, conn: HTTPConnection) -> None:
        path = conn.scope["path"].removeprefix(self._root_path)
        if path == "/healthz" or path.startswith("/static/"):
            return
        credential = _get_credential(conn)
        if not credential:  # A browser's first request, which does not count as a failure.
            raise AuthenticationError(
                "this instance is private: send NETCORD_READ_PASSWORD by HTTP Basic "
                "authentication, with any user name"
            )
        is_valid = any(secrets.compare_digest(credential, secret) for secret in self._secrets)
        await self._throttle_attempt(conn.client.host if conn.client else "", is_valid)
        if not is_valid:
            raise AuthenticationError("the password or token is incorrect")

    async def _throttle_attempt(self, client_host: str, is_valid: bool) -> None:
        """Delay repeated failures, one at a time.

        A valid attempt joins the same queue, or a prompt response would identify it among
        concurrent guesses. It is rejected only if the queue is full, because clients behind a proxy
        may share an address.
        """
        failures = self._failures.get(client_host)
        if not is_valid:
            failures = self._failures[client_host] = failures or _ClientFailures()
        if failures is None:
            return
        if failures.queued_count >= MAX_QUEUED_REQUESTS:
            raise TooManyAttemptsError("too many failed authentication attempts from this address")
        failures.queued_count += 1
        try:
            async with failures.lock:
                if not is_valid:
                    failures.failure_count += 1
                    if failures.failure_count > MAX_UNDELAYED_FAILURES:
                        await asyncio.sleep(FAILURE_DELAY_SECONDS)
        finally:
            failures.queued_count -= 1


def build_rejection_response(connection: HTTPConnection, error: AuthenticationError) -> Response:
    if isinstance(error, TooManyAttemptsError):
        return build_error_response(429, str(error), headers={"Retry-After": "10"})
    # After a Basic challenge, a browser would prompt for the password although the token is wrong.
    challenge = "Bearer" if connection.headers.get(API_KEY_HEADER) else _BASIC_CHALLENGE
    return build_error_response(401, str(error), headers={"WWW-Authenticate": challenge})


def _get_credential(connection: HTTPConnection) -> bytes:
    """Return one credential only, so that a valid one cannot hide a guess from the throttle."""
    if api_key := connection.headers.get(API_KEY_HEADER):
        return api_key.encode("latin-1")
    scheme, value = get_authorization_scheme_param(connection.headers.get("Authorization"))
    if scheme.lower() == "basic":
        # FastAPI's HTTPBasic would reject a user name or password that is not ASCII.
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
