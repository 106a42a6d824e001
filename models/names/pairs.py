"""Detects whether two pairs of players are the same, and in which order."""

from collections.abc import Callable

from models.domain.observation import Competitor
from models.names.spelling import is_same_person

# In order of precedence.
_COMPETITOR_COMPARISONS: tuple[Callable[[Competitor, Competitor], bool], ...] = (
    lambda first, second: first.source_id is not None and first.source_id == second.source_id,
    lambda first, second: first.name == second.name,
    is_same_person,
)


def detect_competitor_swap(
    existing: tuple[Competitor, Competitor], incoming: tuple[Competitor, Competitor]
) -> bool | None:
    """Compare two pairs from one source. Return True if reversed, None if the players differ."""
    if existing == incoming:
        return False
    results = (detect_swap(existing, incoming, is_same) for is_same in _COMPETITOR_COMPARISONS)
    return next((is_swapped for is_swapped in results if is_swapped is not None), None)


def detect_name_swap(existing: tuple[str, str], incoming: tuple[str, str]) -> bool | None:
    """Apply `detect_competitor_swap` to names. Either pair may have surnames only."""
    first, second, third, fourth = map(Competitor, (*existing, *incoming))
    return detect_competitor_swap((first, second), (third, fourth))


def detect_swap[T](
    existing: tuple[T, T], incoming: tuple[T, T], is_same: Callable[[T, T], bool]
) -> bool | None:
    """Return True if `incoming` is `existing` reversed; None if it is different or ambiguous."""
    is_in_order = is_same(existing[0], incoming[0]) and is_same(existing[1], incoming[1])
    is_reversed = is_same(existing[0], incoming[1]) and is_same(existing[1], incoming[0])
    return None if is_in_order == is_reversed else is_reversed
