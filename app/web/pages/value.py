"""The value page: model and market prices, the paper ledger, and the user's own odds."""

from functools import partial
from threading import Lock
from typing import Annotated

from cachetools import LRUCache, cached
from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup
from pydantic import Field

from app.matches.events import MATCHES_TOPIC
from app.matches.views import MatchView
from app.priority import pause_for_writer
from app.queries.ledger import load_ledger
from app.queries.markets import ValueMatch, ValueOrder, compute_flag_stake, list_value_matches
from app.queries.valuation import BetValuation, compute_bet_valuation
from app.settings import Settings
from app.web.dependencies import MAX_OFFSET, DashboardReaderDep
from app.web.pages.forms import QueryForm, parse_percent
from app.web.pages.rendering import get_template_environment, render_page
from app.web.pages.rows import get_match_row
from models.domain.quote import Settlement
from models.errors import InputError, quote_value
from models.markets.book import MAX_COMMISSION
from models.markets.entered_odds import OddsText, parse_entered_odds
from models.markets.settlement import pays_advancing_player
from models.tennis.types import Origin, Tour

router = APIRouter()

PAGE_SIZE = 100
LEDGER_PAGE_SIZE = 15
_ODDS_FIELDS = ("percent", "odds1", "odds2", "lay1", "lay2", "commission")


class ValueForm(QueryForm):
    sort: ValueOrder = ValueOrder.START
    tour: Tour | None = None
    flagged: bool = False
    stakes: bool = False
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    ledger_offset: int = Field(0, ge=0, le=MAX_OFFSET)
    pushed_offset: int = Field(0, ge=0, le=MAX_OFFSET)
    match: str = ""
    """The match whose probability the odds are compared with; if empty, `percent`."""
    percent: str = ""
    odds1: str = ""
    odds2: str = ""
    lay1: str = ""
    lay2: str = ""
    commission: str = ""
    """In percent."""
    calculate: bool = False
    """The odds form was submitted, even if all its fields are empty."""

    @property
    def odds_query(self) -> dict[str, object]:
        return self.model_dump(include={"match", *_ODDS_FIELDS}, exclude_defaults=True)

    @property
    def list_query(self) -> dict[str, object]:
        """The parameters that are not fields of the odds form."""
        exclude = {"calculate", *_ODDS_FIELDS}
        return self.model_dump(mode="json", exclude=exclude, exclude_defaults=True)


@router.get("/value")
def get_value_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[ValueForm, Query()]
) -> Response:
    settings, ledger_origin = reader.settings, reader.default_origin
    value_list = list_value_matches(
        reader,
        **form.model_dump(include={"sort", "tour", "flagged", "stakes", "offset"}),
        limit=PAGE_SIZE,
    )
    selected_match = None
    if form.match:
        selected_match = get_match_row(reader.load_payload(form.match), settings.root_path).match
    valuations, input_error = None, None
    try:
        valuations = _compute_valuations(form, selected_match, settings)
    except InputError as error:
        input_error = error
    load_page = partial(load_ledger, reader.database, limit=LEDGER_PAGE_SIZE)
    return render_page(
        request,
        "value.html",
        topics=[MATCHES_TOPIC],
        form=form,
        value_list=value_list,
        is_storage_stalled=reader.is_storage_stalled,
        rows=[_render_rows(match, form.stakes, settings) for match in value_list.matches],
        ledger=load_page(origin=ledger_origin, offset=form.ledger_offset),
        pushed_ledger=load_page(origin=Origin.PUSHED, offset=form.pushed_offset),
        ledger_page_size=LEDGER_PAGE_SIZE,
        ledger_origin=ledger_origin,
        selected_match=selected_match,
        valuations=valuations,
        error=input_error,
        is_write_enabled=settings.api_token is not None,
        kelly_fraction=settings.kelly_fraction,
        kelly_cap=settings.kelly_cap,
        page_size=PAGE_SIZE,
    )


@cached(
    LRUCache(maxsize=3 * PAGE_SIZE),
    key=lambda match, has_stakes, settings: (match.model_dump_json(), has_stakes, id(settings)),
    lock=Lock(),
)
def _render_rows(match: ValueMatch, has_stakes: bool, settings: Settings) -> Markup:
    """Cached, because the page is rendered for every event and most matches are unchanged."""
    pause_for_writer()
    venues = match.venues or [match.market]
    stakes = (
        [compute_flag_stake(match, venue, settings) for venue in venues] if has_stakes else None
    )
    template = get_template_environment(settings.root_path).get_template("macros/value_rows.html")
    rows: Markup = vars(template.module)["render_rows"](match, venues, stakes)
    return rows


def _compute_valuations(
    form: ValueForm, selected_match: MatchView | None, settings: Settings
) -> list[BetValuation] | None:
    """Return one valuation per player, or None if the odds form was not used."""
    if selected_match and selected_match.status.is_over:
        raise InputError(
            f"match {selected_match.id} is over: its status is {selected_match.status}"
        )
    if not (form.calculate or any(getattr(form, name) for name in _ODDS_FIELDS)):
        return None
    probability = (
        _get_bet_probability(selected_match)
        if selected_match
        else parse_percent(form.percent, "percent")
    )
    odds = parse_entered_odds(
        OddsText(form.odds1, form.lay1, "odds1", "lay1"),
        OddsText(form.odds2, form.lay2, "odds2", "lay2"),
    )
    commission = parse_percent(form.commission or "0", "commission")
    if commission > MAX_COMMISSION:
        raise InputError(
            f"commission must be at most {MAX_COMMISSION:.0%}, got {quote_value(form.commission)}",
            "commission",
        )
    return [
        compute_bet_valuation(probability, odds, settings, commission=commission),
        compute_bet_valuation(
            1 - probability, odds.swap_players(), settings, commission=commission
        ),
    ]


def _get_bet_probability(match: MatchView) -> float:
    """Return player 1's probability under the settlement rule of recorded odds."""
    sets_completed = len(match.scoreboard.sets[:-1])
    if pays_advancing_player(Settlement.VOID_BEFORE_A_SET, sets_completed):
        return match.advance_probability or match.probability
    return match.probability
