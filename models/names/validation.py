"""Detection of names that denote no single player."""

import re

from models.names.spelling import remove_annotations

BYE_REASON = "a bye, not a player"

_BYE_PATTERN = re.compile(r"bye(\W+(bye|\d+))?")
_PLACEHOLDER_PATTERN = re.compile(
    r".*\bunknown\b.*|(winner|loser) (of|match)\b.*|to be (announced|confirmed|de\w+)"
    r"|(tb[acd]|n\W?a|n\.n|none|null|nan|x x|xxx?|walkover|w/o|qualifier|lucky loser|alternate"
    r"|wild ?card|player|opponent|winner|loser)\W*\d*"
)
# Two letters on each side of the slash exclude the patronymics s/o and a/l.
_PAIR_PATTERN = re.compile(r"\S\S\s*[/&+]\s*\S\S(?<!\b[sda]/..)|\S and \S")


def find_non_player_reason(name: str) -> str | None:
    """Return why `name` cannot be a singles player, or None if it can."""
    text = remove_annotations(name).lower()
    if _BYE_PATTERN.fullmatch(text):
        return BYE_REASON
    if _PLACEHOLDER_PATTERN.fullmatch(text):
        return "a placeholder, not a player"
    if _PAIR_PATTERN.search(text):
        return "a doubles pair, not a player"
    return None
