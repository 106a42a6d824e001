"""Polls and parses Flashscore's HTML board, which has games and server but no points or dates."""

import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from bs4.element import NavigableString, PageElement

from models.domain.observation import Competitor, Observation
from models.errors import quote_value
from models.tennis.notation import Scoreline
from models.tennis.score_tokens import tokenize_score
from models.tennis.types import Pair, Status
from scrapers.errors import ParseError
from scrapers.feed import Feed, PollResult, ResponseParsers
from scrapers.parsing.records import (
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_text,
    require_pair,
)
from scrapers.parsing.scores import get_flagged_side, parse_sets
from scrapers.providers.flashscore import FLASHSCORE_HTML
from scrapers.providers.flashscore.parsers import parse_heading

YESTERDAY_REFRESH_INTERVALS = 60
MAX_TAGS = 10_000

_SERVE_MARKER = "\N{TENNIS RACQUET AND BALL}"
_PLAYER_SEPARATOR = re.compile(rf"(?<=[ {_SERVE_MARKER}])-(?=[ {_SERVE_MARKER}])")
_MATCH_LINK = re.compile(r"/match/([\w-]{1,40})", re.ASCII)
_SCORE_SPAN = re.compile(r"\d(?:[^()]*\(\d[^()]*\))*(?:[^()]*\d)?", re.ASCII)
_NAME_AND_COUNTRY = re.compile(r"(.+?)(?: \((\w{3})\))?")
_STATUS_BY_KEYWORD = {
    "interrupted": Status.SUSPENDED,
    "suspended": Status.SUSPENDED,
    "to finish": Status.SUSPENDED,
    "postponed": Status.SCHEDULED,
    "delayed": Status.SCHEDULED,
    "cancel": Status.CANCELLED,
    "abandoned": Status.CANCELLED,
    "walkover": Status.WALKOVER,
    "retired": Status.RETIRED,
    "awarded": Status.RETIRED,
}
_STATUS_BY_CSS_CLASS = {"sched": Status.SCHEDULED, "live": Status.LIVE, "fin": Status.FINISHED}


@dataclass(slots=True)
class _HtmlRow:
    """The sibling nodes between two line breaks."""

    heading: str
    stage: str = ""
    names: str = ""
    link: Tag | None = None
    texts_after_link: list[str] = field(default_factory=list)

    def add_node(self, node: PageElement) -> None:
        if isinstance(node, Tag) and node.name == "a" and _MATCH_LINK.search(str(node.get("href"))):
            self.link = self.link or node
        elif self.link:
            self.texts_after_link.append(node.get_text())
        elif isinstance(node, Tag) and "tennis-serve" in node.get_attribute_list("class"):
            self.names += _SERVE_MARKER
        elif isinstance(node, Tag) and node.name == "span":
            self.stage += node.get_text(" ")
        elif isinstance(node, Tag) or type(node) is NavigableString:
            self.names += node.get_text()


class _StrictSoup(BeautifulSoup):
    def handle_data(self, data: str) -> None:
        # Unterminated markup arrives as text, and each piece costs a scan of the whole page.
        is_in_script = self.currentTag is not None and self.currentTag.name in ("script", "style")
        if data.startswith("<") and len(data) > 1 and not is_in_script:
            raise ParseError("page has an unterminated tag")
        super().handle_data(data)


def parse_board(body: bytes) -> ParseResult[Observation]:
    parsed = ParseResult[Observation]()
    for row in _split_rows(_find_board(body)):
        if row.link or " - " in row.names:
            with parsed.capture_errors(f"row {quote_value(row.names.strip())}"):
                parsed.items.append(_parse_match(row))
    return parsed


def _find_board(body: bytes) -> Tag:
    if body.count(b"<") + body.count(b"&") > 2 * MAX_TAGS:
        raise ParseError(f"page has more than {MAX_TAGS} tags and entities")
    board = None
    if b"score-data" in body:
        try:
            board = _StrictSoup(body.decode(errors="replace"), "html.parser").find(id="score-data")
        except ParserRejectedMarkup, ValueError:
            raise ParseError("page is not valid HTML") from None
    if board is None:
        raise ParseError("page has no scoreboard element (#score-data)")
    return board


