"""Parse the publishers' codes for events and their columns of player attributes."""

import html
import re
from functools import lru_cache

from models.events import rounds, surfaces
from models.tennis.types import Level, Surface, Tour
from scrapers.files.cells import parse_count, parse_decimal, parse_text, strip_number_formatting

_LEVEL_BY_CODE = {
    **dict.fromkeys(("G", "GS"), Level.SLAM),
    "F": Level.FINALS,
    **dict.fromkeys(("M", "1000", "PM", "T1"), Level.MASTERS),
    **dict.fromkeys(("500", "P", "T2"), Level.FIVE_HUNDRED),
    **dict.fromkeys(("250", "I", "T3", "T4", "T5"), Level.TWO_FIFTY),
    # "A" is a 250 or a 500 in Sackmann's files, and any other tour event in TennisMyLife's.
    **dict.fromkeys(("A", "W"), Level.TOUR),
    "O": Level.OLYMPICS,
    "D": Level.TEAM,
    **dict.fromkeys(("C", "125"), Level.CHALLENGER),
    **dict.fromkeys(("S", "CC"), Level.ITF),
    **dict.fromkeys(("E", "J"), Level.EXHIBITION),
    # Levels in words, including tennis-data.co.uk's `Series` and `Tier`.
    **{level.value.upper(): level for level in Level},
    "GRAND SLAM": Level.SLAM,
    **dict.fromkeys(("MASTERS CUP", "TOUR CHAMPIONSHIPS"), Level.FINALS),
    "MASTERS 1000": Level.MASTERS,
    "INTERNATIONAL GOLD": Level.FIVE_HUNDRED,
    "INTERNATIONAL": Level.TWO_FIFTY,
    "PREMIER": Level.TOUR,
}
_ITF_PRIZE_MONEY_CODE = re.compile(r"[WM]?(\d\d|100)(\+H)?")
_LEVEL_BY_NAME_PATTERN = (
    (re.compile(r"\b125"), Level.CHALLENGER),
    (re.compile("olympic"), Level.OLYMPICS),
    (re.compile("wta finals"), Level.FINALS),
    (re.compile("next ?gen|united cup"), Level.TOUR),
)
_TOUR_BY_LEVEL_CODE = {
    **dict.fromkeys(("I", "P", "PM", "T1", "T2", "T3", "T4", "T5", "W", "CC", "1000"), Tour.WTA),
    **dict.fromkeys(("M", "A"), Tour.ATP),
}
_TOUR_BY_CODE = {
    **dict.fromkeys(("ATP", "CH", "FU", "M", "MEN", "MEN'S", "MENS", "MALE", "ATP TOUR"), Tour.ATP),
    **dict.fromkeys(
        ("WTA", "ITF", "W", "WOMEN", "WOMEN'S", "WOMENS", "FEMALE", "WTA TOUR"), Tour.WTA
    ),
}
_QUALIFYING_ROUND_CODE = re.compile(r"Q(?:UAL(?:IFYING)?)?[ .-]*R?([1-4])?")
_ROUND_BY_CODE = {
    **{name: name for name in ("R128", "R64", "R32", "R16", "QF", "SF", "F", "RR", "BR")},
    "3RD/4TH": "BR",
}
_INDOOR_BY_CODE = {"I": True, "INDOOR": True, "O": False, "0": False, "OUTDOOR": False}

_ATP_PLAYER_CODE = re.compile(r"[A-Z][A-Z0-9]{3}|1[0-9]{5}")
_DAYS_PER_YEAR = 365.25
_MIN_AGE_YEARS = 11
_MAX_AGE_YEARS = 70
_VALID_HEIGHTS_CM = range(140, 225)
# TennisMyLife uses the ISO code for some players from these countries.
_IOC_BY_ISO_CODE = {
    "PRT": "POR",
    "URY": "URU",
    "PRY": "PAR",
    "PRI": "PUR",
    "SVN": "SLO",
    "TWN": "TPE",
    "VNM": "VIE",
    "ZWE": "ZIM",
    "BWA": "BOT",
    "LVA": "LAT",
    "ATG": "ANT",
}


