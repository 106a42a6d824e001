import pytest

from scrapers.parsing.scores import parse_point_labels


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(("50", "40"), ("AD", "40")), (("-", "Av"), ("40", "AD")), (("-", "-"), None)],
)
def test_nonstandard_point_labels_are_normalized(labels, expected):
    assert parse_point_labels(*labels) == expected
