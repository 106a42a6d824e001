"""The board of live, upcoming and recently finished matches."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.matches.broadcaster import EventBroadcaster
from app.matches.events import MATCHES_TOPIC
from app.queries.match_search import ENDED_STATUSES, MAX_PAGE_SIZE, MatchFilter
from app.queries.matches import rank_live_matches
from app.queries.players import search_players
from app.queries.reader import Reader
from app.queries.status import load_source_coverage
from app.ratings.rating_set import RatingSet
from app.web.dependencies import DashboardReaderDep, ServiceDep
from app.web.pages.formatting import LEVEL_NAMES
from app.web.pages.forms import QueryForm, SearchText
from app.web.pages.rendering import Context, render_page
from app.web.pages.rows import MatchRow, get_match_row, get_match_rows, render_latest
from models.names.search import split_match_query
from models.names.spelling import tokenize_name
from models.tennis.types import IN_PLAY_STATUSES, CaseInsensitiveEnum, Level, Status, Tour

router = APIRouter()

FEATURED_MATCH_COUNT = 3
MAX_FINISHED_ON_BOARD = 30
BOARD_REFRESH_SECONDS = 15  # The coverage of the sources changes without an event.

_STATUSES_AND_LIMITS = (
    (IN_PLAY_STATUSES, MAX_PAGE_SIZE),
    ((Status.SCHEDULED,), MAX_PAGE_SIZE),
    (ENDED_STATUSES, MAX_FINISHED_ON_BOARD),
)
_SORT_INDEX_BY_LEVEL = {level: index for index, level in enumerate(LEVEL_NAMES)}
# The fields that the board's queries filter and sort by.
_get_query_fields = attrgetter("status", "starts_at", "tour", "level", "simulated")


class BoardOrder(CaseInsensitiveEnum):
    EVENT = "event"
    WATCH = "watch"


class BoardForm(QueryForm):
    tour: Tour | None = None
    level: Level | None = None
    q: SearchText = ""
    order: BoardOrder = BoardOrder.EVENT


class _Board:
    """The rows of one board. They are queried once, and then replaced from the published events."""

    def __init__(self, reader: Reader, broadcaster: EventBroadcaster, form: BoardForm) -> None:
        self._reader, self._broadcaster, self._form = reader, broadcaster, form
        pages = reader.list_match_pages(
            MatchFilter(statuses, tour=form.tour, level=form.level, limit=limit)
            for statuses, limit in _STATUSES_AND_LIMITS
        )
        self._cursor = pages[0].cursor
        self._sections = [
            {row.match.id: row for row in get_match_rows(page.payloads, reader.settings.root_path)}
            for page in pages
        ]
        self.truncated_sections = [
            name
            for name, page in zip(("live", "upcoming"), pages, strict=False)
            if page.next_offset
        ]

    def update_context(self) -> Context | None:
        """Apply the new events. Return None if one of them may add, remove or move a row."""
        events = self._broadcaster.get_cached_events(self._cursor)
        if events is None:
            return None
        self._cursor += len(events)
        payload_by_id = {event.match_id: event.payload for event in events if event.match_id}
        for payload in self._reader.apply_stale_policy(payload_by_id.values()):
            row = get_match_row(payload, self._reader.settings.root_path)
            match = row.match
            rows = next((rows for rows in self._sections if match.id in rows), None)
            if not rows or _get_query_fields(rows[match.id].match) != _get_query_fields(match):
                return None
            rows[match.id] = row
        return self.build_context()

    def build_context(self) -> Context:
        sections = [list(rows.values()) for rows in self._sections]
        for search_text in split_match_query(self._form.q):
            sections = _filter_sections(sections, search_text, self._reader.ratings)
        live_rows, upcoming_rows, finished_rows = sections
        ranked_matches = rank_live_matches(row.match for row in live_rows)
        featured_matches = []
        if self._form.order is BoardOrder.WATCH:
            rank_by_id = {match.id: rank for rank, match in enumerate(ranked_matches)}
            live_rows.sort(key=lambda row: rank_by_id.get(row.match.id, len(rank_by_id)))
        elif len(live_rows) > FEATURED_MATCH_COUNT:
            featured_matches = ranked_matches[:FEATURED_MATCH_COUNT]
        return {
            "featured_matches": featured_matches,
            "sections": {"live": live_rows, "upcoming": upcoming_rows, "finished": finished_rows},
        }


@router.get("/")
def get_board_page(
    request: Request,
    reader: DashboardReaderDep,
    service: ServiceDep,
    form: Annotated[BoardForm, Query()],
) -> Response:
    board = _Board(reader, service.broadcaster, form)
    return render_page(
        request,
        "board.html",
        topics=[MATCHES_TOPIC],
        refresh_seconds=BOARD_REFRESH_SECONDS,
        update_context=board.update_context,
        form=form,
        truncated_sections=board.truncated_sections,
        max_section_size=MAX_PAGE_SIZE,
        group_by_event=_group_by_event,
        render_latest=render_latest,
        coverage=load_source_coverage(reader),
        **board.build_context(),
    )


def _filter_sections(
    sections: list[list[MatchRow]], text: str, ratings: RatingSet
) -> list[list[MatchRow]]:
    """Keep the rows whose tournament or player names contain every token of `text`.

    If no row does, keep the rows of the players whom `text` denotes as an alias or a misspelling.
    """
    tokens = tokenize_name(text)
    filtered = [
        [row for row in rows if all(token in row.search_text for token in tokens)]
        for rows in sections
    ]
    if any(filtered):
        return filtered
    player_ids = {player.id for player in search_players(ratings, text, limit=1).players}
    return [
        [row for row in rows if any(player.id in player_ids for player in row.match.players)]
        for rows in sections
    ]


def _group_by_event(rows: Iterable[MatchRow]) -> list[list[MatchRow]]:
    """Group `rows` by tournament and tour, ordered by level and then by name."""
    rows_by_event = defaultdict(list)
    for row in rows:
        match = row.match
        rows_by_event[_SORT_INDEX_BY_LEVEL[match.level], match.tournament, match.tour].append(row)
    return [rows_by_event[event] for event in sorted(rows_by_event)]
