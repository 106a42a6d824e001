"""Database access for matches, their search terms and their links to source ids."""

import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, select, update

from app.matches.events import StreamEvent
from app.matches.match import Match
from app.matches.serialization import encode_json
from app.storage.database import append_rows, upsert_rows
from app.storage.tables.matches import match_links, match_terms, matches, pruned_matches
from models.domain.observation import Competitor
from models.errors import NotFoundError, quote_value
from models.names.spelling import tokenize_name

type CompetitorPair = tuple[Competitor, Competitor]

_MATCH_ADAPTER = TypeAdapter(Match)
_COMPETITORS_ADAPTER = TypeAdapter(tuple[Competitor, Competitor])

# One invented archive, as a preset dictionary that halves the others' size. It is part of the
# storage format: never edit it.
_ARCHIVE_DICTIONARY_PATH = Path(__file__).with_name("archive_dictionary.jsonl")

# Built once, because the writer executes them for every poll.
_SELECT_MATCH = select(matches.c.merged_into, matches.c.state, matches.c.body).where(
    matches.c.id == bindparam("id")
)
_UPDATE_MATCH = update(matches).where(matches.c.id == bindparam("match_id"))
_SELECT_LINK = select(match_links).where(
    match_links.c.source == bindparam("source"), match_links.c.source_id == bindparam("source_id")
)
_SELECT_IDS_BY_PLAYERS = (
    select(matches.c.id)
    .join(match_terms)
    .where(
        match_terms.c.term == bindparam("term"),
        match_terms.c.starts_at.between(bindparam("since"), bindparam("until")),
        bindparam("opponent_id").in_([matches.c.player1_id, matches.c.player2_id]),
        matches.c.merged_into.is_(None),
    )
)


class MatchMergedError(NotFoundError):
    """The id belongs to a duplicate that was merged into the match `new_id`."""

    def __init__(self, old_id: str, new_id: str) -> None:
        super().__init__(f"match {old_id} was merged into {new_id}")
        self.old_id, self.new_id = old_id, new_id


@dataclass(frozen=True, slots=True)
class SourceLink:
    """A source's id for a match, with that source's spelling of the players in match order."""

    source: str
    source_id: str
    match_id: str
    players: CompetitorPair


class MatchArchive(NamedTuple):
    """The JSON that is retained of a pruned match."""

    state: str
    summary: str

    def compress(self) -> bytes:
        compressor = zlib.compressobj(zdict=_ARCHIVE_DICTIONARY_PATH.read_bytes())
        return compressor.compress("\n".join(self).encode()) + compressor.flush()


def load_archive(connection: Connection, match_id: str) -> MatchArchive | None:
    """Return None unless the match has been pruned."""
    data = connection.scalar(select(pruned_matches.c.archive).filter_by(match_id=match_id))
    if data is None:
        return None
    decompressor = zlib.decompressobj(zdict=_ARCHIVE_DICTIONARY_PATH.read_bytes())
    return MatchArchive(*decompressor.decompress(data).decode().split("\n"))


def parse_match_state(state: str) -> Match:
    """Parse `matches.state`. An unknown key at any depth is an error: it indicates lost data."""
    return _MATCH_ADAPTER.validate_json(state, extra="forbid")


def load_match(connection: Connection, match_id: str) -> Match:
    """Raise NotFoundError for an unknown id, and MatchMergedError for a merged one."""
    return load_match_with_payload(connection, match_id)[0]


def load_match_with_payload(connection: Connection, match_id: str) -> tuple[Match, str]:
    """Return the results of `load_match` and `load_payload`, with one query."""
    _, state, payload = _load_match_row(connection, match_id)
    if not state and (archive := load_archive(connection, match_id)):
        state = archive.state
    return parse_match_state(state), payload


def load_payload(connection: Connection, match_id: str) -> str:
    """Return the match's last published JSON. Raise the same errors as `load_match`."""
    payload: str = _load_match_row(connection, match_id).body
    return payload


def load_matches(connection: Connection, *conditions: ColumnElement[bool]) -> list[Match]:
    return list(map(parse_match_state, load_states(connection, *conditions)))


def load_states(connection: Connection, *conditions: ColumnElement[bool]) -> list[str]:
    """Return the JSON of the matches that meet `conditions`, except merged and pruned ones."""
    query = select(matches.c.state).where(matches.c.merged_into.is_(None), *conditions)
    return [state for state in connection.scalars(query) if state]


def load_open_matches(connection: Connection) -> list[Match]:
    # Listing both values of `simulated` lets the planner use the index that starts with it.
    return load_matches(connection, matches.c.simulated.in_([False, True]), ~matches.c.is_over)


