"""Valuebetennis: files of results at every level with Pinnacle's odds, downloaded daily."""

from scrapers.providers import SourceSpec

VALUEBETENNIS = SourceSpec(
    name="valuebetennis",
    title="Valuebetennis",
    data_types=("results",),
    terms="it offers its files for download under CC BY 4.0",
    default_url="https://www.valuebetennis.com",
    is_enabled_by_default=True,
)
SOURCES = (VALUEBETENNIS,)
