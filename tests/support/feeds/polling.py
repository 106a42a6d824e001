"""Configure Netcord to poll fake sources."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime

from app.settings import Settings
from app.sources.check import poll_once
from app.sources.config import create_feed
from scrapers.registry import SOURCE_REGISTRY
from tests.support.feeds.server import FeedServer

API_KEY = "s3cret/key+for-tests"


def build_source_settings(*servers, poll_seconds=0.05, **overrides):
    """Return fields of Settings that enable only the sources of `servers`."""
    source_names = ",".join(server.source for server in servers)
    settings = {"sources": source_names, "poll_seconds": poll_seconds}
    for server in servers:
        spec = SOURCE_REGISTRY[server.source]
        settings[spec.get_setting_name("url")] = server.url
        if server.sockets:
            settings[spec.get_setting_name("clob_url")] = server.url
            settings[spec.get_setting_name("sports_url")] = server.sockets.sports_url
            settings[spec.get_setting_name("stream_url")] = server.sockets.stream_url
        if spec.requires_key:
            settings[spec.get_setting_name("key")] = API_KEY
    return settings | overrides


def build_source_environment(*servers, **overrides):
    """Return the result of `build_source_settings` as environment variables."""
    settings = build_source_settings(*servers, **overrides)
    return {f"NETCORD_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def open_polled_feed(server, poll_seconds=1e-6, **overrides):
    """Yield a function that polls `server` once and returns the PollResult, with no SourceRunner.

    With the default `poll_seconds`, every poll also reloads the source's lists.
    """
    settings = Settings(**build_source_settings(server, poll_seconds=poll_seconds, **overrides))
    feed = create_feed(SOURCE_REGISTRY[server.source], settings)
    with asyncio.Runner() as runner:

        def poll(now=None):
            return runner.run(poll_once(feed, now or datetime.now(UTC)))

        poll.feed, poll.runner = feed, runner
        try:
            yield poll
        finally:
            runner.run(feed.client.__aexit__())


@contextmanager
def open_source(source, *matches, **settings):
    """Yield a FeedServer that serves `matches`, and the function of `open_polled_feed` for it."""
    with FeedServer(source, *matches) as server, open_polled_feed(server, **settings) as poll:
        yield server, poll
