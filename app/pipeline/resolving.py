"""The resolve stage: find the match, players and conditions that a record refers to.

It reads the match cache, the database, the ratings and the overrides, and changes no match.
"""

import hashlib
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from app.matches.market_state import USER_SOURCE
from app.matches.match import IdentityStatus, Match, MatchPlayer, PlayerPair
from app.matches.store import CompetitorPair, MatchMergedError, SourceLink
from app.pipeline.linking import (
    MAX_POSTPONEMENT,
    detect_player_swap,
    is_same_match,
    reorder_pair,
)
from app.pipeline.match_update import compute_priors, override_format
from app.pipeline.writer import Transaction
from models.domain.observation import Competitor, MatchConditions, Observation, TournamentInfo
from models.domain.quote import Quote
from models.errors import InputError, NotFoundError, quote_value
from models.inplay.forecast import compute_opening_price
from models.names.pairs import detect_competitor_swap
from models.tennis.formats import get_default_format
from models.tennis.types import Level, Origin, Status, Tour
from models.tracker.state import TrackerState
from models.tracker.tracking import infer_format

PUSHED_SOURCE = "pushed"
MATCH_ID_LENGTH = 14
# A rating is provisional with fewer matches, or after a longer absence.
MIN_ESTABLISHED_MATCH_COUNT = 10
MAX_ESTABLISHED_ABSENCE = timedelta(days=365)


class ScoreRecord(NamedTuple):
    observation: Observation
    pushed_score: str | None = None
    """The unparsed score, possibly empty, of a record from the user's own feed. Otherwise None."""


class TournamentDetails(NamedTuple):
    tournament_info: TournamentInfo
    conditions: MatchConditions
    """Resolved from `tournament_info` alone, without the match's inferred format."""


class NewSourceDetails(NamedTuple):
    """The players and tournament from a source id that is being linked to an existing match."""

    players: PlayerPair
    tournament: TournamentDetails


@dataclass(slots=True)
class ResolvedScore:
    record: ScoreRecord
    match: Match
    is_swapped: bool = False
    """The observation lists the players in the reverse of the match's order."""
    is_new_match: bool = False
    new_link: SourceLink | None = None
    new_source: NewSourceDetails | None = None
    new_tournament: TournamentDetails | None = None
    """Set if the record changes the match's tournament information."""
    replaced_match: Match | None = None
    """The scheduled match whose source id now refers to other players."""
    last_seen_at: dict[str, datetime] = field(default_factory=dict)
    """By source: the time of the last observation of `match`, including this one."""


def resolve_score(transaction: Transaction, record: ScoreRecord) -> ResolvedScore:
    """Raise InputError if the record's source id conflicts with its players."""
    resolved = _resolve_match(transaction, record)
    match, observation = resolved.match, record.observation
    previous_times = transaction.cache.last_seen_at.get(match.id, {})
    seen_at = transaction.now
    if observation.is_delayed:  # Its source counts as timed out, so the score is stale at once.
        seen_at -= 2 * transaction.tracking_context.stale_timeout
    resolved.last_seen_at = previous_times | {observation.source: seen_at}
    existing, incoming = match.tournament_info, observation.tournament_info
    if incoming != existing:
        if record.pushed_score is None:
            merged = merge_tournament_info(existing, incoming)
        else:
            name = incoming.tournament or existing.tournament
            merged = replace(merge_tournament_info(incoming, existing), tournament=name)
        if merged != existing:
            resolved.new_tournament = resolve_tournament(transaction, match, merged)
    return resolved


def resolve_quote(transaction: Transaction, quote: Quote) -> list[tuple[Match, Quote]]:
    """Return each match that `quote` refers to, with the quote in that match's player order.

    A quote never creates a match. A user's quote has the match id as its `source_id`.
    """
    cache, connection = transaction.cache, transaction.connection
    if quote.source == USER_SOURCE:
        match = cache.load_match(connection, quote.source_id)
        if match.tracker_state.status.is_over:
            raise InputError(f"match {match.id} is over and accepts no more odds", "id")
        return [(match, quote)]
    competitors = (quote.player_quotes[0].player, quote.player_quotes[1].player)
    link = cache.load_link(connection, quote.source, quote.source_id)
    if link and (is_swapped := detect_competitor_swap(link.players, competitors)) is not None:
        found = [(cache.load_match(connection, link.match_id), is_swapped)]
    else:
        found = _find_quoted_matches(transaction, quote, competitors)
    return [(match, quote.swap_players() if is_swapped else quote) for match, is_swapped in found]


