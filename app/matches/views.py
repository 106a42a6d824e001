"""The JSON of a match, shared by the API, the event stream and the pages."""

from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from app.matches.market_state import NoFlagReason
from app.matches.match import IdentityStatus, Match
from app.matches.serialization import encode_json
from app.matches.venue_views import (
    EXPLANATION_BY_REASON,
    MarketView,
    VenueView,
    ViewFields,
    build_market_fields,
)
from models.domain.formatting import ADVANCE_PROBABILITY_DESCRIPTION, RATINGS_OUTDATED_DESCRIPTION
from models.tennis.formats import MatchFormat
from models.tennis.notation import build_scoreline, format_score
from models.tennis.scoring import Pressure, Score, compute_pressure, is_in_tiebreak
from models.tennis.types import Level, ModelName, Origin, Side, Status, Surface, Tour


class MatchPlayerView(BaseModel, frozen=True):
    id: str | None = Field(description="Null unless rated.", examples=["atp-jannik-sinner"])
    name: str = Field(examples=["Jannik Sinner"])
    identity: IdentityStatus = Field(
        description="A newcomer has no rating; an uncertain name matches several players. "
        "Both are priced with a newcomer's prior."
    )
    rated: bool
    country: str | None = Field(examples=["ITA"])
    rank: int | None = Field(description="The latest known official ranking.", examples=[2])
    last_played: date | None = Field(None, description="The last match in the ratings.")


class ScoreboardView(BaseModel, frozen=True):
    sets: tuple[tuple[int, int], ...] = Field(
        description="The games of each started set, with the current set last.",
        examples=[[[6, 4], [3, 2]]],
    )
    points: tuple[str, str] | None = Field(description="Null if unknown.", examples=[["30", "15"]])
    tiebreak: bool
    pressure: tuple[Pressure, Pressure] = Field(
        description="What each player would gain by winning the next point."
    )


class MatchView(BaseModel):
    id: str = Field(examples=["5f1c0a9be274"])
    tour: Tour
    tournament: str = Field(examples=["Roland Garros"])
    level: Level
    round: str | None = Field(examples=["SF"])
    qualifying: bool
    surface: Surface
    indoor: bool
    format: str = Field(description="An ITF TODS code.", examples=["SET5-S:6/TB7-F:6/TB10"])
    format_name: str = Field(examples=["Best of 5, final tiebreak to 10"])
    assumed: list[str] = Field(
        description="Which of level, surface, indoor and format are defaults rather than known.",
        examples=[[]],
    )
    starts_at: datetime
    has_start_time: bool = Field(
        True, description="If false, only the day is known, and `starts_at` is 00:00 UTC on it."
    )
    players: tuple[MatchPlayerView, MatchPlayerView]
    status: Status
    score: str = Field(description="With player 1 first.", examples=["6-4 3-2 30-15"])
    scoreboard: ScoreboardView
    server: Side | None = Field(description="The server of the next point.")
    winner: Side | None
    model: ModelName
    model_version: str
    ratings_as_of: date
    ratings_outdated: bool = Field(False, description=RATINGS_OUTDATED_DESCRIPTION)
    probability: float = Field(description="Player 1's win probability.", examples=[0.71])
    advance_probability: float | None = Field(None, description=ADVANCE_PROBABILITY_DESCRIPTION)
    low: float = Field(description="The lower bound of the uncertainty range.", examples=[0.58])
    high: float = Field(description="The upper bound of the uncertainty range.", examples=[0.83])
    opening: float | None = Field(
        description="The probability before the first point.", examples=[0.52]
    )
    importance: float = Field(description="How much the next point can change the probability.")
    sparkline: list[float] = Field(description="An evenly spaced sample of past probabilities.")
    market: MarketView | None
    venues: list[VenueView] = Field([], description="Every venue. Empty once the match is over.")
    history_id: int = Field(description="The id of the latest history row.", examples=[97])
    revision: int = Field(description="Increases with every change of the match.", examples=[5120])
    updated_at: datetime
    scored_at: datetime = Field(description="The time of the last score change.")
    stale: bool = Field(description="The score may be out of date.")
    simulated: bool = Field(description="A simulation or a replay, not a real match in progress.")
    origin: Origin
    source: str = Field(description="The primary source of the score.", examples=["kalshi"])
    sources: list[str] = Field(examples=[["kalshi", "espn"]])

    @model_validator(mode="after")
    def _drop_unplayed_set(self) -> Self:
        """Remove the 0-0 set that an older payload has if its match ended between sets."""
        sets = self.scoreboard.sets
        if sets[-1:] == ((0, 0),) and self.status.is_over:
            self.scoreboard = self.scoreboard.model_copy(update={"sets": sets[:-1]})
        return self


