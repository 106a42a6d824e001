"""Rating tables, current or as of an earlier date, and the age of the ratings."""

from datetime import UTC, date, datetime

import numpy as np
from pydantic import BaseModel, Field

from app.queries.fields import RATING_DESCRIPTION, NextOffset, OfficialRank, OfficialRankDate
from app.queries.reader import Reader
from app.ratings.rating_set import RatingSet
from app.results.updates import UpdateStatus, load_update_status
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION
from models.errors import InputError
from models.ratings.freshness import count_tour_days
from models.ratings.history import RATING_CATEGORIES
from models.ratings.ranking import MIN_RANKING_MATCHES, get_rank_days
from models.ratings.tour_ratings import TourRatings
from models.solver.numerics import Records
from models.tennis.types import ModelName, Surface, Tour

ABSENCE_TOUR_DAYS = 60
_FROM_SNAPSHOT_DESCRIPTION = "True if the ratings are based on the bundled snapshot."


class RatingRow(BaseModel):
    position: int = Field(examples=[1])
    id: str = Field(examples=["atp-jannik-sinner"])
    name: str = Field(examples=["Jannik Sinner"])
    country: str | None = Field(examples=["ITA"])
    rating: int = Field(description=RATING_DESCRIPTION, examples=[2290])
    deviation: int | None = Field(
        description="The standard deviation of `rating`; null for `elo`.", examples=[55]
    )
    official_rank: OfficialRank
    matches: int = Field(description="The number of rated matches.", examples=[480])
    last_played: date
    official_rank_date: OfficialRankDate
    absent: bool = Field(description=f"No match in the last {ABSENCE_TOUR_DAYS} days of tour play.")


class RatingTable(BaseModel):
    tour: Tour
    surface: Surface | None = Field(description="Null for the overall rating.")
    model: ModelName
    as_of: date = Field(description="The earlier of the requested date and the newest result's.")
    current: bool = Field(description="False for a table of a past date.")
    from_snapshot: bool = Field(description=_FROM_SNAPSHOT_DESCRIPTION)
    total: int = Field(description="The number of players on all pages.", examples=[912])
    ratings: list[RatingRow]
    next_offset: NextOffset


class RatingsAge(BaseModel):
    tour: Tour
    as_of: date = Field(
        description="The date of the newest result, or of the last one before a recent long gap."
    )
    days_old: int = Field(examples=[2])
    outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    from_snapshot: bool = Field(description=_FROM_SNAPSHOT_DESCRIPTION)


class RatingsStatus(BaseModel):
    ratings: list[RatingsAge]
    update: UpdateStatus | None = Field(
        description="The status of the daily results download; null before its first run."
    )


def build_rating_table(
    ratings: RatingSet,
    tour: Tour,
    surface: Surface | None = None,
    as_of_date: date | None = None,
    model: ModelName = ModelName.NETCORD,
    limit: int | None = 100,
    offset: int = 0,
) -> RatingTable:
    """Rank the players who played in the year up to `as_of_date` and have enough matches."""
    if model is ModelName.BETA:
        raise InputError("model `beta` uses the official ranking and has no ratings", "model")
    tour_ratings = ratings.get_tour_ratings(tour)
    table_date = min(as_of_date or date.max, tour_ratings.state.as_of)
    if as_of_date and as_of_date >= datetime.now(UTC).date():
        as_of_date = None
    if table_date < tour_ratings.full_history_since:
        raise InputError(
            f"the bundled {tour.upper()} ratings start on {tour_ratings.full_history_since}, got "
            f"{table_date}: load earlier results with `netcord update` or `netcord import`",
            "on",
        )
    category_index, is_elo = RATING_CATEGORIES.index(surface or "overall"), model is ModelName.ELO
    ranking = compute_ranking(tour_ratings, category_index, is_elo, as_of_date)
    end = len(ranking) if limit is None else offset + limit
    page = ranking[offset:end]
    page_values = zip(
        page[["player", "rank", "matches", "day"]].tolist(),
        page["elo" if is_elo else "rating"][:, category_index].tolist(),
        page["deviation"][:, category_index].tolist(),
        get_rank_days(page).tolist(),
        strict=True,
    )
    # A gap in the results is not an absence.
    absence_date = min(table_date, tour_ratings.effective_date)
    rows = []
    for position, (counts, rating, deviation, rank_day) in enumerate(page_values, offset + 1):
        player_index, rank, match_count, last_day = counts
        player, last_played = tour_ratings.player_list[player_index - 1], date.fromordinal(last_day)
        row = RatingRow(
            position=position,
            id=player.id,
            name=player.name,
            country=player.country,
            rating=rating,
            deviation=None if is_elo else deviation,
            official_rank=rank or None,
            matches=match_count,
            last_played=last_played,
            official_rank_date=date.fromordinal(rank_day) if rank else None,
            absent=count_tour_days(tour, last_played, absence_date) > ABSENCE_TOUR_DAYS,
        )
        rows.append(row)
    return RatingTable(
        tour=tour,
        surface=surface,
        model=model,
        as_of=table_date,
        current=as_of_date is None,
        from_snapshot=tour_ratings.is_from_snapshot,
        total=len(ranking),
        next_offset=end if end < len(ranking) else None,
        ratings=rows,
    )


def compute_ranking(
    ratings: TourRatings,
    category_index: int = 0,
    is_elo: bool = False,
    as_of_date: date | None = None,
) -> Records:
    """Return the history rows of a rating table, highest first.

    Without `as_of_date`, the category's `rating` is the strength that prices use today.
    """
    rows = ratings.get_active_rows(as_of_date).copy()
    if as_of_date is None and not is_elo:
        current = ratings.get_current_ratings(category_index, datetime.now(UTC).date())
        rows["rating"][:, category_index] = current.round()
    rows = rows.compress(rows["matches"] >= MIN_RANKING_MATCHES)
    values = rows["elo" if is_elo else "rating"][:, category_index]
    return rows.take(np.lexsort((rows["player"], -values)))


def load_ratings_status(reader: Reader) -> RatingsStatus:
    ratings, today = reader.ratings, datetime.now(UTC).date()
    ages = [
        RatingsAge(
            tour=tour,
            as_of=ratings.get_effective_date(tour),
            days_old=max((today - ratings.get_effective_date(tour)).days, 0),
            outdated=ratings.is_outdated(tour, today, reader.settings.max_ratings_days),
            from_snapshot=ratings.is_from_snapshot(tour),
        )
        for tour in Tour
    ]
    with reader.database.read() as connection:
        return RatingsStatus(ratings=ages, update=load_update_status(connection))
