"""The WTA: points, server and point history, and the draws, for its tour and its 125 events."""

from scrapers.providers import SourceSpec

WTA = SourceSpec(
    name="wta",
    title="WTA",
    data_types=("scores", "draws"),
    terms="its terms forbid automated access and harvesting, and the API is not documented",
    has_points=True,
    score_delay="up to 60 s late, plus its own delay",
    default_url="https://api.wtatennis.com/tennis",
    feed_path=f"{__name__}.feed:WtaFeed",
    min_poll_interval_seconds=30,
)
SOURCES = (WTA,)
