"""An endless sequence of simulated matches between real players, at fictional events."""

import asyncio
import math
import secrets
from collections import deque
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from random import Random
from typing import NamedTuple

from app.demo.timeline import MatchTimeline, SubmitCallback, play_timelines
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from models.domain.observation import Competitor, MatchConditions, Observation, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.domain.results import Player
from models.inplay.model import ELO_SERVE_AVERAGES
from models.solver.numerics import compute_log_odds, compute_logistic
from models.solver.probabilities import compute_win_probabilities, solve_serve_probabilities
from models.tennis.formats import MatchFormat, parse_format
from models.tennis.scoring import ScoreState, simulate_match
from models.tennis.types import Level, ModelName, Origin, Status, Surface, Tour

SOURCE_NAME = "demo"
VENUE_NAME = "Simulated exchange"
PLAYER_POOL_SIZE = 64
MAX_INACTIVITY = timedelta(days=180)
POINT_DURATION_RANGE_SECONDS = (2.0, 5.0)
GAME_BREAK_SECONDS = 2.0
MATCH_BREAK = timedelta(seconds=20)
# Standard deviations, in log-odds around the prior, of the true probability and of the market's.
TRUE_LOG_ODDS_SD = 0.5
MARKET_LOG_ODDS_SD = 0.25
HALF_SPREAD = 0.01
ASK_SIZE = 500
ROUNDS = ("R32", "R16", "QF", "SF")


class SimulatedEvent(NamedTuple):
    """A tournament at which one match is in play at a time."""

    tour: Tour
    conditions: MatchConditions


def _build_event(
    tour: Tour, name: str, level: Level, surface: Surface, format_code: str
) -> SimulatedEvent:
    is_indoor, match_format = "Indoor" in name, parse_format(format_code)
    conditions = MatchConditions(f"Simulated {name}", level, surface, is_indoor, match_format)
    return SimulatedEvent(tour, conditions)


SIMULATED_EVENTS = (
    _build_event(Tour.ATP, "Grass Slam", Level.SLAM, Surface.GRASS, "SET5-S:6/TB7-F:6/TB10"),
    _build_event(Tour.WTA, "Grass Slam", Level.SLAM, Surface.GRASS, "SET3-S:6/TB7-F:6/TB10"),
    *(
        _build_event(tour, "Clay Masters", Level.MASTERS, Surface.CLAY, "SET3-S:6/TB7")
        for tour in (Tour.ATP, Tour.WTA, Tour.ATP, Tour.WTA)
    ),
    _build_event(Tour.WTA, "Hard Court Open", Level.FIVE_HUNDRED, Surface.HARD, "SET3-S:6/TB7"),
    _build_event(Tour.ATP, "Indoor Cup", Level.EXHIBITION, Surface.HARD, "SET3-S:6/TB7-F:TB10"),
)
DRAW_EVENT = _build_event(
    Tour.ATP, "Championship", Level.FIVE_HUNDRED, Surface.HARD, "SET3-S:6/TB7"
)
"""The event that `app.demo.tournament` plays as a whole draw."""
DRAW_PLAYER_COUNT = 12
# One for each of SIMULATED_EVENTS, interleaved so that adjacent matches differ in stage.
INITIAL_ELAPSED_FRACTIONS = (0.1, 0.4, 0.7, 0.2, 0.5, 0.8, 0.3, 0.6)


async def play_demo(submit: SubmitCallback, ratings: RatingsProvider) -> None:
    """Submit simulated observations and quotes until cancelled."""
    generator = await asyncio.to_thread(MatchGenerator, ratings.current, Random())
    timelines = await asyncio.to_thread(generator.create_initial_timelines, datetime.now(UTC))
    await play_timelines(submit, timelines, generator.create_successor)


