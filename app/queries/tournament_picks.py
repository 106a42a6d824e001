"""The text form of what-if picks, as in `1-F,8-SF`."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from models.errors import InputError, quote_value
from models.tournament.draw import ROUND_NAMES, get_round_names

Picks = Annotated[
    str,
    Field(
        max_length=1500,
        description="What-if: each position, and the round that its player is assumed to reach.",
        examples=["1-F,8-SF"],
    ),
]
_PICK_PATTERN = re.compile(rf"([1-9][0-9]{{0,2}})-({'|'.join(ROUND_NAMES)})")


def parse_picks(text: str, draw_size: int) -> dict[int, int]:
    """Return the last round index that each picked position index wins."""
    round_names, picks = get_round_names(draw_size), {}
    for item in filter(None, text.split(",")):
        pick = _PICK_PATTERN.fullmatch(item)
        if not pick or int(pick[1]) > draw_size or pick[2] not in round_names[1:]:
            raise InputError(
                f"a pick is a position up to {draw_size} and one of {', '.join(round_names[1:])}, "
                f"as in 1-W; got {quote_value(item)}",
                "picks",
            )
        picks[int(pick[1]) - 1] = round_names.index(pick[2]) - 1
    return picks


def format_picks(picks: Mapping[int, int], draw_size: int) -> str:
    names = get_round_names(draw_size)
    return ",".join(f"{index + 1}-{names[picks[index] + 1]}" for index in sorted(picks))
