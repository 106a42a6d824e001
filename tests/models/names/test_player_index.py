from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.domain.observation import Competitor
from models.errors import InputError
from models.names.player_index import PlayerIndex
from models.names.spelling import is_same_person
from models.tennis.types import Tour
from tests.support.players import PLAYER_INDEX, PLAYERS, TODAY, build_player


def resolve_name(name, tour=Tour.ATP, is_main_draw=False, player_index=PLAYER_INDEX, **fields):
    competitor = Competitor(name, **fields)
    return player_index.resolve_competitor(competitor, tour, TODAY, is_main_draw=is_main_draw)


@pytest.mark.parametrize(
    ("spelling", "expected_name"),
    [
        ("Sinner J.", "Jannik Sinner"),
        ("J. Sinner", "Jannik Sinner"),
        ("SINNER, Jannik", "Jannik Sinner"),
        ("Bautista R.", "Roberto Bautista Agut"),
        ("Bautista-Agut R.", "Roberto Bautista Agut"),
        ("Roberto Bautista", "Roberto Bautista Agut"),
        ("Elmer Møller", "Elmer Moller"),
        ("Elmer Moeller", "Elmer Moller"),
        ("O Connell C.", "Christopher O'Connell"),
        ("Chris O’Connell", "Christopher O'Connell"),
        ("Struff J-L.", "Jan-Lennard Struff"),
        ("Struff JL", "Jan-Lennard Struff"),
        ("Kwon Soon-woo", "Soonwoo Kwon"),
        ("Tsitsipas Pe.", "Petros Tsitsipas"),
        ("Iga Świątek", "Iga Swiatek"),
        ("Darya Kasatkina", "Daria Kasatkina"),
        ("Zheng Qinwen", "Qinwen Zheng"),
        ("Wang Xinyu", "Xin Yu Wang"),
        ("Wang Xiy.", "Xiyu Wang"),
        ("Wang Y.", "Yafan Wang"),
        ("Maria T.", "Tatjana Maria"),
    ],
)
def test_spelling_variant_resolves_to_player(spelling, expected_name):
    (expected,) = (player for player in PLAYERS if player.name == expected_name)
    assert resolve_name(spelling, expected.tour).player == expected


@pytest.mark.parametrize("is_main_draw", [False, True])
@pytest.mark.parametrize("spelling", ["Martin A.", "Blanch D.", "Tsitsipas P."])
def test_shared_initials_resolve_to_no_player_and_two_candidates(spelling, is_main_draw):
    resolution = resolve_name(spelling, is_main_draw=is_main_draw)
    assert resolution.player is None
    assert len(resolution.candidates) == 2


def test_country_or_full_name_disambiguates_namesakes():
    assert resolve_name("Martin A.", country="USA").player.name == "Andres Martin"
    assert resolve_name("Blanch D.", full_name="blanch dali").player.name == "Dali Blanch"


def test_namesake_with_one_match_is_excluded_only_in_tour_main_draw():
    assert resolve_name("Nakashima B.").player is None
    assert resolve_name("Nakashima B.", is_main_draw=True).player.name == "Brandon Nakashima"


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        ("Marco Sinner", {}),
        ("Sinner J.", {"full_name": "sinner jakob"}),
        ("Sinner J.", {"country": "GER"}),
        ("Sinner", {}),
        ("Sinner M.", {}),
        ("Federer R.", {}),
        ("Pedro Martinez Lopez", {}),
        ("Martinez Gomez P.", {"is_main_draw": True}),
        ("Rogers A. S.", {"tour": Tour.WTA}),
        ("Wang X. Y.", {"tour": Tour.WTA}),
        ("Iga Swiatek", {"tour": Tour.ATP}),
    ],
)
def test_possibly_unknown_player_is_not_resolved(spelling, options):
    assert resolve_name(spelling, **options).player is None


def test_extra_surname_resolves_for_unique_name_or_in_main_draw():
    assert resolve_name("Jannik Sinner Rossi").player.name == "Jannik Sinner"
    assert resolve_name("Pedro Martinez Portero", is_main_draw=True).player.name == "Pedro Martinez"


