"""Parse text, numbers and dates from cells, in the formats that spreadsheets produce."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta

from models.errors import InputError, quote_value

MAX_TEXT_LENGTH = 100
VALID_YEARS = range(1877, 2100)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SERIAL_DATE_EPOCH = date(1899, 12, 30)
_SERIAL_DATE_RANGE = range(20_000, 73_000)
_ANSI_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_DECIMAL = re.compile(r"[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([eE][+-]?\d{1,2})?", re.A)
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?:[.,]0{1,2})?", re.A)
# In a spreadsheet's serial date, the time is the fraction.
_TIME_OF_DAY = re.compile(r"[t ,]+(at )?\d{1,2}:\d\d.*|(?<=^\d{5})[.,]\d+$")


def parse_text(cell: str) -> str:
    """Return `cell` as printable, single-spaced text of at most MAX_TEXT_LENGTH characters."""
    text = unicodedata.normalize("NFKC", _ANSI_COLOR_CODE.sub("", cell[: MAX_TEXT_LENGTH * 2]))
    text = " ".join(text.replace("’", "'").split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text)).strip()
    return text[:MAX_TEXT_LENGTH]


def parse_decimal(cell: str) -> float | None:
    """Parse a small number, such as odds or an age; return None if `cell` is invalid.

    A comma is a decimal separator.
    """
    text = (cell if _DECIMAL.fullmatch(cell) else parse_text(cell)).replace(",", ".")
    return float(text) if _DECIMAL.fullmatch(text) else None


def parse_count(cell: str) -> int | None:
    """Parse a non-negative integer; return None if `cell` is invalid.

    Punctuation before a group of three digits is a thousands separator.
    """
    if len(cell) < 10 and cell.isdecimal():
        return int(cell)
    text = parse_text(cell)
    if _GROUPED_INTEGER.fullmatch(text):
        return int(strip_number_formatting(text))
    number = parse_decimal(text)
    return int(number) if number is not None and number.is_integer() and number >= 0 else None


def strip_number_formatting(text: str) -> str:
    """Remove thousands separators and a zero fraction: "3,100.0" becomes "3100"."""
    return re.sub(r"[.,]0{1,2}$|\D", "", text)


def parse_dates(cells: Iterable[str]) -> dict[str, date | None]:
    """Map each cell of one column to its date, or to None if it is invalid.

    The field order of a date such as 03/04/2024 is inferred from the whole column. Raise
    InputError if the order is ambiguous.
    """
    candidates = {cell: _parse_date_in_both_orders(cell) for cell in cells}
    order_indexes = {
        0 if day_first else 1
        for day_first, month_first in candidates.values()
        if (day_first is None) != (month_first is None)
    }
    if len(order_indexes) == 1:
        order_index = order_indexes.pop()
        return {cell: dates[order_index] for cell, dates in candidates.items()}
    for cell, (day_first, month_first) in candidates.items():
        if day_first and month_first and day_first != month_first:
            raise InputError(
                f"ambiguous date {quote_value(cell)}: it may be {day_first} or {month_first}; "
                "write the dates as YYYY-MM-DD"
            )
    return {cell: day_first or month_first for cell, (day_first, month_first) in candidates.items()}


def _parse_date_in_both_orders(cell: str) -> tuple[date | None, date | None]:
    """Return the day-first and the month-first interpretation of `cell`."""
    text = _TIME_OF_DAY.sub("", parse_text(cell).lower())
    if (number := parse_count(text)) is not None:
        parsed_date = _convert_integer_to_date(number)
        return parsed_date, parsed_date
    numbers = re.findall(r"[0-9]+", text)
    prefixes = [word[:3] for word in re.findall(r"[a-z]+", text)]
    months = [_MONTHS.index(prefix) + 1 for prefix in prefixes if prefix in _MONTHS]
    if len(months) == 1 and len(numbers) == 2:
        year_text, day_text = numbers if len(numbers[0]) == 4 else numbers[::-1]
        parsed_date = _build_date(year_text, months[0], int(day_text))
        return parsed_date, parsed_date
    if months or len(numbers) != 3:
        return None, None
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        parsed_date = _build_date(numbers[0], second, third)
        return parsed_date, parsed_date
    day_first = _build_date(numbers[2], second, first)
    # Dot-separated dates are always day-first.
    return day_first, day_first if "." in text else _build_date(numbers[2], first, second)


def _convert_integer_to_date(number: int) -> date | None:
    """Interpret `number` as a spreadsheet serial date or as YYYYMMDD."""
    if number in _SERIAL_DATE_RANGE:
        return _SERIAL_DATE_EPOCH + timedelta(number)
    return _build_date(f"{number // 10_000:04}", number // 100 % 100, number % 100)


def _build_date(year_text: str, month: int, day: int) -> date | None:
    year = int(year_text)
    if len(year_text) == 2:
        year += 1900 if year >= 68 else 2000  # The Open Era began in 1968.
    try:
        return date(year, month, day) if year in VALID_YEARS else None
    except ValueError, OverflowError:
        return None
