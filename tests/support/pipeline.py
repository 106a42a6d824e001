"""The production pipeline with a manual clock, and builders for its observations and quotes."""

import asyncio
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import cache
from types import SimpleNamespace

from app.matches.store import load_link, load_match, load_payload
from app.pipeline.pipeline import create_pipeline
from app.pipeline.resolving import MIN_ESTABLISHED_MATCH_COUNT
from app.queries.ledger import load_ledger
from app.ratings.rating_set import load_bundled_rating_set
from app.ratings.snapshot import load_bundled_players
from app.settings import Settings
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.tennis.notation import build_scoreline, parse_score
from models.tennis.types import Level, ModelName, Origin, Status, Surface, Tour
from tests.support.priors import build_prior
from tests.support.scores import BEST_OF_THREE

TOURNAMENT_INFO = TournamentInfo(
    "Harbour Open", level=Level.TWO_FIFTY, surface=Surface.HARD, indoor=False, format=BEST_OF_THREE
)
SETTLEMENT_AND_FEE_BY_VENUE = {
    "polymarket": (Settlement.ADVANCER_OR_HALF, 0.05),
    "kalshi": (Settlement.ADVANCER_OR_FAIR, 0.07),
    "bookmaker": (Settlement.VOID_BEFORE_A_SET, 0.0),
    "no_fee": (Settlement.ADVANCER_ALWAYS, 0.0),
}

get_bundled_ratings = cache(load_bundled_rating_set)


@cache
def list_rated_names():
    """Return the unambiguous names of active, established ATP players, in ranking order."""
    ratings = get_bundled_ratings()
    cutoff = ratings.get_effective_date(Tour.ATP) - timedelta(days=300)
    players = [
        player
        for player in load_bundled_players(Tour.ATP)
        if player.rank
        and player.last_played > cutoff
        and player.matches >= MIN_ESTABLISHED_MATCH_COUNT
        and len(ratings.player_index.find_candidates(player.name, Tour.ATP)) == 1
    ]
    return [player.name for player in sorted(players, key=lambda player: (player.rank, player.id))]


@dataclass
class FakeMatch:
    """Builds the records that a source would send for one match."""

    source_id: str
    names: tuple[str, str]
    starts_at: datetime
    origin: Origin = Origin.SCOREBOARD
    source: str = "scoreboard"
    tournament_info: TournamentInfo = TOURNAMENT_INFO
    probability: float | None = 0.5
    """Player 1's prior probability. None uses the ratings."""

    def build_observation(self, score=None, server=1, status=None, winner=None, has_points=True):
        if isinstance(score, str):
            score = parse_score(score, BEST_OF_THREE)
        scoreline = score and build_scoreline(score, BEST_OF_THREE)
        status = status or (Status.LIVE if score else Status.SCHEDULED)
        return Observation(
            source=self.source,
            source_id=self.source_id,
            tour=Tour.ATP,
            players=tuple(map(Competitor, self.names)),
            tournament_info=self.tournament_info,
            status=status,
            starts_at=self.starts_at,
            scoreline=scoreline if has_points or not score else replace(scoreline, points=None),
            server=server if status is Status.LIVE else None,
            winner=winner,
            origin=self.origin,
            priors=self.probability
            and {model: build_prior(model, self.probability) for model in ModelName},
        )

    def build_quote(self, probability, venue="polymarket", spread=0.02, size=1000):
        """`probability` is player 1's midpoint. None gives an empty book."""
        settlement, fee_rate = SETTLEMENT_AND_FEE_BY_VENUE[venue]

        def build_player_quote(name, midpoint):
            if midpoint is None:
                return PlayerQuote(Competitor(name), None)
            bid = None if venue == "bookmaker" else midpoint - spread / 2
            return PlayerQuote(Competitor(name), midpoint + spread / 2, bid, size)

        midpoints = (probability, None if probability is None else 1 - probability)
        player_quotes = tuple(map(build_player_quote, self.names, midpoints, strict=True))
        return Quote(
            self.source,
            venue,
            self.source_id,
            Tour.ATP,
            player_quotes,
            settlement,
            fee_rate=fee_rate,
        )


class PipelineHarness:
    """Runs no background tasks: the test submits polls, runs maintenance and advances `now`."""

    def __init__(self, database, runner, settings):
        self.database, self.settings = database, Settings(**settings)
        self.run_coroutine = runner.run
        start_date = get_bundled_ratings().get_effective_date(Tour.ATP) + timedelta(days=1)
        self.now = self._started_at = datetime.combine(start_date, time(10), UTC)
        self._match_count = 0
        self.start()

    def create_pipeline(self):
        ratings = SimpleNamespace(current=get_bundled_ratings())
        self.pipeline = create_pipeline(self.settings, self.database, ratings, lambda: self.now)

    def start(self):
        self.create_pipeline()
        self.pipeline.writer.start()

    def stop(self):
        self.pipeline.writer.stop(10)

    def restart(self):
        self.stop()
        self.start()

    def create_match(self, names=None, **fields):
        """Return a match that starts in two hours, by default of the next two rated players."""
        index = self._match_count
        self._match_count += 1
        names = names or tuple(list_rated_names()[2 * index : 2 * index + 2])
        return FakeMatch(f"match-{index}", names, self.now + timedelta(hours=2), **fields)

    def submit_poll(self, *records, after_seconds=10):
        self.now += timedelta(seconds=after_seconds)
        observations = [record for record in records if isinstance(record, Observation)]
        quotes = [record for record in records if isinstance(record, Quote)]
        assert self.run_coroutine(self.pipeline.submit(observations, quotes)) == []

    def submit_scores_with_edge(self, fake_match, *scores, edge=0.25):
        """Submit each score, followed by a quote that underprices player 1 by `edge`."""
        for score in scores:
            self.submit_poll(fake_match.build_observation(score))
            quote = fake_match.build_quote(self.load_probability(fake_match) - edge)
            self.submit_poll(quote, after_seconds=2)

    def run_maintenance(self, after_seconds=0):
        self.now += timedelta(seconds=after_seconds)
        self.run_coroutine(self.pipeline.run_maintenance(self._started_at))

    def load_match(self, fake_match):
        with self.database.read() as connection:
            link = load_link(connection, fake_match.source, fake_match.source_id)
            return load_match(connection, link.match_id)

    def load_payload(self, fake_match):
        """Return the match's last published JSON."""
        match_id = self.load_match(fake_match).id
        with self.database.read() as connection:
            return json.loads(load_payload(connection, match_id))

    def load_market(self, fake_match):
        return self.load_payload(fake_match)["market"]

    def load_probability(self, fake_match):
        return self.load_match(fake_match).price.probability

    def load_ledger(self, origin=Origin.SCOREBOARD):
        return load_ledger(self.database, origin=origin, limit=500)


@contextmanager
def run_pipeline_harness(database, **settings):
    with asyncio.Runner() as runner:
        harness = PipelineHarness(database, runner, settings)
        try:
            yield harness
        finally:
            harness.stop()
