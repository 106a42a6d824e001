"""Parsers for the scores and surfaces that several scoreboards write alike."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from models.errors import quote_value
from models.tennis.notation import MAX_COUNT, Scoreline
from models.tennis.types import Pair, Side, Status
from scrapers.errors import ParseError

MAX_SETS = 5

type PointLabels = tuple[str, str]

_EMPTY_LABELS = ("", "-")
_NUMERIC_LABEL = re.compile(r"[0-9]{1,3}")


def parse_sets(game_counts: Iterable[tuple[int | None, int | None]]) -> tuple[Pair, ...]:
    """Validate the games of each set, stopping at the first set where both counts are None."""
    sets: list[Pair] = []
    for games1, games2 in game_counts:
        if games1 is None and games2 is None:
            break
        if games1 is None or games2 is None:
            raise ParseError(f"set {len(sets) + 1} has a game count for only one player")
        if len(sets) == MAX_SETS or max(games1, games2) > MAX_COUNT:
            raise ParseError(f"set {len(sets) + 1} has an impossible score: {games1}-{games2}")
        sets.append((games1, games2))
    return tuple(sets)


@lru_cache(maxsize=256)
def parse_point_labels(label1: str, label2: str) -> PointLabels | None:
    """Normalize the point score of a game or tiebreak. Return None if the source omits it."""
    if _has_advantage(label1, label2):
        return "AD", "40"
    if _has_advantage(label2, label1):
        return "40", "AD"
    if label1 in _EMPTY_LABELS or label2 in _EMPTY_LABELS:
        return None
    if not (_NUMERIC_LABEL.fullmatch(label1) and _NUMERIC_LABEL.fullmatch(label2)):
        raise ParseError(f"invalid point score {quote_value(f'{label1}-{label2}')}")
    return str(int(label1)), str(int(label2))


def _has_advantage(label: str, opponent_label: str) -> bool:
    # Some data suppliers encode an advantage as 50-40.
    if (label, opponent_label) == ("50", "40"):
        return True
    return label[:1] in ("A", "a") and opponent_label in (*_EMPTY_LABELS, "40")


def has_games(sets: tuple[Pair, ...]) -> bool:
    return any(any(games) for games in sets)


def has_play(scoreline: Scoreline) -> bool:
    """Return True if the score shows that at least one point has been played."""
    return has_games(scoreline.sets) or scoreline.points not in (None, ("0", "0"))


def infer_suspension(status: Status, scoreline: Scoreline) -> Status:
    """Return SUSPENDED for a scheduled match with a score: sources relist an interrupted match."""
    return Status.SUSPENDED if status is Status.SCHEDULED and has_play(scoreline) else status


def truncate_to_day(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)


def parse_side(text: str) -> Side | None:
    return 1 if text in ("1", "A") else 2 if text in ("2", "B") else None


def get_flagged_side(flag1: bool | None, flag2: bool | None) -> Side | None:
    """Return the player whose flag is set, or None if both or neither are."""
    return None if bool(flag1) == bool(flag2) else 1 if flag1 else 2


def infer_final_status(
    sets: tuple[Pair, ...], sets_won: Pair, winner: Side | None, best_of: int | None
) -> Status:
    """Infer how a match ended, for a source that reports only that it is over."""
    if (sets_won[winner - 1] if winner else max(sets_won)) > (best_of or 3) // 2:
        return Status.FINISHED
    if winner:
        return Status.RETIRED if has_games(sets) else Status.WALKOVER
    # Sources report suspended matches as over, so an incomplete score with no winner is not final.
    return Status.SUSPENDED if has_games(sets) else Status.CANCELLED
