"""Parsing and formatting of scores, as text and as scoreboard fields."""

import re
from dataclasses import dataclass
from functools import lru_cache

from models.errors import InputError, quote_value
from models.tennis.formats import MatchFormat, SetRule
from models.tennis.score_tokens import (
    ScoreToken,
    is_final_tiebreak_score,
    read_tiebreak_points,
    tokenize_score,
)
from models.tennis.scoring import (
    Score,
    get_match_winner,
    get_race_winner,
    get_set_winner,
    is_in_tiebreak,
    play_game,
)
from models.tennis.types import Pair, Side

MAX_SCORE_LENGTH = 120
MAX_COUNT = 199
POINT_LABELS = ("0", "15", "30", "40", "AD")

_POINT_COUNT_BY_LABEL = {label: n for n, label in enumerate(POINT_LABELS)} | {"00": 0, "A": 4}


@dataclass(frozen=True, slots=True)
class Scoreline:
    """A score as a scoreboard reports it, before validation against a format.

    `sets` contains the games of every started set, the current set last. A match tiebreak may
    appear there as its points or as 1-0. `points` contains labels ("15", "AD") or tiebreak counts.
    """

    sets: tuple[Pair, ...] = ()
    points: tuple[str, str] | None = None

    def swap_players(self) -> Scoreline:
        return Scoreline(
            tuple((games2, games1) for games1, games2 in self.sets),
            self.points and (self.points[1], self.points[0]),
        )


def parse_score(text: str, match_format: MatchFormat, *, is_finished: bool = False) -> Score:
    """Parse text such as `6-4 3-2 30-15`. Raise InputError if `match_format` cannot reach it.

    `[1-0]` is the first point of a match tiebreak or, if `is_finished`, the whole of it.
    """
    tokens = _read_tokens(text)
    if is_finished and tokens and tokens[-1].bracket and tokens[-1].counts in ((1, 0), (0, 1)):
        tokens[-1] = tokens[-1]._replace(bracket="")
    score, has_open_set = Score(), False
    while tokens:
        token = tokens.pop(0)
        _check_score_continues(score, token, match_format)
        set_count = len(score.sets)
        games = None if has_open_set else _get_set_games(token, score, match_format)
        if games is None:
            score = _set_points(score, token.labels, match_format)
        else:
            score = _append_set(score, games, match_format)
            has_open_set = len(score.sets) == set_count
        if games and _is_tiebreak_set(games, match_format.get_set_rule(set_count)):
            next_token = tokens[0] if tokens else None
            score, is_next_consumed = _apply_tiebreak_points(score, token, next_token, match_format)
            if is_next_consumed:
                points_token = tokens.pop(0)
                if not tokens and _could_end_match_tiebreak(points_token, score, match_format):
                    raise InputError(
                        f"{points_token.text} is ambiguous: attach it to {token.text} if it is "
                        "that set's tiebreak, or use square brackets for a match tiebreak",
                        "score",
                    )
        elif token.tiebreak_points != (None, None):
            raise InputError(
                f"{token.text} is invalid: that set had no tiebreak, or has not finished it; "
                "write a tiebreak in progress as '6-6 3-2'",
                "score",
            )
    return score


@lru_cache(maxsize=2048)  # A source repeats a score in every poll until the next point.
def parse_scoreline(scoreline: Scoreline, match_format: MatchFormat) -> Score:
    """Validate `scoreline` against `match_format`. Raise InputError if it is unreachable.

    Between sets, a scoreboard may omit the new set or still show the points of the previous one.
    """
    score, has_open_set = Score(), False
    for games in scoreline.sets:
        if has_open_set or get_match_winner(score, match_format):
            if games == (0, 0):
                continue
            cause = "an unfinished set" if has_open_set else "the end of the match"
            raise InputError(f"{_format_pair(games)} cannot follow {cause}", "score")
        set_count = len(score.sets)
        score = _append_set(score, games, match_format)
        has_open_set = len(score.sets) == set_count
    if scoreline.points is None or score.points or get_match_winner(score, match_format):
        return score
    if score.sets and not has_open_set and set(scoreline.points) - {"0", "00"}:
        return score  # Ambiguous: the points may belong to the previous set or to the new one.
    rule = match_format.get_set_rule(len(score.sets))
    if rule.tiebreak_to and is_in_tiebreak(score, match_format):
        counts = _parse_tiebreak_points(scoreline.points)
        if is_final_tiebreak_score(counts, rule.tiebreak_to):
            if rule.is_match_tiebreak:
                return _append_set(score, counts, match_format)
            return play_game(score, 1, 1 if counts[0] > counts[1] else 2, match_format)[0]
    return _set_points(score, scoreline.points, match_format)


