"""The pure step that adds the feed's rows to cleaned results."""

from datetime import timedelta

import pytest

from app.ratings.snapshot import load_bundled_players
from app.results.cleaning.row_players import AMBIGUOUS_NAME_REASON, KnownPlayers
from app.results.feed.merging import merge_feed
from models.names.aliases import AliasTable
from models.tennis.types import Level, Tour
from scrapers.files.table import parse_table
from scrapers.files.valuebetennis import parse_feed
from tests.support import results_files
from tests.support.results_files import MONDAY, build_row, clean_rows
from tests.support.valuebetennis import build_feed_row, format_feed

ARVO, BRUNO, CYRIL, DARIO = (
    (code, player.name) for code, player in enumerate(results_files.ATP_PLAYERS[:4], 1)
)
NEWCOMER = (9, "Nils Prewitt")
TUESDAY, NEXT_TUESDAY = MONDAY + timedelta(1), MONDAY + timedelta(8)
ODDS = {"cote1_cloture": 1.5, "cote2_cloture": 2.7}
HELD_ROWS = [
    build_row(),
    build_row(results_files.CYRIL, results_files.DARIO, score="7-5 7-5"),
]


def build_tour_row(winner=ARVO, loser=BRUNO, day=TUESDAY, **cells):
    return build_feed_row(winner, loser, day, **{"categorie": "Main tour", **ODDS} | cells)


OTHER_MATCH = build_tour_row(CYRIL, DARIO, score="7-5 7-5")


def merge_rows(feed_rows, held_rows=HELD_ROWS, tour=Tour.ATP, **known_fields):
    known = KnownPlayers(**known_fields)
    rows = parse_feed(parse_table("feed.csv", format_feed(feed_rows).encode())).rows
    return merge_feed(tour, clean_rows(held_rows, tour=tour, known=known), [rows], known)


def list_added_pairs(merged):
    return [(item.winner_id, item.loser_id) for item in merged.cleaned.results if item.source]


def list_reasons(merged):
    return [issue.reason for issue in merged.file_issues[0].rejected_rows]


@pytest.mark.parametrize(
    "row",
    [
        build_tour_row(),
        build_tour_row(score="6-4 6-3"),
        build_tour_row(score=""),
        build_tour_row((1, "Arvo Henrik Quillow"), (2, "Zarnet Bruno")),
        build_tour_row((1, "Kit Quillow")),
        build_tour_row((1, "Kit Quillow"), (2, "Jeb Zarnet")),
        build_tour_row((1, "Kit Renamed")),
        build_tour_row(categorie=""),
        build_tour_row(
            BRUNO, ARVO, vainqueur_id=1, score="4-6 4-6", cote1_cloture=2.7, cote2_cloture=1.5
        ),
    ],
)
def test_row_of_held_match_adds_only_odds(row):
    merged = merge_rows([row, OTHER_MATCH]).cleaned
    result, _ = merged.results
    assert (result.winner_id, result.score, result.source) == ("atp-arvo-quillow", "6-4 6-4", None)
    assert (result.winner_closing_odds, result.loser_closing_odds) == (1.5, 2.7)
    assert len(merged.players) == 4


@pytest.mark.parametrize(
    ("row", "expected_reason"),
    [
        (build_tour_row(BRUNO, ARVO), "listed already, with the other player winning"),
        (build_tour_row(ARVO, NEWCOMER, score="6-0 6-0"), "listed already, with another opponent"),
    ],
)
def test_row_that_contradicts_held_match_is_rejected(row, expected_reason):
    merged = merge_rows([row, OTHER_MATCH, build_tour_row(ARVO, CYRIL, tour=5)])
    assert list_reasons(merged) == [expected_reason]
    assert [result.winner_closing_odds for result in merged.cleaned.results] == [None, 1.5, 1.5]


def test_unlinked_rows_join_held_event_in_playing_order():
    qualifying = build_tour_row(BRUNO, NEWCOMER, MONDAY - timedelta(1), tour=2, tournoi_id=7)
    second_round = build_tour_row(ARVO, CYRIL, TUESDAY + timedelta(1), tour=5, tournoi_id=7)
    merged = merge_rows([second_round, build_tour_row(tournoi_id=7), qualifying]).cleaned
    assert [result.round for result in merged.results] == ["Q2", "R32", "R32", "R16"]
    events = {(item.event_id, item.tournament, item.level, item.surface) for item in merged.results}
    assert events == {("atp-2025-9062", "Northport", Level.TWO_FIFTY, "clay")}
    match_counts = {player.name: player.matches for player in merged.players}
    assert (match_counts["Arvo Quillow"], match_counts["Nils Prewitt"]) == (2, 1)


@pytest.mark.parametrize(
    "rematch",
    [
        build_feed_row(ARVO, BRUNO, NEXT_TUESDAY),
        build_feed_row(ARVO, BRUNO, TUESDAY - timedelta(7), categorie="Main tour"),
        build_tour_row(day=MONDAY, tour=2),
    ],
)
def test_rematch_with_same_score_is_added(rematch):
    merged = merge_rows([rematch | dict.fromkeys(ODDS, ""), build_tour_row()])
    assert list_added_pairs(merged) == [("atp-arvo-quillow", "atp-bruno-zarnet")]
    [linked] = [result for result in merged.cleaned.results if result.winner_closing_odds]
    assert linked.source is None


