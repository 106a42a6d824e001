"""A pending change to one match, built without modifying that match."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from app.matches.history import HistoryEntry
from app.matches.match import Match, PlayerPair
from app.matches.store import SourceLink
from app.ratings.rating_set import RatingSet
from models.domain.age import compute_age
from models.domain.observation import MatchConditions, TournamentInfo
from models.domain.prior import Prior
from models.errors import InputError
from models.inplay.forecast import compute_opening_price
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName, Origin, Status, Tour
from models.tracker.state import TrackerState, Transition, TransitionKind
from models.tracker.tracking import convert_format, repeat_transition

# A feed can respond with a frozen score. These exceed a medical timeout and a long game.
POINT_STALE_TIMEOUT = timedelta(minutes=10)
GAME_STALE_TIMEOUT = timedelta(minutes=25)
# A pushed feed sends only score changes, so it sends nothing during a set break.
PUSHED_TIMEOUT_FACTOR = 3
# Sources are polled less often while no match is in play.
IDLE_TIMEOUT_FACTOR = 10


class TrackingContext(NamedTuple):
    """The immutable inputs that all updates of one transaction share."""

    ratings: RatingSet
    parameter_store: ParameterStore
    stale_timeout: timedelta
    now: datetime


class MatchUpdate:
    """Each method replaces `match` with a modified copy, so a discarded update has no effect."""

    def __init__(self, match: Match, context: TrackingContext) -> None:
        self.original_match = self.match = match
        self.context = context
        self.history_entries: list[HistoryEntry] = []
        self.links: list[SourceLink] = []
        self.last_seen_at: dict[str, datetime] = {}
        """If not empty, it replaces the cached time of each source's last observation."""
        self.needs_event = False
        """The change is visible to clients. Other changes are stored without an event."""
        self.needs_reindex = False
        self.affects_result = False

    def apply_transitions(self, state: TrackerState, transitions: Sequence[Transition]) -> None:
        """Apply the tracker's output. Each transition becomes a row of the price history."""
        previous_state, now = self.match.tracker_state, self.context.now
        if state is previous_state:
            return
        match = self.match = replace(self.match, tracker_state=state)
        if not transitions and match.origin is Origin.SCOREBOARD:
            return
        self.needs_event = True
        if match.origin is Origin.SCOREBOARD:
            self.affects_result |= state.status.is_over or previous_state.status.is_over
        if (state.score, state.status) != (previous_state.score, previous_state.status):
            match.scored_at = now
        prior, match_format = match.prior, match.conditions.format
        first_id = state.transition_count - len(transitions) + 1
        for history_id, transition in enumerate(transitions, first_id):
            self.history_entries.append(
                HistoryEntry(match.id, history_id, transition, prior, match_format, state.source)
            )
            if transition.kind is TransitionKind.CORRECTION:
                match.corrected_at = now

    def set_details(self, players: PlayerPair, conditions: MatchConditions) -> None:
        """Set the players and conditions, and reprice the match if they affect its price.

        The format is left unchanged if the match's history is impossible in the new one.
        """
        match = self.match
        if (players, conditions) == (match.players, match.conditions):
            return
        state = match.tracker_state
        if conditions.format != match.conditions.format:
            try:
                state = convert_format(state, match.conditions.format, conditions.format)
            except InputError:
                conditions = override_format(conditions, match.conditions.format)
        self.match = replace(match, players=players, conditions=conditions, tracker_state=state)
        self.needs_event = self.needs_reindex = True
        if _get_prior_inputs(self.match) != _get_prior_inputs(match):
            self.refresh_priors()

    def set_tournament(self, tournament_info: TournamentInfo, conditions: MatchConditions) -> None:
        self.match = replace(self.match, tournament_info=tournament_info)
        self.set_details(self.match.players, override_assumed_format(self.match, conditions))

    def set_inferred_format(self, match_format: MatchFormat) -> None:
        """Set the format that a score implies, unless the history is impossible in it."""
        match = self.match
        try:
            convert_format(match.tracker_state, match.conditions.format, match_format)
        except InputError:
            return
        self.match = replace(match, inferred_format=match_format)
        self.set_details(match.players, override_format(match.conditions, match_format))

    def set_start_time(self, starts_at: datetime | None, has_start_time: bool = True) -> None:
        match = self.match
        if starts_at and (starts_at, has_start_time) != (match.starts_at, match.has_start_time):
            self.match = replace(match, starts_at=starts_at, has_start_time=has_start_time)
            self.needs_event = self.needs_reindex = True

    def add_sources(self, sources: Sequence[str]) -> None:
        if new_sources := [source for source in sources if source not in self.match.sources]:
            self.match = replace(self.match, sources=self.match.sources + new_sources)
            self.needs_event = True

    def refresh_priors(self) -> None:
        """Recompute the priors from the current ratings, and append a history row if needed."""
        previous, ratings = self.match, self.context.ratings
        state = previous.tracker_state
        if state.status.is_over or previous.origin is Origin.REPLAYED:
            return
        tour, conditions = previous.tour, previous.conditions
        first, second = (
            replace(player, last_played=ratings.get_last_played(player.id))
            for player in previous.players
        )
        match = self.match = replace(
            previous,
            players=(first, second),
            priors=compute_priors(
                ratings, previous.players, conditions, tour, previous.starts_at.date()
            ),
            ratings_version=ratings.version,
            ratings_as_of=ratings.get_effective_date(tour),
        )
        if state.status is Status.SCHEDULED:
            parameter_store = self.context.parameter_store
            probability = compute_opening_price(
                match.prior, conditions.format, parameter_store
            ).probability
            is_same_prior = match.prior.probability == previous.prior.probability
            if probability == match.opening_probability and is_same_prior:
                return
            match.opening_probability = match.opening_probability and probability
        if state.transition_count:
            state, transition = repeat_transition(state)
            self.apply_transitions(state, [transition])

    def refresh_staleness(self, last_seen_at: Mapping[str, datetime]) -> None:
        context = self.context
        is_stale = is_score_stale(self.match, last_seen_at, context.stale_timeout, context.now)
        if is_stale != self.match.is_stale:
            self.match = replace(self.match, is_stale=is_stale)
            self.needs_event = True


