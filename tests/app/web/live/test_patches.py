import json
from random import Random

import pytest

from app.web.live.patches import compute_edits, compute_patch, split_regions
from tests.support.live_pages import apply_edits


def test_nested_region_is_replaced_with_placeholder():
    html = '<link><main id="m"><li>a<li id="x" class="y">b<li>c</li></li></li></main>'
    assert split_regions(html) == {
        "m": '<main id="m"><li>a<li id="x" data-region></li></li></main>',
        "x": '<li id="x" class="y">b<li>c</li></li>',
    }


def test_element_with_repeated_id_stays_in_its_parent():
    regions = split_regions('<main id="m"><li id="x">a</li><li id="x">b</li></main>')
    assert regions["m"] == '<main id="m"><li id="x" data-region></li><li id="x">b</li></main>'


@pytest.mark.parametrize("text", ["a", "b", 'a</li><li id="y">a', 'a<li id="y">c</li>'])
def test_previous_regions_do_not_change_result(text):
    template = '<main id="m"><li id="x">{}</li><li id="z">c</li></main>'
    html = template.format(text)
    assert split_regions(html, split_regions(template.format("a"))) == split_regions(html)


def test_unclosed_element_raises_value_error():
    with pytest.raises(ValueError, match="unclosed"):
        split_regions('<main id="m"><li>a</main>')


def test_patch_lists_only_changed_added_and_removed_regions():
    old = {"same": "<b>1</b>", "changed": "<b>61%</b>", "removed": "<b>"}
    new = {"same": "<b>1</b>", "changed": "<b>64%</b>", "replacement": "<i>", "added": "<i>"}
    assert compute_patch(old, new) == {
        "changed": [4, 1, "4"],
        "replacement": ("removed", [1, 1, "i"]),
        "added": [0, 0, "<i>"],
        "removed": None,
    }


def test_point_appended_to_figure_inserts_only_that_point():
    def build_figure(length):
        return json.dumps({"x": list(range(length)), "y": [0.5] * length, "name": "model"})

    assert compute_edits(build_figure(500), build_figure(501))[2::3] == [", 500", ", 0.5"]


def test_edits_of_random_texts_turn_old_into_new():
    rng = Random(1)
    for _ in range(2_000):
        old, new = ("".join(rng.choices("ab<>],é🎾", k=rng.randrange(20))) for _ in range(2))
        assert apply_edits(old, compute_edits(old, new)) == new
