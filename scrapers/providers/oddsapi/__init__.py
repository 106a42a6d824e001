"""The Odds API: bookmakers' prices for the larger events, with the user's API key."""

from pydantic import Field

from scrapers.parsing.settings import CommaList
from scrapers.providers import SourceSpec

ODDS_API = SourceSpec(
    name="oddsapi",
    title="The Odds API",
    data_types=("prices",),
    terms="the terms of your own plan apply",
    default_url="https://api.the-odds-api.com/v4",
    feed_path=f"{__name__}.feed:OddsApiFeed",
    requires_key=True,
    options={
        "regions": (
            CommaList,
            Field(
                ("eu",),
                description="Comma-separated bookmaker regions. Each costs one credit per request.",
            ),
        )
    },
    min_poll_interval_seconds=40,
)
SOURCES = (ODDS_API,)
