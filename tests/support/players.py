"""A small player index with names that are difficult to resolve."""

from datetime import date

from models.domain.results import Player
from models.names.player_index import PlayerIndex
from models.names.spelling import tokenize_name
from models.tennis.types import Tour

TODAY = date(2026, 6, 1)


def build_player(
    name, country, *, tour=Tour.ATP, last_played=TODAY, matches=200, rank=100, **fields
):
    return Player(
        "-".join((tour, *tokenize_name(name))),
        tour,
        name,
        country=country,
        first_played=date(2005, 1, 1),
        last_played=last_played,
        matches=matches,
        rank=rank,
        **fields,
    )


PLAYERS = [
    build_player("Jannik Sinner", "ITA"),
    build_player("Martin Sinner", "GER", last_played=date(2006, 5, 1)),
    build_player("Andrej Martin", "SVK", rank=400),
    build_player("Andres Martin", "USA", rank=380),
    build_player("Dali Blanch", "USA"),
    build_player("Darwin Blanch", "USA"),
    build_player("Stefanos Tsitsipas", "GRE"),
    build_player("Petros Tsitsipas", "GRE", matches=16, rank=940),
    build_player("Pavlos Tsitsipas", "GRE", matches=11, rank=1025),
    build_player("Brandon Nakashima", "USA"),
    build_player("Bryce Nakashima", "USA", matches=1, rank=1662),
    build_player("Roberto Bautista Agut", "ESP"),
    build_player("Pedro Martinez", "ESP"),
    build_player("Luis Martinez", "VEN"),
    build_player("Pedro Sousa", "POR"),
    build_player("Elmer Moller", "DEN"),
    build_player("Christopher O'Connell", "AUS"),
    build_player("Jan-Lennard Struff", "GER"),
    build_player("Soonwoo Kwon", "KOR"),
    build_player("Novak Djokovic", "SRB"),
    build_player("Dennis Novak", "AUT", rank=600),
    build_player("Roger Federer", "SUI", last_played=date(2021, 7, 1)),
    build_player("Iga Swiatek", "POL", tour=Tour.WTA),
    build_player("Daria Kasatkina", "RUS", tour=Tour.WTA),
    build_player("Qinwen Zheng", "CHN", tour=Tour.WTA),
    build_player("Xin Yu Wang", "CHN", tour=Tour.WTA),
    build_player("Xiyu Wang", "CHN", tour=Tour.WTA),
    build_player("Yafan Wang", "CHN", tour=Tour.WTA),
    build_player("Tatjana Maria", "GER", tour=Tour.WTA),
    build_player("Patricia Maria Tig", "ROU", tour=Tour.WTA),
    build_player("Shelby Rogers", "USA", tour=Tour.WTA),
    build_player("Jelena Sousa", "POR", tour=Tour.WTA),
]
PLAYER_INDEX = PlayerIndex(PLAYERS)
