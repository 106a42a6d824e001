"""Restoration of the transitions that a mistaken correction withdrew."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from models.tennis.formats import MatchFormat
from models.tennis.scoring import LOVE_ALL, Score, count_games_played
from models.tracker.positions import (
    convert_score_to_position,
    decode_moves,
    decode_positions,
    encode_positions,
    filter_preceding_positions,
    get_points,
    is_same_game,
)
from models.tracker.state import Checkpoint, TrackerState
from models.tracker.validation import ValidatedReport

MAX_CHECKPOINTS = 4


class Restoration(NamedTuple):
    checkpoint: Checkpoint
    retained: list[Score]
    """The checkpoint's positions that precede `target`."""
    target: Score
    """The reported position, with the deuce count that the checkpoint had reached."""


def add_checkpoint(state: TrackerState, before: TrackerState) -> TrackerState:
    """Record the positions of `before`, which the next transition corrects."""
    positions = decode_positions(before)
    if before.ending_transition_number:
        del positions[before.ending_transition_number - 1 :]
    checkpoint = Checkpoint(
        before.transition_count + 1,
        before.position.sets,
        encode_positions(positions),
        before.late_game_scores,
    )
    return replace(state, checkpoints=(*state.checkpoints, checkpoint)[-MAX_CHECKPOINTS:])


def find_restoration(
    state: TrackerState, report: ValidatedReport, match_format: MatchFormat
) -> Restoration | None:
    """Return the checkpoint that `report` continues, if it fits better than the tracked history."""
    if not (state.checkpoints and report.has_score):
        return None
    positions = decode_positions(state)
    retained = filter_preceding_positions(positions, report.position)
    restorations = []
    for checkpoint in reversed(state.checkpoints):
        earlier, target = (
            decode_moves(checkpoint.encoded_positions, checkpoint.sets),
            report.position,
        )
        if earlier and not is_same_game(state.position, target):
            target = convert_score_to_position(report.score, earlier[-1], match_format)
        restored = filter_preceding_positions(earlier, target)
        if _get_progress(restored) > _get_progress(retained) and (
            len(retained) < len(positions) or _explains_gap(restored, positions, target)
        ):
            restorations.append(Restoration(checkpoint, restored, target))
    return max(restorations, key=lambda item: _get_progress(item.retained), default=None)


def _get_progress(positions: Sequence[Score]) -> tuple[int, int]:
    """Return the numbers of games, and of points in the current game, at the last position."""
    last = positions[-1] if positions else LOVE_ALL
    return count_games_played(last), sum(get_points(last))


def _explains_gap(restored: Sequence[Score], tracked: Sequence[Score], target: Score) -> bool:
    """Return True if `restored` fills a gap between `tracked` and `target`.

    Play also reaches a withdrawn score again after a valid correction, but without such a gap.
    """
    game_count = count_games_played(target)
    if game_count - _get_progress(restored)[0] > 1:
        return False
    return game_count - _get_progress(tracked)[0] > 1 or len(set(restored)) - len(set(tracked)) > 1
