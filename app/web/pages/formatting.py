"""Formatting of numbers, timestamps and names for templates and charts."""

import calendar
from datetime import date, datetime
from functools import lru_cache

from markupsafe import Markup, escape

from models.domain.formatting import format_probability
from models.markets.odds import OddsStyle, format_odds
from models.tennis.types import Level

# Longer odds are not displayed: they imply more precision than any model has.
MAX_DISPLAYED_ODDS = 1000
MISSING_VALUE = "–"
_MONTH_ABBREVIATIONS = tuple(calendar.month_abbr)

# In descending order of importance, which is the order of events on the board.
LEVEL_NAMES = {
    Level.SLAM: "Grand Slam",
    Level.FINALS: "Finals",
    Level.MASTERS: "1000",
    Level.OLYMPICS: "Olympics",
    Level.FIVE_HUNDRED: "500",
    Level.TWO_FIFTY: "250",
    Level.TOUR: "Tour",
    Level.TEAM: "Team event",
    Level.CHALLENGER: "Challenger",
    Level.ITF: "ITF",
    Level.EXHIBITION: "Exhibition",
}

_ROUND_NAMES = {
    "F": "Final",
    "SF": "Semi-final",
    "QF": "Quarter-final",
    "RR": "Round robin",
    "BR": "Bronze match",
    **{f"R{size}": f"Round of {size}" for size in (16, 32, 64, 128)},
    **{f"R{number}": f"Round {number}" for number in range(1, 5)},
    **{f"Q{number}": f"Qualifying {number}" for number in range(1, 5)},
}
# Sources do not mark where a surname begins. These words are given names when they are neither
# the first nor the last word of a name.
_MIDDLE_NAMES = frozenset(
    """Adrian Agustin Alberto Alejandro Alexander Alexia Andre Andres Antonio Arnaud Bianca Camelia
    Carlos Christine Cristian Cruz Daniel David Eduardo Elahi Emanuel Emil Fernando Gabriela Hans
    Hsiou Ignacio Ivan Joaquin Lena Lourdes Lucas Manuel Maria Martin Mihai Nicolae Pablo Sarah
    Sebastian Shuo Sofia Yu""".split()  # noqa: SIM905
)
_ODDS_TAGS = [(style, f'<span class="{style}">') for style in OddsStyle]
_TIME_FORMAT_BY_STYLE = {
    "short": "%H:%M UTC",
    "full": "%d %b %Y, %H:%M UTC",
    "relative": "%d %b, %H:%M UTC",
}


def format_outcome_probability(probability: float) -> str:
    """Format a player's win probability after a point or game that may end the match."""
    return {0.0: "Loses", 1.0: "Wins"}.get(probability) or format_probability(probability)


def format_percent(fraction: float | None, digits: int = 0) -> str:
    return MISSING_VALUE if fraction is None else f"{100 * fraction:.{digits}f}%"


def format_change(fraction: float | None, unit: str = "", digits: int = 1) -> str:
    """Format `fraction` in percentage points, with a plus sign or a Unicode minus sign."""
    if fraction is None:
        return MISSING_VALUE
    rounded = round(100 * fraction, digits)
    sign = "+" if rounded > 0 else "−" if rounded < 0 else ""
    return f"{sign}{abs(rounded):.{digits}f}{unit}"


def format_odds_html(decimal_odds: float | None) -> Markup:
    """Return one span per odds style. CSS displays the selected one, so pages stay cacheable."""
    if decimal_odds is None or not 1 + 1 / MAX_DISPLAYED_ODDS <= decimal_odds <= MAX_DISPLAYED_ODDS:
        return Markup(MISSING_VALUE)
    return _render_odds_spans(round(decimal_odds, 4))


def format_fair_odds(probability: float) -> Markup:
    return format_odds_html(1 / probability if probability else None)


def format_price(probability: float) -> Markup:
    """Return a probability and its fair odds. A match page has about 60, and a macro is slower."""
    text, odds = escape(format_probability(probability)), format_fair_odds(probability)
    return Markup(f'<b>{text}</b> <span class="secondary-value">{odds}</span>')


def format_labelled_odds(probability: float, label: str) -> Markup:
    """Return `label` and the fair odds. The card has thousands, for which a macro is too slow."""
    odds = format_fair_odds(probability)
    return Markup(f'<span class="muted">{escape(label)}</span> <b>{odds}</b>')


@lru_cache(maxsize=4096)
def _render_odds_spans(decimal_odds: float) -> Markup:
    spans = [f"{tag}{format_odds(decimal_odds, style)}</span>" for style, tag in _ODDS_TAGS]
    return Markup("".join(spans))


def format_timestamp(timestamp: datetime, style: str = "full") -> Markup:
    """Return a <time> element in UTC, which `timestamps.js` converts to the browser's time zone."""
    iso_text = timestamp.isoformat(timespec="seconds")
    text = timestamp.strftime(_TIME_FORMAT_BY_STYLE[style])
    return Markup(f'<time datetime="{iso_text}" data-style="{style}">{text}</time>')


def format_svg_points(probabilities: list[float]) -> Markup:
    """Return an SVG `points` value: x is the index, and y is 0 for probability 1 and 100 for 0."""
    return Markup("".join([f"{x},{100 - round(100 * y)} " for x, y in enumerate(probabilities)]))


def format_date(value: date | None) -> str:
    if value is None:
        return MISSING_VALUE
    # A chart formats thousands of dates, for which `strftime` is too slow.
    return f"{value.day} {_MONTH_ABBREVIATIONS[value.month]} {value.year}"


def format_count(count: float) -> str:
    return f"{count:,.0f}"


def format_level(level: Level) -> str:
    return LEVEL_NAMES[level]


def format_round(code: str | None) -> str:
    return _ROUND_NAMES.get(code or "", code or "")


def get_short_names(name1: str, name2: str) -> tuple[str, str]:
    """Return both surnames, or the full names if the surnames are equal."""
    surname1, surname2 = _extract_surname(name1), _extract_surname(name2)
    return (name1, name2) if surname1 == surname2 else (surname1, surname2)


@lru_cache(maxsize=2048)
def _extract_surname(name: str) -> str:
    """Remove the given names. Return names such as `Sinner J.` and `Player 1` unchanged."""
    surname = name.partition(" ")[2]
    second_word, _, remainder = surname.partition(" ")
    if remainder and second_word in _MIDDLE_NAMES:
        surname = remainder
    return surname if surname[-1:].isalpha() and len(surname) > 1 else name