class MatchGenerator:
    """Creates the simulated matches. No player is in two matches at once."""

    def __init__(self, ratings: RatingSet, rng: Random) -> None:
        self._ratings, self._rng = ratings, rng
        self._player_queues = {tour: deque(self._select_player_pool(tour)) for tour in Tour}
        self._event_by_source_id: dict[str, SimulatedEvent] = {}

    def create_initial_timelines(self, now: datetime) -> list[MatchTimeline]:
        """Return one finished match and one match in progress for every event."""
        timelines = []
        for event, elapsed_fraction in zip(
            SIMULATED_EVENTS, INITIAL_ELAPSED_FRACTIONS, strict=True
        ):
            current = self._create_timeline(event, now, elapsed_fraction)
            finished = self._create_timeline(event, current.times[0] - MATCH_BREAK, 1)
            timelines += [finished, current]
            self._event_by_source_id[current.scheduled_observation.source_id] = event
        return timelines

    def create_successor(self, timeline: MatchTimeline) -> MatchTimeline | None:
        """Return the next match at the event of `timeline`, or None if it already has one."""
        event = self._event_by_source_id.pop(timeline.scheduled_observation.source_id, None)
        if event is None:
            return None
        starts_at = max(timeline.times[-1], datetime.now(UTC)) + MATCH_BREAK
        successor = self._create_timeline(event, starts_at, 0)
        self._event_by_source_id[successor.scheduled_observation.source_id] = event
        return successor

    def list_top_players(self, tour: Tour) -> list[Player]:
        """Return the active players by ranking."""
        active_since = self._ratings.get_effective_date(tour) - MAX_INACTIVITY
        active_players = [
            player
            for player in self._ratings.get_tour_ratings(tour).players.values()
            if player.last_played and player.last_played >= active_since
        ]
        active_players.sort(key=lambda player: (player.rank or math.inf, -player.matches))
        return active_players

    def _select_player_pool(self, tour: Tour) -> list[Player]:
        """Return the highest-ranked players who are not in the simulated draw, shuffled."""
        reserved_count = DRAW_PLAYER_COUNT if tour is DRAW_EVENT.tour else 0
        pool = self.list_top_players(tour)[reserved_count:][:PLAYER_POOL_SIZE]
        self._rng.shuffle(pool)
        return pool

    def _select_next_players(self, tour: Tour) -> tuple[Player, Player]:
        """Return two players from near the front of the queue, and move them to its end."""
        queue = self._player_queues[tour]
        queue.insert(self._rng.randrange(4), queue.popleft())  # Varies the pairings.
        players = queue.popleft(), queue.popleft()
        queue.extend(players)
        return players

    def _create_timeline(
        self, event: SimulatedEvent, reference_time: datetime, elapsed_fraction: float
    ) -> MatchTimeline:
        players, round_name = self._select_next_players(event.tour), self._rng.choice(ROUNDS)
        return self.simulate_timeline(event, players, round_name, reference_time, elapsed_fraction)

    def simulate_timeline(
        self,
        event: SimulatedEvent,
        players: tuple[Player, Player],
        round_name: str,
        reference_time: datetime,
        elapsed_fraction: float = 0,
    ) -> MatchTimeline:
        """Simulate a match that is `elapsed_fraction` complete at `reference_time`."""
        (tour, conditions), (player1, player2) = event, players
        prior = self._ratings.compute_prior(
            ModelName.NETCORD, tour, player1.id, player2.id, conditions, reference_time.date()
        )
        true_serves = self._sample_serve_probabilities(event, prior.probability, TRUE_LOG_ODDS_SD)
        states = simulate_match(true_serves, conditions.format, self._rng)
        offsets_seconds = [0.0, *accumulate(map(self._sample_point_seconds, states[:-1]))]
        starts_at = reference_time - timedelta(seconds=elapsed_fraction * offsets_seconds[-1])
        observation = Observation(
            source=SOURCE_NAME,
            # Random, because the matches of an earlier run may still be stored.
            source_id=secrets.token_hex(8),
            tour=tour,
            players=(
                Competitor(player1.name, country=player1.country),
                Competitor(player2.name, country=player2.country),
            ),
            tournament_info=TournamentInfo(
                conditions.tournament,
                level=conditions.level,
                round=round_name,
                surface=conditions.surface,
                indoor=conditions.indoor,
                format=conditions.format,
            ),
            status=Status.SCHEDULED,
            starts_at=starts_at,
            sequence=0,
            origin=Origin.SIMULATED,
        )
        market_serves = self._sample_serve_probabilities(
            event, prior.probability, MARKET_LOG_ODDS_SD
        )
        return MatchTimeline(
            observation,
            conditions.format,
            states,
            times=[starts_at + timedelta(seconds=offset) for offset in offsets_seconds],
            build_quote=partial(_build_quote, observation, market_serves, conditions.format),
            should_backfill=elapsed_fraction > 0,
        )

    def _sample_serve_probabilities(
        self, event: SimulatedEvent, prior_probability: float, log_odds_sd: float
    ) -> tuple[float, float]:
        log_odds = self._rng.gauss(compute_log_odds(prior_probability), log_odds_sd)
        return solve_serve_probabilities(
            compute_logistic(log_odds), ELO_SERVE_AVERAGES[event.tour], event.conditions.format
        )

    def _sample_point_seconds(self, state_before: ScoreState) -> float:
        break_seconds = GAME_BREAK_SECONDS if state_before.score.points == (0, 0) else 0.0
        return break_seconds + self._rng.uniform(*POINT_DURATION_RANGE_SECONDS)


def _build_quote(
    observation: Observation,
    serve_probabilities: tuple[float, float],
    match_format: MatchFormat,
    state: ScoreState,
) -> Quote:
    """Return the quote of a market whose `serve_probabilities` stay fixed during the match."""
    probability = compute_win_probabilities(*serve_probabilities, match_format, *state).match
    first, second = map(
        _build_player_quote, observation.players, (probability, 1 - probability), strict=True
    )
    return Quote(
        SOURCE_NAME,
        VENUE_NAME,
        observation.source_id,
        observation.tour,
        (first, second),
        Settlement.ADVANCER_OR_HALF,
    )


def _build_player_quote(player: Competitor, probability: float) -> PlayerQuote:
    midpoint = min(max(probability, 2 * HALF_SPREAD), 1 - 2 * HALF_SPREAD)
    ask, bid = round(midpoint + HALF_SPREAD, 2), round(midpoint - HALF_SPREAD, 2)
    return PlayerQuote(player, ask, bid, ask_size=ASK_SIZE)