def compute_priors(
    ratings: RatingSet,
    players: PlayerPair,
    conditions: MatchConditions,
    tour: Tour,
    match_date: date,
) -> dict[ModelName, Prior]:
    first_id, second_id = players[0].id, players[1].id
    return {
        model: ratings.compute_prior(model, tour, first_id, second_id, conditions, match_date)
        for model in ModelName
    }


def override_format(conditions: MatchConditions, match_format: MatchFormat) -> MatchConditions:
    """Return `conditions` with `match_format`, which is marked as assumed."""
    assumed = tuple(dict.fromkeys((*conditions.assumed, "format")))
    return replace(conditions, format=match_format, assumed=assumed)


def override_assumed_format(match: Match, conditions: MatchConditions) -> MatchConditions:
    """Return `conditions`, with an assumed format replaced by the match's inferred one."""
    if match.inferred_format and "format" in conditions.assumed:
        return override_format(conditions, match.inferred_format)
    return conditions


def is_score_stale(
    match: Match, last_seen_at: Mapping[str, datetime], stale_timeout: timedelta, now: datetime
) -> bool:
    """Return True if the sources have timed out or the score has stopped changing.

    `last_seen_at` maps each source name to the time of its last observation of `match`.
    """
    state = match.tracker_state
    if state.status.is_over or match.is_simulated:
        return False
    score_age = compute_age(match.scored_at, now)
    if match.origin is Origin.PUSHED:
        return state.status is Status.LIVE and score_age > PUSHED_TIMEOUT_FACTOR * stale_timeout
    source_ages = {source: compute_age(seen_at, now) for source, seen_at in last_seen_at.items()}
    if state.status is not Status.LIVE:
        idle_time = min(source_ages.values(), default=compute_age(match.updated_at, now))
        return idle_time > IDLE_TIMEOUT_FACTOR * stale_timeout
    if score_age > (POINT_STALE_TIMEOUT if state.has_point_data else GAME_STALE_TIMEOUT):
        return True
    if state.has_point_data:
        # Only the primary source confirms the point score; others may report games only.
        return source_ages.get(state.source, score_age) > stale_timeout
    return min(source_ages.values(), default=score_age) > stale_timeout


def _get_prior_inputs(match: Match) -> tuple[object, ...]:
    conditions = match.conditions
    return (
        *(player.id for player in match.players),
        conditions.surface,
        conditions.indoor,
        conditions.level,
        conditions.format,
    )
