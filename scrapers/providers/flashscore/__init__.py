"""Flashscore, for every tour: a feed with points and point history, and an HTML board of games."""

from pydantic import Field

from scrapers.providers import SourceSpec

_TERMS = "personal use only, and automated requests require Livesport's consent"

FLASHSCORE = SourceSpec(
    name="flashscore",
    title="Flashscore",
    data_types=("scores",),
    terms=_TERMS,
    default_url="https://global.flashscore.ninja/2/x/feed",
    feed_path=f"{__name__}.feed:FlashscoreFeed",
    has_points=True,
    score_delay="up to 30 s late, plus its own delay",
    options={
        "sign": (
            str,
            Field(
                "SW9D1eZo",
                pattern="^[!-~]+$",
                description="Value of the `x-fsign` header. If the feed responds with 401, "
                "the site's pages contain the current value as `feed_sign`.",
            ),
        )
    },
    min_poll_interval_seconds=10,
)
FLASHSCORE_HTML = SourceSpec(
    name="flashscore-html",
    title="Flashscore's HTML board",
    data_types=("scores",),
    terms=_TERMS,
    default_url="https://www.flashscore.mobi/tennis",
    feed_path=f"{__name__}.html:FlashscoreHtmlFeed",
    score_delay="up to 20 s late, plus its own delay",
    min_poll_interval_seconds=20,
    max_response_bytes=1_000_000,
)
SOURCES = (FLASHSCORE, FLASHSCORE_HTML)
