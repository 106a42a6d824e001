import csv
import re
from itertools import batched

import pytest

from models.errors import InputError
from models.tennis.types import Surface, Tour
from scrapers.files.draws import parse_draw_text
from tests.support.draws import ATP_NAMES, render_wikitext


def get_names(text):
    return ["Bye" if entry.is_bye else entry.name for entry in parse_draw_text(text).entries]


@pytest.mark.parametrize(
    "text",
    [
        "Ada Quill\nBye\nQualifier\nBea Marsh",
        '\ufeff# Top half\r\nAda Quill \r\nBYE\r\n\r\nQ/LL\r\n"Bea Marsh",,\r\n',
        "1. Ada Quill\n2. bye\n3. Qualifier 1\n4. Bea Marsh",
        "Player\nAda Quill\nBye\nLucky loser\nBea Marsh",
        "Club draw\nPos;Name;Entry\n4;Bea Marsh;\n3;;Q\n2;Bye;\n1;Ada Quill;",
    ],
)
def test_list_and_table_layouts_give_same_positions(text):
    assert get_names(text) == ["Ada Quill", "Bye", "", "Bea Marsh"]


def test_annotations_give_seed_entry_withdrawal_and_unrated():
    first, second = parse_draw_text("Ada Quill [3/WC] (withdrawn)\nBea Marsh (unrated)").entries
    assert (first.seed, first.entry_code, first.is_withdrawn) == (3, "WC", True)
    assert (second.name, second.is_unrated, second.is_withdrawn) == ("Bea Marsh", True, False)


@pytest.mark.parametrize("text", ["A (W/D)\nB", "A [wd]\nB", "player,entry\nA,WD\nB,WC"])
def test_abbreviated_withdrawal_marks_player_as_withdrawn(text):
    assert [entry.is_withdrawn for entry in parse_draw_text(text).entries] == [True, False]


def test_page_with_struck_out_player_gives_replacement():
    page = render_wikitext(ATP_NAMES).replace("[[Tommy", "<s>[[Ada Quill]]</s> [[Tommy", 1)
    assert get_names(page) == list(ATP_NAMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the draw has no names"),
        ("A\nB\n\nC", "line 4: the draw ends after 3 of 4 positions"),
        ("A\n" * 200, "line 129: a draw has at most 128 positions"),
        ("A\nB\nBye\nBye", "line 4: a bye cannot play another bye"),
        ("A\nQualifier", "line 2: the draw must name at least 2 players"),
        ("position,player\n1,A\n3,B", "line 3: expected position 2, got 3"),
        ("1 A\n4 B\n3 C\n2 D", "line 2: expected position 2, got 4; write a seed as"),
        ("A\nB (w/o)", r"line 2: '\(w/o\)' is ambiguous"),
        ("A [Ret.]\nB", "line 1: .* is ambiguous"),
        ("A OUT\nB", "line 1: 'OUT' is ambiguous"),
        ("~~A~~\nB", "line 1: '~~' is ambiguous"),
        ("player,opponent\nA,B\nC,D", "give each player a row"),
        ("position,player\n1,A\nx,B", "line 3: position must be an integer, got 'x'"),
        ("position,player\n1,A\n2,", "line 3: expected a name, Bye or Qualifier"),
        ("player,rounds_won\nA,1\nB,1", "line 3: 'A' and 'B' both win the same F match"),
        ("player,rounds_won\nA,2\nB,0", "line 2: rounds_won must be at most 1, got 2"),
        ("player,rounds_won\nA,2\nB,0\nC,0\nD,0", "line 2: 'A' wins a F match with no opponent"),
        ("player,surface\nA,clay\nB,grass", "line 3: surface 'grass' differs"),
    ],
)
def test_invalid_draw_is_rejected_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_draw_text(text)


def test_slam_draws_keep_their_positions_and_results(reference_directory):
    text = (reference_directory / "data/draws/slam_draws.csv").read_text()
    header, *lines = text.splitlines()
    draws = list(batched(lines, 128, strict=True))
    assert len(draws) == 34
    for draw_lines in draws:
        rows = list(csv.DictReader([header, *draw_lines]))
        sheet = parse_draw_text("\n".join([header, *reversed(draw_lines)]))
        assert (sheet.tour, sheet.surface) == (Tour(rows[0]["tour"]), Surface(rows[0]["surface"]))
        assert [(entry.name, entry.rounds_won) for entry in sheet.entries] == [
            (row["player"], int(row["rounds_won"])) for row in rows
        ]


@pytest.mark.parametrize(
    ("page", "size", "bye_count", "win_counts", "position", "name", "rounds_won"),
    [
        ("beijing", 128, 32, [64, 6], 4, "Alina Charaeva", 1),
        ("jingshan", 32, 0, [16, 8, 2], 10, "Aliona Falei", 3),
        ("paris", 64, 8, [8], 16, "Alex de Minaur", 1),
        ("tokyo", 32, 0, [16, 2], 25, "Valentin Vacherot", 2),
        ("us-open", 128, 0, [17], 5, "Grigor Dimitrov", 0),
    ],
)
def test_captured_page_gives_positions_byes_and_results(
    reference_directory, page, size, bye_count, win_counts, position, name, rounds_won
):
    (path,) = (reference_directory / "protocols/wikipedia").glob(f"2026_{page}_*")
    text = path.read_text()
    sheet = parse_draw_text(text)
    entries = sheet.entries
    assert (sheet.year, len(entries)) == (2026, size)
    assert sum(entry.is_bye for entry in entries) == bye_count
    assert not any(entry.is_unplaced for entry in entries)
    assert (entries[position - 1].name, entries[position - 1].rounds_won) == (name, rounds_won)
    for round_index, expected in enumerate([*win_counts, 0]):
        assert sum(entry.rounds_won > round_index for entry in entries) == expected
    # Each bold name in a section is one win.
    sections = re.search(r"(?s)Top half.*?(?=^==[^=]|\Z)", text, re.MULTILINE)[0]
    assert len(re.findall(r"team\d+ *= *'''", sections)) == sum(win_counts) - bye_count


def test_page_distinguishes_bye_from_unplaced_qualifier_and_names_champion():
    names = ["Jannik Sinner", "Bye", "Qualifier", "Qualifier", *ATP_NAMES[4:6], "Bye", ATP_NAMES[7]]
    assert get_names(render_wikitext(names)) == [name.replace("Qualifier", "") for name in names]
    rounds_won = dict(zip(ATP_NAMES, (3, 0, 1, 0, 0, 2, 0, 1), strict=True))
    entries = parse_draw_text(render_wikitext(ATP_NAMES, rounds_won)).entries
    assert {entry.name: entry.rounds_won for entry in entries} == rounds_won


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("team02={{flagicon|}} [[Tommy", "team02='''{{flagicon|}} [[Tommy", "both players of one"),
        ("RD2-team01=", "RD2-team01=[[Mickey Mouse]]", r"line 16: 'Mickey Mouse' is not a player"),
        ("[[Tommy", "[[Ada Quill]]<br>[[Tommy", "expected one singles player"),
        ("==Draw==", "==Gone==", "no Draw section"),
        ("{{4TeamBracket-Compact", "{{8TeamBracket-Compact", "do not form a knockout draw"),
        ("}}\n==Draw==", "| draw = 32\n}}\n==Draw==", "states a draw of 32, but has 8"),
    ],
)
def test_inconsistent_page_is_rejected(old, new, message):
    page = render_wikitext(ATP_NAMES, {"Jannik Sinner": 1})
    with pytest.raises(InputError, match=message):
        parse_draw_text(page.replace(old, new, 1))