def resolve_players(
    transaction: Transaction,
    competitors: CompetitorPair,
    tour: Tour,
    match_date: date,
    tournament_info: TournamentInfo | None = None,
) -> PlayerPair:
    ratings = transaction.ratings

    def resolve_player(competitor: Competitor) -> MatchPlayer:
        resolution = transaction.overrides.resolve_competitor(
            ratings.player_index, competitor, tour, match_date, tournament_info
        )
        if (player := resolution.player) is None:
            return _create_unrated_player(competitor, is_ambiguous=bool(resolution.candidates))
        absence = ratings.get_tour_ratings(tour).state.as_of - (player.last_played or date.min)
        return MatchPlayer(
            id=player.id,
            name=player.name,
            identity=IdentityStatus.RATED,
            competitor=competitor,
            country=player.country,
            rank=ratings.get_tour_ratings(tour).get_official_rank(player.id),
            last_played=ratings.get_last_played(player.id),
            is_provisional=player.matches < MIN_ESTABLISHED_MATCH_COUNT
            or absence > MAX_ESTABLISHED_ABSENCE,
        )

    first, second = map(resolve_player, competitors)
    if first.id is not None and first.id == second.id:
        first, second = (
            _create_unrated_player(competitor, is_ambiguous=True) for competitor in competitors
        )
    return first, second


def resolve_tournament(
    transaction: Transaction, match: Match, tournament_info: TournamentInfo
) -> TournamentDetails:
    conditions = _resolve_conditions(
        transaction, tournament_info, match.origin, match.tour, match.starts_at.date()
    )
    return TournamentDetails(tournament_info, conditions)


def merge_tournament_info(preferred: TournamentInfo, fallback: TournamentInfo) -> TournamentInfo:
    """Return `preferred`, with its None fields taken from `fallback`."""
    values: dict[str, Any] = {
        attribute.name: getattr(fallback, attribute.name)
        for attribute in fields(TournamentInfo)
        if getattr(preferred, attribute.name) is None
    }
    values["qualifying"] = preferred.qualifying or fallback.qualifying
    return replace(preferred, **values)


def _resolve_match(transaction: Transaction, record: ScoreRecord) -> ResolvedScore:
    cache, connection, observation = transaction.cache, transaction.connection, record.observation
    link = cache.load_link(connection, observation.source, observation.source_id)
    if link is None:
        return _find_or_create_match(transaction, record)
    match = cache.load_match(connection, link.match_id)
    if (is_swapped := detect_competitor_swap(link.players, observation.players)) is not None:
        return ResolvedScore(record, match, is_swapped)
    players = _resolve_observed_players(transaction, observation)
    if (is_swapped := detect_player_swap(match.players, players)) is not None:
        new_link = _create_link(observation, match, is_swapped)
        return ResolvedScore(record, match, is_swapped, new_link=new_link)
    if observation.origin is not Origin.SCOREBOARD:
        names = " and ".join(quote_value(player.name) for player in link.players)
        raise InputError(f"{quote_value(observation.source_id)} is the match of {names}", "players")
    # The source reused its id, typically because a lucky loser replaced one player.
    resolved = _find_or_create_match(transaction, record)
    if match.tracker_state.status is Status.SCHEDULED:
        resolved.replaced_match = match
    return resolved


def _find_or_create_match(transaction: Transaction, record: ScoreRecord) -> ResolvedScore:
    observation = record.observation
    players = _resolve_observed_players(transaction, observation)
    found = _find_match_by_players(transaction, observation, players) or _find_match_by_id(
        transaction, observation, players
    )
    if found is None:
        match = _create_match(transaction, observation, players)
        new_link = _create_link(observation, match, is_swapped=False)
        return ResolvedScore(record, match, is_new_match=True, new_link=new_link)
    match, is_swapped = found
    tournament_info = merge_tournament_info(observation.tournament_info, match.tournament_info)
    return ResolvedScore(
        record,
        match,
        is_swapped,
        new_link=_create_link(observation, match, is_swapped),
        new_source=NewSourceDetails(
            reorder_pair(players, is_swapped),
            resolve_tournament(transaction, match, tournament_info),
        ),
    )


def _find_match_by_players(
    transaction: Transaction, observation: Observation, players: PlayerPair
) -> tuple[Match, bool] | None:
    """Return the scoreboard match of `players` with the nearest start time, and `is_swapped`."""
    if observation.origin is not Origin.SCOREBOARD:
        return None
    starts_at = observation.starts_at or transaction.now
    candidates = [
        (match, is_swapped)
        for match in transaction.cache.find_by_players(transaction.connection, players, starts_at)
        if is_same_match(match, observation, transaction.now)
        and (is_swapped := detect_player_swap(match.players, players)) is not None
    ]
    return min(candidates, key=lambda found: abs(found[0].starts_at - starts_at), default=None)


def _find_match_by_id(
    transaction: Transaction, observation: Observation, players: PlayerPair
) -> tuple[Match, bool] | None:
    """Find a match whose source id was reassigned to other players and then assigned back."""
    cache, connection = transaction.cache, transaction.connection
    try:
        match = cache.load_match(connection, _compute_match_id(observation))
    except MatchMergedError as error:
        match = cache.load_match(connection, error.new_id)
    except NotFoundError:
        return None
    is_swapped = detect_player_swap(match.players, players)
    if is_swapped is None:
        raise InputError(f"the order of the players in match {match.id} is ambiguous", "players")
    return match, is_swapped


