"""Filter, sort and page past results."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select, tuple_

from app.queries.fields import NextOffset
from app.queries.player_lookup import load_current_player, load_player_name
from app.queries.reader import Reader
from app.ratings.rating_set import RatingSet
from app.results.table import COMEBACK_SIZE, UPSET_PROBABILITY
from app.storage.tables.results import result_summaries, results
from models.domain.results import Outcome
from models.errors import InputError, NotFoundError
from models.names.spelling import MAX_NAME_LENGTH
from models.tennis.types import CaseInsensitiveEnum, Level, Surface, Tour

FilterText = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]


class ResultOrder(CaseInsensitiveEnum):
    DATE = "date"
    UPSET = "upset"
    COMEBACK = "comeback"


class ResultFilter(BaseModel):
    tour: Tour | None = Field(None, description="Defaults to both tours.")
    player_id: FilterText = Field("", description="The winner or the loser.")
    opponent_id: FilterText = Field("", description="The other player.")
    tournament: FilterText = Field("", description="A part of the name, in any letter case.")
    surface: Surface | None = None
    level: Level | None = None
    since: dt.date | None = Field(None, description="The earliest `date`.")
    until: dt.date | None = Field(None, description="The latest `date`.")
    sort: ResultOrder = Field(
        ResultOrder.DATE,
        description="`date`: newest first. `upset`: completed matches that the underdog won, by "
        "`winner_probability`. `comeback`: wins from a set behind, by `sets_behind`, then by "
        "`games_behind`.",
    )

    @property
    def player_ids(self) -> list[str]:
        return list(filter(None, (self.player_id, self.opponent_id)))

    @model_validator(mode="after")
    def _validate_period(self) -> Self:
        validate_period(self.since, self.until)
        return self


def validate_period(since: dt.date | None, until: dt.date | None) -> None:
    if since and until and since > until:
        raise InputError(f"since ({since}) is after until ({until})", "since")


class ResultView(BaseModel):
    """One past match. A count is null if the file lacks it or it is impossible."""

    winner: str = Field(examples=["Jannik Sinner"])
    loser: str = Field(examples=["Carlos Alcaraz"])
    tour: Tour
    event_id: str = Field(description="Identifies one edition.", examples=["atp-2025-540"])
    tournament: str = Field(examples=["Wimbledon"])
    event_start: dt.date = Field(description="The first day of the draw.")
    date: dt.date = Field(description="The match day, or in most files the event's first day.")
    level: Level
    surface: Surface | None
    indoor: bool | None
    round: str = Field(examples=["F"])
    best_of: int = Field(examples=[5])
    outcome: Outcome
    score: str = Field(description="From the winner's point of view.", examples=["4-6 6-4 6-4 6-4"])
    winner_id: str = Field(examples=["atp-jannik-sinner"])
    loser_id: str = Field(examples=["atp-carlos-alcaraz"])
    winner_games: int | None
    loser_games: int | None
    winner_serve_points: int | None
    winner_serve_won: int | None
    loser_serve_points: int | None
    loser_serve_won: int | None
    winner_rank: int | None
    loser_rank: int | None
    winner_rank_points: int | None
    loser_rank_points: int | None
    winner_entry: str | None
    loser_entry: str | None
    minutes: int | None
    winner_aces: int | None
    winner_double_faults: int | None
    winner_serve_games: int | None
    winner_break_points_saved: int | None
    winner_break_points_faced: int | None
    loser_aces: int | None
    loser_double_faults: int | None
    loser_serve_games: int | None
    loser_break_points_saved: int | None
    loser_break_points_faced: int | None
    winner_opening_odds: float | None
    loser_opening_odds: float | None
    winner_closing_odds: float | None
    loser_closing_odds: float | None
    source: str | None = Field(description="Null for a match from a results file.")
    sets_behind: int | None = Field(description="The winner's largest deficit in sets.")
    games_behind: int | None = Field(description="The same in total games, at the end of a set.")
    winner_probability: float | None = Field(
        description="The `netcord` model's forecast from earlier results only. Null for a "
        "walkover, or if no parameters predate the match.",
        examples=[0.47],
    )
    match_id: str | None = Field(description="Set if this installation followed the match.")


class ResultPage(BaseModel):
    results: list[ResultView]
    total: int = Field(description="The number of results on all pages.", examples=[2715])
    next_offset: NextOffset


class _Ordering(NamedTuple):
    """The leading sort key of a result, the best key of a summary, and a summary's row count."""

    result_key: ColumnElement[Any] | None
    summary_key: ColumnElement[Any] | None
    summary_count: ColumnElement[int]


