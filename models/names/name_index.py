"""Lookup of the players whose names match a spelling, graded by similarity."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, cached_property
from typing import NamedTuple

from models.domain.results import Player
from models.names.alternative_names import FULL_NAME_GROUP_BY_NAME
from models.names.spelling import (
    MAX_JOINED_WORDS,
    NameAlignment,
    ParsedName,
    align_names,
    compute_phonetic_keys,
    get_phonetic_key,
    parse_name,
    tokenize_name,
)

# Results files write names from these countries in either order.
SURNAME_FIRST_COUNTRIES = frozenset({"CHN", "HKG", "KOR", "TPE", "VIE"})
# A middle word is treated as a given name if it is the first name of this many players.
MIN_GIVEN_NAME_COUNT = 3


class NameSimilarity(IntEnum):
    WEAK = 0  # Compatible with the player, but insufficient to identify them.
    SURNAME = 1
    INITIALS = 2
    PARTIAL = 3  # A full given name and surname, with a word added, omitted or varied.
    PHONETIC = 4
    EXACT = 5


class NameCandidate(NamedTuple):
    player: Player
    similarity: NameSimilarity
    has_unmatched_words: bool = False
    """The query has a word that the player's name lacks, or swaps given name and surname."""
    has_unique_word: bool = True
    """A fully matched word belongs to no other player."""
    is_primary_name: bool = True
    """The query matches `player.name`, as opposed to one of `player.other_names`."""