def _find_quoted_matches(
    transaction: Transaction, quote: Quote, competitors: CompetitorPair
) -> list[tuple[Match, bool]]:
    """Return the open matches of `competitors`: at most one for each origin, none if ambiguous."""
    candidates = [
        match
        for match in transaction.cache.find_by_names(*((player.name,) for player in competitors))
        if not (match.is_simulated or match.tracker_state.status.is_over)
        and quote.tour in (None, match.tour)
        and abs(match.starts_at - (quote.starts_at or match.starts_at)) <= MAX_POSTPONEMENT
    ]
    players_by_tour = {
        tour: resolve_players(transaction, competitors, tour, transaction.now.date())
        for tour in {match.tour for match in candidates}
    }
    found = [
        (match, is_swapped)
        for match in candidates
        if (is_swapped := detect_player_swap(match.players, players_by_tour[match.tour]))
        is not None
    ]
    origins = [match.origin for match, _ in found]
    return [(match, is_swapped) for match, is_swapped in found if origins.count(match.origin) == 1]


def _create_match(transaction: Transaction, observation: Observation, players: PlayerPair) -> Match:
    """Return a match with an empty history, which is not yet in the cache or the write set."""
    ratings, model, now = transaction.ratings, transaction.settings.model, transaction.now
    tour, starts_at = observation.tour, observation.starts_at or now
    conditions = _resolve_conditions(
        transaction, observation.tournament_info, observation.origin, tour, starts_at.date()
    )
    inferred_format = None
    if observation.scoreline is not None:
        match_format = infer_format(observation.scoreline, observation.status, conditions.format)
        if match_format != conditions.format:
            inferred_format, conditions = match_format, override_format(conditions, match_format)
    priors = observation.priors or compute_priors(
        ratings, players, conditions, tour, starts_at.date()
    )
    price = compute_opening_price(
        priors[model], conditions.format, transaction.settings.parameter_store
    )
    return Match(
        id=_compute_match_id(observation),
        origin=observation.origin,
        tour=tour,
        players=players,
        tournament_info=observation.tournament_info,
        conditions=conditions,
        starts_at=starts_at,
        has_start_time=observation.has_start_time,
        model=model,
        priors=priors,
        ratings_version=ratings.version,
        ratings_as_of=ratings.get_effective_date(tour),
        tracker_state=TrackerState(),
        price=price,
        # The ratings may already include the result of a match that is over.
        opening_probability=None if observation.status.is_over else price.probability,
        updated_at=now,
        scored_at=now,
        sources=[observation.source],
        inferred_format=inferred_format,
    )


def _compute_match_id(observation: Observation) -> str:
    # The names are included because a source may reuse its id for a replacement match.
    names = sorted(player.name for player in observation.players)
    key = "\n".join((observation.source, observation.source_id, *names))
    return hashlib.sha256(key.encode()).hexdigest()[:MATCH_ID_LENGTH]


def _create_link(observation: Observation, match: Match, is_swapped: bool) -> SourceLink:
    competitors = reorder_pair(observation.players, is_swapped)
    return SourceLink(observation.source, observation.source_id, match.id, competitors)


def _resolve_observed_players(transaction: Transaction, observation: Observation) -> PlayerPair:
    match_date = (observation.starts_at or transaction.now).date()
    return resolve_players(
        transaction, observation.players, observation.tour, match_date, observation.tournament_info
    )


def _resolve_conditions(
    transaction: Transaction,
    tournament_info: TournamentInfo,
    origin: Origin,
    tour: Tour,
    match_date: date,
) -> MatchConditions:
    overrides, calendar = transaction.overrides, transaction.ratings.calendar
    conditions = overrides.resolve_conditions(calendar, tournament_info, tour, match_date)
    if origin is Origin.SCOREBOARD:
        return conditions
    if best_of := tournament_info.best_of:
        # Unlike a scoreboard's `best_of`, a pushed one takes precedence over the event's rules.
        match_format = tournament_info.format or conditions.format
        if match_format.best_of != best_of:
            is_slam = conditions.level is Level.SLAM and best_of > 1
            match_format = (
                replace(match_format, best_of=best_of) if is_slam else get_default_format(best_of)
            )
        info = replace(tournament_info, format=match_format)
        conditions = overrides.resolve_conditions(calendar, info, tour, match_date)
    return replace(conditions, tournament=tournament_info.tournament)


def _create_unrated_player(competitor: Competitor, *, is_ambiguous: bool) -> MatchPlayer:
    identity = IdentityStatus.UNCERTAIN if is_ambiguous else IdentityStatus.NEWCOMER
    return MatchPlayer(None, competitor.name, identity, competitor, competitor.country)
