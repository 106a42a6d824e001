"""The entry point for every score and quote: polled, pushed, replayed or simulated."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from app.alerts.outbox import AlertOutbox
from app.markets.evaluation import MarketEvaluator
from app.matches.broadcaster import EventBroadcaster
from app.matches.history import (
    apply_winner,
    build_price_row,
    extend_sparkline,
    rebuild_sparkline,
)
from app.matches.market_state import USER_SOURCE
from app.matches.match import Match
from app.matches.store import load_payload
from app.matches.views import serialize_match
from app.pipeline import maintenance
from app.pipeline.match_cache import MatchCache
from app.pipeline.match_update import MatchUpdate
from app.pipeline.resolving import ScoreRecord, resolve_quote, resolve_score
from app.pipeline.tracking import track_score
from app.pipeline.writer import DatabaseWriter, Transaction
from app.priority import prioritize_writer
from app.process import pause_garbage_collection
from app.ratings.provider import RatingsProvider
from app.settings import Settings
from app.storage.database import Database, StorageError
from models.domain.observation import Competitor, Observation
from models.domain.quote import Quote
from models.errors import InputError, NotFoundError, quote_value
from models.inplay.forecast import get_inplay_model
from models.inplay.model import compute_prices
from models.inplay.outlook import compute_importances
from models.inplay.state import PlayState
from models.tennis.types import Status

logger = logging.getLogger(__name__)


class RejectedRecord(NamedTuple):
    players: Sequence[Competitor]
    error: InputError | NotFoundError


def process_records(
    transaction: Transaction,
    scores: Iterable[ScoreRecord] = (),
    quotes: Iterable[Quote] = (),
    maintenance_updates: Iterable[MatchUpdate] = (),
) -> list[RejectedRecord]:
    """Run the write path: resolve, track, price, markets, alerts, serialize.

    The output accumulates in `transaction.write_set`, which the writer saves and commits.
    A rejected record changes neither the match cache nor the write set.
    """
    rejected_records = []
    updates = list(maintenance_updates)
    transaction.apply_updates(updates)

    # Resolve and track one record at a time: it may refer to a match that an earlier one created.
    for record in scores:
        try:
            resolved_score = resolve_score(transaction, record)
            score_updates = track_score(resolved_score, transaction.tracking_context)
            maintenance.reject_pruned_corrections(transaction, score_updates)
        except (InputError, NotFoundError) as error:
            rejected_records.append(RejectedRecord(record.observation.players, error))
        else:
            transaction.apply_updates(score_updates)  # The first mutation.
            updates += score_updates

    resolved_quotes = []
    for quote in quotes:
        try:
            resolved_quotes += resolve_quote(transaction, quote)
        except (InputError, NotFoundError) as error:
            players = [player_quote.player for player_quote in quote.player_quotes]
            rejected_records.append(RejectedRecord(players, error))

    price_transitions(transaction, updates)
    changed_matches = evaluate_markets(transaction, updates, resolved_quotes)
    queue_alerts(transaction, updates, changed_matches)
    serialize_matches(transaction, changed_matches)
    return rejected_records


def price_transitions(transaction: Transaction, updates: Sequence[MatchUpdate]) -> None:
    """Add a history row for each transition, then compute each match's importance once."""
    write_set, parameter_store = transaction.write_set, transaction.settings.parameter_store
    entries = [entry for update in updates for entry in update.history_entries]
    model_states = [
        (
            get_inplay_model(entry.prior, entry.match_format, parameter_store),
            PlayState(entry.transition.score, entry.transition.server, entry.transition.evidence),
        )
        for entry in entries
    ]
    for entry, score_price in zip(entries, compute_prices(model_states), strict=True):
        match = write_set.matches[entry.match_id]
        price = match.price = apply_winner(score_price, entry.transition.winner)
        extend_sparkline(match.sparkline, entry.history_id, price.probability)
        write_set.price_rows.append(build_price_row(entry, price, match.is_rated, transaction.now))
    for match_id in {entry.match_id for entry in entries if entry.transition.supersedes}:
        sparkline = rebuild_sparkline(transaction.connection, match_id, write_set.price_rows)
        write_set.matches[match_id].sparkline = sparkline
    matches = [write_set.matches[key] for key in dict.fromkeys(item.match_id for item in entries)]
    model_states = [(match.get_model(parameter_store), match.play_state) for match in matches]
    for match, importance in zip(matches, compute_importances(model_states), strict=True):
        match.importance = importance if match.tracker_state.status is Status.LIVE else 0.0


