from datetime import timedelta

import pytest

from app.results.cleaning.observed import merge_observed_results
from tests.support.results_files import ARVO, CYRIL, MONDAY, build_row, clean_rows


@pytest.mark.parametrize(
    ("offset_days", "changes", "expected_count"),
    [
        (3, {"tournament": "Harbour Open"}, 1),
        (3, {"score": "", "round": ""}, 1),
        (3, {"loser_id": "atp-bruno-zarnett"}, 1),
        (3, {"loser_id": "atp-cyril-oxbard", "score": "6-1 6-1", "round": "R16"}, 2),
        (9, {"tournament": "Southport", "score": "6-1 6-1"}, 2),
        (-2, {"round": "Q2", "score": "6-1 6-1"}, 2),
    ],
)
def test_observed_result_is_added_only_if_it_is_a_different_match(
    offset_days, changes, expected_count
):
    [published] = clean_rows([build_row()]).results
    match_date = MONDAY + timedelta(offset_days)
    observed = published._replace(
        event_id="observed", event_start=match_date, date=match_date, **changes
    )
    assert len(merge_observed_results([published], [observed])) == expected_count


def test_observed_result_gets_id_and_start_of_published_event():
    match_date = MONDAY + timedelta(3)
    [published] = clean_rows([build_row()]).results
    [observed] = clean_rows(
        [build_row(ARVO, CYRIL, match_date, round="R16", score="6-1 6-1")]
    ).results
    _, merged = merge_observed_results([published], [observed])
    assert (merged.event_id, merged.event_start) == (published.event_id, MONDAY)
    assert merged.date == match_date
