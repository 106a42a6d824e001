"""The final score of a result, whose format is unknown: any format may make it valid."""

from functools import lru_cache
from typing import NamedTuple

from models.domain.results import Outcome
from models.errors import InputError
from models.tennis.notation import MAX_SCORE_LENGTH, POINT_LABELS
from models.tennis.score_tokens import Ending, ScoreToken, read_tiebreak_points, tokenize_score
from models.tennis.types import Pair

SET_COUNTS_ERROR = "set counts instead of games"

_TIEBREAK_TARGETS = (5, 7, 10)
_FINAL_SET_COUNTS = ((2, 0), (2, 1), (3, 0), (3, 1), (3, 2))


class FinalScore(NamedTuple):
    """A final score, with the winner first in every pair."""

    text: str
    outcome: Outcome
    sets: tuple[Pair, ...] = ()
    """Empty if the score is unknown or impossible. A match tiebreak is (1, 0)."""
    games: tuple[int | None, int | None] = (None, None)
    sets_won: int = 0
    """The number of completed sets that the winner won."""
    error: str | None = None


class _WrittenSet(NamedTuple):
    games: Pair
    is_bracketed: bool
    tiebreak_loser_points: int | None


@lru_cache(maxsize=50_000)
def parse_final_score(
    text: str, *, is_loser_first: bool = False, has_advantage_set: bool = True
) -> FinalScore:
    """Parse the score of a result. The caller must check `sets_won` against the match format.

    If `has_advantage_set` is False, a deciding third set such as 11-9 is a match tiebreak.
    """
    tokens, ending, unreadable_text = tokenize_score(text[: MAX_SCORE_LENGTH + 1])
    is_unplayed = ending and not unreadable_text and all(token.counts == (0, 0) for token in tokens)
    if is_unplayed and (ending is Ending.WALKOVER or (ending is Ending.DEFAULT and not tokens)):
        return FinalScore(str(ending), Outcome.WALKOVER)
    suffix = "DEF" if ending is Ending.DEFAULT else "RET" if ending else ""
    outcome = Outcome.RETIRED if ending else Outcome.COMPLETED
    # A leading zero indicates a score that a spreadsheet converted to a date.
    has_leading_zero = any(token.labels[0] != "0" == token.labels[0][0] for token in tokens)
    if unreadable_text or has_leading_zero or len(text) > MAX_SCORE_LENGTH:
        return FinalScore("", outcome, error="unreadable score")
    if not tokens:
        return FinalScore(suffix, outcome, error=None if ending else "no score")
    try:
        sets = _read_sets(tokens, outcome, is_loser_first)
        if not ending and len(sets) == 1 and sets[0].games in _FINAL_SET_COUNTS:
            return FinalScore("", outcome, error=SET_COUNTS_ERROR)
        return _build_final_score(sets, outcome, suffix, has_advantage_set)
    except InputError:
        written_text = " ".join((*(token.text for token in tokens), suffix)).rstrip()
        return FinalScore(written_text, outcome, error="impossible score")


def _read_sets(
    tokens: list[ScoreToken], outcome: Outcome, is_loser_first: bool
) -> list[_WrittenSet]:
    sets: list[_WrittenSet] = []
    while tokens:
        token, *tokens = tokens
        if (games := token.counts) is None:
            raise InputError(f"{token.text} is not a set score")
        games = (games[1], games[0]) if is_loser_first else games
        loser_points = None
        if abs(games[0] - games[1]) == 1:
            # In `4-6 7-6 (10-8)`, only a match tiebreak completes the match.
            precedes_decider = (
                len(sets) == len(tokens) == 1
                and outcome is Outcome.COMPLETED
                and (sets[0].games[0] > sets[0].games[1]) != (games[0] > games[1])
                and not tokens[0].is_attached
            )
            next_token = tokens[0] if tokens and not precedes_decider else None
            loser_points, is_consumed = read_tiebreak_points(token, next_token, _TIEBREAK_TARGETS)
            tokens = tokens[is_consumed:]
        elif token.tiebreak_points != (None, None):
            loser_points, _ = read_tiebreak_points(token, None, _TIEBREAK_TARGETS)
        # The last pair of `6-4 3-2 30-15 RET` is points, which need no brackets.
        is_game_score = (
            outcome is Outcome.RETIRED
            and any(games)
            and set(token.labels) <= set(POINT_LABELS)
            and bool(sets)
            and not _is_complete_set(max(sets[-1].games), min(sets[-1].games), 6)
        )
        sets.append(_WrittenSet(games, bool(token.bracket) or is_game_score, loser_points))
    return sets