def evaluate_markets(
    transaction: Transaction, updates: Iterable[MatchUpdate], quotes: Iterable[tuple[Match, Quote]]
) -> list[Match]:
    """Apply `quotes`, then evaluate the markets of each match to publish. Return those matches."""
    write_set = transaction.write_set
    evaluator = MarketEvaluator(
        transaction.settings,
        transaction.ledger,
        write_set.quote_rows,
        transaction.cache.scoreboard_delays,
        transaction.now,
    )
    changed_matches = {
        update.match.id: write_set.matches[update.match.id]
        for update in updates
        if update.needs_event
    }
    for match, quote in quotes:
        if evaluator.apply_quote(match, quote):
            changed_matches[match.id] = match
    evaluator.evaluate_matches(changed_matches.values())
    return list(changed_matches.values())


def queue_alerts(
    transaction: Transaction, updates: Sequence[MatchUpdate], matches: Iterable[Match]
) -> None:
    previous_by_id = {update.match.id: update.original_match for update in reversed(updates)}
    for match in matches:
        transaction.write_set.alert_rows += transaction.outbox.queue_new_alerts(
            transaction.alert_rules, match, previous_by_id.get(match.id, match), transaction.now
        )


def serialize_matches(transaction: Transaction, matches: Iterable[Match]) -> None:
    """Serialize each match once, for both the `matches` table and every stream client."""
    write_set = transaction.write_set
    for match in matches:
        match.updated_at = transaction.now
        write_set.add_match_event(match, serialize_match(match, write_set.next_event_id))


