"""Player search by word prefixes, tolerant of typing errors."""

import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property

from models.domain.results import Player
from models.names.name_index import get_spellings
from models.names.spelling import tokenize_name

MIN_LENGTH_FOR_ONE_ERROR = 4
MIN_LENGTH_FOR_TWO_ERRORS = 8

_VERSUS_PATTERN = re.compile(r"\s(?:vs?\.?|versus|[-–—])(?:\s|$)", re.IGNORECASE)


def split_match_query(text: str) -> list[str]:
    """Split `sinner v alcaraz` into its two names. Other text is returned as one item."""
    return [part for part in _VERSUS_PATTERN.split(text) if part.strip()]


class SearchIndex:
    """A lazily built index. Equally good matches are returned in the order of `players`."""

    def __init__(self, players: Sequence[Player]) -> None:
        self._players = [player for player in players for _ in get_spellings(player)]
        # One string for each spelling, with a space before each word, takes the least memory.
        self._names = [
            " ".join(["", *tokenize_name(name)])
            for player in players
            for name in get_spellings(player)
        ]

    def find_by_prefixes(self, prefixes: Sequence[str]) -> Iterator[Player]:
        """Yield the players for whom each of `prefixes` starts a word of the name."""
        longest, *others = sorted((f" {prefix}" for prefix in prefixes), key=len, reverse=True)
        for name, player in zip(self._names, self._players, strict=True):
            if longest in name and all(prefix in name for prefix in others):
                yield player

    def find_by_edit_distance(self, words: Sequence[str]) -> Iterator[Player]:
        """Yield the players with a name, or a part of one, close to `words`; nearest first.

        An error is an inserted, deleted or replaced letter, or two transposed letters.
        """
        # Deferred: resolving a known name does not need them.
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        query = "".join(words)
        max_distance = (len(query) >= MIN_LENGTH_FOR_ONE_ERROR) + (
            len(query) >= MIN_LENGTH_FOR_TWO_ERRORS
        )
        keys, name_indexes = self._keys_and_name_indexes
        matches = process.extract(
            query, keys, scorer=OSA.distance, score_cutoff=max_distance, limit=None
        )
        for _, index in sorted(
            (distance, name_indexes[key_index]) for _, distance, key_index in matches
        ):
            yield self._players[index]

    @cached_property
    def _keys_and_name_indexes(self) -> tuple[list[str], array[int]]:
        """Each way to type a name, without spaces, and in parallel the index of that name."""
        all_keys: list[str] = []
        name_indexes = array("i")
        distinct_keys: dict[str, str] = {}  # Equal keys share their memory.
        for index, words in enumerate(map(str.split, self._names)):
            keys = {"".join(words)}
            for start in range(1, len(words)):
                given_names, surname = "".join(words[:start]), "".join(words[start:])
                keys |= {surname, surname + given_names, words[start], words[0] + words[start]}
            all_keys += map(distinct_keys.setdefault, keys, keys, strict=True)
            name_indexes.extend([index] * len(keys))
        return all_keys, name_indexes
