"""Parses the WTA's draw sheets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from models.domain.observation import Observation
from models.errors import InputError
from models.tennis.types import Status
from models.tournament.draw import (
    DrawEntry,
    get_meeting_round,
    parse_entry_name,
    parse_seed,
    validate_draw,
)
from scrapers.errors import ParseError
from scrapers.parsing.records import JsonRecord

MAIN_SINGLES_CODE = "LS"


class DrawLine(NamedTuple):
    entry: DrawEntry
    player_id: str
    """The WTA's id, which its match list also uses."""


def parse_draw(body: bytes) -> list[DrawLine]:
    """Return the main singles draw; an empty one if it is unpublished or a round robin."""
    documents = JsonRecord.from_body(body).require_list("drawInfo")
    if not documents:
        return []
    if not isinstance(documents[0], str):
        raise ParseError("drawInfo is not a list of JSON strings")
    document = JsonRecord.from_body(documents[0].encode())
    events = _get_records(document.get_object("Draws").get_object("Events"), "Event")
    singles = [event for event in events if event.get_text("EventTypeCode") == MAIN_SINGLES_CODE]
    records = _get_records(singles[0].get_object("Draw"), "DrawLine") if singles else []
    if not records or any(record.get_text("GroupName") for record in records):
        return []
    lines = sorted(map(_parse_line, records), key=lambda line: line.entry.line)
    if [line.entry.line for line in lines] != list(range(1, len(lines) + 1)):
        raise ParseError(f"Pos must take each value from 1 to {len(lines)} once")
    if not any(line.entry.name for line in lines):
        return []
    try:
        validate_draw([line.entry for line in lines])
    except InputError as error:
        raise ParseError(str(error)) from None
    return lines


def apply_results(lines: list[DrawLine], matches: Iterable[Observation]) -> tuple[DrawEntry, ...]:
    """Return the entries with the wins of the event's match list."""
    entries = [line.entry for line in lines]
    positions = {line.player_id: index for index, line in enumerate(lines) if line.entry.name}
    for match in matches:
        pair = [positions.get(player.source_id or "-", -1) for player in match.players]
        if match.winner and min(pair) >= 0 and not match.tournament_info.qualifying:
            position, round_index = pair[match.winner - 1], get_meeting_round(*pair)
            entry = entries[position]
            if match.status is Status.WALKOVER:
                entry = replace(entry, walkover_rounds=(*entry.walkover_rounds, round_index))
            entries[position] = replace(entry, rounds_won=max(entry.rounds_won, round_index + 1))
    return tuple(entries)


def _get_records(parent: JsonRecord, key: str) -> list[JsonRecord]:
    """Return a list of objects. A list of one is sent as the object itself."""
    is_single = isinstance(parent.values.get(key), dict)
    return [parent.get_object(key)] if is_single else parent.get_objects(key)


def _parse_line(line: JsonRecord) -> DrawLine:
    player = next(iter(_get_records(line.get_object("Players"), "Player")), JsonRecord({}))
    surname, player_id = player.get_text("SurName"), player.get_text("id")
    entry = parse_entry_name(surname)
    if entry.name:
        name = f"{player.get_text('FirstName')} {surname}".strip()
        entry = DrawEntry(
            "" if player_id == "0" else name, country=player.get_text("Country") or None
        )
    seed, entry_code = parse_seed(f"{line.get_text('Seed')} {line.get_text('EntryType')}")
    position = line.get_count("Pos") or 0
    return DrawLine(replace(entry, seed=seed, entry_code=entry_code, line=position), player_id)
