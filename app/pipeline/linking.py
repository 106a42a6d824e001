"""Rules that decide whether two records describe the same match, and in which player order."""

from datetime import datetime, timedelta

from app.matches.match import Match, MatchPlayer, PlayerPair
from models.domain.observation import Competitor, Observation
from models.names.pairs import detect_swap
from models.names.spelling import is_same_person
from models.tennis.types import Status

# Rain can delay a match by days, and a source may still report the original start time.
MAX_POSTPONEMENT = timedelta(days=3)
# Two players can meet again the next day, after a round robin or a qualifying final.
SAME_DAY_TOLERANCE = timedelta(hours=16)


def detect_player_swap(existing: PlayerPair, incoming: PlayerPair) -> bool | None:
    """Compare two resolved pairs. Return True if reversed, None if different or ambiguous."""
    return detect_swap(existing, incoming, _is_same_player)


def reorder_pair[T](pair: tuple[T, T], is_swapped: bool) -> tuple[T, T]:
    return (pair[1], pair[0]) if is_swapped else pair


def is_same_match(match: Match, observation: Observation, now: datetime) -> bool:
    """Given equal players, return True if `observation` describes `match` and not a rematch."""
    if match.origin is not observation.origin or match.tour is not observation.tour:
        return False
    status, observed_status = match.tracker_state.status, observation.status
    starts_at = observation.starts_at or now
    time_difference = abs(match.starts_at - starts_at)
    is_pending = status in (Status.SCHEDULED, Status.SUSPENDED, Status.CANCELLED)
    if observation.source in match.sources:
        # A source assigns a second id to a match only when it reschedules it.
        return is_pending and not observed_status.is_over and time_difference <= MAX_POSTPONEMENT
    if time_difference <= SAME_DAY_TOLERANCE:
        return True
    if status is Status.LIVE and observed_status is Status.LIVE and not match.is_stale:
        return time_difference <= MAX_POSTPONEMENT or observation.starts_at is None
    if time_difference > MAX_POSTPONEMENT or _is_different_stage(match, observation):
        return False
    if observed_status is Status.SCHEDULED:
        return is_pending or not status.is_over or starts_at < match.starts_at
    if observed_status.is_over and status is Status.SCHEDULED:
        return starts_at > match.starts_at
    return is_pending or status.is_over == observed_status.is_over or status is Status.LIVE


def _is_different_stage(match: Match, observation: Observation) -> bool:
    """Return True if both rounds are known and belong to different stages."""
    rounds = (match.tournament_info.round, observation.tournament_info.round)
    return len({_get_round_stage(name) for name in rounds if name}) > 1


def _get_round_stage(round_name: str) -> str:
    if round_name == "RR":
        return "round_robin"
    return "qualifying" if round_name.startswith("Q") and round_name != "QF" else "knockout"


def _is_same_player(existing: MatchPlayer, incoming: MatchPlayer) -> bool:
    if existing.id is not None and incoming.id is not None:
        return existing.id == incoming.id
    return is_same_person(existing.competitor, incoming.competitor) or (
        (existing.id or incoming.id) is not None
        and is_same_person(Competitor(existing.name), Competitor(incoming.name))
    )