@lru_cache(maxsize=4096)
def parse_code(cell: str) -> str:
    """Return `cell` in upper case, without the formatting that spreadsheets add to numbers."""
    code = parse_text(cell).upper().rstrip(".")
    return strip_number_formatting(code) if re.fullmatch(r"[\d,.' ]+", code) else code


def parse_level(cell: str, tournament_name: str) -> Level | None:
    code = re.sub(r"^(ATP|WTA) ?", "", parse_code(cell))
    level = Level.ITF if _ITF_PRIZE_MONEY_CODE.fullmatch(code) else _LEVEL_BY_CODE.get(code)
    if level not in (Level.TEAM, Level.ITF):
        for pattern, level_from_name in _LEVEL_BY_NAME_PATTERN:
            if pattern.search(tournament_name.lower()):
                return level_from_name
    return level


def parse_round(cell: str) -> str:
    """Return the round's code, which may be one of NUMBERED_ROUNDS, or "" if it is unknown."""
    code = parse_code(cell)
    if fields := _QUALIFYING_ROUND_CODE.fullmatch(code):
        return f"Q{fields[1] or 1}"
    round_code, is_qualifying = rounds.parse_round(code)
    # An unnumbered qualifying round must still be in the qualifying draw.
    return _ROUND_BY_CODE.get(code) or round_code or ("Q1" if is_qualifying else "")


def parse_tour(cell: str) -> Tour | None:
    return _TOUR_BY_CODE.get(parse_code(cell))


def parse_surface(cell: str) -> Surface | None:
    return surfaces.parse_surface(parse_text(cell))


def parse_indoor(cell: str) -> bool | None:
    return _INDOOR_BY_CODE.get(parse_code(cell))


def infer_event_tour(level_cell: str, event_id_cell: str) -> Tour | None:
    """Return the tour if the event id or the level code is specific to one tour."""
    if gender_marker := re.match(r"\d{4}-([MW])-", parse_code(event_id_cell)):
        return Tour.ATP if gender_marker[1] == "M" else Tour.WTA
    level_code = parse_code(level_cell)
    if level_code.startswith(("ATP", "WTA")):
        return parse_tour(level_code[:3])
    return _TOUR_BY_LEVEL_CODE.get(level_code)


def infer_player_tour(player_code: str) -> Tour | None:
    """Return ATP for a four-character ATP code or a Sackmann id below 200000; otherwise None."""
    return Tour.ATP if _ATP_PLAYER_CODE.fullmatch(player_code) else None


def parse_player_name(cell: str) -> str:
    """Return the name without HTML markup or asterisks, or "" if it contains no letter."""
    name = parse_text(re.sub(r"</?\w+>|\*", "", html.unescape(cell[:200])))
    return name if any(map(str.isalpha, name)) else ""


def parse_country(cell: str) -> str | None:
    """Return the IOC country code, or None if it is unknown."""
    code = parse_code(cell)
    is_valid = re.fullmatch("[A-Z]{3}", code) and code != "UNK"
    return _IOC_BY_ISO_CODE.get(code, code) if is_valid else None


def parse_hand(cell: str) -> str | None:
    return code if (code := parse_code(cell)) in ("L", "R") else None


def parse_height_cm(cell: str) -> int | None:
    return height_cm if (height_cm := parse_count(cell) or 0) in _VALID_HEIGHTS_CM else None


def parse_age_days(cell: str) -> int | None:
    """Convert an age in years to days; return None if it is invalid or implausible."""
    age_years = parse_decimal(cell)
    if age_years is None or not _MIN_AGE_YEARS <= age_years <= _MAX_AGE_YEARS:
        return None
    # An age with one decimal place was truncated, by 0.05 years on average.
    truncation_years = 0.05 if round(age_years, 1) == age_years else 0
    return round((age_years + truncation_years) * _DAYS_PER_YEAR)
