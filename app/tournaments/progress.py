"""Combines a draw with the matches on the board. A scoreboard takes precedence over the draw."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from app.matches.match import Match
from app.tournaments.tournament import Tournament
from models.domain.observation import Competitor
from models.events.calendar import MINOR_LEVELS, EventCalendar
from models.events.rounds import NUMBERED_ROUNDS
from models.events.titles import get_location
from models.names.spelling import is_same_person
from models.tennis.notation import build_scoreline
from models.tennis.types import Pair, Side, Status
from models.tournament.draw import (
    QUALIFYING_ENTRIES,
    DrawEntry,
    MatchSlot,
    get_meeting_round,
    get_reached_round,
    get_round_names,
    list_match_slots,
)

MIN_PAIRING_SHARE = 0.25
"""An event under another name is the draw's if this share of its matches are the draw's."""
FIRST_WEEK_DAYS = 6


class BoardMatch(NamedTuple):
    """What a forecast needs of a match. A change of its market alone leaves this equal."""

    id: str
    players: tuple[DrawEntry, DrawEntry]
    event_key: str
    round: str | None
    starts_on: date
    status: Status
    winner: Side | None
    advance_probability: float
    sets: tuple[Pair, ...]
    is_stale: bool

    @classmethod
    def from_match(cls, match: Match, calendar: EventCalendar) -> BoardMatch:
        first, second = (
            DrawEntry(player.name, player_id=player.id, country=player.country)
            for player in match.players
        )
        state, starts_on = match.tracker_state, match.starts_at.date()
        event = calendar.resolve_conditions(match.tournament_info, match.tour, starts_on)
        return cls(
            match.id,
            (first, second),
            get_location(match.conditions.tournament if match.is_simulated else event.tournament),
            match.conditions.round,
            starts_on,
            state.status,
            state.winner,
            match.advance_probability,
            build_scoreline(state.score, match.conditions.format).sets,
            match.is_stale,
        )

    @property
    def has_started(self) -> bool:
        return self.status not in (Status.SCHEDULED, Status.CANCELLED)


class LinkedMatch(NamedTuple):
    match: BoardMatch
    positions: tuple[int, int]
    """Of the match's player 1 and player 2."""


class BracketMatch(NamedTuple):
    """One match of the bracket. Players are positions, or None while they are undecided."""

    top: int | None
    bottom: int | None
    winner: int | None = None
    is_walkover: bool = False
    link: LinkedMatch | None = None


class Progress(NamedTuple):
    entries: tuple[DrawEntry, ...]
    """With the replacements that only a scoreboard has reported."""
    matches: dict[MatchSlot, BracketMatch]
    conflicts: list[BoardMatch]
    """The event's started matches that have no place in the bracket."""

    @property
    def champion(self) -> int | None:
        return next(reversed(self.matches.values())).winner

    @property
    def has_started(self) -> bool:
        return any(
            (match.winner is not None and not match.is_walkover)
            or (match.link and match.link.match.status.is_in_play)
            for match in self.matches.values()
        )


type _LocatedMatch = tuple[BoardMatch, tuple[int | None, int | None]]