def test_inactive_player_name_is_ambiguous_with_truncated_active_name():
    inactive = build_player("Nicolas Alvarez", "PER", last_played=TODAY - timedelta(days=300))
    player_index = PlayerIndex([inactive, build_player("Nicolas Alvarez Varona", "ESP")])
    assert resolve_name("Nicolas Alvarez", player_index=player_index).player is None
    assert (
        resolve_name("Nicolas Alvarez", player_index=player_index, country="PER").player == inactive
    )


def test_secondary_name_is_ambiguous_with_truncated_name_of_other_player():
    guto = build_player("Guto Miguel", "BRA", other_names=("Luis Miguel",))
    assert resolve_name("Luis Miguel", player_index=PlayerIndex([guto])).player == guto
    player_index = PlayerIndex([guto, build_player("Luis Felipe Miguel", "BRA")])
    assert resolve_name("Luis Miguel", player_index=player_index).player is None


def test_initials_resolve_long_after_latest_result():
    future_date = TODAY + timedelta(days=3000)
    resolution = PLAYER_INDEX.resolve_competitor(Competitor("Sinner J."), Tour.ATP, future_date)
    assert resolution.player is not None


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("sinner", "Jannik Sinner"),
        ("Jannik", "Jannik Sinner"),
        ("Martin Sinner", "Martin Sinner"),
        ("federer", "Roger Federer"),
        ("S Tsitsipas", "Stefanos Tsitsipas"),
        (" ATP-Dali-Blanch ", "Dali Blanch"),
    ],
)
def test_user_input_finds_only_active_player_with_that_name(text, expected_name):
    assert PLAYER_INDEX.find_player(text).name == expected_name


@pytest.mark.parametrize(
    ("text", "expected_phrases"),
    [
        ("Blanch", ["atp-dali-blanch", "atp-darwin-blanch"]),
        ("Novak", ["Novak Djokovic", "Dennis Novak"]),
        ("Sousa", ["Pedro Sousa", "Jelena Sousa"]),
        ("Djokovik", ["did you mean Novak Djokovic"]),
        ("Iga Swaitek", ["did you mean Iga Swiatek"]),
        ("", ["unknown player"]),
    ],
)
def test_ambiguous_or_unknown_input_raises_error_with_suggestions(text, expected_phrases):
    with pytest.raises(InputError) as exc_info:
        PLAYER_INDEX.find_player(text)
    assert all(phrase in str(exc_info.value) for phrase in expected_phrases)


def test_tour_disambiguates_name_present_on_both_tours():
    assert PLAYER_INDEX.find_player("Sousa", Tour.WTA).name == "Jelena Sousa"


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [("sinn", ["Jannik Sinner", "Martin Sinner"]), ("agu rob", ["Roberto Bautista Agut"])],
)
def test_search_matches_word_prefixes_and_lists_active_players_first(text, expected_names):
    assert [player.name for player in PLAYER_INDEX.search_players(text)] == expected_names


def test_same_person_check_ignores_word_order_and_compares_given_names():
    assert is_same_person(Competitor("Bautista Agut R."), Competitor("Roberto Bautista"))
    assert not is_same_person(Competitor("Dali Blanch"), Competitor("Darwin Blanch"))


WORDS = sorted(
    {word for player in PLAYERS for word in player.name.split()} | {"A.", "J.", "T", "o"}
)
TEXTS = st.text() | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


@given(TEXTS, st.none() | TEXTS, st.sampled_from(Tour), st.booleans())
def test_arbitrary_text_resolves_only_to_players_of_requested_tour(
    name, full_name, tour, is_main_draw
):
    resolution = resolve_name(name, tour, is_main_draw, full_name=full_name)
    assert all(
        player.tour is tour for player in (*resolution.candidates, resolution.player) if player
    )
    with suppress(InputError):
        assert PLAYER_INDEX.find_player(name, tour).tour is tour
