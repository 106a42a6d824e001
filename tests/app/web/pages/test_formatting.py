import pytest

from app.web.pages.formatting import format_outcome_probability, get_short_names
from models.domain.formatting import format_probability


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("Alex de Minaur", "Juan Manuel Cerundolo"), ("de Minaur", "Cerundolo")),
        (("Pablo Carreno Busta", "Andrej Martin"), ("Carreno Busta", "Martin")),
        (("Sinner J.", "Player 2"), ("Sinner J.", "Player 2")),
        (("Francisco Cerundolo", "Juan Manuel Cerundolo"),) * 2,
    ],
)
def test_short_names_are_surnames_unless_equal(names, expected):
    assert get_short_names(*names) == expected


@pytest.mark.parametrize(
    ("probability", "expected"), [(1e-9, "<1%"), (0.004, "<1%"), (0.5, "50%"), (0.996, ">99%")]
)
def test_undecided_probability_is_never_formatted_as_0_or_100(probability, expected):
    assert format_probability(probability) == expected


@pytest.mark.parametrize(("probability", "expected"), [(0, "Loses"), (0.999, ">99%"), (1, "Wins")])
def test_outcome_probability_0_is_loses_and_1_is_wins(probability, expected):
    assert format_outcome_probability(probability) == expected
