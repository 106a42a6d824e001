"""The HTTP client for all sources: timeouts, size and rate limits, caching and key redaction."""

import asyncio
import logging
import re
import ssl
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from importlib.metadata import version
from typing import Self
from urllib.parse import quote, quote_plus

import httpx
import orjson
from cachetools import LRUCache

from models.errors import quote_value
from scrapers.errors import SourceError

TIMEOUT_SECONDS = 10.0
MAX_RESPONSE_BYTES = 16_000_000
MAX_CACHED_BYTES = 16_000_000
MAX_CACHED_RESPONSES = 200
MAX_REDIRECTS = 3
# Longer than the delay between idle polls. httpx's default of 5 s would reconnect for every poll.
KEEPALIVE_SECONDS = 130.0
MAX_RETRY_SECONDS = 86_400.0
# A shorter key is a placeholder, and could match any word or number in a valid response.
MIN_KEY_LENGTH = 8
# A reserved domain (RFC 2606): the User-Agent has its usual form, and nobody can own the URL.
DEFAULT_CONTACT_URL = "https://netcord.invalid"

_GZIP_MAGIC = b"\x1f\x8b"
# A SOCKS proxy raises ImportError, and a missing certificate file raises OSError.
_REQUEST_ERRORS = (httpx.HTTPError, httpx.InvalidURL, zlib.error, ValueError, ImportError, OSError)

type QueryParams = Mapping[str, str | int | Sequence[str]]


@dataclass(frozen=True, slots=True)
class HttpResponse:
    """A decompressed response, with any API key that the server echoed redacted."""

    status: int
    body: bytes
    headers: Mapping[str, str]
    """Names are in lower case."""

    @property
    def etag(self) -> str | None:
        return self.headers.get("etag")

    @property
    def last_modified(self) -> str | None:
        return self.headers.get("last-modified")

    @property
    def age_seconds(self) -> int:
        """The time spent in an upstream cache, from the Age header."""
        age = self.headers.get("age", "")
        return int(age) if age.isdecimal() and len(age) < 9 else 0


type ResponseCallback = Callable[[str, HttpResponse], None]


class HttpStatusError(SourceError):
    """A response has an error status."""

    def __init__(self, response: HttpResponse) -> None:
        message = f"HTTP {response.status} {httpx.codes.get_reason_phrase(response.status)}"
        super().__init__(message.strip(), response.status, _parse_retry_after(response))
        self.response = response


def build_conditional_headers(etag: str | None, last_modified: str | None) -> dict[str, str]:
    """Return the headers that request a body only if the resource has changed."""
    headers = {"If-None-Match": etag, "If-Modified-Since": last_modified}
    return {name: value for name, value in headers.items() if value and value.isascii()}


