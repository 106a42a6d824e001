"""The titles that an event's singles page may have."""

import re

from models.events.calendar import MINOR_LEVELS
from models.events.seasons import get_season
from models.events.titles import get_location
from models.tennis.types import Level, Tour
from scrapers.feed import EventListing

# The tour events whose page is not named after "<location> Open", by location.
_NAMES_BY_LOCATION = {
    "acapulco": "Abierto Mexicano Telcel",
    "adelaide": "Adelaide International",
    "athens": "Hellenic Championship",
    "auckland": "ASB Classic",
    "austin": "ATX Open",
    "australian open": "Australian Open",
    "barcelona": "Barcelona Open Banc Sabadell",
    "basel": "Swiss Indoors",
    "bastad": "Swedish Open",
    "beijing": "China Open",
    "berlin": "Berlin Tennis Open",
    "bogota": "Copa Colsanitas",
    "brisbane": "Brisbane International",
    "brussels": "European Open",
    "bucharest": "Țiriac Open",
    "buenos aires": "Argentina Open",
    "canada": "National Bank Open",
    "charleston": "Credit One Charleston Open",
    "cleveland": "Tennis in the Land",
    "cluj napoca": "Transylvania Open",
    "doha": "Qatar ExxonMobil Open|Qatar TotalEnergies Open",
    "dubai": "Dubai Tennis Championships",
    "gstaad": "Swiss Open Gstaad",
    "guadalajara": "Guadalajara Open Akron",
    "hobart": "Hobart International",
    "hong kong": "ATP Hong Kong Tennis Open|Hong Kong Tennis Open",
    "houston": "U.S. Men's Clay Court Championships",
    "indian wells": "BNP Paribas Open",
    "jiujiang": "Jiangxi Open",
    "kitzbuhel": "Generali Open Kitzbühel",
    "linz": "Upper Austria Ladies Linz",
    "madrid": "Mutua Madrid Open",
    "mallorca": "Mallorca Championships",
    "marrakech": "Grand Prix Hassan II",
    "marseille": "Open 13 Provence",
    "monte carlo": "Monte-Carlo Masters",
    "montpellier": "Open Occitanie",
    "munich": "BMW Open",
    "osaka": "Japan Women's Open",
    "paris": "Rolex Paris Masters",
    "queens club": "Queen's Club Championships",
    "rabat": "Grand Prix SAR La Princesse Lalla Meryem",
    "rio de janeiro": "Rio Open",
    "roland garros": "French Open",
    "rome": "Italian Open",
    "rotterdam": "ABN AMRO Open",
    "rouen": "Open de Rouen",
    "s hertogenbosch": "Libéma Open",
    "santiago": "Chile Open",
    "sao paulo": "SP Open",
    "seoul": "Korea Open",
    "shanghai": "Rolex Shanghai Masters",
    "strasbourg": "Internationaux de Strasbourg",
    "stuttgart": "BOSS Open|Porsche Tennis Grand Prix",
    "tokyo": "Japan Open Tennis Championships|Toray Pan Pacific Open",
    "umag": "Croatia Open Umag",
    "us open": "US Open",
    "vienna": "Erste Bank Open",
    "washington": "Mubadala Citi DC Open",
    "wimbledon": "Wimbledon Championships",
}
MAX_BOARD_TITLES = 2


def list_page_titles(event: EventListing) -> list[str]:
    """Return the candidates, most probable first. An article may still be a draft."""
    name, season = event.info.tournament, get_season(event.starts_on)
    known_names = (
        None if event.info.level in MINOR_LEVELS else _NAMES_BY_LOCATION.get(get_location(name))
    )
    names = known_names.split("|") if known_names else []
    names += map(_clean_event_name, event.board_titles[:MAX_BOARD_TITLES])
    if not known_names:
        name = _clean_event_name(name)
        names.append(name if re.search(r"\b(Open|Challenger)\b", name) else f"{name} Open")
    suffixes = ["Singles", "Men's singles" if event.tour is Tour.ATP else "Women's singles"]
    return [
        f"{namespace}{season} {candidate} – {suffix}"
        for namespace in ("", "Draft:")
        for candidate in dict.fromkeys(filter(None, names))
        for suffix in (suffixes[1:] if event.info.level is Level.SLAM else suffixes)
    ]


def build_search_query(event: EventListing) -> str:
    location = get_location(event.info.tournament)
    return f'intitle:{get_season(event.starts_on)} intitle:singles "{location}"'


def _clean_event_name(title: str) -> str:
    """Remove the year, tour, city and presenter from a scoreboard's title, and any markup."""
    title = re.sub(r"\s+(presented by|-)\s.*|[,(].*|\b(ATP|WTA|20\d\d)\b|[#<>\[\]|{}]", "", title)
    return " ".join(title.split())