@pytest.mark.parametrize("score", ["", "6-4 6-4"])
def test_placeholder_at_midnight_is_rejected_as_duplicate(score):
    placeholder = build_feed_row(ARVO, NEWCOMER, NEXT_TUESDAY, score=score)
    placeholder["date"] = f"{NEXT_TUESDAY} 00:00:00"
    row = build_feed_row(ARVO, NEWCOMER, NEXT_TUESDAY + timedelta(2), **ODDS)
    merged = merge_rows([placeholder, row])
    result = merged.cleaned.results[-1]
    assert (result.score, result.winner_closing_odds) == ("6-4 6-4", 1.5)
    assert (len(list_added_pairs(merged)), list_reasons(merged)) == (1, ["listed already"])


def test_spelling_confirmed_by_link_identifies_player_in_unlinked_row():
    variant = (1, "Kit Quillow")
    merged = merge_rows([build_tour_row(variant), build_feed_row(variant, CYRIL, NEXT_TUESDAY)])
    assert list_added_pairs(merged) == [("atp-arvo-quillow", "atp-cyril-oxbard")]
    assert merged.cleaned.players[0].other_names == ("Kit Quillow",)


def test_second_id_that_plays_in_same_round_is_namesake_and_keeps_id():
    rows = [build_tour_row(), build_feed_row((77, ARVO[1]), NEWCOMER, TUESDAY, tournoi_id=5)]
    merged = merge_rows(rows)
    assert list_added_pairs(merged) == [("atp-arvo-quillow-v77", "atp-nils-prewitt")]
    repeated = merge_rows(rows, players=merged.cleaned.players)
    assert (repeated.cleaned.results, repeated.cleaned.redirects) == (merged.cleaned.results, {})


def test_second_id_that_never_coincides_is_same_player():
    merged = merge_rows([build_tour_row(), build_feed_row((77, ARVO[1]), CYRIL, NEXT_TUESDAY)])
    assert list_added_pairs(merged) == [("atp-arvo-quillow", "atp-cyril-oxbard")]


def test_name_of_two_active_players_is_rejected_unless_linked():
    namesake = results_files.EMIL._replace(name=ARVO[1])
    held_rows = [*HELD_ROWS, build_row(namesake, results_files.FABIAN)]
    unlinked = build_feed_row(ARVO, CYRIL, NEXT_TUESDAY)
    assert list_reasons(merge_rows([unlinked], held_rows)) == [AMBIGUOUS_NAME_REASON]
    merged = merge_rows([unlinked, build_tour_row()], held_rows)
    assert list_added_pairs(merged) == [("atp-arvo-quillow", "atp-cyril-oxbard")]


def test_alias_redirects_player_whom_feed_created():
    rows = [build_feed_row(NEWCOMER, CYRIL, NEXT_TUESDAY)]
    aliases = AliasTable({(Tour.ATP, "nils prewitt"): "atp-arvo-quillow"})
    merged = merge_rows(rows, players=merge_rows(rows).cleaned.players, aliases=aliases)
    assert list_added_pairs(merged) == [("atp-arvo-quillow", "atp-cyril-oxbard")]
    assert merged.cleaned.redirects == {"atp-nils-prewitt": "atp-arvo-quillow"}


def test_challenger_dated_months_early_links_by_its_results():
    held_rows = results_files.build_round_robin(4, tourney_level="C")
    rows = [
        build_tour_row(
            (row["winner_id"], row["winner_name"]),
            (row["loser_id"], row["loser_name"]),
            MONDAY + timedelta(150),
            categorie="Challenger",
            tour=8,
            score=row["score"],
        )
        for row in held_rows
    ]
    results = merge_rows(rows, held_rows).cleaned.results
    assert [result.winner_closing_odds for result in results] == [1.5] * 4


@pytest.mark.parametrize(
    ("tour", "name", "expected_id"),
    [
        (Tour.WTA, "Cori Gauff", "wta-coco-gauff"),
        (Tour.WTA, "Paula Badosa Gibert", "wta-paula-badosa"),
        (Tour.WTA, "Lesya Tsurenko", "wta-lesia-tsurenko"),
        (Tour.ATP, "Taylor Harry Fritz", "atp-taylor-fritz"),
        (Tour.ATP, "Jeff Wolf", "atp-j-j-wolf"),
    ],
)
def test_reported_spelling_resolves_to_bundled_player_without_results(tour, name, expected_id):
    players = load_bundled_players(tour)
    rows = [build_tour_row((1, name), NEWCOMER, genre=tour)]
    merged = merge_rows(rows, [], tour, players=players, bundled_players=players)
    assert list_added_pairs(merged) == [(expected_id, f"{tour}-nils-prewitt")]
