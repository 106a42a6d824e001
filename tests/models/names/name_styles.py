"""Formatters that write a player's name in the style of each source."""

from random import Random
from string import ascii_lowercase

from models.domain.observation import Competitor
from models.domain.results import Player
from models.names.spelling import tokenize_name

# Model-labelled: the middle words of 2025-26 names that belong to the given name, not the surname.
SECOND_GIVEN_NAMES = frozenset(
    """
    adrian agustin alan alberto alejandro alexander alexandru alexia andre andreea andres antonio
    arnaud bianca camelia camila candra carlos caterina charles chi christine cody cong cristian
    cruz daniel david denzel duc eduardo elahi emanuel emil felipe fernando fredrik fu gabriela hans
    henry horia hsiou hugo hun ian ignacio irina isabel isik ivan jeff joaquin johanna john jose
    judith kang kofi kumar lena lorenzo louise lourdes luca lucas luis luiza madelyn manuel maria
    mihai minh naci nadine nael nicholas nicolae orly pablo pedro rashmikaa raul roark ruxandra
    safina santino sarah sebastian seong shuo sinclair sofia stefan tashinga theodor thomas vishal
    vitoria wei william woo xin yaka yi yu
    """.split()  # noqa: SIM905
)
SURNAME_FIRST_COUNTRIES = ("CHN", "KOR", "TPE")
ADD_ACCENTS = str.maketrans("acenosz", "áčéñöšž")


def split_name(player: Player) -> tuple[str, str]:
    """Return the given names and the surname."""
    words = player.name.split()
    given_count = 1
    while given_count < len(words) - 1 and words[given_count].lower() in SECOND_GIVEN_NAMES:
        given_count += 1
    if player.name in ("Tomas Martin Etcheverry", "Juan Bautista Torres"):
        given_count = 2
    return " ".join(words[:given_count]), " ".join(words[given_count:])


def format_initials(player: Player) -> str:
    given_names, surname = split_name(player)
    return " ".join([surname, *(f"{word[0].upper()}." for word in tokenize_name(given_names))])


def add_typing_error(text: str, rng: Random) -> str:
    """Delete, insert or replace one character, or transpose two."""
    index, letter = rng.randrange(len(text) - 1), rng.choice(ascii_lowercase)
    first, second = text[index : index + 2]
    replacement = rng.choice([second, letter + first + second, letter + second, second + first])
    return text[:index] + replacement + text[index + 2 :]


def build_espn_competitor(player):
    given_names, surname = split_name(player)
    is_surname_first = player.country in SURNAME_FIRST_COUNTRIES
    return Competitor(f"{surname} {given_names}" if is_surname_first else player.name)


def build_flashscore_competitor(player):
    given_names, surname = split_name(player)
    slug = " ".join(tokenize_name(f"{surname} {given_names}"))
    return Competitor(format_initials(player), full_name=slug)


def build_market_competitor(player):
    """Omit a second surname or a second given name, as markets often do."""
    given_names, surname = split_name(player)
    surnames = surname.split()
    if len(surnames) == 2 and len(surnames[0]) > 3:
        return Competitor(f"{given_names} {surnames[0]}")
    return Competitor(f"{given_names.split()[0]} {surname}")


NAME_STYLES = {
    "full name": lambda player: Competitor(player.name),
    "accents": lambda player: Competitor(
        player.name.translate(ADD_ACCENTS), country=player.country
    ),
    "surname first": build_espn_competitor,
    "one name omitted": build_market_competitor,
    "initials, slug": build_flashscore_competitor,
    "initials, country": lambda player: Competitor(format_initials(player), country=player.country),
    "initials only": lambda player: Competitor(format_initials(player)),
}
