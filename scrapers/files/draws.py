"""Read a draw from a list of names, a table, or the wikitext of a Wikipedia page."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from models.errors import InputError, quote_value
from models.tournament.draw import (
    MAX_DRAW_SIZE,
    DrawEntry,
    DrawSheet,
    build_line_error,
    parse_entry_name,
    parse_seed,
    validate_draw,
)
from scrapers.files import cells, codes
from scrapers.files.table import TableRow, parse_table_text
from scrapers.files.wikitext import BRACKET_MARKER, MAX_PAGE_LENGTH, parse_wikitext

_SYNONYMS_BY_COLUMN = {
    "player": ("name", "player_name", "players", "player_id", "id"),
    "position": ("pos", "draw_position", "line", "no"),
    "opponent": ("player2", "versus", "vs"),
    "event": ("tournament",),
    "country": ("ioc", "nation"),
}
_PLAYER_COLUMNS = ("player", "position", "seed", "entry", "country", "rounds_won")
_EVENT_COLUMNS = ("tour", "surface", "event", "year")
_HEADER_PATTERN = re.compile(
    r"(?:^|[,;\t|])[\"' ]*(?:players?|name|player[ _-]?(?:name|id))[\"' ]*(?:$|[,;\t|])", re.I
)
_NUMBERED_LINE = re.compile(r"(\d{1,3})(?:[.):,;]\s*|\s+)(.+)")
_ANNOTATION = re.compile(r"[(\[]([^()\[\]]{1,12})[)\]]")
_WITHDRAWAL = re.compile(r"\s*[(\[](?:withdr[ae]wn?|w/?d)[)\]]", re.I)
# Name resolution would discard these as a country code or as markup, and forecast the player.
_AMBIGUOUS_STATUS = re.compile(
    r"(?i:[(\[](?:w\W?o|ret|out|inj|def|won|[wl])\.?[)\]]|<(?:s|del|strike)>)|~~| (?:OUT|RET)$"
)
_UNRATED = re.compile(r"\s*[(\[]unrated[)\]]", re.I)
_PADDING = "\ufeff\"',;| \t"

type _NumberedEntry = tuple[int | None, DrawEntry]


def parse_draw_text(text: str) -> DrawSheet:
    """Raise InputError, naming the line, unless `text` is one valid draw."""
    if len(text) > MAX_PAGE_LENGTH:
        raise InputError(f"the draw is longer than {MAX_PAGE_LENGTH:,} characters", "draw")
    lines = text.splitlines()
    if BRACKET_MARKER in text:
        return parse_wikitext("\n".join(lines))
    header_index = next((i for i, line in enumerate(lines) if _HEADER_PATTERN.search(line)), -1)
    if header_index >= 0 and re.search(r"[,;\t|]", lines[header_index].strip(_PADDING)):
        # Blank lines replace any title, so that rows keep their line numbers.
        sheet = _parse_table("\n" * header_index + "\n".join(lines[header_index:]))
    else:
        numbered = [
            _parse_line(line, number)
            for number, line in enumerate(lines[header_index + 1 :], header_index + 2)
            if line.strip(_PADDING) and not line.lstrip(_PADDING).startswith("#")
        ]
        sheet = DrawSheet(_interpret_line_numbers(numbered))
    validate_draw(sheet.entries)
    return sheet


def parse_draw_names(names: Sequence[str]) -> DrawSheet:
    """Read one name per position. Error messages count the items as lines."""
    numbered_names = enumerate(names[: MAX_DRAW_SIZE + 1], 1)
    entries = tuple(_parse_entry(name, number) for number, name in numbered_names)
    validate_draw(entries)
    return DrawSheet(entries)


def _parse_line(line: str, line_number: int) -> _NumberedEntry:
    text = cells.parse_text(line).strip(_PADDING)
    if numbered := _NUMBERED_LINE.fullmatch(text):
        return int(numbered[1]), _parse_entry(numbered[2].strip(_PADDING), line_number)
    return None, _parse_entry(text, line_number)


def _interpret_line_numbers(numbered: Sequence[_NumberedEntry]) -> tuple[DrawEntry, ...]:
    """A number before every name is its position; a number before only some is a seed."""
    if any(number is None for number, _ in numbered):
        return tuple(replace(entry, seed=entry.seed or number) for number, entry in numbered)
    # Numbers out of order may be seeds, as in 1, 4, 3, 2, so sorting could change the pairings.
    return _validate_positions(numbered, "write a seed as [1], and list the positions in order")


def _parse_entry(text: str, line_number: int) -> DrawEntry:
    if status := _AMBIGUOUS_STATUS.search(text):
        raise build_line_error(
            DrawEntry(line=line_number),
            f"{quote_value(status[0].strip())} is ambiguous; write (withdrawn) after a player who "
            "has withdrawn, and give results in a table's rounds_won column",
        )
    name, withdrawal_count = _WITHDRAWAL.subn("", codes.parse_player_name(text))
    name, unrated_count = _UNRATED.subn("", name)
    if not name:
        message = f"expected a name, Bye or Qualifier, got {quote_value(text)}"
        raise build_line_error(DrawEntry(line=line_number), message)
    seed, entry_code = parse_seed(" ".join(_ANNOTATION.findall(name)))
    return replace(
        parse_entry_name(name),
        seed=seed,
        entry_code=entry_code,
        is_unrated=unrated_count > 0,
        is_withdrawn=withdrawal_count > 0,
        line=line_number,
    )


def _parse_table(text: str) -> DrawSheet:
    table = parse_table_text("draw", text).rename_columns(_SYNONYMS_BY_COLUMN)
    if table.has_columns("opponent"):
        raise InputError("the table has an opponent column; give each player a row", "draw")
    rows = list(table.iterate_rows(*_PLAYER_COLUMNS))[: MAX_DRAW_SIZE + 1]
    numbered = [_parse_row(row, table.has_columns("position")) for row in rows]
    if len(numbered) > MAX_DRAW_SIZE or not table.has_columns("position"):
        entries = tuple(entry for _, entry in numbered)
    else:
        entries = _validate_positions(
            sorted(numbered, key=lambda item: item[0] or 0), "list each position of one draw once"
        )
    validate_draw(entries)
    event_rows = list(table.iterate_rows(*_EVENT_COLUMNS))
    return DrawSheet(
        entries,
        tour=_parse_constant_column(event_rows, "tour", codes.parse_tour),
        surface=_parse_constant_column(event_rows, "surface", codes.parse_surface),
        event=_parse_constant_column(event_rows, "event", cells.parse_text) or "",
        year=_parse_constant_column(event_rows, "year", cells.parse_count),
    )


def _parse_row(row: TableRow, has_position: bool) -> _NumberedEntry:
    name, position, seed_cell, entry_cell, country, rounds_won = row.cells
    seed, entry_code = parse_seed(f"{seed_cell} {entry_cell}")
    entry = _parse_entry(name or ("Qualifier" if entry_code in ("Q", "LL") else ""), row.line)

    def require_count(column: str, cell: str) -> int:
        if (count := cells.parse_count(cell)) is None:
            raise build_line_error(entry, f"{column} must be an integer, got {quote_value(cell)}")
        return count

    return require_count("position", position) if has_position else None, replace(
        entry,
        seed=seed or entry.seed,
        entry_code=entry_code or entry.entry_code,
        country=codes.parse_country(country),
        is_withdrawn=entry.is_withdrawn or bool(_WITHDRAWAL.fullmatch(f"({entry_cell.strip()})")),
        rounds_won=require_count("rounds_won", rounds_won or "0"),
    )


def _validate_positions(ordered: Sequence[_NumberedEntry], hint: str) -> tuple[DrawEntry, ...]:
    """Return the entries. Raise InputError with `hint` unless the positions are consecutive."""
    first_position = 0 if ordered and ordered[0][0] == 0 else 1
    for expected, (position, entry) in enumerate(ordered, first_position):
        if position != expected:
            raise build_line_error(
                entry,
                f"expected position {expected}, got {position}; {hint}, with Bye for an empty one",
            )
    return tuple(entry for _, entry in ordered)


def _parse_constant_column[T](
    rows: Sequence[TableRow], column: str, parse: Callable[[str], T | None]
) -> T | None:
    """Return the value of one of _EVENT_COLUMNS, or None if it is empty in every row."""
    first_value = None
    for row in rows:
        if cell := row.cells[_EVENT_COLUMNS.index(column)]:
            value = parse(cell)
            if value is None or first_value not in (None, value):
                problem = "is unknown" if value is None else "differs from the earlier rows"
                message = f"{column} {quote_value(cell)} {problem}"
                raise build_line_error(DrawEntry(line=row.line), message)
            first_value = value
    return first_value