def format_score(score: Score, match_format: MatchFormat) -> str:
    tokens = [
        f"[{_format_pair(games)}]"
        if match_format.get_set_rule(index).is_match_tiebreak and max(games) > 1
        else _format_pair(games)
        for index, games in enumerate(score.sets)
    ]
    if get_match_winner(score, match_format) is None:
        tokens.append(_format_pair(score.games))
        if labels := format_points(score, match_format):
            tokens.append("-".join(labels))
    return " ".join(tokens)


def format_points(score: Score, match_format: MatchFormat) -> tuple[str, str] | None:
    """Return each player's point label, or None if the points are unknown."""
    if score.points is None:
        return None
    points1, points2 = score.points
    if is_in_tiebreak(score, match_format):
        return str(points1), str(points2)
    return POINT_LABELS[points1], POINT_LABELS[points2]


def build_scoreline(score: Score, match_format: MatchFormat) -> Scoreline:
    if get_match_winner(score, match_format):
        return Scoreline(score.sets)
    return Scoreline((*score.sets, score.games), format_points(score, match_format))


def parse_side(number: int | None, field: str) -> Side | None:
    if number is None:
        return None
    if number not in (1, 2):
        raise InputError(f"{field} must be 1 or 2, got {number}", field)
    return 1 if number == 1 else 2


def _format_pair(counts: Pair) -> str:
    return f"{counts[0]}-{counts[1]}"


def _read_tokens(text: str) -> list[ScoreToken]:
    if len(text) > MAX_SCORE_LENGTH:
        raise InputError(
            f"score must have at most {MAX_SCORE_LENGTH} characters, got {len(text)}", "score"
        )
    tokens, ending, unreadable_text = tokenize_score(text)
    if unreadable_text:
        raise InputError(
            f"{quote_value(unreadable_text)} is not part of a score: "
            "expected text like '6-4 3-2 30-15'",
            "score",
        )
    if ending:
        raise InputError(
            f"{ending} is not part of a score: a match that ended early has no probability, "
            "and is pushed with the status retired or walkover",
            "score",
        )
    return tokens


def _check_score_continues(score: Score, token: ScoreToken, match_format: MatchFormat) -> None:
    if get_match_winner(score, match_format):
        message = f"the match was over before {token.text} in the format {match_format.name}"
        if match_format.best_of < 5:
            message += "; for a longer match, pass --best-of 5 (best_of=5 in the API)"
        raise InputError(message, "score")
    if score.points is not None:
        raise InputError(f"nothing can follow the points, got {token.text}", "score")


def _get_set_games(token: ScoreToken, score: Score, match_format: MatchFormat) -> Pair | None:
    """Return the games if `token`, which starts a set, is that set's score; None if it is points.

    `15-15` is games wherever a set can reach it, because `format_score` writes games that way.
    """
    rule, counts = match_format.get_set_rule(len(score.sets)), token.counts
    if rule.is_match_tiebreak:
        is_complete = counts and is_final_tiebreak_score(counts, rule.tiebreak_to or 0)
        # Only a bare 1-0 denotes a completed match tiebreak; in brackets, it is the first point.
        return counts if is_complete or not token.bracket else None
    is_game_score = set(token.labels) <= _POINT_COUNT_BY_LABEL.keys()
    if token.bracket and (not is_game_score or (token.bracket, counts) == ("[", (0, 0))):
        raise InputError(
            f"{token.text} is neither the tiebreak of the previous set nor a game score, and set "
            f"{len(score.sets) + 1} is not a match tiebreak in the format {match_format.name}; "
            "for a match tiebreak, use a format such as 'Best of 3, match tiebreak'",
            "score",
        )
    if token.bracket or counts is None:
        return None
    return None if is_game_score and not _is_valid_set_score(counts, rule) else counts