def _build_final_score(
    written_sets: list[_WrittenSet], outcome: Outcome, suffix: str, has_advantage_set: bool
) -> FinalScore:
    """Raise InputError if no match format allows `written_sets`."""
    is_short = len(written_sets) > 1 and all(
        max(written.games) <= 5 for written in written_sets if not written.is_bracketed
    )
    games_to_win = 4 if is_short else 6
    sets: list[Pair] = []
    texts = []
    sets_won = sets_lost = 0
    for index, (games, is_bracketed, loser_points) in enumerate(written_sets):
        is_won, is_lost = games[0] > games[1], games[0] < games[1]
        high, low = games if is_won else (games[1], games[0])
        is_last = index == len(written_sets) - 1
        text = f"{games[0]}-{games[1]}" + ("" if loser_points is None else f"({loser_points})")
        is_deciding = is_last and sets_won == sets_lost == index / 2 > 0
        is_placeholder = (high, low) == (1, 0) and outcome is Outcome.COMPLETED
        is_points = high >= 10 and (low < 8 or not (has_advantage_set or sets_won > 1))
        if is_bracketed and index and not is_deciding:
            # The points of the game or tiebreak in which a player retired: `6-4 6-6 (3-2) RET`.
            if not (suffix and is_last) or sets_won + sets_lost == index:
                raise InputError(f"{text} is not a deciding match tiebreak")
            texts.append(f"({text})")
            break
        if is_bracketed or (is_deciding and (is_placeholder or is_points)):
            is_complete = is_placeholder or (high >= 7 and high - low >= 2)
            is_valid = high <= max(10, low + 2)
            sets.append((int(is_won), int(is_lost)) if is_complete else (0, 0))
            texts.append(text if is_placeholder and not is_bracketed else f"[{text}]")
        else:
            is_complete = _is_complete_set(high, low, games_to_win)
            is_valid = is_complete or high <= max(games_to_win, low + 1)
            is_valid = is_valid and (loser_points is None or high - low <= 1)
            sets.append(games)
            texts.append(text)
        if not is_valid or max(sets_won, sets_lost) == 3:
            raise InputError(f"{text} is not a possible score of set {index + 1}")
        if is_complete:
            sets_won, sets_lost = sets_won + is_won, sets_lost + is_lost
        elif is_last or written_sets[index + 1].is_bracketed:
            outcome = Outcome.RETIRED
        else:
            raise InputError(f"the unfinished set {text} is not the last")
    if outcome is Outcome.COMPLETED and (sets_won <= sets_lost or sets[-1][0] < sets[-1][1]):
        if sets_lost > max(sets_won, 1):
            raise InputError("the score is a win for the loser")
        outcome = Outcome.RETIRED
    total_games = sum(won for won, _ in sets), sum(lost for _, lost in sets)
    text = " ".join((*texts, suffix)).rstrip()
    return FinalScore(text, outcome, tuple(sets), total_games, sets_won)


def _is_complete_set(high: int, low: int, games_to_win: int) -> bool:
    if high - low == 1:
        # The game counts at which any format has played a tiebreak.
        return low in ((3, 4) if games_to_win == 4 else (6, 8, 12))
    return high == max(games_to_win, low + 2)