_DATES_PER_QUERY = 10
_DATE_FETCH_SIZE = 200
_SUMMARY = result_summaries.c
_ORDERINGS = {
    ResultOrder.DATE: _Ordering(None, None, _SUMMARY.result_count),
    ResultOrder.UPSET: _Ordering(
        UPSET_PROBABILITY, _SUMMARY.min_upset_probability, _SUMMARY.upset_count
    ),
    ResultOrder.COMEBACK: _Ordering(
        -COMEBACK_SIZE, -_SUMMARY.max_comeback_size, _SUMMARY.comeback_count
    ),
}
RESULT_VIEW_COLUMNS = tuple(column for column in results.c if column is not results.c.id)


def list_results(
    reader: Reader, result_filter: ResultFilter, limit: int, offset: int = 0
) -> ResultPage:
    ratings = reader.ratings
    with reader.ratings_provider.database.read() as connection:
        result_filter = resolve_player_ids(connection, ratings, result_filter)
        total, rows = _load_page(connection, result_filter, limit, offset)
        views = [
            ResultView(
                winner=load_player_name(connection, ratings, row["winner_id"]),
                loser=load_player_name(connection, ratings, row["loser_id"]),
                **row,
            )
            for row in rows
        ]
    # A demo or a replay serves the matches of another database.
    for view in views if reader.runtime.is_playback else ():
        view.match_id = None
    next_offset = offset + limit if offset + limit < total else None
    return ResultPage(results=views, total=total, next_offset=next_offset)


def resolve_player_ids(
    connection: Connection, ratings: RatingSet, result_filter: ResultFilter
) -> ResultFilter:
    """Replace merged ids. Raise InputError for an unknown id."""
    current_ids: dict[str, str] = {}
    for field in "player_id", "opponent_id":
        if player_id := getattr(result_filter, field):
            try:
                player = load_current_player(connection, ratings, player_id)
            except NotFoundError as error:
                raise InputError(str(error), field) from None
            if player.id in current_ids.values():
                raise InputError(f"the two players must differ, got {player.id} twice", field)
            current_ids[field] = player.id
    return result_filter.model_copy(update=current_ids)


def build_results_query(result_filter: ResultFilter) -> Select[*tuple[Any, ...]]:
    """Return a query for RESULT_VIEW_COLUMNS of all matching results, in order."""
    query = _filter_and_sort(results, result_filter, _ORDERINGS[result_filter.sort].result_key)
    if player_ids := result_filter.player_ids:
        is_winner, is_loser = (
            results.c.winner_id.in_(player_ids),
            results.c.loser_id.in_(player_ids),
        )
        query = query.where(is_winner & is_loser if len(player_ids) == 2 else is_winner | is_loser)
    return query.with_only_columns(*RESULT_VIEW_COLUMNS).order_by(results.c.id.desc())


