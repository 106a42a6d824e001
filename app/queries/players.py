"""Player search and player profiles."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, date, datetime
from operator import itemgetter

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.matches.views import MatchView
from app.queries.fields import RATING_DESCRIPTION, OfficialRank, OfficialRankDate
from app.queries.match_search import MatchFilter
from app.queries.player_lookup import load_current_player, load_player_name
from app.queries.ratings import compute_ranking
from app.queries.reader import Reader
from app.ratings.rating_set import RatingSet
from app.results.reader import (
    load_player_results,
)
from models.domain.results import Outcome, Player, Result
from models.ratings.arrays import NEWCOMER_INDEX
from models.ratings.history import RATING_CATEGORIES
from models.ratings.ranking import get_rank_days
from models.ratings.tour_ratings import TourRatings
from models.tennis.types import OPEN_STATUSES, Level, Surface, Tour

MAX_PROFILE_RESULTS = 20
MAX_UPCOMING_MATCHES = 10


class PlayerView(BaseModel):
    id: str = Field(examples=["atp-jannik-sinner"])
    tour: Tour
    name: str = Field(examples=["Jannik Sinner"])
    country: str | None = Field(examples=["ITA"])
    born: date | None = Field(
        description="For all women and some men, estimated from ages to within about three weeks."
    )
    age: int | None = Field(examples=[25])
    hand: str | None = Field(examples=["R"])
    height_cm: int | None = Field(examples=[191])
    rank: OfficialRank
    rank_date: OfficialRankDate
    matches: int = Field(examples=[480])
    last_played: date | None


class PlayerList(BaseModel):
    players: list[PlayerView]


class RatingView(BaseModel):
    rating: int = Field(description=RATING_DESCRIPTION, examples=[2290])
    deviation: int = Field(description="The standard deviation of `rating`.", examples=[55])
    elo: int = Field(description="The rating of the `elo` model.", examples=[2210])


class RatingSeries(BaseModel):
    rating: list[int] = Field(examples=[[2281, 2290]])
    deviation: list[int] = Field(examples=[[57, 55]])


class RatingHistory(BaseModel):
    """Ratings after each date with results, oldest first.

    Most results files use an event's first day as the date of all its matches.
    """

    dates: list[date]
    overall: RatingSeries
    hard: RatingSeries
    clay: RatingSeries
    grass: RatingSeries


class PastMatch(BaseModel):
    date: date
    tournament: str = Field(examples=["Wimbledon"])
    level: Level
    surface: Surface | None
    round: str = Field(examples=["F"])
    opponent_id: str = Field(examples=["atp-carlos-alcaraz"])
    opponent: str = Field(examples=["Carlos Alcaraz"])
    won: bool
    outcome: Outcome
    score: str = Field(description="From the winner's point of view.", examples=["4-6 6-4 6-4 6-4"])


class PlayerProfile(BaseModel):
    player: PlayerView
    as_of: date = Field(description="The date of the newest result in the tour's ratings.")
    from_snapshot: bool = Field(
        description="True if the ratings are based on the bundled snapshot, whose history is "
        "shorter and has fewer dates."
    )
    position: int | None = Field(description="The position in the overall table.", examples=[1])
    ratings: dict[str, RatingView] = Field(
        description="`overall`, `hard`, `clay` and `grass`; empty if unrated."
    )
    peak_rating: int | None = Field(description="The highest in `history`.", examples=[2310])
    peak_date: date | None
    history: RatingHistory
    results: list[PastMatch] = Field(description="Newest first.")
    upcoming: list[MatchView] = Field(description="Live and scheduled matches.")


def search_players(
    ratings: RatingSet, text: str, tour: Tour | None = None, limit: int = 10
) -> PlayerList:
    """Return the players whose names match `text`, or the top-rated players if it is blank."""
    if text.strip():
        players = ratings.player_index.search_players(text, tour, limit, ratings.aliases)
        player_ids = [player.id for player in players]
    else:
        player_ids = _list_top_player_ids(ratings, tour, limit)
    current_players = filter(None, map(ratings.get_player, player_ids))
    return PlayerList(players=[build_player_view(ratings, player) for player in current_players])


def build_player_view(ratings: RatingSet, player: Player) -> PlayerView:
    tour_ratings = ratings.get_tour_ratings(player.tour)
    rank = tour_ratings.get_official_rank(player.id)
    today, born = datetime.now(UTC).date(), player.born
    current_fields = {
        "age": born
        and today.year - born.year - ((today.month, today.day) < (born.month, born.day)),
        "rank": rank,
        "rank_date": rank
        and date.fromordinal(get_rank_days(tour_ratings.get_active_row(player.id))),
    }
    return PlayerView.model_validate(asdict(player) | current_fields)


def load_player_profile(
    reader: Reader, player_id: str, result_limit: int = MAX_PROFILE_RESULTS
) -> PlayerProfile:
    """Return a player's profile. A merged id returns the profile of the id that replaced it."""
    ratings = reader.ratings
    with reader.ratings_provider.database.read() as connection:
        player = load_current_player(connection, ratings, player_id)
        results = load_player_results(connection, player.id, result_limit)
        past_matches = build_past_matches(connection, ratings, player.id, results)
    # A profile lists real matches even while the dashboard shows the demo fallback.
    upcoming_filter = MatchFilter(
        OPEN_STATUSES,
        player_id=player.id,
        simulated=reader.runtime.is_playback,
        limit=MAX_UPCOMING_MATCHES,
    )
    upcoming_payloads = reader.list_matches(upcoming_filter).payloads

    tour_ratings = ratings.get_tour_ratings(player.tour)
    player_index = tour_ratings.state.player_indexes.get(player.id, NEWCOMER_INDEX)
    ranking = compute_ranking(tour_ratings)
    ranking_indexes = np.flatnonzero(ranking["player"] == player_index).tolist()
    history = build_rating_history(ratings, player)
    peaks = zip(history.overall.rating, history.dates, strict=True)
    peak_rating, peak_date = max(peaks, key=itemgetter(0), default=(None, None))
    return PlayerProfile(
        player=build_player_view(ratings, player),
        as_of=tour_ratings.state.as_of,
        from_snapshot=tour_ratings.is_from_snapshot,
        position=ranking_indexes[0] + 1 if ranking_indexes else None,
        ratings=_build_rating_views(tour_ratings, player_index),
        peak_rating=peak_rating,
        peak_date=peak_date,
        history=history,
        results=past_matches,
        upcoming=list(map(MatchView.model_validate_json, upcoming_payloads)),
    )


