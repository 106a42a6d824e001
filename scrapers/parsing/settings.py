"""Types of environment variables, shared by the providers' options and the application."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator
from pydantic_settings import NoDecode


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(",") if item.strip())
    return value


def _validate_base_url(url: str) -> str:
    # The message omits the value, which may contain credentials.
    if not (re.fullmatch(r"https?://[!-~]+", url) and urlsplit(url).hostname) or "?" in url:
        raise ValueError("must be an http:// or https:// URL with no query string")
    return url.rstrip("/")


def _validate_websocket_url(url: str) -> str:
    if not (re.fullmatch(r"wss?://[!-~]+", url) and urlsplit(url).hostname):
        raise ValueError("must be a ws:// or wss:// URL")
    return url


CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
BaseUrl = Annotated[str, AfterValidator(_validate_base_url)]
WebSocketUrl = Annotated[str, AfterValidator(_validate_websocket_url)]
