"""Parsing of event titles: the named event or location behind a sponsored title, and its level."""

import re
from functools import lru_cache

from models.names.spelling import tokenize_name
from models.tennis.types import Level

AUSTRALIAN_OPEN = "australian open"
ROLAND_GARROS = "roland garros"
WIMBLEDON = "wimbledon"
US_OPEN = "us open"
SLAMS = (AUSTRALIAN_OPEN, ROLAND_GARROS, WIMBLEDON, US_OPEN)
OLYMPICS = "olympics"
DAVIS_CUP = "davis cup"
KING_CUP = "billie jean king cup"
LAVER_CUP = "laver cup"
NEXT_GEN = "next gen"
FINALS = "finals"
UNITED_CUP = "united cup"
MAX_LOCATION_WORDS = 4

# Events identified by name regardless of location. The first matching entry applies.
_TITLES_BY_EVENT = {
    AUSTRALIAN_OPEN: "australian open|aus open",
    ROLAND_GARROS: "roland garros|french open",
    WIMBLEDON: "wimbledon",
    US_OPEN: "us open|u s open",
    OLYMPICS: "olympics|olympic games|olympic tennis",
    DAVIS_CUP: "davis cup",
    KING_CUP: "billie jean king cup|bjk cup|fed cup",
    LAVER_CUP: "laver cup",
    NEXT_GEN: "next gen|nextgen",
    FINALS: "atp finals|wta finals|tour finals|masters cup|riyadh finals|finals turin"
    "|finals riyadh|wta championships",
    UNITED_CUP: "united cup",
}
# Titles and cities that do not contain the location name used in results files.
_TITLES_BY_LOCATION = {
    "acapulco": "abierto mexicano|mexican open",
    "antwerp": "antwerpen",
    "athens": "hellenic championship",
    "auckland": "asb classic",
    "austin": "atx open",
    "bastad": "nordea open|swedish open",
    "basel": "swiss indoors",
    "beijing": "china open",
    "bengaluru": "bangalore",
    "bogota": "copa colsanitas",
    "brussels": "european open|bruxelles",
    "bucharest": "tiriac open|romanian open",
    "buenos aires": "argentina open",
    "canada": "canadian open|national bank open|rogers cup|toronto|montreal",
    "cincinnati": "western southern open",
    "cleveland": "tennis in the land",
    "cluj napoca": "transylvania open|cluj",
    "doha": "qatar",
    "estoril": "cascais",
    "geneva": "geneve",
    "gstaad": "swiss open",
    "halle": "terra wortmann open",
    "houston": "clay court championship|clay court championships",
    "indian wells": "bnp paribas open",
    "jiujiang": "jiangxi open",
    "kitzbuhel": "generali open|kitzbuehel|austrian open",
    "linz": "upper austria",
    "los cabos": "mifel",
    "marrakech": "grand prix hassan|marrakesh",
    "marseille": "open 13",
    "metz": "moselle open",
    "monte carlo": "montecarlo|monaco",
    "montpellier": "open occitanie|open sud de france",
    "munich": "bmw open|munchen",
    "newport": "hall of fame",
    "queens club": "queens|hsbc championships|cinch championships|london",
    "rabat": "lalla meryem|morocco open",
    "rio de janeiro": "rio open",
    "rome": "internazionali bnl|italian open|roma",
    "rotterdam": "abn amro",
    "s hertogenbosch": "hertogenbosch|shertogenbosch|rosmalen|libema open|den bosch",
    "santiago": "chile open",
    "sao paulo": "sp open",
    "seoul": "korea open",
    "stockholm": "nordic open",
    "stuttgart": "boss open|porsche tennis grand prix",
    "tokyo": "pan pacific open|japan open",
    "umag": "croatia open",
    "vienna": "erste bank open|wien",
    "washington": "dc open|citi open",
}
_LOCATION_BY_TITLE = {
    title: location
    for location, titles in _TITLES_BY_LOCATION.items()
    for title in titles.split("|")
}
_STOP_WORD_PATTERN = re.compile(r"\b(?:atp|wta|masters|challenger|ch|open|125k?|\d\d?)\b")
# Events that have a Grand Slam in their title without being that Grand Slam.
_SIDE_EVENT_PATTERN = re.compile(r"\b(?:wild ?cards?|play ?offs?|juniors?|boys|girls|series)\b")
_LEVEL_PATTERNS = (
    (Level.ITF, re.compile(r"\b(?:itf|[mw](?:15|25|35|40|50|60|75|80|100))\b")),
    (Level.EXHIBITION, re.compile(r"\b(?:exhibition|utr|uts)\b")),
    (Level.CHALLENGER, re.compile(r"\b(?:challenger|(?:wta)?125k?)\b")),
    (Level.TOUR, re.compile(r"\b(?:atp|wta)\b")),
)
_QUALIFYING_PATTERN = re.compile(r"\bqual(?:ifying|ification|ifiers?|ies)?\b")


def normalize_title(title: str) -> str:
    return " ".join(tokenize_name(title))


def has_phrase(title: str, phrase: str) -> bool:
    """Return True if `title` contains `phrase` as whole words. Both must be normalised."""
    return f" {phrase} " in f" {title} "


@lru_cache(maxsize=4096)
def find_named_event(title: str) -> str | None:
    """Return the Grand Slam, cup or finals that `title` names, if any."""
    title = normalize_title(title)
    for event, phrases in _TITLES_BY_EVENT.items():
        if any(has_phrase(title, phrase) for phrase in phrases.split("|")):
            return None if event in SLAMS and _SIDE_EVENT_PATTERN.search(title) else event
    return None


@lru_cache(maxsize=4096)
def get_location(name: str) -> str:
    """Return the key shared by all editions of an event, given its `name` in a results file."""
    location = " ".join(_STOP_WORD_PATTERN.sub("", normalize_title(name)).split())
    return find_named_event(name) or _LOCATION_BY_TITLE.get(location, location)


def get_display_name(name: str) -> str:
    """Return an event's `name` from a results file, without its edition number."""
    if get_location(name) == "canada":
        return "Canada"  # Toronto and Montreal alternate, so the previous year's city is wrong.
    return re.sub(r" (?:\d\d?|CH)$", "", name)


def extract_locations(title: str) -> list[str]:
    """Return every phrase of `title` as a candidate location, longest first."""
    words = tokenize_name(title)
    phrases = (
        " ".join(words[start : start + length])
        for length in range(MAX_LOCATION_WORDS, 0, -1)
        for start in range(len(words) - length + 1)
    )
    return [_LOCATION_BY_TITLE.get(phrase, phrase) for phrase in phrases]


def parse_level(title: str) -> Level | None:
    title = normalize_title(title)
    return next((level for level, pattern in _LEVEL_PATTERNS if pattern.search(title)), None)


def is_qualifying_title(title: str) -> bool:
    return _QUALIFYING_PATTERN.search(normalize_title(title)) is not None
