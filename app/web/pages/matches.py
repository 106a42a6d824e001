"""The card, and the archive of finished matches."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.matches.events import MATCHES_TOPIC
from app.queries.card import CardRequest, load_card
from app.queries.match_search import ENDED_STATUSES, MatchFilter, MatchSort
from app.web.dependencies import MAX_OFFSET, DashboardReaderDep
from app.web.pages.forms import QueryForm, SearchText, parse_date
from app.web.pages.rendering import render_page
from app.web.pages.rows import get_match_rows, render_latest
from models.errors import InputError
from models.names.search import split_match_query
from models.tennis.types import (
    Level,
    Tour,
)

router = APIRouter()

CARD_REFRESH_SECONDS = 60  # The next day's matches enter at midnight, without an event.
ARCHIVE_PAGE_SIZE = 50


class CardForm(QueryForm, CardRequest):
    pass


class ArchiveForm(QueryForm):
    player: SearchText = ""
    player_id: SearchText = ""
    event: SearchText = ""
    tour: Tour | None = None
    level: Level | None = None
    first_day: str = ""
    last_day: str = ""
    sort: MatchSort = MatchSort.DATE
    offset: int = Field(0, ge=0, le=MAX_OFFSET)

    def build_filter(self) -> MatchFilter:
        return MatchFilter(
            ENDED_STATUSES,
            tour=self.tour,
            level=self.level,
            player=" ".join(split_match_query(self.player)),
            player_id=self.player_id or None,
            event=self.event,
            since=parse_date(self.first_day, "first_day"),
            until=parse_date(self.last_day, "last_day"),
            limit=ARCHIVE_PAGE_SIZE,
            offset=self.offset,
            sort=self.sort,
        )


@router.get("/card")
def get_card_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[CardForm, Query()]
) -> Response:
    return render_page(
        request,
        "card.html",
        topics=[MATCHES_TOPIC],
        refresh_seconds=CARD_REFRESH_SECONDS,
        form=form,
        rows=load_card(reader, form).matches,
        render_latest=render_latest,
        # The API lists real matches during the demo fallback, unless it is asked otherwise.
        export_query=form.build_query(simulated=reader.resolve_simulated(form.simulated) or None),
    )


@router.get("/archive")
def get_archive_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[ArchiveForm, Query()]
) -> Response:
    page = input_error = None
    try:
        page = reader.list_matches(form.build_filter())
    except InputError as error:
        input_error = InputError(str(error), "first_day" if error.field == "since" else error.field)
    return render_page(
        request,
        "archive.html",
        form=form,
        error=input_error,
        rows=get_match_rows(page.payloads if page else (), reader.settings.root_path),
        selected_player=reader.ratings.get_player(form.player_id),
        page_size=ARCHIVE_PAGE_SIZE,
        page=page,
    )
