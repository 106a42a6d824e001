"""Routes for matches, their histories and pushed scores.

A match is served as the JSON payload that was stored and streamed, without reserialization.
"""

from datetime import UTC, date, datetime
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, ConfigDict, Field

from app.matches.summary import MatchSummaryView
from app.matches.views import MatchView
from app.pipeline.resolving import PUSHED_SOURCE
from app.queries.exports import PRICES_HEADER, load_match_price_rows
from app.queries.fields import (
    BestOf,
    FormatText,
    RequestBody,
    ScoreText,
    ServerNumber,
    VisibleText,
    resolve_format,
)
from app.queries.match_pricing import MatchPricing
from app.queries.match_search import MatchFilter, MatchSort
from app.queries.matches import (
    MatchList,
    PriceHistory,
    RankedMatchList,
    list_ranked_matches,
    load_match_summary,
    load_price_history,
)
from app.queries.rivalry import HeadToHead, load_match_head_to_head
from app.web.dependencies import (
    Limit,
    MatchId,
    Offset,
    ReaderDep,
    RequireToken,
    ServiceDep,
    SimulatedFilter,
)
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response, build_json_response
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.errors import InputError, quote_value
from models.events.rounds import parse_round
from models.tennis.notation import parse_side
from models.tennis.types import Level, Origin, Status, Surface, Tour
from scrapers.files import codes

router = APIRouter(tags=["matches"])

MAX_HISTORY_ID = 2**31
MAX_TEXT_LENGTH = 120
MAX_SEQUENCE = 2**63 - 1
MIN_START_TIME = datetime(1968, 1, 1, tzinfo=UTC)
MAX_START_TIME = datetime(2100, 1, 1, tzinfo=UTC)


_Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH), VisibleText]
_NameFilter = Annotated[str, Query(max_length=80, description="Whole words of the name.")]
_StartDate = Annotated[date | None, Query(description="A start date, in UTC, inclusive.")]
_Pricing = Annotated[MatchPricing, Query()]


class HistoryRequest(MatchPricing):
    after: int = Field(
        0, ge=0, le=MAX_HISTORY_ID, description="Return only rows with a greater id."
    )


class PushedScore(RequestBody):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: _Text = Field(description="The client's id for the match.", examples=["club-final"])
    tour: Tour
    players: list[_Text] = Field(
        min_length=2, max_length=2, examples=[["Jannik Sinner", "Carlos Alcaraz"]]
    )
    tournament: _Text | None = Field(None, examples=["Rome"])
    round: _Text | None = Field(None, description="A code or a name.", examples=["QF"])
    surface: Surface | None = Field(
        None,
        description="If omitted, `surface`, `format`, `indoor` and `level` are inferred from "
        "`tournament`.",
    )
    format: FormatText | None = Field(None, examples=["SET3-S:6/TB7"])
    best_of: BestOf = None
    indoor: bool | None = None
    level: Level | None = None
    starts_at: AwareDatetime | None = Field(None, description="Defaults to the first push's time.")
    status: Status = Status.LIVE
    score: ScoreText | None = Field(None, examples=["6-4 3-2 30-15"])
    server: ServerNumber | None = None
    winner: int | None = Field(None, ge=1, le=2, description="Required if the match ended early.")
    sequence: int | None = Field(
        None,
        ge=0,
        le=MAX_SEQUENCE,
        description="Increases with each score. A push is ignored unless its `sequence` is greater "
        "than the previous one.",
    )


@router.get("/matches", response_model=MatchList, summary="List live, scheduled and past matches")
def get_matches(
    reader: ReaderDep,
    status: Annotated[
        str, Query(max_length=80, description="Comma-separated statuses.", examples=["live"])
    ] = "",
    tour: Tour | None = None,
    level: Level | None = None,
    player: _NameFilter = "",
    player_id: Annotated[str | None, Query(max_length=120, pattern=r"^[\w-]*$")] = None,
    event: _NameFilter = "",
    since: _StartDate = None,
    until: _StartDate = None,
    simulated: SimulatedFilter = None,
    sort: Annotated[
        MatchSort,
        Query(
            description="`excitement` and `comeback` list only ended matches, greatest first, by "
            "the values of their `/story`."
        ),
    ] = MatchSort.DATE,
    limit: Limit = 200,
    offset: Offset = 0,
) -> Response:
    """Live matches are first, then scheduled matches, then ended matches from newest to oldest."""
    match_filter = MatchFilter(
        statuses=_parse_statuses(status),
        tour=tour,
        level=level,
        player=player,
        player_id=player_id,
        event=event,
        since=since,
        until=until,
        simulated=simulated,
        limit=limit,
        offset=offset,
        sort=sort,
    )
    page = reader.list_matches(match_filter)
    matches = orjson.Fragment(f"[{','.join(page.payloads)}]")
    body = {"matches": matches, "cursor": str(page.cursor), "next_offset": page.next_offset}
    if page.unsorted_count:
        body["unsorted_count"] = page.unsorted_count
    return build_json_response(orjson.dumps(body))


