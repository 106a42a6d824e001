"""ESPN: games, and sometimes the server, for the ATP and WTA tours."""

from scrapers.providers import SourceSpec

ESPN = SourceSpec(
    name="espn",
    title="ESPN",
    data_types=("scores",),
    terms="Disney's terms of use restrict automated access, and the API is not documented",
    score_delay="up to 20 s late, plus its own delay",
    default_url="https://site.api.espn.com/apis/site/v2/sports/tennis",
    feed_path=f"{__name__}.feed:EspnFeed",
    min_poll_interval_seconds=10,
)
SOURCES = (ESPN,)
