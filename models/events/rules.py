"""The format of a match, by event, year, draw and round."""

from datetime import date, timedelta
from functools import lru_cache

from models.events import titles
from models.tennis.formats import MatchFormat, get_default_format, parse_format
from models.tennis.types import Level, Tour

QUALIFYING_ROUNDS = ("Q1", "Q2", "Q3", "Q4")

# Suffixes of a format code that specify the final set.
_ADVANTAGE = "-F:6"
_TIEBREAK_TO_TEN = "-F:6/TB10"
_TIEBREAK_AT_TWELVE = "-F:6/TB7@12"
_STANDARD_TIEBREAK = ""
# Each former final-set rule with the last year in which it applied. Later years use the default.
_FORMER_FINAL_SETS = {
    titles.AUSTRALIAN_OPEN: ((2018, _ADVANTAGE),),
    titles.ROLAND_GARROS: ((2021, _ADVANTAGE),),
    titles.WIMBLEDON: ((2018, _ADVANTAGE), (2021, _TIEBREAK_AT_TWELVE)),
    titles.US_OPEN: ((2021, _STANDARD_TIEBREAK),),
    titles.OLYMPICS: ((2012, _ADVANTAGE),),
    titles.DAVIS_CUP: ((2015, _ADVANTAGE),),
    titles.KING_CUP: ((2017, _ADVANTAGE),),
}
_FIXED_FORMATS = {titles.LAVER_CUP: "SET3-S:6/TB7-F:TB10", titles.NEXT_GEN: "SET5-S:4NOAD/TB7@3"}
_LAST_BEST_OF_FIVE_DAVIS_CUP_YEAR = 2018
_LAST_BEST_OF_FIVE_OLYMPIC_FINAL_YEAR = 2016
# The earliest (month, day) of the first Monday of each Grand Slam's main draw.
_EARLIEST_FIRST_MONDAY = {
    titles.AUSTRALIAN_OPEN: (1, 13),
    titles.ROLAND_GARROS: (5, 23),
    titles.WIMBLEDON: (6, 27),
    titles.US_OPEN: (8, 25),
}


def get_event_format(
    tournament: str,
    level: Level,
    tour: Tour,
    year_or_date: int | date,
    round: str | None,
    best_of: int | None = None,
) -> MatchFormat:
    """Return the format that the event's rules specify.

    For men, a `best_of` of 3 or 5 overrides the number of sets. If `round` is None, the match is
    assumed to be in the main draw.
    """
    year = year_or_date if isinstance(year_or_date, int) else year_or_date.year
    event = _identify_event(tournament, level, tour)
    return _select_format(event, level, tour, year, round, best_of)


def is_before_main_draw(slam: str, match_date: date) -> bool:
    """Return True until the Friday before the main draw of `slam`, when its qualifying ends."""
    earliest = date(match_date.year, *_EARLIEST_FIRST_MONDAY[slam])
    first_monday = earliest + timedelta(days=-earliest.weekday() % 7)
    return match_date <= first_monday - timedelta(days=3)


def _identify_event(tournament: str, level: Level, tour: Tour) -> str | None:
    if level is Level.OLYMPICS:
        return titles.OLYMPICS
    event = titles.find_named_event(tournament)
    if event is None and level is Level.TEAM and "cup" not in tournament.lower():
        return titles.DAVIS_CUP if tour is Tour.ATP else titles.KING_CUP
    return event


@lru_cache(maxsize=4096)
def _select_format(
    event: str | None, level: Level, tour: Tour, year: int, round: str | None, best_of: int | None
) -> MatchFormat:
    if event in _FIXED_FORMATS:
        return parse_format(_FIXED_FORMATS[event])
    is_slam = event in titles.SLAMS or level is Level.SLAM
    if tour is Tour.WTA:
        best_of = 3
    elif best_of not in (3, 5):
        best_of = 5 if _is_best_of_five_for_men(event, is_slam, year, round) else 3
    for last_year, final_set in _FORMER_FINAL_SETS.get(event or "", ()):
        if year <= last_year:
            return parse_format(f"SET{best_of}-S:6/TB7{final_set}")
    if event is None and not is_slam and year >= 2022:
        return get_default_format(best_of)
    final_set = _TIEBREAK_TO_TEN if is_slam else _STANDARD_TIEBREAK
    return parse_format(f"SET{best_of}-S:6/TB7{final_set}")


def _is_best_of_five_for_men(
    event: str | None, is_slam: bool, year: int, round: str | None
) -> bool:
    if is_slam:
        return round not in QUALIFYING_ROUNDS or (event == titles.WIMBLEDON and round == "Q3")
    if event == titles.OLYMPICS:
        return round == "F" and year <= _LAST_BEST_OF_FIVE_OLYMPIC_FINAL_YEAR
    return event == titles.DAVIS_CUP and year <= _LAST_BEST_OF_FIVE_DAVIS_CUP_YEAR
