"""Convert results to and from table rows and JSON, and compute digests."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from typing import Any

import orjson

from models.domain.results import Outcome, Result
from models.tennis.types import Level, Surface

_ENUMS_BY_FIELD = {"level": Level, "surface": Surface, "outcome": Outcome}
_INTERNED_FIELDS = (
    *("event_id", "tournament", "event_start", "date", "round", "score", "winner_id", "loser_id"),
    *("winner_rank", "loser_rank", "winner_rank_points", "loser_rank_points", "source"),
)


def decode_results(batches: Iterable[Sequence[Sequence[Any]]]) -> list[Result]:
    """Convert rows with the fields of Result. Equal values are interned, which halves memory."""
    interned: dict[object, object] = {}
    results: list[Result] = []
    for rows in filter(None, batches):
        columns: dict[str, Any] = dict(zip(Result._fields, zip(*rows, strict=True), strict=True))
        for name in _INTERNED_FIELDS:
            columns[name] = map(interned.setdefault, columns[name], columns[name], strict=True)
        for name, enum in _ENUMS_BY_FIELD.items():
            columns[name] = map({member: member for member in enum}.get, columns[name])
        results += map(partial(tuple.__new__, Result), zip(*columns.values(), strict=True))
    return results


def serialize_result(result: Result) -> bytes:
    """Return one JSON line. Fields are stored by position, so Result must not be reordered."""
    return orjson.dumps(tuple(result))


def deserialize_results(lines: Iterable[bytes | str]) -> list[Result]:
    """Parse JSON lines. A line from an earlier release lacks the fields that have a default."""
    rows = [
        Result(event_id, tournament, date.fromisoformat(start), date.fromisoformat(day), *values)
        for event_id, tournament, start, day, *values in map(orjson.loads, lines)
    ]
    return decode_results([rows])


def compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def compute_fingerprint(*values: object) -> str:
    """Return a digest of JSON-serializable `values`, which may include dates and named tuples."""
    return compute_digest(orjson.dumps(values, default=list))
