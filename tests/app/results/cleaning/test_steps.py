"""Player clustering, deduplication, ordering and repairs in `clean_results`."""

from dataclasses import replace
from datetime import date, timedelta

from app.results.cleaning.row_players import KnownPlayers
from models.domain.results import Outcome
from models.tennis.types import Level, Surface, Tour
from scrapers.files.results import PlayerRecord
from tests.support.results_files import (
    ARVO,
    BRUNO,
    CYRIL,
    DARIO,
    EMIL,
    GRETA,
    HANNA,
    JUNE,
    MONDAY,
    SERVE_COUNTS,
    build_round_robin,
    build_row,
    build_weekly_rows,
    clean_rows,
)


def get_match_counts(cleaned):
    return {player.id: player.matches for player in cleaned.players}


def get_rejection_reasons(cleaned):
    return [issue.reason for issues in cleaned.file_issues for issue in issues.rejected_rows]


def get_repair_reasons(cleaned):
    return [issue.reason for issues in cleaned.file_issues for issue in issues.repaired_rows]


def test_row_with_another_players_code_is_attributed_by_name_without_rank():
    miscoded = ARVO._replace(name=CYRIL.name)
    cleaned = clean_rows(
        [*build_weekly_rows(3), build_row(CYRIL, DARIO), build_row(miscoded, DARIO, JUNE)]
    )
    last = cleaned.results[-1]
    assert (last.winner_id, last.winner_rank, last.loser_rank) == ("atp-cyril-oxbard", None, 44)
    assert get_match_counts(cleaned)["atp-arvo-quillow"] == 3
    assert get_repair_reasons(cleaned) == ["id of another player: went by the name, rank dropped"]


def test_same_code_with_different_names_in_one_row_is_two_players():
    cleaned = clean_rows(
        [*build_weekly_rows(2), build_row(ARVO, ARVO._replace(name=EMIL.name), JUNE)]
    )
    assert cleaned.results[-1].loser_id == "atp-emil-vextrabay"


def test_row_with_same_player_on_both_sides_is_rejected():
    cleaned = clean_rows([build_row(), build_row(ARVO, ARVO, JUNE)])
    assert get_rejection_reasons(cleaned) == ["the same player on both sides"]


def test_same_name_with_different_or_missing_codes_is_one_player():
    rows = [
        build_row(),
        build_row(ARVO._replace(id="199001"), match_date=JUNE),
        build_row(ARVO._replace(id=""), match_date=date(2025, 7, 7)),
    ]
    assert get_match_counts(clean_rows(rows)) == {"atp-arvo-quillow": 3, "atp-bruno-zarnet": 3}


def test_same_name_with_different_birth_dates_is_two_players():
    younger = ARVO._replace(id="Q900", birth_date=date(2004, 4, 4))
    counts = get_match_counts(
        clean_rows([*build_weekly_rows(2), build_row(younger, match_date=JUNE)])
    )
    assert (counts["atp-arvo-quillow"], counts["atp-arvo-quillow-2004"]) == (2, 1)


def test_match_at_implausible_age_is_attributed_to_younger_namesake():
    father = ARVO._replace(birth_date=date(1968, 6, 22))
    son = ARVO._replace(id="Q900", birth_date=date(2006, 6, 19))
    rows = [
        build_row(father, CYRIL, date(2001, 1, 29)),
        build_row(son),
        build_row(father, match_date=JUNE),
    ]
    counts = get_match_counts(clean_rows(rows))
    assert (counts["atp-arvo-quillow"], counts["atp-arvo-quillow-2006"]) == (1, 2)


def test_spelling_variant_and_added_surname_are_one_player():
    daria = GRETA._replace(name="Daria Ulfanek")
    rows = [
        build_row(daria, HANNA, MONDAY),
        build_row(daria, HANNA, MONDAY + timedelta(30)),
        build_row(GRETA._replace(id="290009", name="Darya Ulfanek"), HANNA, JUNE),
        build_row(daria._replace(name="Daria Ulfanek Moss"), HANNA, JUNE + timedelta(30)),
    ]
    expected = {"wta-daria-ulfanek": 4, "wta-hanna-wendlow": 4}
    assert get_match_counts(clean_rows(rows, tour=Tour.WTA)) == expected


def test_twins_at_same_event_are_two_players():
    twin = ARVO._replace(id="Q900", name="Arvon Quillow")
    assert len(clean_rows([build_row(), build_row(twin, CYRIL)]).players) == 4


def test_player_record_birth_date_is_used_unless_it_conflicts_with_ages():
    birth_date = ARVO.birth_date + timedelta(3)
    records = [
        PlayerRecord(ARVO.id, ARVO.name, birth_date, "EST", "L", 190),
        PlayerRecord(BRUNO.id, BRUNO.name, date(1970, 1, 1), "FRA", None, None),
    ]
    arvo, bruno = clean_rows([build_row()], player_records=records).players
    assert (arvo.born, arvo.hand, arvo.height_cm) == (birth_date, "L", 190)
    assert bruno.born.year == 1997


def test_known_id_is_retained_and_not_assigned_to_a_namesake():
    arvo, bruno = clean_rows([build_row()]).players
    known_players = [replace(arvo, id="atp-existing-id"), replace(bruno, born=date(1960, 1, 1))]
    cleaned = clean_rows([build_row()], known=KnownPlayers(known_players))
    assert set(get_match_counts(cleaned)) == {"atp-existing-id", "atp-bruno-zarnet-1997"}


