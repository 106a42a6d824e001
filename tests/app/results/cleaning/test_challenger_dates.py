from datetime import date

import pytest

from tests.support.results_files import CYRIL, DARIO, build_round_robin, build_row, clean_rows


def build_challenger(event_id, listed_date, **overrides):
    cells = {"tourney_id": event_id, "tourney_level": "C", "winner_rank": 150}
    return build_round_robin(match_date=listed_date, **cells | overrides)


def get_dates(cleaned):
    return {day for result in cleaned.results for day in (result.event_start, result.date)}


@pytest.mark.parametrize(
    ("event_id", "listed_date", "expected_date", "expected_rank"),
    [
        ("2023-1", date(2023, 3, 12), date(2023, 3, 6), 150),  # The last day, a Sunday.
        ("2023-1", date(2023, 3, 11), date(2023, 3, 6), 150),
        ("2023-1", date(2023, 3, 6), date(2023, 3, 6), 150),
        ("2025-1", date(2025, 3, 9), date(2025, 3, 9), 150),
        ("2024-2833", date(2024, 1, 7), date(2024, 1, 8), 150),  # The previous week's last day.
        ("2024-7395", date(2024, 1, 14), date(2024, 9, 30), None),  # January's event's last day.
        ("2024-7395", date(2024, 9, 30), date(2024, 9, 30), 150),
    ],
)
def test_challenger_is_dated_by_its_start(event_id, listed_date, expected_date, expected_rank):
    cleaned = clean_rows(build_challenger(event_id, listed_date))
    assert get_dates(cleaned) == {expected_date}
    assert {result.winner_rank for result in cleaned.results} == {expected_rank}


def test_second_publishers_date_replaces_an_unlisted_wrong_date():
    start_date = date(2025, 9, 8)
    cleaned = clean_rows(
        build_challenger("2025-1", date(2025, 3, 3)),
        sackmann_rows=build_challenger("2025-0001", start_date),
    )
    assert len(cleaned.results) == 6
    assert get_dates(cleaned) == {start_date}
    assert [issue.reason for issue in cleaned.file_issues[0].repaired_rows] == [
        "Challenger's date corrected"
    ]


def test_tour_event_and_sackmanns_challenger_retain_a_sunday_start():
    sunday = date(2023, 3, 12)
    assert get_dates(clean_rows(build_challenger("2023-1", sunday, tourney_level="250"))) == {
        sunday
    }
    assert get_dates(clean_rows(sackmann_rows=build_challenger("2023-1", sunday))) == {sunday}


def test_challenger_dated_by_match_day_retains_its_dates():
    days = date(2023, 3, 12), date(2023, 3, 14)
    cells = {"tourney_id": "2023-1", "tourney_level": "C"}
    rows = [build_row(match_date=days[0], **cells), build_row(CYRIL, DARIO, days[1], **cells)]
    assert get_dates(clean_rows(rows)) == set(days)
