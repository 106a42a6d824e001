"""Wikipedia: the singles draws of both tours, from the English edition's API."""

from scrapers.providers import SourceSpec

WIKIPEDIA = SourceSpec(
    name="wikipedia",
    title="Wikipedia",
    data_types=("draws",),
    terms="its text is CC BY-SA 4.0, and its API asks for a contact: set NETCORD_CONTACT_URL",
    default_url="https://en.wikipedia.org",
    feed_path=f"{__name__}.feed:WikipediaFeed",
    is_enabled_by_default=True,
    min_poll_interval_seconds=60,
    min_request_interval_seconds=1,
    max_response_bytes=2_000_000,
)
SOURCES = (WIKIPEDIA,)