def build_rating_history(ratings: RatingSet, player: Player) -> RatingHistory:
    tour_ratings = ratings.get_tour_ratings(player.tour)
    player_index = tour_ratings.state.player_indexes.get(player.id, NEWCOMER_INDEX)
    rows = tour_ratings.get_player_history(player_index)
    sorted_rows = rows.take(np.argsort(rows["day"], kind="stable"))
    series_by_category = {
        category: RatingSeries(
            rating=sorted_rows["rating"][:, index].tolist(),
            deviation=sorted_rows["deviation"][:, index].tolist(),
        )
        for index, category in enumerate(RATING_CATEGORIES)
    }
    dates = list(map(date.fromordinal, sorted_rows["day"].tolist()))
    return RatingHistory(dates=dates, **series_by_category)


def _build_rating_views(ratings: TourRatings, player_index: int) -> dict[str, RatingView]:
    last_rows = ratings.get_player_history(player_index)[-1:].copy()
    today = datetime.now(UTC).date()
    for row_index in np.flatnonzero(ratings.get_active_rows()["player"] == player_index):
        last_rows["rating"] = [
            round(ratings.get_current_ratings(index, today)[row_index])
            for index in range(len(RATING_CATEGORIES))
        ]
    return {
        category: RatingView(**{name: row[name][index] for name in RatingView.model_fields})
        for row in last_rows
        for index, category in enumerate(RATING_CATEGORIES)
    }


def _list_top_player_ids(ratings: RatingSet, tour: Tour | None, limit: int) -> list[str]:
    """Return the ids of the top-rated players. If `tour` is None, the tours are interleaved."""
    ranked_ids: list[tuple[int, str]] = []
    for tour_ratings in map(ratings.get_tour_ratings, [tour] if tour else Tour):
        indexes = compute_ranking(tour_ratings)["player"][:limit].tolist()
        ranked_ids += enumerate(tour_ratings.player_list[index - 1].id for index in indexes)
    return [player_id for _, player_id in sorted(ranked_ids)[:limit]]


def build_past_matches(
    connection: Connection, ratings: RatingSet, player_id: str, results: Iterable[Result]
) -> list[PastMatch]:
    """Convert `results` to the point of view of `player_id`."""
    past_matches = []
    for result in results:
        is_winner = result.winner_id == player_id
        opponent_id = result.loser_id if is_winner else result.winner_id
        past_matches.append(
            PastMatch(
                **result._asdict(),
                opponent_id=opponent_id,
                opponent=load_player_name(connection, ratings, opponent_id),
                won=is_winner,
            )
        )
    return past_matches
