"""Conditional downloads of results files."""

from typing import NamedTuple

import orjson

from models.tennis.types import Tour
from scrapers.errors import ParseError
from scrapers.http.client import HttpClient, build_conditional_headers

TIMEOUT_SECONDS = 120
MAX_DOWNLOAD_BYTES = 32_000_000
MIN_REQUEST_INTERVAL_SECONDS = 0.1


class RemoteFile(NamedTuple):
    path: str
    """Relative to the source's base URL."""
    tour: Tour | None
    """None if the file has both tours."""
    season: int | None
    size_bytes: int | None = None
    version: str | None = None
    """The size and modification time from a file list; None if there is no such time."""
    is_listed: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class DownloadedFile(NamedTuple):
    body: bytes
    version: str
    """An opaque value to pass to the next `fetch_if_changed` call."""


def create_client(contact_url: str | None) -> HttpClient:
    return HttpClient(
        contact_url=contact_url,
        timeout_seconds=TIMEOUT_SECONDS,
        max_bytes=MAX_DOWNLOAD_BYTES,
        min_request_interval_seconds=MIN_REQUEST_INTERVAL_SECONDS,
    )


async def fetch_if_changed(
    client: HttpClient, base_url: str, file: RemoteFile, stored_version: str | None
) -> DownloadedFile | None:
    """Download `file`; return None if it is unchanged since `stored_version`."""
    listed_version, etag, last_modified = (
        orjson.loads(stored_version) if stored_version else (None, None, None)
    )
    if file.version and file.version == listed_version:
        return None
    # Last-Modified has one-second resolution, so a change in the file list overrides it.
    headers = {} if file.version else build_conditional_headers(etag, last_modified)
    response = await client.get(base_url + file.path, headers=headers)
    if response.status == 304:
        return None
    if len(response.body) < (file.size_bytes or 0):
        raise ParseError(
            f"the file is truncated: received {len(response.body):,} of {file.size_bytes:,} bytes"
        )
    version = orjson.dumps((file.version, response.etag, response.last_modified))
    return DownloadedFile(response.body, version.decode())
