"""Read the main draw from the wikitext of a Wikipedia singles page."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import mwparserfromhell
from mwparserfromhell.nodes import Template

from models.errors import InputError, quote_value
from models.names.spelling import tokenize_name
from models.tournament.draw import (
    DRAW_SIZES,
    DrawEntry,
    DrawSheet,
    MatchSlot,
    build_line_error,
    count_rounds,
    list_match_slots,
    parse_entry_name,
    parse_seed,
    validate_draw,
)
from scrapers.files.cells import parse_text
from scrapers.files.codes import parse_country

BRACKET_MARKER = "TeamBracket"
MAX_PAGE_LENGTH = 400_000
MAX_PARAMETER_LENGTH = 200
_MIN_SIMILARITY = 2

_DRAW_SECTION = re.compile(r"^== *(?:Main )?Draws? *== *$(.*?)(?:^==[^=]|\Z)", re.I | re.M | re.S)
_QUALIFYING_HEADING = re.compile(r"^=+ *Qualif", re.I | re.M)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_BRACKET_START = re.compile(rf"\{{\{{\s*(\d{{1,3}}){BRACKET_MARKER}([^|\n]*)")
_PARAMETER = re.compile(r"\|\s*RD(\d)-(team|seed|score)(\d{1,3})(?:-\d)?\s*=")
_INFOBOX = re.compile(
    r"\{\{\s*(?:Infobox tennis tournament event|Tennis ?events(?: ?info)?)\s*"
    r"\|\s*(\d{4})[^|]{0,20}\|([^|}]{0,100})",
    re.I,
)
_DRAW_SIZE = re.compile(r"\|\s*draw\s*=\s*(\d{1,3})\b")
_STRIKETHROUGH = re.compile(r"<(s|del|strike)\b.*?(?:</\1>|$)", re.I)
_DOUBLES_PAIR = re.compile(r"\]\][' ]*(?:<br|/).*\[\[", re.I)
_WALKOVER = re.compile(r"w\s*/\s*o|walkover", re.I)


class _Cell(NamedTuple):
    """One player's box in one round."""

    entry: DrawEntry
    label: str
    """The displayed name, which is often abbreviated."""
    is_bold: bool
    is_walkover: bool


class _Bracket(NamedTuple):
    size: int
    is_section: bool
    cells: dict[tuple[int, int], _Cell]
    """By round index and row index."""


type _CellsByBox = dict[tuple[int, int], list[_Cell]]


def parse_wikitext(text: str) -> DrawSheet:
    """Raise InputError, naming the line, unless the page has one consistent knockout bracket."""
    if len(text) > MAX_PAGE_LENGTH:
        raise InputError(f"the page is longer than {MAX_PAGE_LENGTH:,} characters", "draw")
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    if (section := _DRAW_SECTION.search(text)) is None:
        raise InputError("the page has no Draw section", "draw")
    qualifying = _QUALIFYING_HEADING.search(text, *section.span(1))
    end = qualifying.start() if qualifying else section.end(1)
    starts = list(_BRACKET_START.finditer(text, section.start(1), end))
    ends = [*(start.start() for start in starts[1:]), end]
    if sum(int(start[1]) for start in starts) > 2 * DRAW_SIZES[-1]:
        raise InputError(f"the page has more than {DRAW_SIZES[-1]} positions", "draw")
    brackets = [_parse_bracket(text, *bounds) for bounds in zip(starts, ends, strict=False)]
    draw_size, cells = _combine_brackets(brackets)
    stated_size = _DRAW_SIZE.search(text, 0, section.start())
    if stated_size and not draw_size // 2 < int(stated_size[1]) <= draw_size:
        message = f"the page states a draw of {stated_size[1]}, but has {draw_size} positions"
        raise InputError(message, "draw")
    entries = _read_first_round(cells, draw_size, text.count("\n", 0, section.start()) + 1)
    _apply_results(entries, cells)
    validate_draw(entries)
    if (infobox := _INFOBOX.search(text)) is None:
        return DrawSheet(tuple(entries))
    return DrawSheet(tuple(entries), event=parse_text(infobox[2]), year=int(infobox[1]))


def _parse_bracket(text: str, start: re.Match[str], end: int) -> _Bracket:
    # The markup parser takes quadratic time on unclosed markup, so it gets only short values.
    keys = list(_PARAMETER.finditer(text, start.end(), end))
    values: defaultdict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    lines: dict[tuple[int, int], int] = {}
    line, offset = 1, 0
    for key, value_end in zip(keys, [*(key.start() for key in keys[1:]), end], strict=False):
        box, kind = (int(key[1]) - 1, int(key[3]) - 1), key[2]
        line, offset = line + text.count("\n", offset, key.start()), key.start()
        if not (box[0] >= 0 and 0 <= box[1] < int(start[1]) >> box[0]):
            continue  # The template ignores it too.
        value = text[key.end() : value_end].partition("\n")[0][:MAX_PARAMETER_LENGTH]
        values[box][kind] = values[box].get(kind, "") + value if kind == "score" else value
        if kind == "team" or box not in lines:
            lines[box] = line
    cells = {box: _parse_cell(box_values, lines[box]) for box, box_values in values.items()}
    return _Bracket(int(start[1]), "Compact" in start[2], cells)


