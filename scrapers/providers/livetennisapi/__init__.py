"""Live Tennis API: points and server for every tour, with the user's API key."""

from pydantic import Field

from scrapers.providers import SourceSpec

FREE_DAILY_CALLS = 100

LIVE_TENNIS_API = SourceSpec(
    name="livetennisapi",
    title="Live Tennis API",
    data_types=("scores",),
    terms="the terms of your own plan apply",
    default_url="https://api.livetennisapi.com/api/public/v1",
    feed_path=f"{__name__}.feed:LiveTennisApiFeed",
    has_points=True,
    score_delay="up to 15 minutes late on the free plan",
    requires_key=True,
    options={
        "daily_calls": (
            int,
            Field(FREE_DAILY_CALLS, ge=1, description="Daily request quota of your plan."),
        )
    },
    min_poll_interval_seconds=5,
    min_request_interval_seconds=2,
)
SOURCES = (LIVE_TENNIS_API,)