def test_duplicate_row_is_rejected_and_supplies_missing_serve_counts():
    cleaned = clean_rows([build_row(match_num=1)], [build_row(match_num="", **SERVE_COUNTS)])
    assert [result.winner_serve_points for result in cleaned.results] == [60]
    assert get_rejection_reasons(cleaned) == ["listed already"]


def test_conflicting_winners_resolve_to_first_file():
    cleaned = clean_rows([build_row()], [build_row(BRUNO, ARVO)])
    assert [result.winner_id for result in cleaned.results] == ["atp-arvo-quillow"]
    assert get_rejection_reasons(cleaned) == ["listed already, with the other player winning"]


def test_rematches_are_not_duplicates():
    same_event_rows = [
        build_row(round="Q2"),
        build_row(round="RR"),
        build_row(round="F", score="6-1 6-1"),
    ]
    assert (
        len(clean_rows(same_event_rows, build_weekly_rows(2, MONDAY + timedelta(7))).results) == 5
    )


def test_event_repeated_under_second_id_is_deduplicated():
    cleaned = clean_rows(build_round_robin() + build_round_robin(match_date=MONDAY + timedelta(7)))
    assert (len(cleaned.results), get_rejection_reasons(cleaned)) == (6, ["listed already"] * 6)


def test_second_publisher_adds_only_missing_matches():
    def convert_to_sackmann(row):
        codes = {f"{side}_id": "199" + row[f"{side}_id"][1:] for side in ("winner", "loser")}
        names = {column: "Cyrille Oxbart" for column, cell in row.items() if cell == CYRIL.name}
        return row | codes | names | {"tourney_id": "2025-M007", "tourney_date": "20250302"}

    sackmann_rows = list(map(convert_to_sackmann, build_round_robin(7)))
    cleaned = clean_rows(build_round_robin(6), sackmann_rows=sackmann_rows)
    assert (len(cleaned.results), len(cleaned.players)) == (7, 6)
    assert len({result.event_id for result in cleaned.results}) == 1


def test_results_are_ordered_by_round_not_by_match_number():
    opponent_by_round = {"F": BRUNO, "SF": CYRIL, "R32": DARIO, "Q1": EMIL}
    rows = [
        build_row(ARVO, opponent, round=round_name, match_num=number)
        for number, (round_name, opponent) in enumerate(opponent_by_round.items())
    ]
    assert [result.round for result in clean_rows(rows).results] == ["Q1", "R32", "SF", "F"]


def test_result_order_is_independent_of_winner():
    def get_ordered_pairs(*rows):
        return [{result.winner_id, result.loser_id} for result in clean_rows(rows).results]

    expected = get_ordered_pairs(build_row(ARVO, EMIL), build_row(CYRIL, DARIO))
    assert get_ordered_pairs(build_row(CYRIL, DARIO), build_row(EMIL, ARVO)) == expected


def test_rows_with_match_dates_share_one_event_start():
    final = build_row(ARVO, CYRIL, MONDAY + timedelta(6), tourney_id="2025-7", round="F")
    results = clean_rows([final, build_row(tourney_id="2025-7")]).results
    assert [(result.event_start, result.date.day) for result in results] == [
        (MONDAY, 3),
        (MONDAY, 9),
    ]


def test_row_with_another_events_id_is_reassigned_by_name_and_date():
    rows = [
        *build_round_robin(3, tourney_id="2025-308"),
        build_row(CYRIL, EMIL, tourney_id="2025-416"),
        *build_round_robin(3, JUNE, tourney_id="2025-416", tourney_name="Southport"),
    ]
    assert {(result.tournament, result.event_id) for result in clean_rows(rows).results} == {
        ("Northport", "atp-2025-308"),
        ("Southport", "atp-2025-416"),
    }


def test_qualifying_inherits_name_level_and_surface_from_main_draw():
    qualifying_row = build_row(
        CYRIL, DARIO, round="Q1", tourney_level="", surface="", tourney_name="Nortport"
    )
    result = clean_rows([build_row()], [qualifying_row]).results[0]
    assert (result.round, result.tournament) == ("Q1", "Northport")
    assert (result.level, result.surface) == (Level.TWO_FIFTY, Surface.CLAY)


def test_santiago_2025_surface_is_overridden_to_clay():
    [result] = clean_rows([build_row(tourney_name="Santiago", surface="Hard")]).results
    assert result.surface is Surface.CLAY


def test_wrong_best_of_is_corrected_from_tour_and_level():
    [team_result] = clean_rows(
        [build_row(GRETA, HANNA, tourney_level="D", best_of=5)], tour=Tour.WTA
    ).results
    [slam_result] = clean_rows([build_row(tourney_level="G", best_of=3)]).results
    assert (team_result.best_of, team_result.outcome) == (3, Outcome.COMPLETED)
    assert (slam_result.best_of, slam_result.outcome) == (5, Outcome.RETIRED)


def test_challengers_with_same_name_and_date_are_imported_with_warning():
    cleaned = clean_rows(
        [
            build_row(tourney_id="2025-1", tourney_level="C"),
            build_row(CYRIL, DARIO, tourney_id="2025-2", tourney_level="C"),
        ]
    )
    assert len(cleaned.results) == 2
    expected = ["event with another's name and date: one may be dated too early"]
    assert get_repair_reasons(cleaned) == expected
