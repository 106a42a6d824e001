"""Diagnostics for `netcord sources`: poll each source once, or parse a saved response.

No score or price is stored.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from app.settings import Settings
from app.sources.config import create_feed, get_missing_key_message
from models.errors import InputError
from scrapers.errors import ParseError, SourceError
from scrapers.feed import Feed, PollResult
from scrapers.http.client import MAX_RESPONSE_BYTES, HttpResponse
from scrapers.parsing.records import ParseResult, parse_json
from scrapers.providers import SourceSpec
from scrapers.registry import SOURCE_REGISTRY

_EXTENSION_BY_FIRST_BYTE = {b"{": "json", b"[": "json", b"<": "html"}


async def poll_once(feed: Feed, now: datetime) -> PollResult:
    """Return the first complete result of `feed.poll`."""
    async with aclosing(feed.poll(now)) as results:
        while (result := await anext(results)).is_partial:
            continue
    return result


async def check_sources(
    specs: Sequence[SourceSpec], settings: Settings
) -> tuple[dict[str, PollResult], dict[str, bytes]]:
    """Poll the sources concurrently.

    Return the results by source name, and the response bodies, with keys redacted, by file name.
    """
    bodies: dict[str, bytes] = {}
    async with asyncio.TaskGroup() as group:
        tasks = {
            spec.name: group.create_task(_check_source(spec, settings, bodies)) for spec in specs
        }
    return {name: task.result() for name, task in tasks.items()}, bodies


async def _check_source(
    spec: SourceSpec, settings: Settings, bodies: dict[str, bytes]
) -> PollResult:
    if message := get_missing_key_message(spec, settings):
        return PollResult(failure=SourceError(message))
    request_numbers = count(1)

    def record_response(path: str, response: HttpResponse) -> None:
        subject = "-".join(re.findall(r"\w+", path, re.ASCII)[-2:])[:60] or "page"
        extension = _EXTENSION_BY_FIRST_BYTE.get(response.body[:1], "txt")
        stem = f"{spec.name}-{next(request_numbers):02}-{subject}-{response.status}"
        bodies[f"{stem}.{extension}"] = response.body

    feed = create_feed(spec, settings, record_response)
    async with feed.client:
        return await poll_once(feed, datetime.now(UTC))


def save_responses(bodies: dict[str, bytes], output_directory: Path) -> None:
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        for file_name, body in bodies.items():
            (output_directory / file_name).write_bytes(body)
    except OSError as error:
        raise InputError(f"cannot save to {output_directory}: {error.strerror}", "save") from None


def read_saved_response(path: Path) -> ParseResult[Any]:
    try:
        with path.open("rb") as file:
            body = file.read(MAX_RESPONSE_BYTES + 1)
        if len(body) > MAX_RESPONSE_BYTES:
            raise ParseError(f"file is larger than {MAX_RESPONSE_BYTES / 1e6:g} MB")
        return parse_saved_response(body)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "read") from None
    except ParseError as error:
        raise InputError(f"{path}: {error}", "read") from None


def parse_saved_response(body: bytes) -> ParseResult[Any]:
    """Parse `body` with the matching entry of any feed's `json_parsers` or `text_parsers`."""
    feed_classes = [spec.load_feed_class() for spec in SOURCE_REGISTRY.values() if spec.feed_path]
    if body.lstrip().startswith((b"{", b"[")):
        parsers = {key: parse for feed in feed_classes for key, parse in feed.json_parsers.items()}
        document_keys = _list_json_keys(parse_json(body))
        matching = [key for key in parsers if key in document_keys]
    else:
        parsers = {key: parse for feed in feed_classes for key, parse in feed.text_parsers.items()}
        matching = sorted((key for key in parsers if key.encode() in body), key=len, reverse=True)
    if not matching:
        raise ParseError("not a response of any known source, or an empty or error response")
    return parsers[matching[0]](body)


def _list_json_keys(document: object) -> set[str]:
    """Return the top-level keys, and `LIST.KEY` for each key of the first entry of each list."""
    fields = document if isinstance(document, dict) else {"": document}
    nested_keys = (
        f"{name}.{key}"
        for name, value in fields.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        for key in value[0]
    )
    return {*fields, *nested_keys}
