"""TennisMyLife: files of past results, downloaded daily rather than polled."""

from scrapers.providers import SourceSpec

TENNISMYLIFE = SourceSpec(
    name="tennismylife",
    title="TennisMyLife",
    data_types=("results",),
    terms="it offers its files for download, for non-commercial use and without redistribution",
    default_url="https://stats.tennismylife.org",
    is_enabled_by_default=True,
)
SOURCES = (TENNISMYLIFE,)
