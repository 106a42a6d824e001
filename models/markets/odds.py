"""Parsing and formatting of decimal, fractional and American odds."""

import re
from contextlib import suppress

from models.errors import InputError, quote_value
from models.markets.book import MAX_MARGIN, MIN_MARGIN, build_bookmaker_book
from models.tennis.score_tokens import normalize_punctuation
from models.tennis.types import CaseInsensitiveEnum

MAX_DECIMAL_ODDS = 1_000_000
MAX_ODDS_LENGTH = 30

_NUMBER = r"\d+(?:\.\d+)?"
_FRACTIONAL_PATTERN = re.compile(rf"({_NUMBER}) ?(?:/|-|:|to) ?({_NUMBER})", re.ASCII)
_AMERICAN_PATTERN = re.compile(rf"[+-]?{_NUMBER}", re.ASCII)
# A dot groups thousands only after a sign: 1.200 is decimal odds, and -1.200 cannot be.
_GROUPED_AMERICAN_PATTERN = re.compile(r"(?:[+-]?[1-9]\d{0,2}[,' ]|[+-][1-9]\d?\.)\d{3}", re.ASCII)
_DECIMAL_PATTERN = re.compile(r"\d+(?:[.,]\d*)?(?:e[+-]?\d\d?)?", re.ASCII)
_EVEN_MONEY_WORDS = ("evens", "even", "even money", "evs", "ev")
# Bounds the larger term of a formatted fraction, unless the smaller term is 1.
_MAX_FRACTION_TERM = 20


class OddsStyle(CaseInsensitiveEnum):
    DECIMAL = "decimal"
    FRACTIONAL = "fractional"
    AMERICAN = "american"


def parse_odds(text: str, style: OddsStyle | None = None, field: str = "odds") -> float:
    """Return the decimal odds of `2.5`, `6/4`, `evens`, `+150` or `-200`.

    If `style` is None, a signed number is American and an unsigned number is decimal.
    """
    normalized_text = _normalize_text(text)
    odds = None
    if len(text.strip()) <= MAX_ODDS_LENGTH:
        odds = _PARSER_BY_STYLE[style or _detect_style(normalized_text)](normalized_text)
    if odds is None:
        examples = _EXAMPLES_BY_STYLE[style] if style else "2.5, 6/4, +150 or -200"
        raise InputError(f"{quote_value(text)} is not odds such as {examples}", field)
    if not 1 < odds <= MAX_DECIMAL_ODDS:
        raise InputError(
            f"decimal odds must be above 1 and at most {MAX_DECIMAL_ODDS:,}, "
            f"got {quote_value(text)}",
            field,
        )
    return odds


def parse_odds_pair(
    texts: tuple[str, str],
    style: OddsStyle | None = None,
    fields: tuple[str, str] = ("odds1", "odds2"),
) -> tuple[float, float]:
    """Return both players' decimal odds. Raise InputError if no market could offer the pair.

    The margin decides whether unsigned numbers are American: `1,200` is +1200 beside `-2500`,
    and 1.2 beside `4,750`.
    """

    def parse_pair(pair_style: OddsStyle | None) -> tuple[float, float]:
        odds1, odds2 = (
            parse_odds(text, pair_style, field) for text, field in zip(texts, fields, strict=True)
        )
        book = build_bookmaker_book(odds1, odds2)
        if book.probability is None:
            raise InputError(
                f"{quote_value(texts[0])} and {quote_value(texts[1])} cannot be a pair of odds: "
                f"as decimal odds of {odds1:.4g} and {odds2:.4g}, they have a margin of "
                f"{book.margin:.0%}; it must be between {MIN_MARGIN:.0%} and {MAX_MARGIN:.0%}",
                fields[0],
            )
        return odds1, odds2

    if style is None and all(_parse_american(_normalize_text(text)) for text in texts):
        with suppress(InputError):
            return parse_pair(OddsStyle.AMERICAN)
    return parse_pair(style)


def format_odds(odds: float, style: OddsStyle) -> str:
    """Format decimal odds above 1. Fractional odds are rounded to the nearest simple fraction."""
    profit = odds - 1
    if style is OddsStyle.AMERICAN:
        return f"+{profit * 100:.0f}" if profit >= 1 else f"-{100 / profit:.0f}"
    if style is OddsStyle.DECIMAL:
        return f"{odds:.2f}" if profit >= 0.1 else f"{odds:.3f}"
    ratio = max(profit, 1 / profit)
    # `index` returns the first of equally close fractions, which is the one in lowest terms.
    candidate_terms = range(1, max(1, int(_MAX_FRACTION_TERM / ratio)) + 1)
    errors = [abs(round(ratio * term) / term - ratio) for term in candidate_terms]
    smaller_term = candidate_terms[errors.index(min(errors))]
    larger_term = round(ratio * smaller_term)
    return f"{larger_term}/{smaller_term}" if profit >= 1 else f"{smaller_term}/{larger_term}"


def _normalize_text(text: str) -> str:
    # Australian bookmakers write decimal odds as $1.50, and bet slips as @1.50.
    return normalize_punctuation(text.strip()[:MAX_ODDS_LENGTH]).lower().lstrip("$@ ")


def _detect_style(text: str) -> OddsStyle:
    if text.startswith(("+", "-")):
        return OddsStyle.AMERICAN
    if text in _EVEN_MONEY_WORDS or _FRACTIONAL_PATTERN.fullmatch(text):
        return OddsStyle.FRACTIONAL
    return OddsStyle.DECIMAL


def _parse_decimal(text: str) -> float | None:
    return float(text.replace(",", ".")) if _DECIMAL_PATTERN.fullmatch(text) else None


def _parse_fractional(text: str) -> float | None:
    if text in _EVEN_MONEY_WORDS:
        return 2.0
    match = _FRACTIONAL_PATTERN.fullmatch(text)
    return 1 + float(match[1]) / float(match[2]) if match and float(match[2]) else None


def _parse_american(text: str) -> float | None:
    if text in _EVEN_MONEY_WORDS:
        return 2.0
    if _GROUPED_AMERICAN_PATTERN.fullmatch(text):
        text = text[:-4] + text[-3:]
    if not _AMERICAN_PATTERN.fullmatch(text) or abs(moneyline := float(text)) < 100:
        return None
    return 1 + moneyline / 100 if moneyline > 0 else 1 - 100 / moneyline


_PARSER_BY_STYLE = {
    OddsStyle.DECIMAL: _parse_decimal,
    OddsStyle.FRACTIONAL: _parse_fractional,
    OddsStyle.AMERICAN: _parse_american,
}
_EXAMPLES_BY_STYLE = {
    OddsStyle.DECIMAL: "2.5",
    OddsStyle.FRACTIONAL: "6/4 or evens",
    OddsStyle.AMERICAN: "+150 or -200",
}
