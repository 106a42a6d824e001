"""Load players and results: published results, plus observed results that no file contains yet."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from app.results.cleaning.observed import (
    MAX_DAYS_AFTER_START,
    find_unpublished_results,
    merge_observed_results,
)
from app.results.encoding import decode_results, deserialize_results
from app.results.table import RESULT_COLUMNS, get_id_range
from app.storage.tables.results import (
    observed_results,
    players,
    result_digests,
    result_fingerprints,
    result_summaries,
    results,
)
from models.domain.results import Player, Result
from models.tennis.types import Tour

PENDING_FINGERPRINT = "pending"
"""The `files` fingerprint during an import, and after an interrupted one or a migration."""

# A batch is transposed twice, which is fastest while it fits in a processor's cache.
_FETCH_SIZE = 200


class ResultsFingerprint(NamedTuple):
    """Each field changes whenever those results change, and is empty if there are none."""

    published: str
    observed: str


def load_results(
    connection: Connection,
    tour: Tour,
    since: date | None = None,
    *,
    include_observed: bool = True,
    published: list[Result] | None = None,
) -> list[Result]:
    """Return the results of draws that started on or after `since`, in playing order.

    `published` is all of the tour's published results, if they are already in memory.
    """
    min_date = since or date.min
    if (loaded := published) is None:
        # Deduplicating an observed result requires the published results of its whole event.
        lookback_days = 2 * MAX_DAYS_AFTER_START if include_observed else 0
        id_range = get_id_range(tour, subtract_days(min_date, lookback_days))
        loaded = query_results(connection, results.c.id.between(*id_range))
    if include_observed:
        min_starts_at = datetime.combine(subtract_days(min_date, MAX_DAYS_AFTER_START), time(), UTC)
        observed = query_observed_results(
            connection,
            observed_results.c.starts_at >= min_starts_at,
            observed_results.c.tour == tour.value,
        )
        loaded = merge_observed_results(loaded, list(observed.values()))
    return [result for result in loaded if result.event_start >= since] if since else loaded


def query_results(connection: Connection, *conditions: ColumnElement[bool]) -> list[Result]:
    """Return the rows of `results` that match `conditions`, in the order of their ids."""
    query = select(*RESULT_COLUMNS).where(*conditions).order_by(results.c.id)
    rows = connection.execute(query.execution_options(yield_per=_FETCH_SIZE))
    return decode_results(rows.partitions())


def load_event_results(connection: Connection, event_id: str) -> list[Result]:
    """Return one event's results in playing order, with those from scoreboards last."""
    return query_results(connection, results.c.event_id == event_id)


def load_observed_results(
    connection: Connection, tour: Tour, published: list[Result] | None = None
) -> list[Result]:
    """Return the observed results that no stored file contains, in playing order."""
    observed = list(
        query_observed_results(connection, observed_results.c.tour == tour.value).values()
    )
    if not observed:
        return []
    since = subtract_days(observed[0].date, MAX_DAYS_AFTER_START)
    published = load_results(connection, tour, since, include_observed=False, published=published)
    return find_unpublished_results(published, observed)


def count_published_results(connection: Connection, tour: Tour) -> int:
    is_in_tour = result_summaries.c.first_id.between(*get_id_range(tour))
    query = select(func.sum(result_summaries.c.result_count)).where(is_in_tour)
    return connection.scalar(query) or 0


def load_player_results(
    connection: Connection,
    player_id: str,
    limit: int | None = None,
    offset: int = 0,
    until: date = date.max,
) -> list[Result]:
    """Return one page of a player's results dated up to `until`, most recent first."""
    is_player = (results.c.winner_id == player_id) | (results.c.loser_id == player_id)
    return _query_recent_results(connection, is_player & (results.c.date <= until), limit, offset)


def load_head_to_head(connection: Connection, player_id: str, opponent_id: str) -> list[Result]:
    """Return the results between two players, most recent first."""
    ids = player_id, opponent_id
    is_pair = results.c.winner_id.in_(ids) & results.c.loser_id.in_(ids)
    return _query_recent_results(connection, is_pair)


