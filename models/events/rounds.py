"""Parse the name of a round, as scoreboards and results files write it."""

import re

from models.tennis.score_tokens import normalize_punctuation

NUMBERED_ROUNDS = ("R1", "R2", "R3", "R4")
"""Rounds counted from the start of a draw whose size is unknown."""

_ORDINALS = ("1st|first", "2nd|second", "3rd|third", "4th|fourth")
_ROUND_PATTERNS = (
    (r"round[ -]?robin|\bgroup\b", "RR"),
    (r"bronze|(3rd|third)[ -]place", "BR"),
    (r"quarter|1/4\b|\b(q|qtr)[ .-]*f(inals?)?\b", "QF"),
    (r"semi|1/2\b|(?<![\w'])s[ .-]*f(inals?)?\b", "SF"),
    *(
        (rf"\b(round of|round|last|final|ro?)[ -]?{size}\b|1/{size // 2}\b", f"R{size}")
        for size in (16, 32, 64, 128)
    ),
    (r"(eighth|8th)[ -]?final", "R16"),
    *(
        (rf"\b(round|rd?)[ -]?{number}\b|\b({ordinal})( qualifying)? round|\b{number}r\b", code)
        for number, (ordinal, code) in enumerate(zip(_ORDINALS, NUMBERED_ROUNDS, strict=True), 1)
    ),
    (r"\bfinal\b|^finals$|gold medal", "F"),
)


def parse_round(text: str) -> tuple[str | None, bool]:
    """Return the round's code (None if unknown) and whether it is a qualifying round."""
    text = normalize_punctuation(text).lower()
    code = next((code for pattern, code in _ROUND_PATTERNS if re.search(pattern, text)), None)
    if re.search(r"qualif|\bqual(s|i|is|y|ies)?\b", text):
        # A qualifying final has no code: it is Q2 or Q3, depending on the size of the draw.
        return (f"Q{code[1]}" if code in ("R1", "R2", "R3") else None), True
    return code, False