def _split_rows(board: Tag) -> list[_HtmlRow]:
    rows = [_HtmlRow("")]
    for node in board.children:
        if isinstance(node, Tag) and node.name == "h4":
            # Exclude the link to the draw beside the heading, unless the heading is itself a link.
            own_text = "".join(text for text in node.children if isinstance(text, NavigableString))
            rows.append(_HtmlRow(own_text if ":" in own_text else node.get_text()))
        elif isinstance(node, Tag) and node.name == "br":
            rows.append(_HtmlRow(rows[-1].heading))
        else:
            rows[-1].add_node(node)
    return rows


def _parse_match(row: _HtmlRow) -> Observation:
    tour, tournament_info = parse_heading(parse_text(row.heading, "heading"))
    if row.link is None:
        raise ParseError("match link is missing")
    names = parse_text(row.names, "player names")
    if "/" in names:
        raise SkippedRecordError(SkipReason.DOUBLES)
    home, away = require_pair(_PLAYER_SEPARATOR.split(names), "players")
    score_text = parse_text("".join(row.texts_after_link), "score")
    sets = _parse_set_scores(score_text)
    status = _parse_status(row.link, f"{row.stage} {row.link.get_text()} {score_text}".lower())
    server = get_flagged_side(_SERVE_MARKER in home, _SERVE_MARKER in away)
    return Observation(
        source=FLASHSCORE_HTML.name,
        source_id=_MATCH_LINK.findall(str(row.link["href"]))[0],
        tour=tour,
        players=(_parse_player(home), _parse_player(away)),
        tournament_info=tournament_info,
        status=status,
        scoreline=Scoreline(sets) if sets and status is not Status.SCHEDULED else None,
        server=server if status is Status.LIVE else None,
    )


def _parse_set_scores(text: str) -> tuple[Pair, ...]:
    """Parse `(6(5)-7,6-6)`. The text around the score may name the match's status."""
    span = _SCORE_SPAN.search(text)
    tokens, _, unreadable_text = tokenize_score(span[0] if span else "")
    if unreadable_text:
        raise ParseError(f"score must be like '(6-4,1-2)', got {quote_value(text)}")
    return parse_sets(token.counts for token in tokens if token.counts and token.bracket != "(")


def _parse_status(link: Tag, row_text: str) -> Status:
    for keyword, status in _STATUS_BY_KEYWORD.items():
        if keyword in row_text:
            return status
    for css_class in link.get_attribute_list("class"):
        if css_class in _STATUS_BY_CSS_CLASS:
            return _STATUS_BY_CSS_CLASS[css_class]
    raise ParseError("match status is missing")


def _parse_player(text: str) -> Competitor:
    groups = _NAME_AND_COUNTRY.fullmatch(" ".join(text.replace(_SERVE_MARKER, " ").split()))
    if groups is None:
        raise ParseError("player name is missing")
    country = (groups[2] or "").upper()
    return Competitor(groups[1], country=None if country in ("", "WRL") else country)


class FlashscoreHtmlFeed(Feed):
    text_parsers: ClassVar[ResponseParsers] = {"score-data": parse_board}

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        with self.collect_result() as result:
            matches = result.add_parse_result(await self.fetch_and_parse(parse_board, "/"))
            missing_ids = self.started_match_ids - {match.source_id for match in matches}
            try:
                if missing_ids or self.schedule.is_due("yesterday", now):
                    self.schedule.schedule_refresh("yesterday", now, YESTERDAY_REFRESH_INTERVALS)
                    with result.capture_errors("yesterday's board"):
                        matches[:0] = await self._fetch_overnight_matches(missing_ids)
            finally:
                result.observations += self.filter_by_level(matches, result)
            self.started_match_ids = {
                match.source_id for match in result.observations if match.status.is_in_play
            }
        yield result

    async def _fetch_overnight_matches(self, missing_ids: set[str]) -> list[Observation]:
        parsed = await self.fetch_and_parse(parse_board, "/", {"d": "-1"})
        # Rows have no date, so yesterday's other results would be mistaken for today's.
        return [
            match
            for match in parsed.items
            if match.source_id in missing_ids or match.status.is_in_play
        ]
