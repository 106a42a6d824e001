"""Match formats, identified by ITF TODS code or by display name."""

import re
from dataclasses import dataclass
from functools import lru_cache

from models.errors import InputError, quote_value

MAX_SET_GAMES = 12
MAX_TIEBREAK_AT = 12
MAX_TIEBREAK_POINTS = 21
MAX_CODE_LENGTH = 60

_SET_CODE = r"TB\d\d?|\d\d?(?:NOAD)?(?:/TB\d\d?(?:@\d\d?)?)?"
_MATCH_CODE_PATTERN = re.compile(rf"SET(\d)-S:({_SET_CODE})(?:-F:({_SET_CODE}))?", re.ASCII)
_BEST_OF_PREFIX = re.compile(r"^(?:bestof|bo)?(\d|one|three|five)(?:sets?)?")
_DIGIT_BY_WORD = {"one": "1", "three": "3", "five": "5"}
_SET_FIELDS_PATTERN = re.compile(r"(\d+)?(NOAD)?/?(?:TB(\d+))?(?:@(\d+))?")


@dataclass(frozen=True, slots=True)
class SetRule:
    """The scoring rule of one set. A match tiebreak has `games` 0 and its tiebreak at 0-0."""

    games: int
    no_ad: bool = False
    tiebreak_to: int | None = None
    tiebreak_at: int | None = None

    @property
    def is_match_tiebreak(self) -> bool:
        return self.games == 0

    @property
    def code(self) -> str:
        if self.is_match_tiebreak:
            return f"TB{self.tiebreak_to}"
        games = f"{self.games}{'NOAD' if self.no_ad else ''}"
        if self.tiebreak_to is None:
            return games
        suffix = "" if self.tiebreak_at == self.games else f"@{self.tiebreak_at}"
        return f"{games}/TB{self.tiebreak_to}{suffix}"


@dataclass(frozen=True, slots=True)
class MatchFormat:
    best_of: int
    regular: SetRule
    final: SetRule

    def __hash__(self) -> int:
        # A format is part of many cache keys. The generated method would also call each rule's.
        return hash(
            (self.best_of, self.final.games, self.final.tiebreak_at, self.final.tiebreak_to)
        )

    @property
    def sets_to_win(self) -> int:
        return self.best_of // 2 + 1

    def get_set_rule(self, sets_played: int) -> SetRule:
        """Return the rule of the set that follows `sets_played` completed sets."""
        return self.final if sets_played == self.best_of - 1 else self.regular

    @property
    def code(self) -> str:
        final = "" if self.final == self.regular else f"-F:{self.final.code}"
        return f"SET{self.best_of}-S:{self.regular.code}{final}"

    @property
    def name(self) -> str:
        """The display name, or the code if the format has no name."""
        return FORMAT_NAMES.get(self.code, self.code)


FORMAT_NAMES = {
    "SET3-S:6/TB7": "Best of 3",
    "SET3-S:6/TB7-F:6/TB10": "Best of 3, final tiebreak to 10",
    "SET3-S:6/TB7-F:6": "Best of 3, advantage final set",
    "SET3-S:6/TB7-F:6/TB7@12": "Best of 3, final tiebreak at 12-12",
    "SET3-S:6/TB7-F:TB10": "Best of 3, match tiebreak",
    "SET3-S:6NOAD/TB7-F:TB10": "Best of 3, no-ad, match tiebreak",
    "SET5-S:6/TB7-F:6/TB10": "Best of 5, final tiebreak to 10",
    "SET5-S:6/TB7": "Best of 5, final tiebreak to 7",
    "SET5-S:6/TB7-F:6": "Best of 5, advantage final set",
    "SET5-S:6/TB7-F:6/TB7@12": "Best of 5, final tiebreak at 12-12",
    "SET5-S:4NOAD/TB7@3": "Next Gen",
}
DEFAULT_CODE_BY_BEST_OF = {1: "SET1-S:6/TB7", 3: "SET3-S:6/TB7", 5: "SET5-S:6/TB7-F:6/TB10"}


def _normalize_name(name: str) -> str:
    """Remove case and punctuation, and spell `bo5` and `best of five sets` as `bestof5`."""
    return _BEST_OF_PREFIX.sub(
        lambda fields: f"bestof{_DIGIT_BY_WORD.get(fields[1], fields[1])}",
        re.sub(r"[\W_]+", "", name.lower()),
    )


_CODE_BY_NAME = {_normalize_name(name): code for code, name in FORMAT_NAMES.items()} | {
    f"bestof{best_of}": code for best_of, code in DEFAULT_CODE_BY_BEST_OF.items()
}


@lru_cache(maxsize=256)
def parse_format(text: str) -> MatchFormat:
    """Parse a TODS code or a display name, ignoring case. Raise InputError for other text."""
    fields = None
    if len(text) <= MAX_CODE_LENGTH:
        code = _CODE_BY_NAME.get(_normalize_name(text), text.strip().upper())
        fields = _MATCH_CODE_PATTERN.fullmatch(code)
    if fields is None:
        raise InputError(
            f"unknown format {quote_value(text)}: expected a code such as SET3-S:6/TB7 or "
            "SET5-S:6/TB7-F:6/TB10, or a name such as 'best of 5'",
            "format",
        )
    best_of = int(fields[1])
    _validate_best_of(best_of, "format")
    regular = _parse_set_rule(fields[2])
    final = _parse_set_rule(fields[3]) if fields[3] else regular
    return MatchFormat(best_of, final if best_of == 1 else regular, final)


def get_default_format(best_of: int) -> MatchFormat:
    """Return the current tour format for best of 3, and the Grand Slam format for best of 5."""
    _validate_best_of(best_of, "best_of")
    return parse_format(DEFAULT_CODE_BY_BEST_OF[best_of])


def _validate_best_of(best_of: int, field: str) -> None:
    if best_of not in DEFAULT_CODE_BY_BEST_OF:
        raise InputError(f"a match must be best of 1, 3 or 5 sets, got {best_of}", field)


def _parse_set_rule(code: str) -> SetRule:
    fields = _SET_FIELDS_PATTERN.fullmatch(code)
    assert fields is not None  # Guaranteed by _MATCH_CODE_PATTERN.
    games, no_ad = int(fields[1] or 0), bool(fields[2])
    if fields[1] and not 2 <= games <= MAX_SET_GAMES:
        raise InputError(
            f"set length must be between 2 and {MAX_SET_GAMES} games, got {code}", "format"
        )
    if not fields[3]:
        return SetRule(games, no_ad)
    tiebreak_to = int(fields[3])
    if not 2 <= tiebreak_to <= MAX_TIEBREAK_POINTS:
        raise InputError(
            f"tiebreak length must be between 2 and {MAX_TIEBREAK_POINTS} points, got {code}",
            "format",
        )
    tiebreak_at = int(fields[4]) if fields[4] else games
    if not games - 1 <= tiebreak_at <= MAX_TIEBREAK_AT:
        raise InputError(
            f"a set to {games} games must have its tiebreak at {games - 1} to {MAX_TIEBREAK_AT} "
            f"games all, got {code}",
            "format",
        )
    return SetRule(games, no_ad, tiebreak_to, tiebreak_at)