class NameIndex:
    """A lazily built index of one tour. Assumes that each known name starts with a given name."""

    def __init__(self, players: Sequence[Player]) -> None:
        self._players = players

    def find_candidates(self, text: str) -> list[NameCandidate]:
        """Return the best match of each player whose name is compatible with `text`."""
        query = parse_name(text)
        players_by_id = {
            player.id: player
            for span in query.spans
            for player in self._players_by_surname_key.get(span.phonetic_key, ())
        }
        candidates = []
        for player in players_by_id.values():
            matches = [
                candidate
                for name in get_spellings(player)
                if (candidate := self._match_name(query, name, player))
            ]
            if matches:
                candidates.append(
                    max(
                        matches, key=lambda match: (match.similarity, not match.has_unmatched_words)
                    )
                )
        return candidates

    @cached_property
    def _players_by_surname_key(self) -> dict[str, list[Player]]:
        """Players by the phonetic key of each surname or middle name, alone or joined."""
        surnames: list[str] = []
        owners: list[Player] = []
        for player in self._players:
            for name in get_spellings(player):
                words = tokenize_name(name)
                for span in _list_surname_spans(len(words), player.country):
                    surnames.append("".join(words[span]))
                    owners.append(player)
        players_by_key: dict[str, list[Player]] = {}
        for key, player in zip(compute_phonetic_keys(surnames), owners, strict=True):
            if key not in players_by_key:
                players_by_key[key] = [player]
            elif players_by_key[key][-1] is not player:
                players_by_key[key].append(player)
        return players_by_key

    @cached_property
    def _given_name_counts(self) -> Counter[str]:
        return Counter(player.name.partition(" ")[0].lower() for player in self._players)

    def _count_players_with_surname(self, word: str) -> int:
        return len(self._players_by_surname_key.get(get_phonetic_key(word), ()))

    def _match_name(self, query: ParsedName, name: str, player: Player) -> NameCandidate | None:
        known = parse_name(name)
        alignment = align_names(query, known)
        if alignment is None:
            return None
        similarity = self._grade_alignment(alignment, query, known, player)
        if similarity is None:
            return None
        # The Y. of Wang X. Y. may be the second syllable of Xiyu.
        syllables = known.tokens[0].text[1:] if player.country in SURNAME_FIRST_COUNTRIES else ""
        has_unmatched_words = any(
            not (token.is_abbreviated and token.text in syllables)
            for token in alignment.extra_tokens
        ) or (alignment.matched != {0} and _has_abbreviated_surname(alignment))
        initials = [token for token in query.tokens if token.is_abbreviated]
        if initials and initials[0] in alignment.extra_tokens and alignment.abbreviated:
            # The first initial must match: Rogers A. S. does not denote Shelby Rogers.
            similarity = NameSimilarity.WEAK
        has_unique_word = any(
            self._is_unique_word(known.tokens[index].text) for index in alignment.matched
        )
        return NameCandidate(
            player, similarity, has_unmatched_words, has_unique_word, name == player.name
        )

    def _is_unique_word(self, word: str) -> bool:
        return self._count_players_with_surname(word) + self._given_name_counts[word] <= 1

    def _grade_alignment(
        self, alignment: NameAlignment, query: ParsedName, known: ParsedName, player: Player
    ) -> NameSimilarity | None:
        matched, abbreviated, varied, nicknamed, omitted, extra_tokens = alignment
        if not (abbreviated or varied or nicknamed or omitted or extra_tokens):
            is_exact = sorted(query.tokens) == sorted(known.tokens)
            return NameSimilarity.EXACT if is_exact else NameSimilarity.PHONETIC
        is_any_order = player.country in SURNAME_FIRST_COUNTRIES
        if matched == {0}:
            if not is_any_order or varied or nicknamed or extra_tokens:
                return None
            return NameSimilarity.INITIALS if abbreviated else NameSimilarity.SURNAME
        if is_any_order and omitted == {0} and abbreviated == {1}:
            return None  # Yu is the second syllable of Xin Yu Wang, so Wang Y. does not denote her.
        return self._grade_partial_alignment(alignment, known)

    def _grade_partial_alignment(
        self, alignment: NameAlignment, known: ParsedName
    ) -> NameSimilarity:
        matched, abbreviated, varied, nicknamed, omitted, _ = alignment
        # Bautista in Roberto Bautista Agut is a surname; Martin in Juan Martin del Potro is not.
        surnames = [
            known.tokens[index].text
            for index in matched - {0}
            if index == len(known.tokens) - 1
            or self._given_name_counts[known.tokens[index].text] < MIN_GIVEN_NAME_COUNT
        ]
        if not surnames:
            return NameSimilarity.WEAK
        has_given_name = abbreviated or varied or nicknamed or len(surnames) < len(matched)
        if 0 in omitted and not has_given_name:
            return NameSimilarity.SURNAME
        # A varied or omitted given name is accepted only if no other player has the surname.
        has_unique_surname = any(self._count_players_with_surname(word) == 1 for word in surnames)
        if (varied or 0 in omitted) and not has_unique_surname:
            return NameSimilarity.WEAK
        if _has_abbreviated_surname(alignment):
            return NameSimilarity.WEAK
        if abbreviated and 0 not in matched:
            return NameSimilarity.INITIALS
        return NameSimilarity.PARTIAL


@cache
def _list_surname_spans(word_count: int, country: str | None) -> list[slice]:
    """Return each range of adjacent words of a name that may be its surname."""
    is_any_order = country in SURNAME_FIRST_COUNTRIES or word_count == 1
    return [
        slice(start, end)
        for start in range(0 if is_any_order else 1, word_count)
        for end in range(start + 1, min(start + MAX_JOINED_WORDS, word_count) + 1)
    ]


def _has_abbreviated_surname(alignment: NameAlignment) -> bool:
    """Return True if an initial follows the last full match: Maria T. for Patricia Maria Tig."""
    return any(index > max(alignment.matched) for index in alignment.abbreviated)


def get_spellings(player: Player) -> tuple[str, ...]:
    """Return the player's name, then the other names from the results and the former names."""
    former_names = FULL_NAME_GROUP_BY_NAME.get(player.name, ())
    if not (player.other_names or former_names):
        return (player.name,)
    return tuple(dict.fromkeys((player.name, *player.other_names, *former_names)))
