"""Build a Player from each cluster and assign permanent ids."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from enum import IntEnum
from itertools import chain, count, islice
from operator import attrgetter
from typing import NamedTuple

from app.results.cleaning.players import PlayerCluster
from app.results.cleaning.similarity import (
    MAX_NAMESAKES,
    get_player_name_key,
    is_different_birth_date,
    is_same_birth_date,
    is_spelling_variant,
)
from models.domain.results import Player, find_most_common
from models.names.spelling import tokenize_name
from models.tennis.types import Tour

_RECENT_OCCURRENCE_COUNT = 10
_MAX_ID_TOKENS = 6


class _LinkType(IntEnum):
    """The evidence that a known player and a new player are the same, strongest first."""

    NAME_AND_BIRTH_DATE = 0
    NAME = 1
    SPELLING_VARIANT = 2


class _PlayerLink(NamedTuple):
    link_type: _LinkType
    known_id: str
    player_index: int


class Career(NamedTuple):
    """The last fields of Player, which derive from match results."""

    first_played: date | None
    last_played: date | None
    matches: int
    rank: int | None


def build_player(cluster: PlayerCluster, tour: Tour, career: Career) -> Player:
    """Return the player without an id."""
    latest = islice(cluster.iterate_occurrences(), _RECENT_OCCURRENCE_COUNT)
    recent_columns = [columns for _, columns in latest][::-1]
    name, *other_names = cluster.names
    country = find_most_common([columns.country for columns in recent_columns])
    hand = find_most_common([columns.hand for columns in recent_columns])
    height_cm = find_most_common([columns.height_cm for columns in recent_columns])
    born = date.fromordinal(cluster.birth_ordinal) if cluster.birth_ordinal else None
    if record := cluster.record:
        country, hand = country or record.country, hand or record.hand
        height_cm = height_cm or record.height_cm
        # The player list has some placeholder or mistyped birth dates, which contradict the ages.
        if record.birth_date and not is_different_birth_date(
            cluster.birth_ordinal, record.birth_date.toordinal()
        ):
            born = record.birth_date
    return Player("", tour, name, tuple(other_names), country, born, hand, height_cm, *career)


def assign_ids(
    players: Sequence[Player], known_players: Sequence[Player]
) -> tuple[list[Player], dict[str, str]]:
    """Return `players` with ids, and a map from each merged id to the id that replaces it.

    An id in `known_players` stays with its player and is never reused. A player with several
    known ids gets the one with the strongest link, and then the first in `known_players`.
    """
    id_by_index: dict[int, str] = {}
    redirects: dict[str, str] = {}
    for _, known_id, index in _select_links(_find_links(players, known_players)):
        if id_by_index.setdefault(index, known_id) != known_id:
            redirects[known_id] = id_by_index[index]
    used_ids = {player.id for player in known_players}
    new_indexes = sorted(
        (index for index in range(len(players)) if index not in id_by_index),
        key=lambda index: (
            players[index].first_played or date.max,
            players[index].born or date.max,
        ),
    )
    for index in new_indexes:
        id_by_index[index] = generate_id(players[index], used_ids)
        used_ids.add(id_by_index[index])
    identified = [replace(player, id=id_by_index[index]) for index, player in enumerate(players)]
    return identified, redirects


def _find_links(players: Sequence[Player], known_players: Sequence[Player]) -> list[_PlayerLink]:
    """Link each known player to the best candidate in `players`, if there is one."""
    indexes_by_name: defaultdict[str, list[int]] = defaultdict(list)
    indexes_by_token: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for index, player in enumerate(players):
        for name_key in _get_name_keys(player):
            indexes_by_name[name_key].append(index)
        for token_key in _get_token_keys(player):
            indexes_by_token[token_key].append(index)
    links = []
    for known in known_players:
        birth_ordinal = get_birth_ordinal(known)
        candidate_indexes = [
            index
            for name_key in _get_name_keys(known)
            for index in indexes_by_name.get(name_key, [])[:MAX_NAMESAKES]
            if not is_different_birth_date(birth_ordinal, get_birth_ordinal(players[index]))
        ] or [
            index
            for token_key in _get_token_keys(known)
            for index in indexes_by_token.get(token_key, [])[:MAX_NAMESAKES]
            if is_same_birth_date(birth_ordinal, get_birth_ordinal(players[index]))
            and known.country == players[index].country
            and is_spelling_variant(known.name, players[index].name)
        ]
        if candidate_indexes:
            (link_type, *_), index = min(
                (_rank_candidate(known, players[index]), index) for index in candidate_indexes
            )
            links.append(_PlayerLink(_LinkType(link_type), known.id, index))
    return links


def _select_links(links: list[_PlayerLink]) -> list[_PlayerLink]:
    """Sort `links` by strength, and drop spelling variants of players with a stronger link."""
    best_type_by_index: dict[int, _LinkType] = {}
    link_by_id: dict[str, _PlayerLink] = {}
    for link in sorted(links, key=attrgetter("link_type")):
        best_type = best_type_by_index.setdefault(link.player_index, link.link_type)
        if link.link_type is best_type or link.link_type is not _LinkType.SPELLING_VARIANT:
            link_by_id.setdefault(link.known_id, link)
    return list(link_by_id.values())


def _rank_candidate(known: Player, candidate: Player) -> tuple[_LinkType, bool, int]:
    """Return a sort key that is lowest for the best candidate."""
    if set(_get_name_keys(known)).isdisjoint(_get_name_keys(candidate)):
        link_type = _LinkType.SPELLING_VARIANT
    elif is_same_birth_date(get_birth_ordinal(known), get_birth_ordinal(candidate)):
        link_type = _LinkType.NAME_AND_BIRTH_DATE
    else:
        link_type = _LinkType.NAME
    return link_type, known.country != candidate.country, -candidate.matches


def generate_id(player: Player, used_ids: set[str], suffix: str | None = None) -> str:
    """Return the first unused of `TOUR-NAME`, `TOUR-NAME-SUFFIX`, `TOUR-NAME-2`, and so on.

    `suffix` defaults to the birth year.
    """
    tokens = tokenize_name(player.name)[:_MAX_ID_TOKENS]
    name_slug = "-".join(tokens or [hashlib.sha256(player.name.encode()).hexdigest()[:8]])
    base_id = f"{player.tour}-{name_slug}"
    suffixes = chain(filter(None, [suffix or (player.born and player.born.year)]), count(2))
    candidate_ids = chain([base_id], (f"{base_id}-{item}" for item in suffixes))
    return next(player_id for player_id in candidate_ids if player_id not in used_ids)


def _get_name_keys(player: Player) -> list[str]:
    return list(dict.fromkeys(map(get_player_name_key, (player.name, *player.other_names))))


def _get_token_keys(player: Player) -> list[tuple[str, int]]:
    """Return each name token with the birth year; empty if the birth date is unknown."""
    if player.born is None:
        return []
    return [(token, player.born.year) for token in tokenize_name(player.name)]


def get_birth_ordinal(player: Player) -> int | None:
    return player.born.toordinal() if player.born else None