class Pipeline:
    """The asynchronous interface of the write path.

    Each method returns after its commit, or raises StorageError without publishing anything.
    """

    def __init__(
        self,
        writer: DatabaseWriter,
        cache: MatchCache,
        broadcaster: EventBroadcaster,
        outbox: AlertOutbox,
    ) -> None:
        self.writer, self.cache, self.broadcaster, self.outbox = writer, cache, broadcaster, outbox
        self._applied_reference_data: object = None

    async def submit(
        self, observations: Sequence[Observation], quotes: Sequence[Quote] = ()
    ) -> list[InputError]:
        """Process one poll in one transaction. Return an error for each rejected record."""
        scores = [ScoreRecord(observation) for observation in observations]
        try:
            with prioritize_writer(), pause_garbage_collection():
                rejected_records = await self.writer.run_job(
                    lambda transaction: process_records(transaction, scores, quotes)
                )
        except StorageError:
            raise
        except Exception as error:
            if len(observations) + len(quotes) <= 1:
                logger.exception("Failed to process a record")
                return [InputError(f"failed to process a record: {type(error).__name__}")]
        else:
            return [_build_poll_error(record) for record in rejected_records]
        # Retry each record alone, so that one unexpected exception does not discard the poll.
        errors = []
        for observation in observations:
            errors += await self.submit([observation])
        for quote in quotes:
            errors += await self.submit([], [quote])
        return errors

    async def submit_pushed_score(self, observation: Observation, score: str | None) -> str:
        """Process a score from the user's own feed, and return the match's JSON.

        `observation` has no scoreline, because `score` can only be parsed in the match's format.
        """

        def process_score(transaction: Transaction) -> str | RejectedRecord:
            if rejected := process_records(transaction, [ScoreRecord(observation, score or "")]):
                return rejected[0]
            link = transaction.cache.load_link(
                transaction.connection, observation.source, observation.source_id
            )
            assert link is not None  # Every accepted score is linked to a match.
            return _get_payload(transaction, link.match_id)

        return await self._run_request(process_score)

    async def submit_user_quote(self, match_id: str, quote: Quote) -> str:
        """Process the user's odds, given in the match's player order. Return the match's JSON."""
        user_quote = replace(quote, source=USER_SOURCE, source_id=match_id)

        def process_quote(transaction: Transaction) -> str | RejectedRecord:
            rejected = process_records(transaction, quotes=[user_quote])
            return rejected[0] if rejected else _get_payload(transaction, match_id)

        return await self._run_request(process_quote)

    async def delete_pushed_match(self, match_id: str) -> None:
        delete = partial(maintenance.delete_pushed_match, match_id=match_id)
        await self.writer.run_job(delete, is_isolated=True)

    async def run_maintenance(
        self, polling_since: datetime, deadline: datetime | None = None
    ) -> None:
        """Apply timeouts, and new ratings or overrides, to the open matches.

        Only the leader may call this: no other process has the sources' last-seen times.
        No timeout applies if the job runs after `deadline`, because the machine may have slept.
        """

        def check_matches(transaction: Transaction) -> object:
            reference_data = (transaction.ratings, transaction.overrides)
            needs_resolving = reference_data != self._applied_reference_data
            since = transaction.now if deadline and transaction.now > deadline else polling_since
            updates = maintenance.check_open_matches(transaction, since, needs_resolving)
            process_records(transaction, maintenance_updates=updates)
            maintenance.prune_simulated_matches(transaction)
            return reference_data

        def merge_duplicates(transaction: Transaction) -> None:
            if updates := maintenance.merge_duplicate_matches(transaction):
                process_records(transaction, maintenance_updates=updates)
                transaction.write_set.add_reset_event()

        reference_data = await self.writer.run_job(check_matches, is_isolated=True)
        if reference_data != self._applied_reference_data:
            await self.writer.run_job(merge_duplicates, is_isolated=True)
        self._applied_reference_data = reference_data

    async def start_demo_fallback(self) -> None:
        await self.writer.run_job(
            lambda transaction: transaction.write_set.add_reset_event(is_demo_active=True)
        )

    async def end_demo_fallback(self, *, was_started: bool = False) -> None:
        """Delete simulated matches. With `was_started`, announce the end even if there are none."""
        was_started |= self.broadcaster.is_demo_active
        delete = partial(maintenance.delete_simulated_matches, needs_event=was_started)
        await self.writer.run_job(delete, is_isolated=True)

    async def _run_request(self, job: Callable[[Transaction], str | RejectedRecord]) -> str:
        # Raised outside the job, where an exception would roll back the shared transaction.
        result = await self.writer.run_job(job)
        if isinstance(result, RejectedRecord):
            raise result.error
        return result


def create_pipeline(
    settings: Settings, database: Database, ratings: RatingsProvider, clock: Callable[[], datetime]
) -> Pipeline:
    """Build the write path. Call `pipeline.writer.start()` before submitting records."""
    cache, broadcaster, outbox = MatchCache(), EventBroadcaster(database), AlertOutbox(settings)
    writer = DatabaseWriter(
        settings, database, ratings, clock, cache, outbox, broadcaster.publish_events
    )
    return Pipeline(writer, cache, broadcaster, outbox)


def _build_poll_error(record: RejectedRecord) -> InputError:
    names = " v ".join(player.name for player in record.players)
    field = record.error.field if isinstance(record.error, InputError) else None
    return InputError(f"{quote_value(names)}: {record.error}", field)


def _get_payload(transaction: Transaction, match_id: str) -> str:
    event = transaction.write_set.latest_match_events.get(match_id)
    return event.payload if event else load_payload(transaction.connection, match_id)
