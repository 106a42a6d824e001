"""The delay of each scoreboard behind each market source, from the latest stored matches."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, select

from app.matches.market_state import USER_SOURCE
from app.storage.database import Database
from app.storage.tables.markets import quotes
from app.storage.tables.matches import matches, prices
from models.markets.delay import DelayEstimate, PriceSeries, estimate_delay
from models.tennis.types import Status
from models.tracker.state import TransitionKind

SAMPLE_MATCH_COUNT = 30
# Bounds the scan. Most recently changed matches can be scheduled ones.
MAX_SCANNED_MATCH_COUNT = 500

type ScoreboardDelays = Mapping[tuple[str, str], DelayEstimate]
"""By the source names of the scoreboard and of the market."""


def load_scoreboard_delays(database: Database) -> ScoreboardDelays:
    series_pairs: defaultdict[tuple[str, str], list[tuple[PriceSeries, PriceSeries]]]
    series_pairs = defaultdict(list)
    with database.read() as connection:
        for match_id in _load_sample_match_ids(connection):
            market_series = _load_market_series(connection, match_id)
            for scoreboard, model_prices in _load_model_series(connection, match_id).items():
                for (source, _), market_prices in market_series.items():
                    series_pairs[scoreboard, source].append((model_prices, market_prices))
    return {
        key: estimate for key, pairs in series_pairs.items() if (estimate := estimate_delay(pairs))
    }


def _load_sample_match_ids(connection: Connection) -> list[str]:
    has_quotes = select(quotes).where(quotes.c.match_id == matches.c.id).exists()
    query = select(matches.c.id, matches.c.status, matches.c.simulated, has_quotes)
    rows = connection.execute(
        query.order_by(matches.c.revision.desc()).limit(MAX_SCANNED_MATCH_COUNT)
    )
    return [
        match_id
        for match_id, status, is_simulated, is_quoted in rows
        if status in (Status.LIVE, Status.FINISHED) and is_quoted and not is_simulated
    ][:SAMPLE_MATCH_COUNT]


def _load_model_series(connection: Connection, match_id: str) -> Mapping[str, PriceSeries]:
    """Return the prices by scoreboard, without backfills and corrections, which are always late."""
    query = select(prices.c.source, prices.c.at, prices.c.probability).where(
        prices.c.match_id == match_id, prices.c.kind == TransitionKind.LIVE.value
    )
    series = defaultdict(list)
    for source, at, probability in connection.execute(query.order_by(prices.c.id)):
        series[source].append((at.timestamp(), probability))
    return series


def _load_market_series(
    connection: Connection, match_id: str
) -> Mapping[tuple[str, str], PriceSeries]:
    """Return the polled and streamed prices by source and venue."""
    query = select(quotes.c.source, quotes.c.venue, quotes.c.at, quotes.c.probability).where(
        quotes.c.match_id == match_id,
        quotes.c.source != USER_SOURCE,
        quotes.c.probability.is_not(None),
    )
    series = defaultdict(list)
    for source, venue, at, probability in connection.execute(query.order_by(quotes.c.at)):
        series[source, venue].append((at.timestamp(), probability))
    return series
