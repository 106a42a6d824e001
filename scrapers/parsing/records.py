"""Validated access to untrusted records. An invalid value raises ParseError."""

import math
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

import orjson

from models.errors import quote_value
from scrapers.errors import ParseError

MAX_RECORDS = 5000
MAX_JSON_VALUES = 600_000
MAX_TEXT_LENGTH = 200
MAX_RAW_TEXT_LENGTH = 10_000
MAX_NUMBER = 1e15

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_VALID_YEARS = range(1990, 2100)


def parse_json(body: bytes) -> object:
    # Parsing holds the GIL, and a few megabytes of "{}," would take seconds and a gigabyte.
    if len(body) - len(body.translate(None, b"{[,")) > MAX_JSON_VALUES:
        raise ParseError(f"response has more than {MAX_JSON_VALUES} values")
    try:
        return orjson.loads(body.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError:
        prefix = body[:40].decode(errors="replace")
        raise ParseError(f"expected JSON, got {quote_value(prefix)}") from None


def parse_json_list(body: bytes) -> list[object]:
    return require_list(parse_json(body), "response")


def require_list(value: object, name: str) -> list[object]:
    if not isinstance(value, list):
        raise ParseError(f"{name} is not a list")
    if len(value) > MAX_RECORDS:
        raise ParseError(f"{name} has more than {MAX_RECORDS} entries")
    return value


def require_pair[T](values: list[T], name: str) -> tuple[T, T]:
    if len(values) != 2:
        raise ParseError(f"expected 2 {name}, got {len(values)}")
    return values[0], values[1]


def parse_text(value: object, name: str) -> str:
    """Return `value` as one short line, or "" for None. Integers are accepted, for numeric ids."""
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise ParseError(f"{name} is not text")
    text = str(value)
    if len(text) > MAX_TEXT_LENGTH or _CONTROL_CHARACTER.search(text := " ".join(text.split())):
        raise ParseError(
            f"{name} must be at most {MAX_TEXT_LENGTH} printable characters, "
            f"got {quote_value(text)}"
        )
    return text


def parse_number(value: object, name: str) -> float | None:
    """Parse a non-negative number, given as a number or as text. Return None if it is empty."""
    if value is None or value == "":
        return None
    if not isinstance(value, (str, int, float)) or isinstance(value, bool):
        raise ParseError(f"{name} is not a number")
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 <= number <= MAX_NUMBER:
        raise ParseError(f"{name} must be a non-negative number, got {quote_value(value)}")
    return number


def parse_count(value: object, name: str) -> int | None:
    number = parse_number(value, name)
    if number is not None and not number.is_integer():
        raise ParseError(f"{name} must be an integer, got {number}")
    return None if number is None else int(number)


class JsonRecord:
    """One object of a response. `get_*` methods treat a missing or null field as empty."""

    __slots__ = ("values",)

    def __init__(self, values: object, name: str = "record") -> None:
        if not isinstance(values, dict):
            raise ParseError(f"{name} is not an object")
        self.values: Mapping[str, object] = values

    @classmethod
    def from_body(cls, body: bytes) -> JsonRecord:
        return cls(parse_json(body), "response")

    def get_object(self, key: str) -> JsonRecord:
        return JsonRecord(self.values.get(key) or {}, key)

    def get_list(self, key: str) -> list[object]:
        return require_list(self.values.get(key) or [], key)

    def require_list(self, key: str) -> list[object]:
        """Return a list that may be empty or null. A missing key means a wrong kind of response."""
        if key not in self.values:
            raise ParseError(f"{key} is missing")
        return self.get_list(key)

    def get_objects(self, key: str) -> list[JsonRecord]:
        return [JsonRecord(entry, f"entry of {key}") for entry in self.get_list(key)]

    def get_text(self, key: str) -> str:
        return parse_text(self.values.get(key), key)

    def require_text(self, key: str) -> str:
        if text := self.get_text(key):
            return text
        raise ParseError(f"{key} is missing")

    def get_raw_text(self, key: str) -> str:
        """Return unvalidated text, to search or to send back to the source. Never store it."""
        value = self.values.get(key)
        return value[:MAX_RAW_TEXT_LENGTH] if isinstance(value, str) else ""

    def get_bool(self, key: str) -> bool | None:
        value = self.values.get(key)
        return value if isinstance(value, bool) else None

    def get_number(self, key: str) -> float | None:
        return parse_number(self.values.get(key), key)

    def get_count(self, key: str) -> int | None:
        return parse_count(self.values.get(key), key)

    def get_share_price(self, key: str) -> float | None:
        """Return the price of a share that pays 1. Exchanges encode an empty side as 0 or 1."""
        price = self.get_number(key)
        if price is not None and price > 1:
            raise ParseError(f"{key} must be a price in [0, 1], got {price}")
        return price if price and price < 1 else None

    def get_time(self, key: str) -> datetime | None:
        """Parse Unix seconds or ISO 8601. A time with no time zone is UTC."""
        if not (text := self.get_text(key)):
            return None
        with suppress(ValueError, OverflowError, OSError):
            if text.isdigit():
                time = datetime.fromtimestamp(int(text), UTC)
            else:
                time = datetime.fromisoformat(text)
            if time.year in _VALID_YEARS:
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        raise ParseError(f"{key} must be a timestamp, got {quote_value(text)}")

    def get_scheduled_time(self, key: str) -> datetime | None:
        """Return None for an invalid time: sources encode an unknown one as text or as year 1."""
        with suppress(ParseError):
            return self.get_time(key)
        return None


class SkipReason(StrEnum):
    DOUBLES = "doubles"
    ITF = "ITF"
    UNKNOWN_PLAYERS = "players not known yet"
    OTHER_DAYS = "other days"
    OTHER_CONTESTS = "other contests"
    CLOSED_MARKET = "closed markets"
    NO_LIVE_SCORE = "no live score"


class SkippedRecordError(Exception):
    """A record is valid, but describes something that Netcord does not track."""

    def __init__(self, reason: SkipReason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(slots=True)
class ParseResult[T]:
    """The parsed records of one response. An invalid record does not discard the others."""

    items: list[T] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    skipped_counts: Counter[SkipReason] = field(default_factory=Counter)

    @contextmanager
    def capture_errors(self, label: str) -> Iterator[None]:
        """Record and suppress a ParseError or SkippedRecordError raised for one record."""
        try:
            yield
        except SkippedRecordError as skipped:
            self.skipped_counts[skipped.reason] += 1
        except ParseError as error:
            if len(self.errors) == MAX_RECORDS:
                raise ParseError(f"more than {MAX_RECORDS} records are invalid") from None
            self.errors.append(f"{label}: {error}")

    def add_records(
        self, records: Iterable[object], id_key: str, parse: Callable[[JsonRecord], T]
    ) -> None:
        """Parse each record. The field `id_key` identifies it in an error message."""
        for record in records:
            record_id = record.get(id_key) if isinstance(record, dict) else None
            label = f"record {record_id!r:.60}" if isinstance(record_id, (str, int)) else "record"
            with self.capture_errors(label):
                self.items.append(parse(JsonRecord(record)))


def parse_records[T](
    records: Iterable[object], id_key: str, parse: Callable[[JsonRecord], T]
) -> ParseResult[T]:
    parsed = ParseResult[T]()
    parsed.add_records(records, id_key, parse)
    return parsed