def _parse_cell(values: dict[str, str], line: int) -> _Cell:
    team = values.get("team", "")
    # An editor can strike out a withdrawn player, and add the replacement in the same cell.
    if "[[" in (remainder := _STRIKETHROUGH.sub("", team)):
        team = remainder
    if _DOUBLES_PAIR.search(team):
        raise build_line_error(DrawEntry(line=line), "expected one singles player, got a pair")
    code = mwparserfromhell.parse(team, skip_style_tags=True)
    name = label = code.strip_code().replace("''", "").strip("'|} ")
    country = None
    for template in code.filter_templates():
        kind, argument = template.name.strip().lower(), _get_first_argument(template)
        if kind.startswith("flag"):
            country = parse_country(argument)
        elif kind in ("ill", "interlanguage link"):
            name = argument
    if links := code.filter_wikilinks():
        name = str(links[0].title).replace("_", " ")
    # A title's disambiguation, such as "(tennis)" or "(born 2003)", is not part of the name.
    entry = parse_entry_name(parse_text(re.sub(r"\s\(.*", "", name)))
    seed, entry_code = parse_seed(values.get("seed", ""))
    return _Cell(
        replace(entry, seed=seed, entry_code=entry_code, country=country, line=line),
        parse_text(label),
        is_bold=bool(entry.name) and "'''" in team,
        is_walkover=bool(_WALKOVER.search(values.get("score", ""))),
    )


def _get_first_argument(template: Template) -> str:
    return str(template.get(1).value).strip() if template.has(1) else ""


def _combine_brackets(brackets: list[_Bracket]) -> tuple[int, _CellsByBox]:
    """Index the cells by the whole draw's rounds and rows. The finals may repeat a section's."""
    sections = [bracket for bracket in brackets if bracket.is_section]
    finals = [bracket for bracket in brackets if not bracket.is_section]
    draw_size = sum(section.size for section in sections)
    if draw_size not in DRAW_SIZES or len({section.size for section in sections}) > 1:
        sizes = quote_value([section.size for section in sections])
        raise InputError(f"sections of sizes {sizes} do not form a knockout draw", "draw")
    cells: _CellsByBox = defaultdict(list)
    for index, section in enumerate(sections):
        for (round_index, row), cell in section.cells.items():
            cells[round_index, index * (section.size >> round_index) + row].append(cell)
    for bracket in finals:
        if bracket.size not in (len(sections), 2 * len(sections)):
            message = f"finals of {bracket.size} players do not fit {len(sections)} sections"
            raise InputError(message, "draw")
        first_round = count_rounds(draw_size) - count_rounds(bracket.size)
        for (round_index, row), cell in bracket.cells.items():
            cells[first_round + round_index, row].append(cell)
    return draw_size, cells


def _read_first_round(cells: _CellsByBox, draw_size: int, section_line: int) -> list[DrawEntry]:
    entries = []
    for pair_index in range(draw_size // 2):
        boxes = cells[0, 2 * pair_index], cells[0, 2 * pair_index + 1]
        pair = [box[0].entry if box else DrawEntry(line=section_line) for box in boxes]
        second_round = cells[1, pair_index]
        is_blank = not any(entry.name or entry.entry_code for entry in pair)
        if is_blank and second_round and (second_round[0].entry.name or not any(boxes)):
            # A bye. Its player has the outer position of the four that feed the next match.
            entry = second_round[0].entry
            pair = [entry, DrawEntry(is_bye=True, line=entry.line)]
            pair = pair[::-1] if pair_index % 2 else pair
        entries += pair
    return entries


def _apply_results(entries: list[DrawEntry], cells: _CellsByBox) -> None:
    """Count each entry's wins, from the bold names and from the names in later rounds."""
    occupants = {(0, position): position for position in range(len(entries))}
    for slot in list_match_slots(len(entries)):
        round_index, match_index = slot
        boxes = [(round_index, 2 * match_index + side) for side in (0, 1)]
        positions = [occupants[box] for box in boxes if box in occupants]
        claims = [cell for box in boxes for cell in cells[box] if cell.is_bold]
        claims += [cell for cell in cells[round_index + 1, match_index] if cell.entry.name]
        if any(entries[position].is_bye for position in positions):
            positions = [position for position in positions if not entries[position].is_bye]
            winners = set(positions)
        else:
            winners = set()
        for cell in claims:
            winners.add(_identify_player(cell, positions, entries, cells, slot))
            if len(winners) > 1:
                raise build_line_error(cell.entry, "both players of one match are shown to win")
        for winner in winners:
            occupants[round_index + 1, match_index] = winner
            entry = entries[winner]
            if any(cell.is_walkover for box in boxes for cell in cells[box]):
                entry = replace(entry, walkover_rounds=(*entry.walkover_rounds, round_index))
            entries[winner] = replace(entry, rounds_won=round_index + 1 if entry.name else 0)


def _identify_player(
    cell: _Cell, positions: list[int], entries: list[DrawEntry], cells: _CellsByBox, slot: MatchSlot
) -> int:
    """Return which of `positions` is named in `cell`. Link targets vary for one player."""

    words = tokenize_name(cell.entry.name)

    def compute_similarity(position: int) -> int:
        known_words = tokenize_name(entries[position].name)
        has_same_label = any(earlier.label == cell.label for earlier in cells[0, position])
        has_same_surname = words[-1:] == known_words[-1:]
        return len(set(words) & set(known_words)) + has_same_surname + 2 * has_same_label

    similarities = sorted((compute_similarity(position), position) for position in positions)
    best = [position for value, position in similarities if value == similarities[-1][0]]
    if len(best) != 1 or similarities[-1][0] < _MIN_SIMILARITY:
        name = quote_value(cell.entry.name)
        message = f"{name} is not a player of that match in round {slot.round_index + 1}"
        raise build_line_error(cell.entry, message)
    return best[0]
