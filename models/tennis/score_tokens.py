"""The tokenizer for every score that arrives as text, whether live or final."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from models.errors import InputError
from models.tennis.types import Pair

_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\N{MINUS SIGN}", "-")
    | {"\N{FRACTION SLASH}": "/", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_SUPERSCRIPT = re.compile("⁽?([⁰¹²³⁴-⁹⁻]+)⁾?")
_ENDING = re.compile(
    r"""(?=[A-Z]) (?<![A-Z]) (?:
        (?P<walkover> W[ ./-]{0,2}O | WALK[ -]?OVER | W/?D | WITHDR[AE]W(?:N|AL)? )
      | (?P<default> DEF(?:AULT(?:ED)?)? | DS?Q | DISQ(?:UALIFIED)? )
      | (?P<retirement> RET(?:'?D|IRE[DS]?|IREMENT)? | RTD? | RIT | R | AB[DNA]? | ABANDON(?:ED)?
          | INJ | CONC(?:EDED)? | AUFG(?:ABE)?
          | WEA | UNP | (?:PLAYED\ AND\ )? (?:UNF(?:INISHED)? | ABANDONED) | IN\ PROG(?:RESS)? )
    ) (?![A-Z])""",
    re.VERBOSE,
)
# An ending may be followed by its cause. Sackmann's files have stray cell references: RET+H64.
_ENDING_NOTE = re.compile(r"\D*|\+H\d+")
_LABEL = r"\d{1,3}|ADVANTAGE|ADV\.?|AD?|LOVE"
_TOKEN = re.compile(
    rf"""(?: (?P<parenthesis>\() | (?P<square>\[) | (?P<double>\[\[) )? \s*
    (?:
        (?P<first>{_LABEL}) (?:\((?P<first_points>\d{{1,3}})\))?
        (?: \s*[-:/]\s* | \s+(?=ALL|LOVE) | (?<=LOVE)\s+ ) (?P<second>{_LABEL}|ALL)
      | (?P<deuce>DEUCE)
      | (?P<compact>\d\d)
    ) (?![\dA-Z])
    (?(parenthesis)\s*\)) (?(square)\s*\]) (?(double)\s*\]\])
    (?: \s*(?: \(\s*(?P<points>\d{{1,3}})\s*\) | \[(?P<square_points>\d{{1,3}})\] ) )?
    (?P<separator>[\s,;/|.]*)""",
    re.VERBOSE | re.ASCII,
)
_LABEL_BY_WORD = {"LOVE": "0", **dict.fromkeys(("A", "ADV", "ADV.", "ADVANTAGE"), "AD")}
_COMPACT_FIRST_SET = re.compile(r"[67][0-7]|[0-5][67]")


class Ending(StrEnum):
    """The marker of a match that was not completed, in its canonical spelling."""

    WALKOVER = "W/O"
    DEFAULT = "DEF"
    RETIREMENT = "RET"


class ScoreToken(NamedTuple):
    """One pair of a score: games or points, depending on its position."""

    text: str
    labels: tuple[str, str]
    """Each label is a number or "AD"."""
    counts: Pair | None
    """The labels as numbers; None if one is "AD"."""
    bracket: str = ""
    """The enclosing bracket: "(", "[" or none."""
    tiebreak_points: tuple[int | None, int | None] = (None, None)
    """The numbers attached to each label: (None, 5) in `7-6(5)`, and (7, 5) in `7(7)-6(5)`."""
    is_attached: bool = False
    """True if no separator precedes the token, as in the second pair of `7-6(7-5)`."""


class TokenizedScore(NamedTuple):
    tokens: list[ScoreToken]
    ending: Ending | None
    unreadable_text: str
    """The text from the first invalid token on. A caller must reject the score if it is set."""


def normalize_punctuation(text: str) -> str:
    """Replace typographic dashes, spaces and digits with their ASCII equivalents."""
    return unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION)


def tokenize_score(text: str) -> TokenizedScore:
    if not text.isascii():
        text = normalize_punctuation(_SUPERSCRIPT.sub(r"(\1)", text))
    text = " ".join(text.upper().split())
    ending, trailing_text = None, ""
    if marker := _ENDING.search(text):
        ending = Ending[str(marker.lastgroup).upper()]
        if not _ENDING_NOTE.fullmatch(text, marker.end()):
            trailing_text = text[marker.start() :]
        text = text[: marker.start()].rstrip(" -([")
    tokens: list[ScoreToken] = []
    offset, is_attached = 0, False
    # Without separators, as in `64 76(5)`. Elsewhere two digits are half of a point score.
    is_compact = _COMPACT_FIRST_SET.match(text) is not None
    while fields := _TOKEN.match(text, offset):
        if fields["compact"] and not (is_compact and fields[0][0].isdigit()):
            break
        tokens.append(_parse_token(fields[0], is_attached))
        offset, is_attached = fields.end(), not fields["separator"]
    return TokenizedScore(tokens, ending, text[offset:] or trailing_text)


def is_final_tiebreak_score(counts: Pair, target: int) -> bool:
    """Return True if a tiebreak to `target` ends at exactly `counts`."""
    return max(counts) == max(target, min(counts) + 2)


def read_tiebreak_points(
    token: ScoreToken, next_token: ScoreToken | None, targets: Sequence[int]
) -> tuple[int | None, bool]:
    """Return the loser's points in the tiebreak that ended the set `token`, if they are written.

    The flag is True if they are in `next_token`, as in `7-6 (7-5)`, which the caller then skips.
    `targets` has the possible tiebreak lengths. Raise InputError if the points are impossible.
    """

    def is_valid(points: Pair) -> bool:
        games1, games2 = token.counts or (0, 0)
        # The points are in the order of the games, or have the tiebreak's winner first.
        is_ordered = points[0] > points[1] or games1 < games2
        return is_ordered and any(is_final_tiebreak_score(points, target) for target in targets)

    first, second = token.tiebreak_points
    if first is None and second is None:
        points = None
        if next_token and next_token.bracket == "(" and next_token.tiebreak_points == (None, None):
            points = next_token.counts
        return (min(points), True) if points and is_valid(points) else (None, False)
    if first is None or second is None:
        return first or second or 0, False
    if not is_valid((first, second)):
        raise InputError(f"{token.text} does not contain a finished tiebreak", "score")
    return min(first, second), False


@lru_cache(maxsize=4096)
def _parse_token(text: str, is_attached: bool) -> ScoreToken:
    fields = _TOKEN.fullmatch(text)
    assert fields is not None  # The caller matched `text` with the same pattern.
    if fields["deuce"]:
        first = second = "40"
    elif compact := fields["compact"]:
        first, second = compact[0], compact[1]
    else:
        first = _LABEL_BY_WORD.get(fields["first"], fields["first"])
        second = _LABEL_BY_WORD.get(fields["second"], fields["second"]).replace("ALL", first)
    first_points, points = fields["first_points"], fields["points"] or fields["square_points"]
    # Copying `7-6⁵` from a web page gives 7-65, which is no possible score.
    if first == "7" and re.fullmatch(r"6\d+", second) and not points:
        second, points = "6", second[1:]
    elif second == "7" and re.fullmatch(r"6\d+", first) and not first_points:
        first, first_points = "6", first[1:]
    return ScoreToken(
        fields[0].removesuffix(fields["separator"]),
        (first, second),
        None if "AD" in (first, second) else (int(first), int(second)),
        "(" if fields["parenthesis"] else "[" if fields["square"] or fields["double"] else "",
        (int(first_points) if first_points else None, int(points) if points else None),
        is_attached,
    )
