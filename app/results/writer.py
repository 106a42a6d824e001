"""Store players, observed results and historical odds."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, select

from app.results.encoding import compute_fingerprint, serialize_result
from app.results.links import link_match
from app.storage.bulk import pause_between_transactions
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.results import (
    observed_results,
    past_odds,
    players,
    result_fingerprints,
)
from models.domain.results import Player, Result
from models.tennis.types import Tour

if TYPE_CHECKING:
    from app.results.cleaning.steps import CleanedResults
    from scrapers.files.odds import HistoricalOdds

type _RowValues = dict[str, Any]

# Transactions are short because live prices wait for SQLite's single write lock.
_ODDS_PER_TRANSACTION = 1000
_PLAYERS_PER_TRANSACTION = 4000
_PLAYER_FIELDS = tuple(field.name for field in fields(Player))


class _PlayerRow(NamedTuple):
    player: Player
    has_results: bool
    merged_into: str | None


def save_observed_result(
    connection: Connection,
    match_id: str,
    tour: Tour,
    starts_at: datetime,
    result: Result | None,
    now: datetime,
) -> None:
    """Insert or replace the observed result of `match_id`; delete it if `result` is None."""
    is_this_match = observed_results.c.match_id == match_id
    serialized = result and serialize_result(result).decode()
    stored = connection.execute(select(observed_results).where(is_this_match)).first()
    if (stored and stored.result) == serialized:
        return
    if result is None:
        connection.execute(observed_results.delete().where(is_this_match))
    else:
        row = {
            "match_id": match_id,
            "tour": tour.value,
            "starts_at": starts_at,
            "winner_id": result.winner_id,
            "loser_id": result.loser_id,
            "result": serialized,
        }
        upsert_rows(connection, observed_results, [row])
    if stored:
        link_match(connection, tour, match_id, stored.winner_id, stored.starts_at.date())
    if result:
        link_match(connection, tour, match_id, result.winner_id, starts_at.date())
    save_fingerprints(connection, tour, observed=compute_fingerprint(now, match_id, result))


def save_odds(database: Database, odds: Sequence[HistoricalOdds]) -> int:
    """Store the odds of one file; return the number of rows that were new or changed.

    Odds are joined to results at query time, so either can be imported first.
    """
    changed_count = 0
    for rows in batched(_build_odds_rows(odds), _ODDS_PER_TRANSACTION, strict=False):
        query = select(past_odds).where(past_odds.c.id.in_([row["id"] for row in rows]))
        with database.write(Lock.RESULTS) as connection:
            stored_rows = {row["id"]: dict(row) for row in connection.execute(query).mappings()}
            changed_rows = [row for row in rows if stored_rows.get(row["id"]) != row]
            upsert_rows(connection, past_odds, changed_rows)
        changed_count += len(changed_rows)
    return changed_count


def save_fingerprints(connection: Connection, tour: Tour, **fingerprint_by_kind: str) -> None:
    rows = [
        {"tour": tour.value, "kind": kind, "fingerprint": fingerprint}
        for kind, fingerprint in fingerprint_by_kind.items()
    ]
    upsert_rows(connection, result_fingerprints, rows)


def save_players(
    database: Database, tour: Tour, cleaned: CleanedResults, known_players: Sequence[Player]
) -> None:
    """Store the players that changed. `known_players` must include the stored ones, as stored."""
    query = select(*players.c["id", "has_results", "merged_into"]).filter_by(tour=tour.value)
    known_by_id = {player.id: player for player in known_players}
    with database.read() as connection:
        stored = {
            player_id: _PlayerRow(known_by_id[player_id], has_results, merged_into)
            for player_id, has_results, merged_into in connection.execute(query).all()
        }
    changed_rows = [
        _serialize_player(row)
        for row in _build_player_rows(cleaned, known_players, stored)
        if stored.get(row.player.id) != row
    ]
    for batch in batched(changed_rows, _PLAYERS_PER_TRANSACTION, strict=False):
        with database.write(Lock.RESULTS) as connection:
            upsert_rows(connection, players, batch)
        pause_between_transactions()


def _build_player_rows(
    cleaned: CleanedResults, known_players: Sequence[Player], stored: dict[str, _PlayerRow]
) -> list[_PlayerRow]:
    """Return a row for each current player, and for each stored or merged id without results."""
    rows = {player.id: _PlayerRow(player, True, None) for player in cleaned.players}
    redirects = cleaned.redirects
    for player in known_players:
        if player.id not in rows and (player.id in stored or player.id in redirects):
            stored_target = (player.id in stored and stored[player.id].merged_into) or ""
            target = redirects.get(player.id) or redirects.get(stored_target, stored_target)
            rows[player.id] = _PlayerRow(player, False, target or None)
    return list(rows.values())


def _serialize_player(row: _PlayerRow) -> _RowValues:
    player = row.player
    return {name: getattr(player, name) for name in _PLAYER_FIELDS} | {
        "tour": player.tour.value,
        "other_names": "\n".join(player.other_names),
        "has_results": row.has_results,
        "merged_into": row.merged_into,
    }


def _build_odds_rows(odds: Sequence[HistoricalOdds]) -> Iterator[_RowValues]:
    occurrence_counts: Counter[str] = Counter()
    for match_date, tour, (player1, player2), (odds1, odds2), bookmaker in odds:
        key = f"{match_date}|{player1}|{player2}|{bookmaker}".casefold()
        occurrence_counts[key] += 1
        yield {
            "id": hashlib.sha256(f"{key}|{occurrence_counts[key]}".encode()).hexdigest()[:20],
            "date": match_date,
            "tour": tour and tour.value,
            "player1": player1,
            "player2": player2,
            "bookmaker": bookmaker,
            "odds1": odds1,
            "odds2": odds2,
            "occurrence": occurrence_counts[key],
        }
