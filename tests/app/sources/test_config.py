import pytest

from app.settings import Settings, load_settings
from app.sources.config import compute_config_digest, create_feed, format_terms
from models.errors import InputError
from scrapers.providers.wta import WTA
from scrapers.registry import DEFAULT_SOURCE_NAMES, SOURCE_REGISTRY


def test_default_sources_are_those_offered_to_programs(monkeypatch):
    monkeypatch.delenv("NETCORD_SOURCES")
    assert Settings().sources == DEFAULT_SOURCE_NAMES
    assert set(DEFAULT_SOURCE_NAMES) == {"polymarket", "tennismylife", "valuebetennis", "wikipedia"}


@pytest.mark.parametrize(
    ("overrides", "expected_seconds"),
    [
        ({"poll_seconds": 1}, 30),
        ({"wta_url": "http://127.0.0.1:1"}, 30),
        ({"poll_seconds": 1, "wta_url": "http://127.0.0.1:1"}, 1),
        ({"poll_seconds": 45}, 45),
    ],
)
def test_minimum_interval_applies_unless_set_explicitly_on_loopback(overrides, expected_seconds):
    assert create_feed(WTA, Settings(**overrides)).config.interval_seconds == expected_seconds


def test_terms_message_links_docs_and_names_missing_key():
    message = format_terms(SOURCE_REGISTRY["oddsapi"], Settings())
    assert "docs/sources.md#terms" in message
    assert "NETCORD_ODDSAPI_KEY" in message


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "ftp://x", "http://", "http://x/?key=1"])
def test_invalid_source_url_is_rejected(url):
    with pytest.raises(InputError, match="NETCORD_ESPN_URL"):
        load_settings(espn_url=url)


@pytest.mark.parametrize(
    ("source", "expected"), [("livetennisapi", "54b78cc0"), ("oddsapi", "91c43748")]
)
def test_config_digest_equals_that_stored_by_release_0_1_0(source, expected):
    """A different digest would discard the stored quota delay on upgrade."""
    settings = Settings(livetennisapi_key="key-1", oddsapi_key="key-2", oddsapi_regions="eu,uk")
    assert compute_config_digest(create_feed(SOURCE_REGISTRY[source], settings).config) == expected