def compute_progress(tournament: Tournament, board_matches: Iterable[BoardMatch]) -> Progress:
    """`board_matches` are the main-draw matches of the tour during the tournament's dates."""
    board_matches = list(board_matches)
    located = _select_event_matches(tournament, _locate_players(tournament.entries, board_matches))
    entries = _replace_entries(tournament, located)
    if entries != tournament.entries:
        located = _locate_players(entries, [match for match, _ in located])
    links: dict[tuple[int, ...], LinkedMatch] = {}
    implied_winners: dict[MatchSlot, int] = {}
    # Of two reports of one pairing, the later in this order prevails.
    for match, (first, second) in sorted(located, key=lambda item: _rank_match(item[0])):
        if first is None or second is None or first == second or match.status is Status.CANCELLED:
            continue
        links[min(first, second), max(first, second)] = LinkedMatch(match, (first, second))
        meeting_round = get_meeting_round(first, second)
        if match.has_started and _get_round_index(match, len(entries)) == meeting_round:
            for position in (first, second):
                for round_index in range(meeting_round):
                    implied_winners[MatchSlot.from_position(position, round_index)] = position
    matches: dict[MatchSlot, BracketMatch] = {}
    for slot in list_match_slots(len(entries)):
        top, bottom = (
            matches[MatchSlot(slot.round_index - 1, index)].winner if slot.round_index else index
            for index in (2 * slot.match_index, 2 * slot.match_index + 1)
        )
        link = None if top is None or bottom is None else links.get((top, bottom))
        match_state = BracketMatch(top, bottom, link=link)
        matches[slot] = _decide_match(entries, slot, match_state, implied_winners.get(slot))
    linked_positions = {match.link.positions for match in matches.values() if match.link}
    conflicts = [
        match
        for match, positions in located
        if match.has_started
        and match.status is not Status.WALKOVER
        and match.starts_on >= tournament.starts_on
        and linked_positions.isdisjoint((positions, positions[::-1]))
    ]
    return Progress(entries, matches, conflicts)


def _decide_match(
    entries: Sequence[DrawEntry], slot: MatchSlot, match: BracketMatch, implied_winner: int | None
) -> BracketMatch:
    """Return `match` with its winner, if known. `implied_winner` has played in a later round."""
    players = [position for position in (match.top, match.bottom) if position is not None]
    board_match = match.link.match if match.link else None
    if match.link and (side := match.link.match.winner):
        is_walkover = match.link.match.status is Status.WALKOVER
        return match._replace(winner=match.link.positions[side - 1], is_walkover=is_walkover)
    if any(entries[position].is_bye for position in players):
        (winner,) = (position for position in players if not entries[position].is_bye)
        return match._replace(winner=winner, is_walkover=True)
    if implied_winner in players:
        return match._replace(winner=implied_winner)
    is_live = board_match and board_match.status is Status.LIVE and not board_match.is_stale
    if is_live or len(players) < 2:
        return match
    for player, opponent in (players, players[::-1]):
        # After a correction, the source's result may be against a player who has since lost.
        is_source_pairing = get_reached_round(entries, opponent) == slot.round_index
        if is_source_pairing and entries[player].rounds_won > slot.round_index:
            is_walkover = slot.round_index in entries[player].walkover_rounds
            return match._replace(winner=player, is_walkover=is_walkover)
    for player, opponent in (players, players[::-1]):
        if entries[opponent].is_withdrawn:
            return match._replace(winner=player, is_walkover=True)
    return match


def _rank_match(match: BoardMatch) -> tuple[bool, bool, bool, int, str]:
    # A later meeting of the same players belongs to the next event.
    is_decided, age = match.winner is not None, -match.starts_on.toordinal()
    return is_decided, match.has_started, not match.is_stale, age, match.id


def _get_round_index(match: BoardMatch, draw_size: int) -> int | None:
    """Return None if the source gives no round, and -1 for a round that the draw lacks."""
    if match.round in NUMBERED_ROUNDS:
        return NUMBERED_ROUNDS.index(match.round)
    names = get_round_names(draw_size)
    return None if not match.round else names.index(match.round) if match.round in names else -1


def _locate_players(
    entries: Sequence[DrawEntry], board_matches: Iterable[BoardMatch]
) -> list[_LocatedMatch]:
    position_by_id = {entry.player_id: index for index, entry in enumerate(entries)}
    names = tuple(entry.name for entry in entries)
    unrated_names = tuple("" if entry.player_id else entry.name for entry in entries)

    def find_position(player: DrawEntry) -> int | None:
        if player.player_id and player.player_id in position_by_id:
            return position_by_id[player.player_id]
        return _find_name(player.name, unrated_names if player.player_id else names)

    return [
        (match, (find_position(match.players[0]), find_position(match.players[1])))
        for match in board_matches
    ]


