"""The output of one transaction. Only `WriteSet.save` executes the write path's SQL writes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, insert

from app.markets.ledger import Bet, save_bets
from app.markets.merging import MatchMerge, move_quotes
from app.matches import store
from app.matches.events import StreamEvent, append_events, build_reset_event
from app.matches.match import Match
from app.matches.sort_keys import delete_sort_keys, save_sort_keys
from app.matches.store import SourceLink
from app.pipeline.observed_result import build_observed_result
from app.results.writer import save_observed_result
from app.storage.database import append_rows
from app.storage.tables.alerts import alerts
from app.storage.tables.markets import quotes
from app.storage.tables.matches import prices, write_probes


@dataclass(slots=True)
class WriteSet:
    """Pending writes. Every dictionary except `links` is keyed by match id."""

    first_event_id: int
    matches: dict[str, Match] = field(default_factory=dict)
    reindexed_match_ids: set[str] = field(default_factory=set)
    """Matches whose search terms or start time changed."""
    result_match_ids: set[str] = field(default_factory=set)
    """Matches whose observed result must be stored, replaced or deleted."""
    previously_ended_ids: set[str] = field(default_factory=set)
    """Updated matches that were over, and that a correction may have reopened."""
    deleted_match_ids: list[str] = field(default_factory=list)
    merges: list[MatchMerge] = field(default_factory=list)
    links: dict[tuple[str, str], SourceLink] = field(default_factory=dict)
    price_rows: list[dict[str, Any]] = field(default_factory=list)
    quote_rows: list[dict[str, Any]] = field(default_factory=list)
    alert_rows: list[dict[str, Any]] = field(default_factory=list)
    bets: dict[str, list[Bet]] = field(default_factory=dict)
    events: list[StreamEvent] = field(default_factory=list)
    latest_match_events: dict[str, StreamEvent] = field(default_factory=dict)
    probe_padding: str | None = None
    """The new content of the `write_probes` table; None leaves the table unchanged."""

    @property
    def next_event_id(self) -> int:
        return self.first_event_id + len(self.events)

    def add_match_event(self, match: Match, payload: str) -> None:
        event = StreamEvent(self.next_event_id, "match", match.id, match.is_simulated, payload)
        self.matches[match.id] = match
        self.latest_match_events[match.id] = event
        self.events.append(event)

    def add_reset_event(self, is_demo_active: bool | None = None) -> None:
        self.events.append(build_reset_event(self.next_event_id, is_demo_active))

    def save(self, connection: Connection, now: datetime) -> None:
        # Matches are written first, because most other tables have a foreign key to them.
        store.save_matches(connection, self.matches.values(), self.latest_match_events)
        store.save_search_terms(
            connection, [self.matches[match_id] for match_id in self.reindexed_match_ids]
        )
        store.save_links(connection, self.links.values())
        append_rows(connection, prices, self.price_rows)
        append_rows(connection, quotes, self.quote_rows)
        append_rows(connection, alerts, self.alert_rows)
        save_bets(connection, [bet for bets in self.bets.values() for bet in bets])
        for match_id in sorted(self.result_match_ids):
            match = self.matches[match_id]
            result = build_observed_result(match)
            save_observed_result(connection, match_id, match.tour, match.starts_at, result, now)
        for merge in self.merges:
            move_quotes(connection, merge)
            store.mark_merged(connection, merge.duplicate_id, merge.target_id)
        self._save_sort_keys(connection)
        store.delete_matches(connection, self.deleted_match_ids)
        if self.probe_padding is not None:
            connection.execute(delete(write_probes))
            if self.probe_padding:
                connection.execute(insert(write_probes), {"padding": self.probe_padding})
        append_events(connection, self.events)

    def _save_sort_keys(self, connection: Connection) -> None:
        changed = [self.matches[match_id] for match_id in self.latest_match_events]
        open_ids = {match.id for match in changed if not match.tracker_state.status.is_over}
        save_sort_keys(connection, (match for match in changed if match.id not in open_ids))
        merged_ids = {merge.duplicate_id for merge in self.merges}
        delete_sort_keys(connection, (open_ids & self.previously_ended_ids) | merged_ids)
