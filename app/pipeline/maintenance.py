"""Changes that no source reports: timeouts, new ratings and overrides, merges and deletions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import combinations

from sqlalchemy import bindparam, select

from app.markets.merging import MatchMerge, merge_market_state
from app.markets.signals import needs_reevaluation
from app.matches.match import Match
from app.matches.store import load_archive, load_match_links
from app.pipeline.linking import SAME_DAY_TOLERANCE, detect_player_swap, reorder_pair
from app.pipeline.match_update import MatchUpdate, override_assumed_format
from app.pipeline.resolving import PUSHED_SOURCE, resolve_players, resolve_tournament
from app.pipeline.writer import Transaction
from app.storage.tables.matches import matches
from models.errors import InputError
from models.tennis.types import Origin, Status
from models.tracker.tracking import expire_match

MAX_RETAINED_SIMULATED_MATCHES = 40

# Built once, because the writer executes it every second.
_SELECT_EXCESS_DEMO_IDS = (
    select(matches.c.id)
    .where(matches.c.simulated, matches.c.is_over, matches.c.origin == Origin.SIMULATED.value)
    .order_by(matches.c.revision.desc())
    .offset(bindparam("offset"))
)


def check_open_matches(
    transaction: Transaction, polling_since: datetime, needs_resolving: bool
) -> list[MatchUpdate]:
    """Return updates that expire matches, mark scores stale and reevaluate outdated signals.

    With `needs_resolving`, first apply the current ratings, aliases and event overrides.
    """
    now, updates = transaction.now, []
    for match in transaction.cache.open_matches.values():
        update = MatchUpdate(match, transaction.tracking_context)
        last_seen_at = transaction.cache.last_seen_at.get(match.id, {})
        if not match.is_simulated:
            if needs_resolving:
                _resolve_details(transaction, update)
            # The time before polling started does not count towards a source's timeout.
            idle_since = max(polling_since, _get_last_update_time(match, last_seen_at, now))
            update.apply_transitions(*expire_match(update.match.tracker_state, now - idle_since))
        update.refresh_staleness(last_seen_at)
        update.needs_event |= needs_reevaluation(update.match, now, transaction.settings)
        updates.append(update)
    return updates


def merge_duplicate_matches(transaction: Transaction) -> list[MatchUpdate]:
    """Merge matches that two sources named too differently to be linked when first observed.

    The match with the longer history is the target. Return an update for each target.
    """
    open_matches = transaction.cache.open_matches
    updates_by_players: defaultdict[frozenset[str | None], list[MatchUpdate]] = defaultdict(list)
    for match in open_matches.values():
        if match.origin is Origin.SCOREBOARD and match.is_rated:
            player_ids = frozenset(player.id for player in match.players)
            updates_by_players[player_ids].append(MatchUpdate(match, transaction.tracking_context))
    target_updates = []
    for updates in updates_by_players.values():
        updates.sort(key=lambda item: (-item.match.tracker_state.transition_count, item.match.id))
        for target_update, duplicate_update in combinations(updates, 2):
            target, duplicate = target_update.match, duplicate_update.match
            if (
                open_matches.keys() >= {target.id, duplicate.id}
                and set(target.sources).isdisjoint(duplicate.sources)
                and abs(target.starts_at - duplicate.starts_at) <= SAME_DAY_TOLERANCE
            ):
                _merge_match(transaction, target_update, duplicate)
        target_updates += [update for update in updates if update.needs_event]
    return target_updates


def prune_simulated_matches(transaction: Transaction) -> None:
    """Delete all but the latest results of the demo, which runs indefinitely."""
    parameters = {"offset": MAX_RETAINED_SIMULATED_MATCHES}
    match_ids = transaction.connection.scalars(_SELECT_EXCESS_DEMO_IDS, parameters).all()
    _delete_matches(transaction, match_ids)


def delete_simulated_matches(transaction: Transaction, *, needs_event: bool) -> None:
    query = select(matches.c.id).where(matches.c.simulated)
    match_ids = transaction.connection.scalars(query).all()
    _delete_matches(transaction, match_ids)
    if match_ids or needs_event:
        transaction.write_set.add_reset_event(is_demo_active=False)


def delete_pushed_match(transaction: Transaction, match_id: str) -> None:
    """Delete a pushed match with its prices, quotes and bets. Raise InputError for any other."""
    match = transaction.cache.load_match(transaction.connection, match_id)
    if PUSHED_SOURCE not in match.sources:
        raise InputError(
            f"only a pushed match can be deleted; {match_id} has the origin {match.origin}", "id"
        )
    _delete_matches(transaction, [match_id])
    transaction.write_set.add_reset_event()


def reject_pruned_corrections(transaction: Transaction, updates: Iterable[MatchUpdate]) -> None:
    """Raise InputError if an update would add to a price history that has been pruned."""
    for update in updates:
        match = update.original_match
        is_correction = update.history_entries and match.tracker_state.status.is_over
        if is_correction and load_archive(transaction.connection, match.id):
            raise InputError(f"match {match.id} has been pruned, so its score is final", "id")


def _resolve_details(transaction: Transaction, update: MatchUpdate) -> None:
    match = update.match
    competitors = (match.players[0].competitor, match.players[1].competitor)
    players = resolve_players(
        transaction, competitors, match.tour, match.starts_at.date(), match.tournament_info
    )
    conditions = resolve_tournament(transaction, match, match.tournament_info).conditions
    update.set_details(players, override_assumed_format(match, conditions))
    # After the start time, newer ratings may already include this match's result.
    is_upcoming = (
        match.tracker_state.status is Status.SCHEDULED and transaction.now < match.starts_at
    )
    if is_upcoming and update.match.ratings_version != transaction.ratings.version:
        update.refresh_priors()


def _get_last_update_time(
    match: Match, last_seen_at: Mapping[str, datetime], now: datetime
) -> datetime:
    if match.origin is Origin.PUSHED:
        return min(max(match.scored_at, match.starts_at), now)
    return max(last_seen_at.values(), default=match.scored_at)


def _merge_match(transaction: Transaction, update: MatchUpdate, duplicate: Match) -> None:
    target = update.match
    is_swapped = bool(detect_player_swap(target.players, duplicate.players))
    merge_market_state(transaction.ledger, target, duplicate, is_swapped)
    target.queued_alert_topics += duplicate.queued_alert_topics
    update.add_sources(duplicate.sources)
    update.links += [
        replace(link, match_id=target.id, players=reorder_pair(link.players, is_swapped))
        for link in load_match_links(transaction.connection, duplicate.id)
    ]
    transaction.write_set.merges.append(MatchMerge(target.id, duplicate.id, is_swapped))
    transaction.cache.evict_match(duplicate.id)


def _delete_matches(transaction: Transaction, match_ids: Sequence[str]) -> None:
    transaction.write_set.deleted_match_ids += match_ids
    for match_id in match_ids:
        transaction.cache.evict_match(match_id)