def has_real_matches(connection: Connection) -> bool:
    query = select(matches.c.id).where(~matches.c.simulated).limit(1)
    return connection.scalar(query) is not None


def find_match_ids_by_players(
    connection: Connection, player_id: str, opponent_id: str, since: datetime, until: datetime
) -> Sequence[str]:
    return connection.scalars(
        _SELECT_IDS_BY_PLAYERS,
        {"term": f"id:{player_id}", "opponent_id": opponent_id, "since": since, "until": until},
    ).all()


def save_matches(
    connection: Connection, changed_matches: Iterable[Match], events: Mapping[str, StreamEvent]
) -> None:
    """Store matches. `events` maps a match id to the match's latest event.

    For a match without an event, such as one with an unconfirmed correction, only `state` changes.
    """
    full_rows, state_rows = [], []
    for match in changed_matches:
        state = encode_json(match)
        if event := events.get(match.id):
            full_rows.append(_build_match_row(match, state, event))
        else:
            state_rows.append({"match_id": match.id, "state": state})
    upsert_rows(connection, matches, full_rows)
    if state_rows:
        connection.execute(_UPDATE_MATCH, state_rows)


def delete_matches(connection: Connection, match_ids: Collection[str]) -> None:
    if match_ids:
        connection.execute(delete(matches).where(matches.c.id.in_(match_ids)))


def mark_merged(connection: Connection, old_id: str, new_id: str) -> None:
    """Redirect `old_id`, and every id that redirects to it, to `new_id`."""
    condition = (matches.c.id == old_id) | (matches.c.merged_into == old_id)
    connection.execute(update(matches).where(condition).values(merged_into=new_id))


def build_search_terms(
    *, player: str = "", event: str = "", player_id: str | None = None
) -> set[str]:
    terms = {f"player:{word}" for word in tokenize_name(player) if len(word) > 1}
    terms |= {f"event:{word}" for word in tokenize_name(event)}
    return terms | ({f"id:{player_id}"} if player_id else set())


def save_search_terms(connection: Connection, changed_matches: Sequence[Match]) -> None:
    """Replace each match's set of terms. An upsert would not remove the obsolete ones."""
    if not changed_matches:
        return
    rows = []
    for match in changed_matches:
        event = f"{match.conditions.tournament} {match.tournament_info.city or ''}"
        terms = build_search_terms(event=event)
        for player in match.players:
            terms |= build_search_terms(player=player.name, player_id=player.id)
        rows += [
            {"term": term, "starts_at": match.starts_at, "match_id": match.id} for term in terms
        ]
    connection.execute(
        delete(match_terms).where(match_terms.c.match_id == bindparam("id")),
        [{"id": match.id} for match in changed_matches],
    )
    append_rows(connection, match_terms, rows)


def load_link(connection: Connection, source: str, source_id: str) -> SourceLink | None:
    row = connection.execute(_SELECT_LINK, {"source": source, "source_id": source_id}).first()
    return None if row is None else _parse_link_row(row)


def load_match_links(connection: Connection, match_id: str) -> list[SourceLink]:
    rows = connection.execute(select(match_links).where(match_links.c.match_id == match_id))
    return [_parse_link_row(row) for row in rows]


def save_links(connection: Connection, links: Iterable[SourceLink]) -> None:
    rows = [
        {
            "source": link.source,
            "source_id": link.source_id,
            "match_id": link.match_id,
            "players": _COMPETITORS_ADAPTER.dump_json(link.players, exclude_defaults=True).decode(),
        }
        for link in links
    ]
    upsert_rows(connection, match_links, rows)


def _parse_link_row(row: Row[Any]) -> SourceLink:
    players = _COMPETITORS_ADAPTER.validate_json(row.players, extra="forbid")
    return SourceLink(row.source, row.source_id, row.match_id, players)


def _load_match_row(connection: Connection, match_id: str) -> Row[*tuple[Any, ...]]:
    is_valid_id = match_id.isalnum()
    row = connection.execute(_SELECT_MATCH, {"id": match_id}).first() if is_valid_id else None
    if row is None:
        raise NotFoundError(f"no match has the id {quote_value(match_id)}")
    if row.merged_into is not None:
        raise MatchMergedError(match_id, row.merged_into)
    return row


def _build_match_row(match: Match, state: str, event: StreamEvent) -> dict[str, Any]:
    status = match.tracker_state.status
    return {
        "id": match.id,
        "origin": match.origin,
        "tour": match.tour,
        "level": match.conditions.level,
        "status": status,
        "starts_at": match.starts_at,
        "simulated": match.is_simulated,
        "is_over": status.is_over,
        "player1_id": match.players[0].id,
        "player2_id": match.players[1].id,
        "winner": match.tracker_state.winner,
        "revision": event.id,
        "state": state,
        "body": event.payload,
    }
