"""Resolves the names in a draw to rated players, and infers its tour and its first day."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import batched

from sqlalchemy import Connection

from app.ratings.rating_set import RatingSet
from app.tournaments.progress import BoardMatch
from app.tournaments.store import load_tournament_matches
from app.tournaments.tournament import Tournament
from models.domain.observation import Competitor
from models.domain.results import Player, find_most_common
from models.errors import InputError, quote_value
from models.names.aliases import build_spelling_key
from models.names.spelling import remove_annotations
from models.tennis.types import Tour
from models.tournament.draw import DrawEntry, build_line_error

TOUR_SAMPLE_SIZE = 9
MAX_REPORTED_ERRORS = 5


def infer_tour(ratings: RatingSet, entries: Sequence[DrawEntry]) -> Tour:
    """Return the tour of most of the first names. Raise InputError if none identifies a player."""
    named = [entry for entry in entries if entry.name]
    tours = []
    for entry in named[:TOUR_SAMPLE_SIZE]:
        with suppress(InputError):
            tours.append(ratings.find_player(entry.name).tour)
    if (tour := find_most_common(tours)) is None:
        name = quote_value(named[0].name)
        message = f"{name} is unknown or ambiguous; give one name per line, and the tour"
        raise build_line_error(named[0], message)
    return tour


def infer_start_date(connection: Connection, ratings: RatingSet, tournament: Tournament) -> date:
    """Return the day of the draw's first match on the board, if that precedes `starts_on`."""
    player_ids = [entry.player_id for entry in tournament.entries]
    pairs = {frozenset(pair) for pair in batched(player_ids, 2, strict=True) if all(pair)}
    earlier = replace(
        tournament, starts_on=tournament.starts_on - (tournament.latest_date - tournament.starts_on)
    )
    days_by_event = defaultdict(list)
    for match in load_tournament_matches(connection, earlier, list(filter(None, player_ids))):
        if {player.id for player in match.players} in pairs and not match.conditions.qualifying:
            board_match = BoardMatch.from_match(match, ratings.calendar)
            days_by_event[board_match.event_key].append(board_match.starts_on)
    first_days = [
        min(days)
        for event_key, days in days_by_event.items()
        if event_key == tournament.event_key or len(days) > 1  # One pairing may be a coincidence.
    ]
    return min([tournament.starts_on, *first_days])


def resolve_typed_entries(
    ratings: RatingSet, entries: Sequence[DrawEntry], tour: Tour
) -> tuple[DrawEntry, ...]:
    """Resolve a user's names. Raise InputError naming the line of each unknown or repeated one."""
    resolved, errors = [], []
    for entry in entries:
        is_unrated = entry.is_unrated or ratings.aliases.find_targets(entry.name, tour) == {
            tour: None
        }
        try:
            player = (
                ratings.find_player(entry.name, tour) if entry.name and not is_unrated else None
            )
        except InputError as error:
            errors.append(str(build_line_error(entry, str(error))))
            if len(errors) == MAX_REPORTED_ERRORS:
                break
        else:
            resolved.append(_assign_player(entry, player))
    if errors:
        hint = "Write (unrated) after the name of a player who has no rating"
        raise InputError("\n".join((*errors, hint)), "draw")
    _reject_repeated_players(resolved)
    return tuple(resolved)


def resolve_source_entries(
    ratings: RatingSet, entries: Sequence[DrawEntry], tour: Tour, starts_on: date
) -> tuple[DrawEntry, ...]:
    """Resolve a source's names as a scoreboard's are: an unknown or ambiguous one is unrated."""

    def resolve_entry(entry: DrawEntry) -> DrawEntry:
        competitor = Competitor(entry.name, country=entry.country)
        resolution = ratings.player_index.resolve_competitor(
            competitor, tour, starts_on, aliases=ratings.aliases
        )
        return _assign_player(entry, resolution.player)

    resolved = tuple(resolve_entry(entry) if entry.name else entry for entry in entries)
    _reject_repeated_players(resolved)
    return resolved


def _assign_player(entry: DrawEntry, player: Player | None) -> DrawEntry:
    if player is None:
        return replace(entry, name=remove_annotations(entry.name))
    country = player.country or entry.country
    return replace(entry, player_id=player.id, name=player.name, country=country)


def _reject_repeated_players(entries: Sequence[DrawEntry]) -> None:
    first_entries: dict[str, DrawEntry] = {}
    for entry in entries:
        key = entry.player_id or build_spelling_key(entry.name)
        if key in first_entries:
            message = f"{quote_value(entry.name)} is already on line {first_entries[key].line}"
            raise build_line_error(entry, message)
        if key:
            first_entries[key] = entry
