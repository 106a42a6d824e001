"""Finds, checks and refreshes the singles page of each event that the application lists."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote, unquote

from models.errors import InputError, quote_value
from models.events.seasons import get_season
from models.tennis.types import Tour
from models.tournament.draw import DrawSheet
from scrapers.errors import ParseError, SourceError
from scrapers.feed import (
    DrawReceiver,
    DrawReport,
    EventListing,
    Feed,
    PollResult,
    ResponseParsers,
    iterate_until_deadline,
)
from scrapers.files.wikitext import BRACKET_MARKER, parse_wikitext
from scrapers.parsing.records import JsonRecord, ParseResult
from scrapers.providers.wikipedia import WIKIPEDIA
from scrapers.providers.wikipedia.titles import build_search_query, list_page_titles

API_PATH = "/w/api.php"
REFRESH_INTERVALS = 10
DISCOVERY_INTERVALS = 30
POLL_BUDGET_SECONDS = 45
MAX_SEARCH_RESULTS = 4
SAMPLE_TITLE = "2024 Wimbledon Championships – Men's singles"

_FORMAT = {"format": "json", "formatversion": "2"}
_MISSING_PAGE_CODES = ("missingtitle", "invalidtitle")


def parse_page(body: bytes) -> DrawSheet | None:
    """Return None if the page does not exist or has no bracket yet. Raise ParseError otherwise."""
    response = JsonRecord.from_body(body)
    if (code := response.get_object("error").get_text("code")) in _MISSING_PAGE_CODES:
        return None
    wikitext = response.get_object("parse").values.get("wikitext")
    if not isinstance(wikitext, str):
        raise ParseError(f"the API reports {quote_value(code)}" if code else "wikitext is missing")
    try:
        return parse_wikitext(wikitext) if BRACKET_MARKER in wikitext else None
    except InputError as error:
        raise ParseError(str(error)) from None


def parse_search_results(body: bytes) -> list[str]:
    results = JsonRecord.from_body(body).get_object("query").get_objects("search")
    return [result.get_text("title") for result in results[:MAX_SEARCH_RESULTS]]


class WikipediaFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {
        "parse": lambda body: ParseResult(
            list(sheet.entries) if (sheet := parse_page(body)) else []
        )
    }

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        with self.collect_result() as result:
            if (receiver := self.draw_receiver) is None:
                # `netcord sources` follows no event, so it reads a page that is known to exist.
                if await self._fetch_page(SAMPLE_TITLE) is None:
                    raise ParseError(f"{SAMPLE_TITLE} has no draw")
                result.has_valid_response = True
            else:
                await self._refresh_due_events(receiver, result, now)
        yield result

    async def _refresh_due_events(
        self, receiver: DrawReceiver, result: PollResult, now: datetime
    ) -> None:
        # A new title on the board changes the listing, which makes it due.
        events = await receiver.list_events()
        due = [event for event in events if self.schedule.is_due(repr(event), now)]
        result.has_valid_response = not events
        for event in iterate_until_deadline(due, POLL_BUDGET_SECONDS):
            await self._refresh_event(receiver, event, result)
            interval_count = REFRESH_INTERVALS if event.draw_url else DISCOVERY_INTERVALS
            self.schedule.schedule_refresh(repr(event), now, interval_count)
            result.has_valid_response = True

    async def _refresh_event(
        self, receiver: DrawReceiver, event: EventListing, result: PollResult
    ) -> None:
        """Submit the first candidate page that is accepted, or report why none was."""
        errors = []
        async for title in self._iterate_titles(event):
            try:
                if (sheet := await self._fetch_page(title)) is None:
                    continue
                if sheet.year not in (None, get_season(event.starts_on), event.starts_on.year):
                    raise InputError(f"the page describes the edition of {sheet.year}")
                url = f"{self.config.url}/wiki/{quote(title.replace(' ', '_'), safe=':')}"
                await receiver.submit_draw(DrawReport(WIKIPEDIA.name, event, sheet.entries, url))
            except (InputError, ParseError) as error:
                # Most search results are other events.
                if event.draw_url or title in list_page_titles(event):
                    errors.append(f"{quote_value(title, 100)}: {error}")
            else:
                return
        if event.draw_url and not errors:
            errors.append(f"the page of {event.info.tournament} no longer has a draw")
        result.errors += errors[:1]

    async def _iterate_titles(self, event: EventListing) -> AsyncIterator[str]:
        if event.draw_url:
            title = unquote(event.draw_url.partition("/wiki/")[2]).replace("_", " ")
            # A published draft moves, and may leave no redirect.
            for candidate in dict.fromkeys((title.removeprefix("Draft:"), title)):
                yield candidate
            return
        guesses = list_page_titles(event)
        for title in guesses:
            yield title
        # Only the board's players can show that a search result is the right event.
        if event.board_titles:
            query = {"action": "query", "list": "search", "srsearch": build_search_query(event)}
            found = await self._fetch_if_present(parse_search_results, query)
            other_tour = "Women's" if event.tour is Tour.ATP else "Men's"
            for title in found or ():
                is_candidate = title.startswith(str(get_season(event.starts_on)))
                if is_candidate and other_tour not in title and title not in guesses:
                    yield title

    async def _fetch_page(self, title: str) -> DrawSheet | None:
        query = {"action": "parse", "prop": "wikitext", "redirects": "1", "page": title}
        return await self._fetch_if_present(parse_page, query)

    async def _fetch_if_present[T](
        self, parse: Callable[[bytes], T], query: dict[str, str]
    ) -> T | None:
        try:
            return await self.fetch_and_parse(parse, API_PATH, {**query, **_FORMAT})
        except SourceError as error:
            if error.status != 404:
                raise
        return None