def mark_payload_stale(payload: str) -> str:
    """Mark an open match's JSON stale and remove its flag, for use while writes are failing."""
    view = MatchView.model_validate_json(payload)
    if view.status.is_over:
        return payload
    view.stale = True
    for venue in filter(None, (view.market, *view.venues)):
        venue.flagged, venue.stale, venue.reason = False, True, NoFlagReason.STALE_SCORE
    if view.market:
        view.market.explanation = EXPLANATION_BY_REASON[NoFlagReason.STALE_SCORE]
    return view.model_dump_json()


def build_scoreboard_fields(
    score: Score, server: Side | None, match_format: MatchFormat, is_in_play: bool
) -> ViewFields:
    """Return the fields of `ScoreboardView`."""
    scoreline = build_scoreline(score, match_format)
    sets = scoreline.sets
    return {
        "sets": sets if is_in_play or sets[-1] != (0, 0) else sets[:-1],
        "points": scoreline.points if is_in_play else None,
        "tiebreak": is_in_play and is_in_tiebreak(score, match_format),
        "pressure": compute_pressure(score, server, match_format) if is_in_play else (None, None),
    }


def serialize_match(match: Match, revision: int) -> str:
    """Return the JSON of a `MatchView`. Building the model itself would take twice as long."""
    state, conditions, price = match.tracker_state, match.conditions, match.price
    match_format = conditions.format
    players = [
        {
            "id": player.id,
            "name": player.name,
            "identity": player.identity,
            "rated": player.identity is IdentityStatus.RATED,
            "country": player.country,
            # Both are today's, so they would be wrong for a replayed match.
            "rank": None if match.origin is Origin.REPLAYED else player.rank,
            "last_played": None if match.origin is Origin.REPLAYED else player.last_played,
        }
        for player in match.players
    ]
    market, venues = build_market_fields(match)
    fields = {
        "id": match.id,
        "tour": match.tour,
        "tournament": conditions.tournament,
        "level": conditions.level,
        "round": conditions.round,
        "qualifying": conditions.qualifying,
        "surface": conditions.surface,
        "indoor": conditions.indoor,
        "format": match_format.code,
        "format_name": match_format.name,
        "assumed": conditions.assumed,
        "starts_at": match.starts_at,
        "has_start_time": match.has_start_time,
        "players": players,
        "status": state.status,
        "score": format_score(state.score, match_format),
        "scoreboard": build_scoreboard_fields(
            state.score, state.server, match_format, state.status.is_in_play
        ),
        "server": state.server,
        "winner": state.winner,
        "model": match.model,
        "model_version": match.prior.version,
        "ratings_as_of": match.ratings_as_of,
        "ratings_outdated": match.has_outdated_ratings,
        "probability": price.probability,
        "advance_probability": match.advance_probability,
        "low": price.low,
        "high": price.high,
        "opening": match.opening_probability,
        "importance": round(match.importance, 4),
        "sparkline": [*match.sparkline, round(price.probability, 2)],
        "market": market,
        "venues": venues,
        "history_id": state.transition_count,
        "revision": revision,
        "updated_at": match.updated_at,
        "scored_at": match.scored_at,
        "stale": match.is_stale,
        "simulated": match.is_simulated,
        "origin": match.origin,
        "source": state.source,
        "sources": match.sources,
    }
    return encode_json(fields)