class HttpClient:
    """The client of one source; use it with `async with`. Every failure raises SourceError.

    `timeout_seconds` limits a whole request, however slowly the body arrives. `max_bytes` limits a
    body both before and after decompression. Requests start at least
    `min_request_interval_seconds` apart. `on_response` receives the URL path and the response of
    every request, including those with an error status.
    """

    def __init__(
        self,
        *,
        contact_url: str | None = None,
        api_key: str | None = None,
        timeout_seconds: float = TIMEOUT_SECONDS,
        max_bytes: int = MAX_RESPONSE_BYTES,
        min_request_interval_seconds: float = 0.0,
        on_response: ResponseCallback | None = None,
    ) -> None:
        # These libraries log URLs and headers, which contain API keys.
        for library in ("httpx", "httpcore"):
            logging.getLogger(library).setLevel(logging.WARNING)
        self.user_agent = f"netcord/{version('netcord')} (+{contact_url or DEFAULT_CONTACT_URL})"
        self._exit_stack = AsyncExitStack()
        self._has_real_key = len(api_key or "") >= MIN_KEY_LENGTH
        self._key_encodings = _list_key_encodings(api_key) if api_key else ()
        self.timeout_seconds = timeout_seconds
        self.max_bytes = max_bytes
        self._min_request_interval_seconds = min_request_interval_seconds
        self._on_response = on_response
        self._next_request_at = 0.0
        self._cache = LRUCache[str, HttpResponse](MAX_CACHED_BYTES, _compute_cache_entry_size)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exit_stack.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        """Created by the first request, so that an invalid proxy setting raises SourceError."""
        client = httpx.AsyncClient(
            headers={"User-Agent": self.user_agent, "Accept-Encoding": "gzip"},
            timeout=None,
            limits=httpx.Limits(keepalive_expiry=KEEPALIVE_SECONDS),
            verify=get_tls_context(),
        )
        self._exit_stack.push_async_callback(client.aclose)
        return client

    async def get_cached(
        self, url: str, params: QueryParams | None = None, headers: Mapping[str, str] | None = None
    ) -> HttpResponse:
        """Send a conditional GET, and return the cached response if the status is 304."""
        cache_key = f"{url} {params}"
        cached = self._cache.get(cache_key)
        validators = build_conditional_headers(cached.etag, cached.last_modified) if cached else {}
        response = await self.get(url, params, {**(headers or {}), **validators})
        if response.status == httpx.codes.NOT_MODIFIED:
            if cached is None:
                raise HttpStatusError(response)
            response = replace(cached, headers={**cached.headers, "age": str(response.age_seconds)})
        self._cache.pop(cache_key, None)
        if (response.etag or response.last_modified) and len(response.body) <= MAX_CACHED_BYTES:
            self._cache[cache_key] = response
        return response

    async def get(
        self, url: str, params: QueryParams | None = None, headers: Mapping[str, str] | None = None
    ) -> HttpResponse:
        """Send one GET request. With conditional `headers`, the status may be 304."""
        return await self._send_request("GET", url, params, headers, None)

    async def post(self, url: str, document: object) -> HttpResponse:
        headers = {"Content-Type": "application/json"}
        return await self._send_request("POST", url, None, headers, orjson.dumps(document))

    def redact_key(self, text: str) -> str:
        for encoded_key in self._key_encodings:
            text = text.replace(encoded_key, "[key]")
        return text

    async def _send_request(
        self,
        method: str,
        url: str,
        params: QueryParams | None,
        headers: Mapping[str, str] | None,
        content: bytes | None,
    ) -> HttpResponse:
        await self._wait_for_rate_limit()
        try:
            request = self._client.build_request(
                method, url, params=params, headers=headers, content=content
            )
            async with asyncio.timeout(self.timeout_seconds):
                response = await self._send_with_redirects(request)
        except TimeoutError:
            raise SourceError(f"request timed out after {self.timeout_seconds:g} s") from None
        except _REQUEST_ERRORS as error:
            cause = self.redact_key(str(error))[:200] or type(error).__name__
            raise SourceError(f"request failed: {cause}") from None
        if self._on_response:
            self._on_response(request.url.path, self._redact_response(response))
        if response.status >= 300 and response.status != httpx.codes.NOT_MODIFIED:
            raise HttpStatusError(self._redact_response(response))
        return self._redact_response(response) if self._has_real_key else response

    async def _wait_for_rate_limit(self) -> None:
        now = time.monotonic()
        start_at = max(now, self._next_request_at)
        self._next_request_at = start_at + self._min_request_interval_seconds
        await asyncio.sleep(start_at - now)

    async def _send_with_redirects(self, request: httpx.Request) -> HttpResponse:
        # httpx's own redirect handling would read the body of a redirect with no size limit.
        for _ in range(MAX_REDIRECTS + 1):
            async with aclosing(await self._client.send(request, stream=True)) as response:
                if response.next_request is None:
                    body = await self._read_body(response)
                    return HttpResponse(response.status_code, body, dict(response.headers))
            url, target_url = request.url, response.next_request.url
            is_same_origin = (url.scheme, url.netloc) == (target_url.scheme, target_url.netloc)
            if self._key_encodings and not is_same_origin:
                # httpx converts the host to lower case, which `redact_key` would not match.
                location = self.redact_key(response.headers["location"])
                host = quote_value(re.sub(r"^.*?//|[/?#].*", "", location))
                raise SourceError(
                    f"response redirects to another host ({host}); the API key was not sent"
                )
            request = response.next_request
        raise SourceError(f"more than {MAX_REDIRECTS} redirects")

    async def _read_body(self, response: httpx.Response) -> bytes:
        self._check_size(int(response.headers.get("content-length", 0)))
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            self._check_size(len(body))
        # ESPN sometimes sends gzip without Content-Encoding, so detect it from the body.
        if body.startswith(_GZIP_MAGIC):
            return await asyncio.to_thread(self._decompress_body, body)
        return bytes(body)

    def _decompress_body(self, compressed: bytearray) -> bytes:
        decompressor = zlib.decompressobj(zlib.MAX_WBITS | 16)
        body = decompressor.decompress(compressed, self.max_bytes + 1)
        self._check_size(len(body))
        if not decompressor.eof:
            raise SourceError("compressed response is truncated")
        return body

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self.max_bytes:
            raise SourceError(f"response is larger than {self.max_bytes / 1e6:g} MB")

    def _redact_response(self, response: HttpResponse) -> HttpResponse:
        body = response.body
        for encoded_key in self._key_encodings:
            body = body.replace(encoded_key.encode(), b"[key]")
        headers = {name: self.redact_key(value) for name, value in response.headers.items()}
        return replace(response, body=body, headers=headers)


@cache
def get_tls_context() -> ssl.SSLContext:
    """Return the context that all clients share: loading certificates takes tens of ms."""
    return httpx.create_ssl_context()


def _compute_cache_entry_size(response: HttpResponse) -> int:
    # The minimum size makes the limit on bytes enforce MAX_CACHED_RESPONSES too.
    return max(len(response.body), MAX_CACHED_BYTES // MAX_CACHED_RESPONSES)


def _list_key_encodings(key: str) -> tuple[str, ...]:
    """Return each form in which a server may echo `key`: URL-encoded, JSON-escaped or plain."""
    json_escaped = orjson.dumps(key).decode()[1:-1]
    url_encoded = (quote(key), quote(key, safe=""), quote_plus(key))
    return tuple(dict.fromkeys((*url_encoded, json_escaped.replace("/", "\\/"), json_escaped, key)))


def _parse_retry_after(response: HttpResponse) -> float | None:
    """Return the delay in seconds. The header is either a number of seconds or a date."""
    text = response.headers.get("retry-after", "").strip()
    with suppress(ValueError, TypeError, OverflowError):
        if text.isdigit():
            return min(float(text), MAX_RETRY_SECONDS)
        delay = parsedate_to_datetime(text) - datetime.now(UTC)
        return min(max(delay.total_seconds(), 0.0), MAX_RETRY_SECONDS)
    return None
