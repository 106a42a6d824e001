"""Compare names and birth dates to decide whether two rows refer to the same player."""

from functools import lru_cache

from rapidfuzz.fuzz import ratio

from models.names.alternative_names import FULL_NAME_GROUP_BY_NAME
from models.names.spelling import is_nickname, tokenize_name

# Caps the comparisons per name, or per name token and age, so that matching takes linear time.
# Real files have far fewer namesakes.
MAX_NAMESAKES = 32

# A birth date is derived from an age with as little as one decimal place, and from an event date
# that can be off by a week.
_SAME_BIRTH_DATE_TOLERANCE_DAYS = 35
_DIFFERENT_BIRTH_DATE_THRESHOLD_DAYS = 100
_MIN_SIMILARITY_PERCENT = 80


@lru_cache(maxsize=50_000)
def get_name_key(name: str) -> str:
    """Return a key that ignores case, accents, hyphens and spaces."""
    return "".join(tokenize_name(name)) or name


def get_player_name_key(name: str) -> str:
    """Return a key that a player's former name shares with the current one."""
    return get_name_key(FULL_NAME_GROUP_BY_NAME.get(name, (name,))[0])


def is_similar_name(name: str, other_name: str) -> bool:
    """Return True if the names share more than a given name.

    This test is weak: use it only for names that share a player code or a match.
    """
    key, other_key = get_name_key(name), get_name_key(other_name)
    return (
        key == other_key
        or is_spelling_variant(name, other_name)
        or not set(tokenize_name(name)[1:]).isdisjoint(tokenize_name(other_name)[1:])
        or ratio(key, other_key) >= _MIN_SIMILARITY_PERCENT
    )


def is_name_subset(name: str, other_name: str) -> bool:
    """Return True if either name contains every token of the other, which has at least two."""
    tokens, other_tokens = set(tokenize_name(name)), set(tokenize_name(other_name))
    return (tokens <= other_tokens or other_tokens <= tokens) and len(tokens & other_tokens) > 1


def is_spelling_variant(name: str, other_name: str) -> bool:
    """Return True if tokens were added, removed or reordered, or one is a variant or nickname."""
    tokens, other_tokens = set(tokenize_name(name)), set(tokenize_name(other_name))
    shared_tokens = tokens & other_tokens
    if shared_tokens in (tokens, other_tokens):
        return is_name_subset(name, other_name)
    tokens, other_tokens = tokens - shared_tokens, other_tokens - shared_tokens
    return (
        bool(shared_tokens)
        and len(tokens) == len(other_tokens) == 1
        and (
            ratio(*tokens, *other_tokens) >= _MIN_SIMILARITY_PERCENT
            or is_nickname(*tokens, *other_tokens)
        )
    )


def is_same_birth_date(ordinal: int | None, other_ordinal: int | None) -> bool:
    """Return True if both day ordinals are known and equal within the estimation error."""
    if ordinal is None or other_ordinal is None:
        return False
    return abs(ordinal - other_ordinal) <= _SAME_BIRTH_DATE_TOLERANCE_DAYS


def is_different_birth_date(ordinal: int | None, other_ordinal: int | None) -> bool:
    """Return True if both day ordinals are known and too far apart to be one player's."""
    if ordinal is None or other_ordinal is None:
        return False
    return abs(ordinal - other_ordinal) > _DIFFERENT_BIRTH_DATE_THRESHOLD_DAYS
