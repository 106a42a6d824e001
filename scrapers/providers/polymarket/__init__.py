"""Polymarket: a market and a score in games for each match, from the main tours down to the ITF."""

from pydantic import Field

from scrapers.parsing.settings import BaseUrl, WebSocketUrl
from scrapers.providers import SourceSpec

DEFAULT_CLOB_URL = "https://clob.polymarket.com"
DEFAULT_SPORTS_URL = "wss://sports-api.polymarket.com/ws"
DEFAULT_STREAM_URL = "wss://ws-subscriptions-clob.polymarket.com/ws/market"

POLYMARKET = SourceSpec(
    name="polymarket",
    title="Polymarket",
    data_types=("scores", "prices"),
    terms="it offers its API to programs; professional trading firms, fintech companies and data "
    "distributors need a written agreement for any use, even of derived data",
    score_delay="about 30 s late",
    default_url="https://gamma-api.polymarket.com",
    feed_path=f"{__name__}.feed:PolymarketFeed",
    is_enabled_by_default=True,
    options={
        "clob_url": (
            BaseUrl | None,
            Field(
                None,
                description="Base URL of Polymarket's order books. If unset: "
                f"`NETCORD_POLYMARKET_URL` if you changed that, otherwise `{DEFAULT_CLOB_URL}`.",
            ),
        ),
        "sports_url": (
            WebSocketUrl | None,
            Field(
                None,
                description="URL of Polymarket's sports WebSocket. If unset: "
                f"`{DEFAULT_SPORTS_URL}`, or polling alone if you changed "
                "`NETCORD_POLYMARKET_URL`.",
            ),
        ),
        "stream_url": (
            WebSocketUrl | None,
            Field(
                None,
                description="URL of Polymarket's market WebSocket. If unset: "
                f"`{DEFAULT_STREAM_URL}`, or polling alone if you changed "
                "`NETCORD_POLYMARKET_URL` or `NETCORD_POLYMARKET_CLOB_URL`.",
            ),
        ),
    },
    min_poll_interval_seconds=2,
    min_request_interval_seconds=0.1,
    max_response_bytes=16_000_000,
)
SOURCES = (POLYMARKET,)
