"""Name resolution during an import."""

import csv
from collections import Counter
from dataclasses import replace
from datetime import date

import pytest
from anyascii import anyascii

from app.identity.overrides import set_alias
from app.jobs.apply_aliases import apply_alias
from app.ratings.snapshot import load_bundled_players
from app.results.cleaning.row_players import KnownPlayers
from app.results.cleaning.steps import clean_results
from models.names.aliases import AliasTable
from models.names.player_index import PlayerIndex
from models.tennis.types import Tour
from tests.support.players import PLAYERS, build_player
from tests.support.results_files import (
    ARVO,
    GRETA,
    HANNA,
    JUNE,
    build_row,
    clean_rows,
    format_csv,
    import_valid_paths,
    load_stored_results,
    parse_csv,
    write_results_file,
)

COLUMNS = ("tourney_name", "tourney_date", "round", "winner_name", "loser_name", "score")
ATP_PLAYERS = [player for player in PLAYERS if player.tour is Tour.ATP]
KNOWN = KnownPlayers(ATP_PLAYERS, ATP_PLAYERS)


def build_named_row(winner, loser="Novak Djokovic", round_name="F"):
    return build_row(match_date=JUNE, winner_name=winner, loser_name=loser, round=round_name)


def clean_named_rows(*rows, known=KNOWN):
    return clean_results(Tour.ATP, [parse_csv(format_csv(rows, COLUMNS))], known=known)


def test_known_players_in_other_spellings_are_imported_without_new_player(database, tmp_path):
    rows = [
        build_named_row("Sinner, Jannik", "Alcaraz, Carlos"),
        build_named_row("Ruud C.", "Fritz T. (4)", "SF"),
        build_named_row("Stanislas Wawrinka", "Carlos Alcaraz Garfia", "QF"),
        build_named_row("[2] Djokovic Novak", "Dan Evans", "R16"),
    ]
    report = import_valid_paths(database, write_results_file(tmp_path / "a.csv", rows, COLUMNS))
    assert report.new_players == report.rejected_rows == []
    assert [(result.winner_id, result.loser_id) for result in load_stored_results(database)] == [
        ("atp-novak-djokovic", "atp-daniel-evans"),
        ("atp-stan-wawrinka", "atp-carlos-alcaraz"),
        ("atp-casper-ruud", "atp-taylor-fritz"),
        ("atp-jannik-sinner", "atp-carlos-alcaraz"),
    ]


def test_ambiguous_name_is_rejected_until_alias_resolves_it(database, tmp_path):
    path = write_results_file(tmp_path / "atp.csv", [build_named_row("Martin A.")], COLUMNS)
    [(_, issue)] = import_valid_paths(database, path).rejected_rows
    assert "atp-andrej-martin" in issue.detail
    assert "atp-andres-martin" in issue.detail
    set_alias(database, PlayerIndex(PLAYERS), "A. Martin", "Andrej Martin", None)
    assert apply_alias(database, "A. Martin")
    assert [result.winner_id for result in load_stored_results(database)] == ["atp-andrej-martin"]
    assert not apply_alias(database, "Nole")


def test_new_player_in_three_spellings_is_created_and_reported_once():
    cleaned = clean_named_rows(
        build_named_row("Quillow A."),
        build_named_row("Quillow, Arvo", "Jannik Sinner", "SF"),
        build_named_row("Quillow Arvo", "Elmer Moller", "QF"),
    )
    assert {result.winner_id for result in cleaned.results} == {"atp-arvo-quillow"}
    assert [issue.detail for issue in cleaned.file_issues[0].new_players] == [
        "Quillow Arvo (atp-arvo-quillow)"
    ]


def test_unrated_alias_makes_ambiguous_name_a_new_player():
    known = replace(KNOWN, aliases=AliasTable({(Tour.ATP, "a martin"): None}))
    [result] = clean_named_rows(build_named_row("Martin A."), known=known).results
    assert result.winner_id == "atp-a-martin"