def iterate_results_queries(
    connection: Connection, result_filter: ResultFilter
) -> Iterator[Select[*tuple[Any, ...]]]:
    """Split `build_results_query` into consecutive queries, to avoid sorting the whole table."""
    query = build_results_query(result_filter)
    if result_filter.player_ids or result_filter.sort is not ResultOrder.DATE:
        yield query
        return
    summaries = filter_results(result_summaries, result_filter)
    date_query = summaries.with_only_columns(_SUMMARY.date).distinct()
    dates = connection.scalars(date_query.order_by(_SUMMARY.date.desc())).all()
    for batch in batched(dates, _DATES_PER_QUERY, strict=False):
        yield query.where(_is_summarized_by(summaries.where(_SUMMARY.date.in_(batch))))


def _load_page(
    connection: Connection, result_filter: ResultFilter, limit: int, offset: int
) -> tuple[int, Sequence[Mapping[Any, Any]]]:
    query, ordering = build_results_query(result_filter), _ORDERINGS[result_filter.sort]
    if result_filter.player_ids:
        rows = connection.execute(query.limit(limit).offset(offset)).mappings().all()
        if not offset and len(rows) < limit:
            return len(rows), rows
        count_query = query.with_only_columns(func.count(), maintain_column_froms=True)
        return connection.scalar(count_query.order_by(None)) or 0, rows
    summaries = _filter_and_sort(result_summaries, result_filter, ordering.summary_key)
    sum_query = summaries.with_only_columns(func.sum(ordering.summary_count))
    total = connection.scalar(sum_query.order_by(None)) or 0
    if offset >= total:
        return total, []
    if offset and result_filter.sort is ResultOrder.DATE:
        dates, offset = _find_page_dates(connection, summaries, limit, offset)
        summaries = summaries.where(_SUMMARY.date.in_(dates))
    # Summaries sort by their best result, so the first N of them contain the first N results.
    query = query.where(_is_summarized_by(summaries.limit(offset + limit)))
    return total, connection.execute(query.limit(limit).offset(offset)).mappings().all()


def _is_summarized_by(summaries: Select[*tuple[Any, ...]]) -> ColumnElement[bool]:
    keys = summaries.with_only_columns(_SUMMARY.event_id, _SUMMARY.date)
    return tuple_(results.c.event_id, results.c.date).in_(keys)


def _find_page_dates(
    connection: Connection, summaries: Select[*tuple[Any, ...]], limit: int, offset: int
) -> tuple[list[dt.date], int]:
    """Return the dates of a page in date order, and its offset among the results of those dates."""
    query = summaries.with_only_columns(_SUMMARY.date, func.sum(_SUMMARY.result_count))
    query = query.group_by(_SUMMARY.date).order_by(None).order_by(_SUMMARY.date.desc())
    dates, seen_count, skipped_count = [], 0, 0
    # Without `yield_per`, PostgreSQL would aggregate and send every date.
    with connection.execute(query.execution_options(yield_per=_DATE_FETCH_SIZE)) as rows:
        for day, count in rows:
            seen_count += count
            if seen_count <= offset:
                skipped_count = seen_count
            else:
                dates.append(day)
            if seen_count >= offset + limit:
                break
    return dates, offset - skipped_count


def _filter_and_sort(
    table: Table, result_filter: ResultFilter, key: ColumnElement[Any] | None
) -> Select[*tuple[Any, ...]]:
    query = filter_results(table, result_filter)
    if key is not None:
        query = query.where(key.is_not(None)).order_by(key)
    return query.order_by(table.c.date.desc(), table.c.event_id)


def filter_results(table: Table, result_filter: ResultFilter) -> Select[*tuple[Any, ...]]:
    """Apply the filters that `results` and `result_summaries` have in common."""
    attributes = result_filter.model_dump(
        mode="json", include={"tour", "surface", "level"}, exclude_none=True
    )
    query = select(table).filter_by(**attributes)
    if result_filter.since:
        query = query.where(table.c.date >= result_filter.since)
    if result_filter.until:
        query = query.where(table.c.date <= result_filter.until)
    if tournament := result_filter.tournament.strip():
        query = query.where(table.c.tournament.icontains(tournament, autoescape=True))
    return query
