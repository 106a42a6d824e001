"""The JSON of tournaments."""

from datetime import date, datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from app.queries.draws import DrawPlayer
from app.queries.fields import NextOffset
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION
from models.tennis.types import Level, ModelName, Pair, Status, Surface, Tour


class TournamentStatus(StrEnum):
    NO_DRAW = "no_draw"
    NOT_FORECAST = "not_forecast"
    SCHEDULED = "scheduled"
    IN_PROGRESS = "in_progress"
    FINISHED = "finished"
    INCOMPLETE = "incomplete"


class TournamentSummary(BaseModel):
    id: str = Field(examples=["atp-wimbledon-2026"])
    name: str = Field(examples=["Wimbledon"])
    tour: Tour
    level: Level
    surface: Surface
    indoor: bool
    starts_on: date
    status: TournamentStatus = Field(
        description="A round robin is `not_forecast`. A draw is `incomplete` if its dates have "
        "passed and no source has named the champion."
    )
    source: str | None = Field(description="Of the draw.", examples=["wikipedia"])
    source_url: str | None = Field(description="A Wikipedia page is CC BY-SA 4.0; credit it.")
    simulated: bool
    favourites: list[DrawPlayer] = Field(description="Only the champion, once there is one.")


class TournamentList(BaseModel):
    tournaments: list[TournamentSummary]
    next_offset: NextOffset


class BracketMatchView(BaseModel):
    """Each pair lists the upper player first."""

    round: str = Field(examples=["QF"])
    number: int = Field(description="From 1 at the top of the round.")
    positions: tuple[int | None, int | None] = Field(description="Null while undecided.")
    winner: int | None = Field(description="A position.")
    walkover: bool = Field(description="Also true for a bye.")
    probability: float | None = Field(description="That the upper player advances.")
    title_if_won: tuple[float | None, float | None] = Field(
        description="Each player's title probability after winning this match; null once decided."
    )
    match_id: str | None = Field(description="Of the match on the board.")
    status: Status | None
    sets: list[Pair] = Field(examples=[[[6, 4], [3, 2]]])


class OpeningView(BaseModel):
    at: datetime
    model: ModelName
    ratings_as_of: date
    rounds: list[str]
    players: list[DrawPlayer]


class TournamentView(TournamentSummary):
    """Without a draw, the lists are empty."""

    format: str = Field(description="An ITF TODS code.", examples=["SET3-S:6/TB7"])
    format_name: str
    assumed: list[str] = Field(description="Which conditions are estimates.", examples=[[]])
    model: ModelName
    ratings_as_of: date
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    stale: bool = Field(description="A score may be out of date, or a match ended with no winner.")
    conflicts: list[str] = Field(
        description="The ids of the event's matches that do not fit the draw, and are ignored.",
        examples=[[]],
    )
    rounds: list[str] = Field(description="`W` is the title.", examples=[["SF", "F", "W"]])
    players: list[DrawPlayer]
    matches: list[BracketMatchView]
    opening: OpeningView | None = Field(
        description="The last forecast stored before the first ball; null if the draw came later."
    )


class OpponentView(BaseModel):
    round: str = Field(examples=["QF"])
    position: int
    id: str | None
    name: str
    probability: float = Field(description="Of being the opponent, if the player gets that far.")
    meeting_probability: float = Field(description="That this match takes place.")
    advance_probability: float = Field(description="The player's, from the two ratings alone.")


class OpponentList(BaseModel):
    opponents: list[OpponentView]


class TitleHistoryRow(BaseModel):
    id: int = Field(description="Shared by the rows of one update.")
    at: datetime
    player_id: str | None
    name: str
    probability: float = Field(description="Of the title, until the player's next row.")


class TitleHistoryPage(BaseModel):
    history: list[TitleHistoryRow]
    next_after: int | None = Field(description="The `after` of the next page; null on the last.")


class TitleStakes(BaseModel):
    """What one match means for the title. Each pair is in the match's player order."""

    tournament_id: str
    now: tuple[float, float]
    if_won: tuple[float | None, float | None]
