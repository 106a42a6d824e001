"""Responses that exceed each limit of the HTTP client and the parsers."""

import gzip
import zlib
from functools import cache

from tests.support.feeds.server import FakeResponse, respond_with, respond_with_100_mb


@cache
def _build_gzip_bomb():
    """Return 1 MB that decompresses to 1 GB: one block of zeros, repeated."""
    compressor = zlib.compressobj(9, wbits=31)
    first_block = compressor.compress(bytes(10**6)) + compressor.flush(zlib.Z_FULL_FLUSH)
    next_block = compressor.compress(bytes(10**6)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return first_block + next_block * 999


def _respond_with_gzip(body):
    return respond_with(200, gzip.compress(body, 1), Content_Encoding="gzip")


def build_oversize_responses(source):
    """Return {case name: (FeedServer override, substring of the expected error)}."""
    cases = {
        "100 MB": (respond_with_100_mb, "larger than"),
        "gzip bomb": (lambda request: FakeResponse(_build_gzip_bomb()), "larger than"),
    }
    if source == "flashscore":
        bodies = {
            "many fields": ("A÷¬".encode() * 1_500_000, "too many"),
            "many records": ("AA÷x¬~".encode() * 10_001, "too many"),
            "deep nesting": ("TS÷x¬".encode() * 1_000_000, "too many"),
        }
    elif source == "flashscore-html":
        bodies = {
            "deep nesting": (b"score-data" + b"<b>" * 300_000, "more than"),
            "unterminated tags": (b"score-data" + b"<b c " * 15_000, "page has"),
            "unterminated comments": (b"score-data" + b"<!-- >".ljust(50) * 15_000, "page has"),
        }
    else:
        bodies = {
            "deep nesting": (b"[" * 200_000 + b"]" * 200_000, "expected JSON"),
            "deeper nesting": (b"[" * 7_000_000, "more than"),
            "many values": (b"[" + b"{}," * 2_600_000 + b"{}]", "more than"),
        }
    return cases | {
        name: (_respond_with_gzip(body), message) for name, (body, message) in bodies.items()
    }