@pytest.mark.parametrize(
    ("name", "expected_reason"),
    [
        ("Marcel Granollers / Horacio Zeballos", "a doubles pair"),
        ("Sinner J./Sonego L.", "a doubles pair"),
        ("Bryan & Bryan", "a doubles pair"),
        ("BYE", "a bye"),
        ("U Unknown", "a placeholder"),
        ("Qualifier 2", "a placeholder"),
        ("TBD", "a placeholder"),
    ],
)
def test_row_with_non_player_is_rejected_with_reason(name, expected_reason):
    cleaned = clean_named_rows(build_named_row("Jannik Sinner", name))
    assert cleaned.players == []
    [issue] = cleaned.file_issues[0].rejected_rows
    assert (issue.reason, issue.detail) == (f"{expected_reason}, not a player", name)


@pytest.mark.parametrize("name", ["Sinner, Jannik", "Sinner J.", "Sinner Jannik"])
def test_id_created_for_a_spelling_redirects_to_known_player(name):
    duplicate = build_player(name, None, matches=1)
    known = replace(KNOWN, players=[*ATP_PLAYERS, duplicate])
    cleaned = clean_named_rows(build_named_row(name), known=known)
    assert cleaned.redirects == {duplicate.id: "atp-jannik-sinner"}


def test_id_of_former_name_redirects_to_current_name():
    current = GRETA._replace(name="Tatjana Maria")
    former = GRETA._replace(id="290009", name="Tatjana Malek")
    known = [build_player(player.name, "EST", tour=Tour.WTA) for player in (current, former)]
    rows = [build_row(current, HANNA), build_row(former, HANNA, JUNE)]
    cleaned = clean_rows(rows, tour=Tour.WTA, known=KnownPlayers(known))
    assert cleaned.redirects == {"wta-tatjana-malek": "wta-tatjana-maria"}


def test_initials_with_other_birth_date_are_not_the_known_player():
    younger = ARVO._replace(id="Q900", name="Quillow A.", birth_date=date(2004, 4, 4))
    cleaned = clean_rows([build_row(), build_row(younger, match_date=JUNE)])
    assert [result.winner_id for result in cleaned.results] == ["atp-arvo-quillow", "atp-a-quillow"]


NAME_TEMPLATES = ("{surname}, {given}", "{surname} {given[0]}.", "{surname} {given}", "{ascii}")


@pytest.mark.parametrize(
    ("tour", "path"),
    [
        (Tour.WTA, "sackmann_wta/wta_matches_2025.csv"),
        (Tour.ATP, "tennismylife/2023_challenger.csv"),
    ],
)
def test_real_season_with_rewritten_names_adds_no_player_and_no_match(
    reference_directory, is_full_run, tour, path
):
    def rewrite_name(name, template):
        given, _, surname = name.partition(" ")
        return template.format(given=given, surname=surname, ascii=anyascii(name))

    with (reference_directory / "data" / "results" / path).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[: None if is_full_run else 200]
    original = parse_csv(format_csv(rows, list(rows[0])))
    names = {row[key] for row in rows for key in ("winner_name", "loser_name")}
    players = [
        player
        for player in load_bundled_players(tour)
        if is_full_run or names & {player.name, *player.other_names}
    ]
    known = KnownPlayers(players, players)
    expected = clean_results(tour, [original], known=known)
    known_ids = {player.id for player in players}

    def count_ids(cleaned):
        """The id of a player outside the snapshot depends on the order of the name's words."""
        return Counter(p.id if p.id in known_ids else "new" for p in cleaned.players)

    for template in NAME_TEMPLATES:
        rewritten = [
            row | {key: rewrite_name(row[key], template) for key in ("winner_name", "loser_name")}
            for row in rows
        ]
        for columns in COLUMNS, list(rows[0]):
            files = [parse_csv(format_csv(rewritten, columns)), original]
            cleaned = clean_results(tour, files, known=known)
            assert count_ids(cleaned) == count_ids(expected), template
            assert len(cleaned.results) == len(expected.results), template
