"""Convert a finished match to a Result, so that ratings use it before any file contains it."""

from dataclasses import replace

from app.matches.match import Match
from app.results.cleaning.candidates import ROUND_ORDER
from models.domain.final_score import parse_final_score
from models.domain.results import Outcome, Result
from models.names.spelling import tokenize_name
from models.tennis.notation import format_score
from models.tennis.scoring import Score
from models.tennis.types import Level, Origin, Status

_OUTCOME_BY_STATUS = {Status.FINISHED: Outcome.COMPLETED, Status.RETIRED: Outcome.RETIRED}
_MAX_EVENT_ID_TOKENS = 6


def build_observed_result(match: Match) -> Result | None:
    """Return None unless a scoreboard reported a winner and both players are identified.

    Walkovers and exhibitions have no result.
    """
    state, conditions, match_date = match.tracker_state, match.conditions, match.starts_at.date()
    outcome = _OUTCOME_BY_STATUS.get(state.status)
    if not (outcome and state.winner) or match.origin is not Origin.SCOREBOARD:
        return None
    winner, loser = match.players if state.winner == 1 else match.players[::-1]
    if not (winner.id and loser.id) or conditions.level is Level.EXHIBITION:
        return None
    score = state.score or Score()
    score = replace(score if state.winner == 1 else score.swap_players(), points=None)
    score_text = format_score(score, conditions.format) if score != Score() else ""
    final_score = parse_final_score(score_text + (" RET" if outcome is Outcome.RETIRED else ""))
    # If the last games were never reported, the result has a winner but no score.
    has_valid_score = final_score.outcome is outcome and not final_score.error
    winner_games, loser_games = final_score.games if has_valid_score else (None, None)
    round_name = conditions.round if conditions.round in ROUND_ORDER else ""
    name_tokens = tokenize_name(conditions.tournament)[:_MAX_EVENT_ID_TOKENS]
    return Result(
        event_id="-".join((match.tour, f"{match_date:%Y-%m%d}", *name_tokens)),
        tournament=conditions.tournament,
        event_start=match_date,
        date=match_date,
        level=conditions.level,
        surface=None if "surface" in conditions.assumed else conditions.surface,
        indoor=None if "indoor" in conditions.assumed else conditions.indoor,
        round=round_name or ("Q1" if conditions.qualifying else ""),
        best_of=conditions.format.best_of,
        outcome=outcome,
        score=final_score.text if has_valid_score else "",
        winner_id=winner.id,
        loser_id=loser.id,
        winner_games=winner_games,
        loser_games=loser_games,
        winner_serve_points=None,
        winner_serve_won=None,
        loser_serve_points=None,
        loser_serve_won=None,
        winner_rank=None,
        loser_rank=None,
        winner_rank_points=None,
        loser_rank_points=None,
        winner_entry=None,
        loser_entry=None,
        minutes=None,
    )
