"""Typed names and search, against the players of a new installation."""

from random import Random

import pytest

from app.ratings.snapshot import load_bundled_players
from models.errors import InputError
from models.names.aliases import AliasTable
from models.names.player_index import PlayerIndex
from models.tennis.types import Tour
from tests.models.names.name_styles import add_typing_error


@pytest.fixture(scope="module")
def player_index():
    return PlayerIndex(load_bundled_players())


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("Novak Đoković", "Novak Djokovic"),
        ("Hamad Međedović", "Hamad Medjedovic"),
        ("Dan Evans", "Daniel Evans"),
        ("Rafa Nadal", "Rafael Nadal"),
        ("Yelena Rybakina", "Elena Rybakina"),
        ("Mirra Andreyeva", "Mirra Andreeva"),
        ("Tatjana Malek", "Tatjana Maria"),
        ("[WC] Stanislas Wawrinka", "Stan Wawrinka"),
        ("Sinner (1)", "Jannik Sinner"),
    ],
)
def test_typed_variant_finds_player(player_index, text, expected_name):
    assert player_index.find_player(text).name == expected_name


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        ("Murray", "Andy Murray.*Freddy Murray"),
        ("Nadal", "Rafael Nadal.*Joan Nadal"),
        ("Roger", "Roger Federer.*Roger Pascual"),
        ("Jannik Sinner / Lorenzo Sonego", "a doubles pair"),
    ],
)
def test_minor_namesake_or_doubles_pair_raises_error(player_index, text, expected_pattern):
    with pytest.raises(InputError, match=expected_pattern):
        player_index.find_player(text, Tour.ATP)


def test_merged_id_finds_player_that_replaced_it(player_index):
    aliases = AliasTable(redirects={"atp-sinner-jannik": "atp-jannik-sinner"})
    assert player_index.find_player("atp-sinner-jannik", None, aliases).id == "atp-jannik-sinner"


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [("Alcarez", "Carlos Alcaraz"), ("Swaitek", "Iga Swiatek"), ("Djokovich", "Novak Djokovic")],
)
def test_misspelled_surname_lists_player_first(player_index, text, expected_name):
    assert player_index.search_players(text)[0].name == expected_name


def test_name_with_typing_error_is_in_first_three_results(player_index, is_full_run):
    rng, players = Random(0), load_bundled_players()[:: 1 if is_full_run else 20]
    found_count = sum(
        player in player_index.search_players(add_typing_error(player.name, rng), limit=3)
        for player in players
    )
    assert found_count >= 0.95 * len(players)