@router.get("/matches/{match_id}", response_model=MatchView, summary="Get a match")
def get_match(reader: ReaderDep, match_id: MatchId) -> Response:
    return build_json_response(reader.load_payload(match_id))


@router.delete(
    "/matches/{match_id}",
    summary="Delete a pushed match",
    status_code=204,
    dependencies=[RequireToken],
)
async def delete_match(service: ServiceDep, match_id: MatchId) -> None:
    """Also deletes its prices, quotes and bets. Streams receive a `reset` event."""
    await service.pipeline.delete_pushed_match(match_id)


@router.get(
    "/matches/{match_id}/history",
    response_model=PriceHistory,
    summary="Get every price of a match, oldest first",
)
def get_history(
    reader: ReaderDep,
    match_id: MatchId,
    request: Annotated[HistoryRequest, Query()],
) -> Response:
    history = load_price_history(reader, match_id, request.after, request)
    return build_json_response(orjson.dumps(dict(history), option=orjson.OPT_UTC_Z))


@router.get(
    "/matches/{match_id}/history.csv", summary="Export a price history as CSV", **CSV_ROUTE_OPTIONS
)
def get_history_csv(reader: ReaderDep, match_id: MatchId, pricing: _Pricing) -> Response:
    rows = load_match_price_rows(reader, match_id, pricing)
    return build_csv_response(f"netcord-{match_id}.csv", PRICES_HEADER, rows)


@router.get("/matches/{match_id}/story", summary="Get sets, breaks, turning points and excitement")
def get_story(reader: ReaderDep, match_id: MatchId, pricing: _Pricing) -> MatchSummaryView:
    return load_match_summary(reader, match_id, pricing)


@router.get("/matches/{match_id}/rivalry", summary="Get the head-to-head record and recent form")
def get_rivalry(reader: ReaderDep, match_id: MatchId) -> HeadToHead:
    return load_match_head_to_head(reader.ratings_provider, reader.load_match(match_id))


@router.get("/watch", summary="Rank live matches by interest")
def get_watch_list(reader: ReaderDep, simulated: SimulatedFilter = None) -> RankedMatchList:
    return list_ranked_matches(reader, simulated)


@router.post(
    "/scores", response_model=MatchView, dependencies=[RequireToken], summary="Push a score"
)
async def post_score(service: ServiceDep, reader: ReaderDep, body: PushedScore) -> Response:
    """Returns the match after the commit. It is excluded from the ratings and the track record."""
    observation = _parse_observation(body, reader.pushed_origin)
    return build_json_response(await service.pipeline.submit_pushed_score(observation, body.score))


def _parse_statuses(text: str) -> tuple[Status, ...]:
    try:
        return tuple(map(Status, text.lower().replace(",", " ").split()))
    except ValueError:
        raise InputError(
            f"status must be one or more of {', '.join(Status)}, got {quote_value(text)}", "status"
        ) from None


def _parse_round(text: str) -> tuple[str | None, bool]:
    """Return the round's code, and whether its name denotes qualifying."""
    round_code, is_qualifying = parse_round(text)
    if not is_qualifying:
        round_code = codes.parse_round(text) or None
    if round_code is None and not is_qualifying:
        raise InputError(
            f"round must be such as R32, QF, F, RR, Q1 or 'Semifinal', got {quote_value(text)}",
            "round",
        )
    return round_code, is_qualifying


def _parse_observation(body: PushedScore, origin: Origin) -> Observation:
    """Convert all fields but `score`, which can only be parsed once the format is resolved."""
    name1, name2 = body.players
    if name1.casefold() == name2.casefold():
        raise InputError(f"players must differ, got {quote_value(name1)} twice", "players")
    if body.starts_at and not MIN_START_TIME <= body.starts_at < MAX_START_TIME:
        raise InputError(
            f"starts_at must be between {MIN_START_TIME.year} and {MAX_START_TIME.year}, "
            f"got {body.starts_at.isoformat()}",
            "starts_at",
        )
    match_format = None
    if body.format or body.best_of:
        match_format = resolve_format(body.format, body.best_of)
    round_code, is_qualifying = _parse_round(body.round) if body.round else (None, False)
    return Observation(
        source=PUSHED_SOURCE,
        source_id=body.id,
        tour=body.tour,
        players=(Competitor(name1), Competitor(name2)),
        tournament_info=TournamentInfo(
            body.tournament or "",
            level=body.level,
            surface=body.surface,
            indoor=body.indoor,
            round=round_code,
            qualifying=is_qualifying,
            best_of=match_format.best_of if match_format else None,
            format=match_format if body.format else None,
        ),
        status=body.status,
        starts_at=body.starts_at and body.starts_at.astimezone(UTC),
        server=parse_side(body.server, "server"),
        winner=parse_side(body.winner, "winner"),
        sequence=body.sequence,
        origin=origin,
    )
