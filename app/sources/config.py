"""Combines a declared source with the settings to create its feed."""

from hashlib import sha256
from urllib.parse import urlsplit

from app.settings import Settings
from scrapers.feed import Feed, FeedConfig
from scrapers.http.client import HttpClient, ResponseCallback
from scrapers.providers import SourceSpec

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# On loopback, the request interval is shortened so that this many requests fit in a poll interval.
_LOOPBACK_REQUESTS_PER_POLL = 50


def format_terms(spec: SourceSpec, settings: Settings) -> str:
    """Return the source's terms, and any missing key, to show before its first request."""
    clauses = filter(None, (spec.terms, get_missing_key_message(spec, settings)))
    data_types = " and ".join(spec.data_types)
    return f"Source {spec.name} ({data_types}): {'; '.join(clauses)}. See docs/sources.md#terms"


def get_missing_key_message(spec: SourceSpec, settings: Settings) -> str | None:
    if spec.requires_key and not _get_api_key(spec, settings):
        return f"not polled until NETCORD_{spec.get_setting_name('key').upper()} is set"
    return None


def create_feed(
    spec: SourceSpec, settings: Settings, on_response: ResponseCallback | None = None
) -> Feed:
    """Create the feed of a polled source. Poll it inside `async with feed.client`."""
    url = settings.get_source_url(spec.name)
    poll_interval = max(settings.poll_seconds, spec.min_poll_interval_seconds)
    request_interval = spec.min_request_interval_seconds
    # The limits protect third-party servers, so an explicit setting overrides them on loopback.
    if urlsplit(url).hostname in _LOOPBACK_HOSTS and "poll_seconds" in settings.model_fields_set:
        poll_interval = settings.poll_seconds
        request_interval = min(request_interval, poll_interval / _LOOPBACK_REQUESTS_PER_POLL)
    api_key = _get_api_key(spec, settings)
    client = HttpClient(
        contact_url=settings.contact_url,
        api_key=api_key,
        max_bytes=spec.max_response_bytes,
        min_request_interval_seconds=request_interval,
        on_response=on_response,
    )
    config = FeedConfig(url, poll_interval, settings.itf, api_key, _get_options(spec, settings))
    return spec.load_feed_class()(client, config)


def compute_config_digest(config: FeedConfig) -> str:
    """Return a stored digest that identifies the account to which a required delay applies."""
    return sha256(f"{config.url} {config.key} {config.options}".encode()).hexdigest()[:8]


def _get_api_key(spec: SourceSpec, settings: Settings) -> str:
    key = getattr(settings, spec.get_setting_name("key")) if spec.requires_key else None
    return key.get_secret_value().strip() if key else ""


def _get_options(spec: SourceSpec, settings: Settings) -> dict[str, str]:
    return {
        name: ",".join(value) if isinstance(value, tuple) else str(value)
        for name in spec.options
        if (value := getattr(settings, spec.get_setting_name(name))) is not None
    }
