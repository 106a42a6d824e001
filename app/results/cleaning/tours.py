"""Detect the tour of a results file. No supported layout has a tour column."""

import re
from collections import Counter
from collections.abc import Sequence

from app.results.cleaning.similarity import get_name_key
from models.domain.results import Player
from models.errors import InputError
from models.names.name_index import NameSimilarity
from models.names.player_index import PlayerIndex
from models.tennis.types import Tour
from scrapers.files.codes import infer_player_tour
from scrapers.files.results import ResultRow

# A few names occur on both tours, and a few rows have a wrong player code.
_MAX_MINORITY_SHARE = 0.1
# If fewer names equal those of known players, the file spells names in another style.
_MIN_EXACT_NAME_SHARE = 0.1
# A season of the lowest level has few known players, but this many identify its tour.
_SUFFICIENT_VOTES = 50
_TOUR_IN_FILE_NAME = re.compile(r"(?<![a-z])(atp|wta)(?![a-z])")


class TourDetector:
    def __init__(self, known_players: Sequence[Player]) -> None:
        self._player_index = PlayerIndex(known_players)
        # None marks a name that occurs on both tours.
        self._tour_by_name: dict[str, Tour | None] = {}
        for player in known_players:
            name_key = get_name_key(player.name)
            is_unambiguous = self._tour_by_name.get(name_key, player.tour) is player.tour
            self._tour_by_name[name_key] = player.tour if is_unambiguous else None

    def detect_tour(
        self, file_name: str, rows: list[ResultRow], requested_tour: Tour | None
    ) -> Tour:
        """Return the file's tour.

        In order of precedence: known players, `requested_tour`, `file_name`, player codes and
        event codes. Raise InputError if the tour is unknown, mixed, or not `requested_tour`.
        """
        file_name_votes = Counter(map(Tour, _TOUR_IN_FILE_NAME.findall(file_name.lower())))
        stated_tour = requested_tour or _find_majority(file_name_votes)
        players = {player.key for row in rows for player in (row.winner, row.loser)}
        player_tours = (
            self._tour_by_name.get(get_name_key(name))
            or (None if stated_tour else infer_player_tour(code))
            for code, name in players
        )
        player_votes = Counter(filter(None, player_tours))
        if player_votes.total() < min(_MIN_EXACT_NAME_SHARE * len(players), _SUFFICIENT_VOTES):
            player_votes = Counter(filter(None, (self._find_tour(name) for _, name in players)))
        if player_votes:
            tour = _find_majority(player_votes)
            if tour is None:
                raise InputError(
                    "the file contains both men's and women's matches "
                    f"({player_votes[Tour.ATP]} ATP and {player_votes[Tour.WTA]} WTA players); "
                    "split it"
                )
            if requested_tour not in (None, tour):
                raise InputError(
                    f"--tour is {requested_tour}, but the players are on the {tour.upper()} tour"
                )
            return tour
        event_votes = Counter(row.event.tour for row in rows if row.event.tour)
        if tour := stated_tour or _find_majority(event_votes):
            return tour
        raise InputError("cannot detect the tour of the file; pass --tour atp or --tour wta")

    def _find_tour(self, name: str) -> Tour | None:
        """Return the only tour that has a player whom the spelling `name` identifies."""
        tours = {
            tour
            for tour in Tour
            for candidate in self._player_index.find_candidates(name, tour)
            if candidate.similarity >= NameSimilarity.INITIALS and not candidate.has_unmatched_words
        }
        return tours.pop() if len(tours) == 1 else None


def _find_majority(votes: Counter[Tour]) -> Tour | None:
    min_count = votes.total() * (1 - _MAX_MINORITY_SHARE)
    return next((tour for tour, count in votes.items() if count >= min_count), None)