def load_players(connection: Connection, tour: Tour | None = None) -> dict[str, Player]:
    """Return the players who occur in the stored files, by id."""
    query = select(players).where(players.c.has_results).order_by(players.c.id)
    if tour:
        query = query.where(players.c.tour == tour.value)
    loaded = map(_deserialize_player, connection.execute(query).all())
    return {player.id: player for player in loaded}


def load_player_ids(connection: Connection, tour: Tour) -> set[str]:
    """Return the ids of `load_players`."""
    query = select(players.c.id).where(players.c.has_results, players.c.tour == tour.value)
    return set(connection.scalars(query).all())


def count_players(connection: Connection, tour: Tour) -> int:
    query = select(func.count()).where(players.c.has_results, players.c.tour == tour.value)
    return connection.execute(query).scalar_one()


def load_all_players(connection: Connection, tour: Tour) -> list[Player]:
    """Return every player who has an id, including those without results; merged ones last."""
    order = players.c.merged_into.is_not(None), players.c.matches.desc(), players.c.id
    query = select(players).filter_by(tour=tour.value).order_by(*order)
    return list(map(_deserialize_player, connection.execute(query).all()))


def load_player(connection: Connection, player_id: str) -> Player | None:
    row = connection.execute(select(players).where(players.c.id == player_id)).first()
    return None if row is None else _deserialize_player(row)


def load_player_redirect(connection: Connection, player_id: str) -> str | None:
    """Return the id that `player_id` was merged into, or None."""
    target_id: str | None = connection.scalar(select(players.c.merged_into).filter_by(id=player_id))
    return target_id


def load_player_redirects(connection: Connection) -> dict[str, str]:
    # A range condition uses the index; SQLite would scan the table for IS NOT NULL.
    query = select(players.c.id, players.c.merged_into).where(players.c.merged_into > "")
    return {row.id: row.merged_into for row in connection.execute(query)}


def load_fingerprints(connection: Connection, tour: Tour, *kinds: str) -> dict[str, str]:
    """Return the tour's rows of `result_fingerprints`, by kind; only `kinds` if there are any."""
    query = select(result_fingerprints).filter_by(tour=tour.value)
    if kinds:
        query = query.where(result_fingerprints.c.kind.in_(kinds))
    return {row.kind: row.fingerprint for row in connection.execute(query)}


def load_date_digests(connection: Connection, tour: Tour) -> dict[date, str]:
    """Return the digest of the published results of each start date, in date order."""
    query = select(result_digests).filter_by(tour=tour.value).order_by("event_start")
    return {row.event_start: row.digest for row in connection.execute(query)}


def load_results_fingerprint(connection: Connection, tour: Tour) -> ResultsFingerprint:
    fingerprints = load_fingerprints(connection, tour, *ResultsFingerprint._fields)
    return ResultsFingerprint(fingerprints.get("published", ""), fingerprints.get("observed", ""))


def _deserialize_player(row: Sequence[Any]) -> Player:
    # Columns are in the order of Player's fields; unpacking is much faster than access by name.
    player_id, tour, name, other_names, *attributes, _has_results, _merged_into = row
    return Player(player_id, Tour(tour), name, tuple(other_names.splitlines()), *attributes)


def subtract_days(value: date, days: int) -> date:
    """Subtract `days`, saturating at `date.min`."""
    return date.fromordinal(max(value.toordinal() - days, 1))


def _query_recent_results(
    connection: Connection,
    condition: ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
) -> list[Result]:
    order = results.c.event_start.desc(), results.c.id.desc()
    query = select(*RESULT_COLUMNS).where(condition).order_by(*order).limit(limit).offset(offset)
    return decode_results([connection.execute(query).all()])


def query_observed_results(
    connection: Connection, *conditions: ColumnElement[bool]
) -> dict[str, Result]:
    """Return observed results by match id, in start order, with merged player ids redirected."""
    query = (
        select(observed_results.c.match_id, observed_results.c.result)
        .where(*conditions)
        .order_by(observed_results.c.starts_at, observed_results.c.match_id)
    )
    rows = connection.execute(query).all()
    redirects = load_player_redirects(connection) if rows else {}
    return {
        row.match_id: result._replace(
            winner_id=redirects.get(result.winner_id, result.winner_id),
            loser_id=redirects.get(result.loser_id, result.loser_id),
        )
        for row, result in zip(rows, deserialize_results(row.result for row in rows), strict=True)
    }