def _apply_tiebreak_points(
    score: Score, token: ScoreToken, next_token: ScoreToken | None, match_format: MatchFormat
) -> tuple[Score, bool]:
    """Read the points of the tiebreak that ended the last set of `score`, whose token is `token`.

    The flag is True if they are in `next_token`.
    """
    target = match_format.get_set_rule(len(score.sets) - 1).tiebreak_to or 0
    loser_points, is_next_consumed = read_tiebreak_points(token, next_token, [target])
    *earlier_sets, games = score.sets
    if loser_points is not None and sum(games) == 1:
        points = max(target, loser_points + 2), loser_points
        score = Score((*earlier_sets, points if games[0] else (points[1], points[0])))
    return score, is_next_consumed


def _is_tiebreak_set(games: Pair, rule: SetRule) -> bool:
    return min(games) == rule.tiebreak_at and abs(games[0] - games[1]) == 1


def _could_end_match_tiebreak(token: ScoreToken, score: Score, match_format: MatchFormat) -> bool:
    rule = match_format.get_set_rule(len(score.sets))
    return (
        rule.is_match_tiebreak
        and not (token.is_attached or get_match_winner(score, match_format))
        and is_final_tiebreak_score(token.counts or (0, 0), rule.tiebreak_to or 0)
    )


def _append_set(score: Score, games: Pair, match_format: MatchFormat) -> Score:
    """Add `games` to `score`, as a completed set or as the current set."""
    rule = match_format.get_set_rule(len(score.sets))
    if min(games) < 0 or max(games) > MAX_COUNT:
        raise InputError(f"each player's games in a set must be from 0 to {MAX_COUNT}", "score")
    if rule.is_match_tiebreak and rule.tiebreak_to:
        # 1-0 denotes a completed match tiebreak, so only other counts can be points in progress.
        if sum(games) == 1 or is_final_tiebreak_score(games, rule.tiebreak_to):
            return Score((*score.sets, games))
        if get_race_winner(games, rule.tiebreak_to) is None:
            return Score(score.sets, points=games if any(games) else None)
    elif _is_valid_set_score(games, rule):
        is_complete = get_set_winner(games, rule) is not None
        return Score((*score.sets, games)) if is_complete else Score(score.sets, games)
    raise InputError(
        f"{_format_pair(games)} is not a possible score of set {len(score.sets) + 1} "
        f"in the format {match_format.name}",
        "score",
    )


def _is_valid_set_score(games: Pair, rule: SetRule) -> bool:
    high, low = max(games), min(games)
    if rule.tiebreak_at is not None and low >= rule.tiebreak_at:
        return low == rule.tiebreak_at and high - low <= 1
    return high <= max(rule.games, low + 2)


def _parse_tiebreak_points(labels: tuple[str, str]) -> Pair:
    if not all(re.fullmatch(r"[0-9]{1,3}", label) and int(label) <= MAX_COUNT for label in labels):
        raise InputError(
            f"{quote_value('-'.join(labels))} is not a tiebreak score: "
            "expected point counts such as 5-4",
            "score",
        )
    return int(labels[0]), int(labels[1])


def _set_points(score: Score, labels: tuple[str, str], match_format: MatchFormat) -> Score:
    rule, quoted_points = match_format.get_set_rule(len(score.sets)), quote_value("-".join(labels))
    if rule.tiebreak_to and is_in_tiebreak(score, match_format):
        points = _parse_tiebreak_points(labels)
        if get_race_winner(points, rule.tiebreak_to):
            raise InputError(
                f"a tiebreak to {rule.tiebreak_to} is over at or before {quoted_points}: "
                "write it as a finished set",
                "score",
            )
        return Score(score.sets, score.games, points)
    points1, points2 = (_POINT_COUNT_BY_LABEL.get(label.upper()) for label in labels)
    if points1 is None or points2 is None:
        raise InputError(
            f"{quoted_points} is not a game score (0, 15, 30, 40, AD), and the set is "
            f"unfinished at {_format_pair(score.games)}",
            "score",
        )
    if max(points1, points2) == 4 and (rule.no_ad or min(points1, points2) != 3):
        cause = "this format has no advantage" if rule.no_ad else "advantage follows 40-40"
        raise InputError(f"{quoted_points} is invalid: {cause}", "score")
    return Score(score.sets, score.games, (points1, points2))
