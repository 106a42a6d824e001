"""Responses that bypass FastAPI's serialization: prebuilt JSON, CSV downloads and gzip."""

import asyncio
import re
import threading
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import batched, chain, islice
from typing import Any

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from app.csv_export import iterate_csv_chunks

BUFFERED_CHUNK_COUNT = 10
# A streamed download occupies a database connection until it ends.
MAX_CONCURRENT_DOWNLOADS = 4
DOWNLOAD_STALL_TIMEOUT_SECONDS = 60

# A response class with the CSV media type would also document the route's errors as CSV.
CSV_ROUTE_OPTIONS: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}}}},
}
_ZERO_QUALITY_PATTERN = re.compile(r"q=0(\.0*)?")


@lru_cache(maxsize=32)
def is_gzip_accepted(accept_encoding: str) -> bool:
    """Return whether an Accept-Encoding header lists gzip with a quality above 0."""
    codings = (item.partition(";") for item in accept_encoding.lower().split(","))
    return any(
        coding.strip() == "gzip" and not _ZERO_QUALITY_PATTERN.fullmatch(quality.strip())
        for coding, _, quality in codings
    )


def build_json_response(payload: str | bytes) -> Response:
    return Response(payload, media_type="application/json")


def build_csv_response(
    filename: str, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> Response:
    """Stream a long table. Its first rows are read here, so that an error gets its status code."""
    safe_filename = re.sub(r"[^A-Za-z0-9._-]+", "-", filename)
    headers = {"Content-Disposition": f'attachment; filename="{safe_filename}"'}
    chunks = iterate_csv_chunks(header, rows)
    first_chunks = list(islice(chunks, BUFFERED_CHUNK_COUNT))
    if len(first_chunks) < BUFFERED_CHUNK_COUNT:
        return Response("".join(first_chunks), headers=headers, media_type="text/csv")
    return _CsvDownload(first_chunks, chunks, headers)


class _CsvDownload(StreamingResponse):
    """Closes its generator when the client disconnects or stops reading."""

    _semaphore = threading.BoundedSemaphore(MAX_CONCURRENT_DOWNLOADS)

    def __init__(
        self, first_chunks: list[str], chunks: Generator[str], headers: Mapping[str, str]
    ) -> None:
        # Each item of the body costs a call in the thread pool and a write to the socket.
        batches = batched(chain(first_chunks, chunks), BUFFERED_CHUNK_COUNT, strict=False)
        super().__init__(map("".join, batches), headers=headers, media_type="text/csv")
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_timeout(message: Message) -> None:
            async with asyncio.timeout(DOWNLOAD_STALL_TIMEOUT_SECONDS):
                await send(message)

        with closing(self._chunks):
            if not self._semaphore.acquire(blocking=False):
                detail = f"{MAX_CONCURRENT_DOWNLOADS} long downloads are in progress; retry later"
                raise HTTPException(503, detail, {"Retry-After": "20"})
            try:
                # The server then closes the connection, so the client detects the truncation.
                with suppress(TimeoutError):
                    await super().__call__(scope, receive, send_with_timeout)
            finally:
                self._semaphore.release()
