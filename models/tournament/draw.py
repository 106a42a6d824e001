"""A knockout draw as a source or a user states it. Stored as JSON under these field names.

Positions and rounds are indexed from 0. Positions 0 and 1 meet in round 0, then 2 and 3.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from models.errors import InputError, quote_value
from models.names.validation import BYE_REASON, find_non_player_reason
from models.tennis.types import Surface, Tour

MAX_DRAW_SIZE = 128
DRAW_SIZES = (2, 4, 8, 16, 32, 64, MAX_DRAW_SIZE)
ROUND_NAMES = ("R128", "R64", "R32", "R16", "QF", "SF", "F", "W")
QUALIFYING_ENTRIES = ("Q", "LL", "ALT")
"""The entry codes of players who may have played in the event's qualifying."""

_ENTRY_CODE_PATTERN = re.compile(r"\b(?:Q|WC|LL|PR|SE|SR|NG|JR|CO|ALT)\b")
_UNPLACED_PATTERN = re.compile(
    r"(?:(?:qualifier|q|ll|lucky loser|special exempt|alternate|tb[acd])[\W\d]*+(?:or\W++)?)++"
)


@dataclass(frozen=True, slots=True)
class DrawEntry:
    name: str = ""
    """Empty for a bye, and for a qualifier who is not yet placed."""
    is_bye: bool = False
    player_id: str | None = None
    """Set by name resolution. A player without one has a newcomer's rating."""
    is_unrated: bool = False
    """The user states that the name is not a rated player's."""
    seed: int | None = None
    entry_code: str | None = None
    country: str | None = None
    rounds_won: int = 0
    """A bye counts as a round won."""
    walkover_rounds: tuple[int, ...] = ()
    """The rounds that the player won without playing."""
    is_withdrawn: bool = False
    """The player loses the next match by walkover."""
    line: int = field(default=0, compare=False)
    """Where the input states this entry, for error messages."""

    @property
    def is_unplaced(self) -> bool:
        return not (self.name or self.is_bye)


@dataclass(frozen=True, slots=True)
class DrawSheet:
    """A draw in bracket order, with whatever its file or page says about the event."""

    entries: tuple[DrawEntry, ...]
    tour: Tour | None = None
    surface: Surface | None = None
    event: str = ""
    year: int | None = None


class MatchSlot(NamedTuple):
    """One match of the bracket, numbered from the top within its round."""

    round_index: int
    match_index: int

    @classmethod
    def from_position(cls, position: int, round_index: int) -> MatchSlot:
        return cls(round_index, position >> (round_index + 1))

    @property
    def positions(self) -> range:
        size = 2 << self.round_index
        return range(self.match_index * size, (self.match_index + 1) * size)

    def is_in_top_half(self, position: int) -> bool:
        return not position >> self.round_index & 1


def count_rounds(draw_size: int) -> int:
    return draw_size.bit_length() - 1


def get_round_names(draw_size: int) -> tuple[str, ...]:
    """Return the name of each round, followed by `W` for the title."""
    return ROUND_NAMES[-count_rounds(draw_size) - 1 :]


def get_meeting_round(position: int, other_position: int) -> int:
    return (position ^ other_position).bit_length() - 1


def list_match_slots(draw_size: int) -> list[MatchSlot]:
    """Return every match, round by round."""
    return [
        MatchSlot(round_index, match_index)
        for round_index in range(count_rounds(draw_size))
        for match_index in range(draw_size >> (round_index + 1))
    ]


def get_reached_round(entries: Sequence[DrawEntry], position: int) -> int:
    """Return the last round that the stated results, or a bye, give the entry at `position`."""
    return max(entries[position].rounds_won, int(entries[position ^ 1].is_bye))


def parse_entry_name(text: str) -> DrawEntry:
    """Return a bye, an unplaced qualifier, or a player named `text`."""
    if find_non_player_reason(text) == BYE_REASON:
        return DrawEntry(is_bye=True)
    return DrawEntry("" if _UNPLACED_PATTERN.fullmatch(text.lower().strip("([ ")) else text)


def parse_seed(text: str) -> tuple[int | None, str | None]:
    """Return the seed and the entry code in a label such as `3`, `WC` or `2/Alt`."""
    seed, code = re.search(r"\b[1-9]\d?\b", text), _ENTRY_CODE_PATTERN.search(text.upper())
    return int(seed[0]) if seed else None, code[0] if code else None


def build_line_error(entry: DrawEntry, message: str) -> InputError:
    return InputError(f"line {entry.line}: {message}", "draw")


def validate_draw(entries: Sequence[DrawEntry]) -> None:
    """Raise InputError unless the size, the byes and the results form one knockout bracket."""
    if not entries:
        raise InputError("the draw has no names", "draw")
    if len(entries) > MAX_DRAW_SIZE:
        message = f"a draw has at most {MAX_DRAW_SIZE} positions; give one draw at a time"
        raise build_line_error(entries[MAX_DRAW_SIZE], message)
    if len(entries) not in DRAW_SIZES:
        size = next(size for size in DRAW_SIZES if size > len(entries))
        raise build_line_error(
            entries[-1],
            f"the draw ends after {len(entries)} of {size} positions; add the missing names, "
            "and write Bye for each empty position",
        )
    for first, second in zip(entries[::2], entries[1::2], strict=True):
        if first.is_bye and second.is_bye:
            raise build_line_error(second, "a bye cannot play another bye")
    if sum(bool(entry.name) for entry in entries) < 2:
        raise build_line_error(entries[-1], "the draw must name at least 2 players")
    _validate_results(entries)


def _validate_results(entries: Sequence[DrawEntry]) -> None:
    round_names = get_round_names(len(entries))
    for entry in entries:
        limit = len(round_names) - 1 if entry.name else 0
        if entry.rounds_won > limit:
            message = f"rounds_won must be at most {limit}, got {entry.rounds_won}"
            raise build_line_error(entry, message)
    for slot in list_match_slots(len(entries)):
        round_name = round_names[slot.round_index]
        winners, participant_count = [], 0
        for position in slot.positions:
            entry = entries[position]
            participant_count += get_reached_round(entries, position) >= slot.round_index
            if entry.rounds_won > slot.round_index:
                winners.append(entry)
        if len(winners) > 1:
            names = " and ".join(quote_value(winner.name) for winner in winners[:2])
            raise build_line_error(winners[1], f"{names} both win the same {round_name} match")
        if winners and participant_count < 2:
            message = f"{quote_value(winners[0].name)} wins a {round_name} match with no opponent"
            raise build_line_error(winners[0], message)