@lru_cache(maxsize=4096)
def _find_name(name: str, names: tuple[str, ...]) -> int | None:
    """Return the index of the only one of `names` that can denote the same person."""
    indexes = [
        index
        for index, other in enumerate(names)
        if other and is_same_person(Competitor(name), Competitor(other))
    ]
    return indexes[0] if len(indexes) == 1 else None


def _select_event_matches(
    tournament: Tournament, located: Sequence[_LocatedMatch]
) -> list[_LocatedMatch]:
    """Remove the matches of other events and of qualifying, in which the same pair can meet."""
    entries, event_key = tournament.entries, tournament.event_key
    is_minor = tournament.conditions.level in MINOR_LEVELS
    match_counts = Counter(match.event_key for match, _ in located)
    pairing_counts: Counter[str] = Counter()
    selected = []
    for match, positions in located:
        day = (match.starts_on - tournament.starts_on).days
        first, second = positions
        if first is not None and second is not None:
            meeting_round = get_meeting_round(first, second)
            stated_round = _get_round_index(match, len(entries))
            is_same_name = match.event_key == event_key
            # A location can host a minor event in each of several consecutive weeks.
            is_certain = is_same_name and day >= 0 and (day <= FIRST_WEEK_DAYS or not is_minor)
            if stated_round not in (None, meeting_round) and not is_certain:
                continue
            codes = {entries[first].entry_code, entries[second].entry_code}
            may_be_earlier_match = not is_same_name or codes.issubset(QUALIFYING_ENTRIES)
            if stated_round is None and day < 0 and may_be_earlier_match:
                continue
            reached_round = min(
                get_reached_round(entries, first), get_reached_round(entries, second)
            )
            if meeting_round <= reached_round and (day <= FIRST_WEEK_DAYS or meeting_round):
                pairing_counts[match.event_key] += 1
        selected.append((match, positions))
    return [
        (match, positions)
        for match, positions in selected
        if match.event_key == event_key
        or (
            not tournament.is_simulated
            and pairing_counts[match.event_key] >= MIN_PAIRING_SHARE * match_counts[match.event_key]
        )
    ]


def _replace_entries(
    tournament: Tournament, located: Sequence[_LocatedMatch]
) -> tuple[DrawEntry, ...]:
    """Insert each qualifier or lucky loser who is on the board before the draw names them."""
    entries = list(tournament.entries)
    played, cancelled = set[int | None](), set[int | None]()
    for match, positions in located:
        if None not in positions and match.status is Status.CANCELLED:
            cancelled.update(positions)
        elif None not in positions and match.has_started:
            played.update(positions)
    for match, positions in sorted(located, key=lambda item: _rank_match(item[0])):
        known = [position for position in positions if position is not None]
        if len(known) != 1 or match.status is Status.CANCELLED:
            continue
        (position,), stated_round = known, _get_round_index(match, len(entries))
        if stated_round is None and (
            entries[position].entry_code in QUALIFYING_ENTRIES
            or not 0 <= (match.starts_on - tournament.starts_on).days <= FIRST_WEEK_DAYS
        ):
            continue  # It may be an unlabelled qualifying match, or the next event's.
        target, target_round = position ^ 1, 0
        if stated_round == 1 or (stated_round is None and position in played):
            # The opponent may replace a player with a bye, or be one of two unplaced qualifiers.
            pair = (position ^ 2, position ^ 3) if len(entries) > 2 else ()
            is_open = all(tournament.entries[other].is_unplaced for other in pair)
            targets = [other for other in pair if is_open or entries[other ^ 1].is_bye]
            target, target_round = min(targets, default=-1), 1
        if target < 0 or stated_round not in (None, target_round) or target in played:
            continue
        replaced = tournament.entries[target]
        is_vacant = replaced.is_unplaced or replaced.is_withdrawn or target in cancelled
        is_contradicted = match.has_started and match.status is not Status.WALKOVER
        has_played = replaced.rounds_won > target_round
        if not (replaced.is_bye or has_played) and (is_vacant or is_contradicted):
            player = match.players[positions.index(None)]
            entries[target] = replace(
                player, entry_code=replaced.entry_code if not replaced.name else None
            )
    return tuple(entries)
