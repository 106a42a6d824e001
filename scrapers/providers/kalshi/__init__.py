"""Kalshi: points, server and a market for each match, from the main tours down to the ITF."""

from scrapers.providers import SourceSpec

KALSHI = SourceSpec(
    name="kalshi",
    title="Kalshi",
    data_types=("scores", "prices"),
    terms="its Developer Agreement allows the API only to members, for their own trading there; "
    "it bars collecting or storing the data for any other purpose, and sharing it without "
    "written permission, and a breach can lead to suspension",
    has_points=True,
    score_delay="up to 15 s late, plus its own delay",
    default_url="https://external-api.kalshi.com/trade-api/v2",
    feed_path=f"{__name__}.feed:KalshiFeed",
    min_poll_interval_seconds=2,
    min_request_interval_seconds=0.6,
)
SOURCES = (KALSHI,)
