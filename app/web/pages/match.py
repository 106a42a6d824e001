"""The page of one match, and its embedded form."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.matches.broadcaster import EventBroadcaster
from app.matches.events import get_match_topic
from app.matches.history import HistoryRow
from app.matches.views import MatchView
from app.queries.market_tables import build_market_tables
from app.queries.matches import MatchDetail, load_match_detail
from app.queries.outlook import MatchOutlookRequest
from app.queries.reader import Reader
from app.queries.tournaments import find_title_stakes
from app.web.dependencies import DashboardReaderDep, ServiceDep
from app.web.pages.charts import build_total_games_figure
from app.web.pages.formatting import get_short_names
from app.web.pages.match_chart import MatchChart
from app.web.pages.match_form import MatchForm, describe_pricing
from app.web.pages.rendering import Context, get_macro, render_page
from app.web.pages.rows import get_match_row, render_latest
from app.web.pages.sharing import CREDIT, build_match_caption
from models.tennis.types import (
    IN_PLAY_STATUSES,
    CaseInsensitiveEnum,
)

router = APIRouter()


class Theme(CaseInsensitiveEnum):
    AUTO = "auto"
    LIGHT = "light"
    DARK = "dark"


class _MatchPage:
    """The state that a live match page keeps between two points."""

    def __init__(
        self, reader: Reader, broadcaster: EventBroadcaster, match_id: str, form: MatchForm
    ) -> None:
        self._reader, self._broadcaster = reader, broadcaster
        self._match_id, self._form = match_id, form
        self._history: list[HistoryRow] = []
        self._revision = 0
        self._shows_published_price = False

    def render_preview(self) -> str | None:
        """Render the score and the price of the latest event, which need no query and no model."""
        event = self._broadcaster.latest_event_by_match.get(self._match_id)
        if not (self._shows_published_price and event and event.id > self._revision):
            return None
        root_path = self._reader.settings.root_path
        match = get_match_row(event.payload, root_path).match
        if match.stale or not match.status.is_in_play:
            return None
        render_live_score = get_macro(root_path, "macros/scoreboard.html", "render_live_score")
        return str(render_live_score(match, match.probability))

    def build_context(self) -> Context:
        reader, form = self._reader, self._form
        detail = load_match_detail(reader, self._match_id, form, self._history)
        match = get_match_row(detail.payload, reader.settings.root_path).match
        outlook = None if match.status.is_over else detail.outlook.outlook
        chart, caption = _build_chart(match, detail), build_match_caption(match, detail.summary)
        names = get_short_names(*(player.name for player in match.players))
        view = describe_pricing(form, match, detail.outlook, names[0])
        self._revision = match.revision
        self._shows_published_price = bool(
            outlook
            and detail.outlook.published
            and math.isclose(outlook.probability, match.probability)
        )
        return {
            "match": match,
            "form": form,
            "pricing": detail.outlook,
            "pricing_error": detail.pricing_error,
            "view": view,
            "market_tables": outlook and build_market_tables(outlook, form.markets, names),
            "summary": detail.summary,
            "is_pruned": not detail.history,
            "outlook": outlook,
            "serve_outlook": detail.outlook.outlook if outlook or chart else None,
            "title_stakes": find_title_stakes(reader, match),
            "head_to_head": detail.head_to_head,
            "side_markets": detail.side_markets,
            "venue_lines": chart and chart.venue_lines,
            "match_figure": chart and chart.build_figure(),
            "total_games_figure": outlook and build_total_games_figure(outlook.total_games),
            "caption": caption,
            "image_labels": caption.build_image_labels(match, view.description),
            "settings": reader.settings,
        }


@router.get("/matches/{match_id}")
def get_match_page(
    request: Request,
    reader: DashboardReaderDep,
    service: ServiceDep,
    match_id: str,
    form: Annotated[MatchForm, Query()],
) -> Response:
    page = _MatchPage(reader, service.broadcaster, match_id, form)
    context = page.build_context()
    return render_page(
        request,
        "match.html",
        topics=[get_match_topic(match_id)],
        # The history of a match that is over can be pruned without an event.
        update_context=None if context["match"].status.is_over else page.build_context,
        render_preview=page.render_preview,
        render_latest=render_latest,
        **context,
    )


@router.get("/matches/{match_id}/embed")
def get_embed_page(
    request: Request, reader: DashboardReaderDep, match_id: str, theme: Theme = Theme.AUTO
) -> Response:
    detail = load_match_detail(reader, match_id, MatchOutlookRequest(), [])
    match = get_match_row(detail.payload, reader.settings.root_path).match
    return render_page(
        request,
        "embed.html",
        topics=[get_match_topic(match.id)],
        match=match,
        theme=theme,
        chart=_build_chart(match, detail),
        is_pruned=not detail.history,
        caption=build_match_caption(match, detail.summary),
        credit=CREDIT,
    )


def _build_chart(match: MatchView, detail: MatchDetail) -> MatchChart | None:
    """Return None if no play was observed."""
    if any(row["status"] in IN_PLAY_STATUSES for row in detail.history):
        return MatchChart(match, detail.history, detail.summary, detail.quotes)
    return None
