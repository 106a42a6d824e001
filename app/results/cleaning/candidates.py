"""The mutable result that the cleaning steps share, and repairs of its round and best-of."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from app.results.cleaning.draws import EventDraw
from app.results.cleaning.players import PlayerCluster
from models.domain.results import Outcome
from models.events.rounds import NUMBERED_ROUNDS
from models.events.rules import QUALIFYING_ROUNDS
from models.tennis.types import Level, Tour
from scrapers.files.results import Publisher, ResultRow

ROUND_ORDER = {
    round_name: index
    for index, round_name in enumerate(
        (*QUALIFYING_ROUNDS, "", "RR", "R128", "R64", "R32", "R16", "QF", "SF", "BR", "F")
    )
}


@dataclass(eq=False, slots=True)
class CandidateResult:
    """A result row with its draw and players resolved. Later steps may repair or reject it."""

    row: ResultRow
    file_index: int
    publisher: Publisher
    draw: EventDraw
    winner: PlayerCluster
    loser: PlayerCluster
    round: str
    outcome: Outcome
    best_of: int = 3


type IssueCallback = Callable[[CandidateResult, str], None]
"""Records a result and the reason for its rejection or repair in the import report."""


def repair_rounds(results: list[CandidateResult], on_repair: IssueCallback) -> None:
    """Correct mislabelled round robins and finals in one draw, regardless of who won."""
    _convert_numbered_rounds(results, on_repair)
    results_by_round: defaultdict[str, list[CandidateResult]] = defaultdict(list)
    for result in results:
        results_by_round[result.round].append(result)
    for round_name, round_results in results_by_round.items():
        is_team_tie = not round_name and round_results[0].draw.level is Level.TEAM
        is_early_knockout_round = round_name != "RR" and round_name.startswith("R")
        if is_team_tie or (is_early_knockout_round and _is_round_robin(round_results)):
            for result in round_results:
                result.round = "RR"
                on_repair(result, "round corrected")
    semifinals = results_by_round.get("SF", [])
    if "F" not in results_by_round and len(semifinals) == 2:
        for result in results:
            if _is_mislabelled_final(result, semifinals):
                result.round = "F"
                on_repair(result, "round corrected")


def repair_best_of(results: list[CandidateResult], tour: Tour, on_repair: IssueCallback) -> None:
    """Infer each result's `best_of`, and mark results with too few sets as retirements."""
    for result in results:
        score, stated_best_of = result.row.score, result.row.best_of
        result.best_of = _infer_best_of(result, tour)
        if stated_best_of and stated_best_of != result.best_of:
            on_repair(result, "best-of corrected")
        has_too_few_sets = score.sets and score.sets_won <= result.best_of // 2
        if has_too_few_sets and score.outcome is Outcome.COMPLETED:
            result.outcome = Outcome.RETIRED
        if result.outcome is Outcome.RETIRED and not score.text.endswith(("RET", "DEF")):
            on_repair(result, "unfinished match: counted as a retirement")


def infer_draw_size(match_counts: Counter[str], *, is_slam: bool) -> int:
    """Return the smallest draw that has room for `match_counts`, by round, in NUMBERED_ROUNDS."""
    min_sizes = (
        max(16, match_counts[round_name] * 2) << index
        for index, round_name in enumerate(NUMBERED_ROUNDS)
        if round_name in match_counts
    )
    min_size = max(min_sizes, default=0)
    sizes = (128,) if is_slam else (16, 32, 64) if "QF" in match_counts else (32, 64)
    return next((size for size in sizes if size >= min_size), 128)


def _convert_numbered_rounds(results: list[CandidateResult], on_repair: IssueCallback) -> None:
    """Replace R1 to R4 with R128 to R16."""
    numbered_results = [result for result in results if result.round in NUMBERED_ROUNDS]
    if not numbered_results:
        return
    pairs = {(result.round, result.winner, result.loser) for result in results}
    match_counts = Counter(round_name for round_name, _, _ in pairs)
    is_slam = results[0].draw.level is Level.SLAM
    is_size_known = is_slam or "QF" in match_counts
    draw_size = infer_draw_size(match_counts, is_slam=is_slam)
    for result in numbered_results:
        result.round = f"R{draw_size >> NUMBERED_ROUNDS.index(result.round)}"
        if not is_size_known:
            on_repair(result, f"numbered round: draw of {draw_size} assumed")


def _infer_best_of(result: CandidateResult, tour: Tour) -> int:
    draw, score = result.draw, result.row.score
    is_mens_slam = tour is Tour.ATP and draw.level is Level.SLAM and not draw.is_qualifying
    if score.sets_won == 3 or len(score.sets) > 3 or is_mens_slam:
        return 5
    if tour is Tour.WTA or result.row.best_of != 5:
        return 3
    # Dead rubbers were best of three, and publishers may apply a final's best of five to the
    # whole event.
    return 3 if score.outcome is Outcome.COMPLETED and score.sets_won == 2 else 5


def _is_round_robin(results: list[CandidateResult]) -> bool:
    """Return True if most players in one round have more than one opponent."""
    players = {result.winner for result in results} | {result.loser for result in results}
    if len(players) == 2 * len(results):
        return False
    pairs = {frozenset((result.winner, result.loser)) for result in results}
    opponent_counts = Counter(player for pair in pairs for player in pair)
    return sum(count > 1 for count in opponent_counts.values()) * 2 > len(opponent_counts)


def _is_mislabelled_final(result: CandidateResult, semifinals: list[CandidateResult]) -> bool:
    """Return True if `result` has an early round and one player from each semifinal."""
    if result.round in ("RR", "SF", "BR", "F"):
        return False
    pairs = ((semifinal.winner, semifinal.loser) for semifinal in semifinals)
    return all((result.winner in pair) != (result.loser in pair) for pair in pairs)
