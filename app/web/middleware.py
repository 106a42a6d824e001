"""ASGI middleware that validates requests and adds security headers."""

import ipaddress
import re
from collections import Counter
from fnmatch import fnmatchcase
from functools import lru_cache

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.settings import Settings
from app.web.errors import build_error_response
from models.errors import quote_value

MAX_BODY_BYTES = 16 * 1024
MAX_URL_BYTES = 4 * 1024

_LOCAL_HOST_PATTERNS = ("localhost", "*.localhost")
# Plotly sets inline styles, and exports images through data: and blob: URLs.
# `frame-ancestors` is last, so that origins can be appended.
_CONTENT_SECURITY_POLICY = (
    b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    b"object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


def _build_security_headers(frame_ancestors: tuple[str, ...] = ()) -> list[tuple[bytes, bytes]]:
    policy = b" ".join([_CONTENT_SECURITY_POLICY, *map(str.encode, frame_ancestors)])
    return [
        (b"content-security-policy", policy),
        (b"x-content-type-options", b"nosniff"),
        (b"referrer-policy", b"same-origin"),
    ]


class RequestValidationMiddleware:
    """Validates the Host header and size limits, applies the root path, adds security headers.

    It also counts responses by status code in `response_counts`.
    """

    def __init__(self, app: ASGIApp, settings: Settings, response_counts: Counter[int]) -> None:
        self._app = app
        self._response_counts = response_counts
        self._root_path = settings.root_path
        self._stream_prefixes = (f"{self._root_path}/api/v1/stream", f"{self._root_path}/live/")
        self._embed_pattern = re.compile(rf"{re.escape(self._root_path)}/matches/\w+/embed")
        self._headers = _build_security_headers()
        self._embed_headers = _build_security_headers(settings.frame_ancestors)
        self._host_patterns = (*_LOCAL_HOST_PATTERNS, *map(_parse_hostname, settings.allowed_hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._response_counts[message["status"]] += 1
                is_embed = self._embed_pattern.fullmatch(scope["path"])
                headers = self._embed_headers if is_embed else self._headers
                message = {**message, "headers": [*message.get("headers", ()), *headers]}
            await send(message)

        if root_path := self._root_path:
            # Some reverse proxies strip the root path and others forward it.
            if not f"{scope['path']}/".startswith(f"{root_path}/"):
                scope["path"] = root_path + scope["path"]
            scope["root_path"] = root_path
        if scope["method"] == "HEAD" and not scope["path"].startswith(self._stream_prefixes):
            scope = {**scope, "method": "GET"}  # Uvicorn omits the response body.
        handler = self._validate_request(scope) or self._app
        return await handler(scope, receive, send_with_headers)

    def _validate_request(self, scope: Scope) -> Response | None:
        """Return an error response, or None if the request is valid."""
        if len(scope["path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            return build_error_response(414, f"the URL must not exceed {MAX_URL_BYTES} bytes")
        for name, value in scope["headers"]:
            if name == b"host":
                host = value.decode("latin-1")
                if not _is_host_allowed(host, self._host_patterns):
                    detail = (
                        f"host {quote_value(_parse_hostname(host))} is not allowed: "
                        "add it to NETCORD_ALLOWED_HOSTS"
                    )
                    return build_error_response(400, detail, "Host")
            elif name == b"content-length" and int(value) > MAX_BODY_BYTES:
                detail = f"the body must not exceed {MAX_BODY_BYTES} bytes"
                return build_error_response(413, detail, "body")
        return None


def _parse_hostname(host: str) -> str:
    hostname = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return hostname.lower().removesuffix(".")


@lru_cache(maxsize=64)
def _is_host_allowed(host: str, patterns: tuple[str, ...]) -> bool:
    """Return True for a matching hostname or any IP address: DNS rebinding requires a hostname."""
    hostname = _parse_hostname(host)
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        return any(fnmatchcase(hostname, pattern) for pattern in patterns)
    return True
