"""The player resolver, for live feeds, results files, odds files and typed names."""

from collections.abc import Container, Iterable, Iterator
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from models.domain.observation import Competitor
from models.domain.results import Player
from models.errors import InputError, quote_value
from models.names.aliases import NO_ALIASES, AliasTable
from models.names.name_index import NameCandidate, NameIndex, NameSimilarity
from models.names.search import SearchIndex
from models.names.spelling import get_fullest_name, remove_annotations, tokenize_name
from models.names.validation import find_non_player_reason
from models.tennis.types import Tour

# Thresholds in days without a match. Initials resolve only to a player within ACTIVE_DAYS, and only
# if no namesake is within INACTIVE_DAYS. A full name resolves until CAREER_END_DAYS.
LAYOFF_DAYS = 180
ACTIVE_DAYS = 550
INACTIVE_DAYS = 3 * 365
CAREER_END_DAYS = 8 * 365
# In a tour main draw, a player with fewer matches is no more probable than an unknown player.
MIN_ESTABLISHED_MATCHES = 5
MAX_TOUR_RANK = 250
# A typed name is ambiguous if an inactive namesake has this many times a tour player's matches.
NAMESAKE_MATCH_RATIO = 10
MAX_SUGGESTIONS = 5


class NameResolution(NamedTuple):
    """`player` is None for an ambiguous name (with `candidates`) or an unknown one (without)."""

    player: Player | None
    candidates: tuple[Player, ...] = ()


class PlayerIndex:
    """All known players. Construction is cheap, because each index is built on first use."""

    def __init__(self, players: Iterable[Player], itf_level_ids: Container[str] = ()) -> None:
        """The players in `itf_level_ids` do not make a better player's short name ambiguous."""
        self._itf_level_ids = itf_level_ids
        self._players_by_id = {player.id: player for player in players}
        self._players_by_tour = {
            tour: [player for player in self._players_by_id.values() if player.tour == tour]
            for tour in Tour
        }
        self._name_indexes = {tour: NameIndex(self._players_by_tour[tour]) for tour in Tour}
        self.find_candidates = lru_cache(maxsize=4096)(self._find_candidates)

    def get_player(self, player_id: str) -> Player | None:
        return self._players_by_id.get(player_id)

    def resolve_competitor(
        self,
        competitor: Competitor,
        tour: Tour,
        match_date: date,
        *,
        is_main_draw: bool = False,
        aliases: AliasTable = NO_ALIASES,
    ) -> NameResolution:
        """Resolve a source's spelling as of `match_date`. An ambiguous one resolves to no player.

        Pass `is_main_draw` only if the match is certainly in the main draw of a tour event.
        """
        resolution = self._resolve_spelling(competitor, tour, match_date, is_main_draw)
        targets = aliases.find_targets(competitor.full_name or "", tour)
        # An alias for `Martin A.` must not apply to a namesake whose full name resolves.
        if not targets and not (competitor.full_name and resolution.player):
            targets = aliases.find_targets(competitor.name, tour)
        return NameResolution(self.get_player(targets[tour] or "")) if targets else resolution

    def find_player(
        self, text: str, tour: Tour | None = None, aliases: AliasTable = NO_ALIASES
    ) -> Player:
        """Return the player for an id, an alias or a name that a user typed.

        A partial name denotes the only active player who has it, unless a namesake has a much
        longer career. Raise InputError if `text` is unknown or ambiguous.
        """
        players = self._find_referenced_players(text, tour, aliases)
        if not players and aliases.find_targets(text, tour):
            raise InputError(f"an alias makes {quote_value(text)} unrated", "player")
        players = players or _sort_by_match_count(self._find_players_by_name(text, tour))
        if not players:
            if reason := find_non_player_reason(text):
                raise InputError(f"{quote_value(text)} is {reason}", "player")
            suggestions = self.search_players(text, tour, MAX_SUGGESTIONS)
            names = ", ".join(dict.fromkeys(player.name for player in suggestions))
            hint = f"; did you mean {names}?" if names else ""
            label = f"{tour.upper()} player" if tour else "player"
            raise InputError(f"unknown {label} {quote_value(text)}{hint}", "player")
        if len(players) > 1:
            raise InputError(f"{quote_value(text)} could be {format_candidates(players)}", "player")
        return players[0]

    def find_possible_players(
        self, text: str, tour: Tour, aliases: AliasTable = NO_ALIASES
    ) -> list[Player]:
        """Return every player whom `text` may denote, for a caller that has other evidence."""
        if aliases.find_targets(text, tour):
            return self._find_referenced_players(text, tour, aliases)
        return [candidate.player for candidate in self.find_candidates(text, tour)]

    def search_players(
        self, text: str, tour: Tour | None = None, limit: int = 10, aliases: AliasTable = NO_ALIASES
    ) -> list[Player]:
        """Return matches by id or alias, then by word prefixes, by spelling, and by edit distance.

        Within each group, active players come first, then those with the most matches.
        """
        players_by_id: dict[str, Player] = {}
        for player in self._iterate_search_results(text, tour, aliases):
            if tour in (None, player.tour):
                players_by_id[player.id] = player
            if len(players_by_id) == limit:
                break
        return list(players_by_id.values())

    def _iterate_search_results(
        self, text: str, tour: Tour | None, aliases: AliasTable
    ) -> Iterator[Player]:
        words = tokenize_name(remove_annotations(text))
        if not words:
            return
        yield from self._find_referenced_players(text, tour, aliases)
        is_prefix = is_exact = False
        for player in self._search_index.find_by_prefixes(words):
            if tour in (None, player.tour):
                is_prefix = True
                is_exact = is_exact or set(words) <= set(tokenize_name(player.name))
                yield player
        if is_exact:
            return
        candidates = [] if is_prefix else self._find_candidates_in_tours(text, tour)
        yield from _sort_by_match_count(
            candidate.player
            for candidate in candidates
            if candidate.similarity > NameSimilarity.WEAK and not candidate.has_unmatched_words
        )
        yield from self._search_index.find_by_edit_distance(words)
        yield from _sort_by_match_count(candidate.player for candidate in candidates)

    def _find_referenced_players(
        self, text: str, tour: Tour | None, aliases: AliasTable
    ) -> list[Player]:
        """Return the players for whom `text` is an id, a merged id or an alias."""
        typed_id = text.strip().lower()
        player_ids = (
            aliases.redirects.get(typed_id, typed_id),
            *aliases.find_targets(text, tour).values(),
        )
        players = (self.get_player(player_id) for player_id in player_ids if player_id)
        return [player for player in players if player and tour in (None, player.tour)]

    def _resolve_spelling(
        self, competitor: Competitor, tour: Tour, match_date: date, is_main_draw: bool
    ) -> NameResolution:
        candidates = self.find_candidates(get_fullest_name(competitor), tour)
        if competitor.full_name and not candidates:
            # `name` conflicts with `full_name` and matches no player.
            candidates = self.find_candidates(competitor.full_name, tour)
        candidates = self._filter_by_activity(candidates, match_date, CAREER_END_DAYS)
        if not candidates:
            return NameResolution(None)
        candidates = self._narrow_candidates(candidates, competitor.country, match_date)
        if is_main_draw and _has_tour_player(candidates):
            candidates = list(filter(self._is_main_draw_level, candidates))
        if len(candidates) == 1 and self._is_confident_candidate(
            candidates[0], competitor.country, match_date, is_main_draw
        ):
            return NameResolution(candidates[0].player)
        players = _sort_by_match_count(candidate.player for candidate in candidates)
        return NameResolution(None, tuple(players))

    def _is_main_draw_level(self, candidate: NameCandidate) -> bool:
        """Return True if `candidate` is plausible in a tour main draw, by record or full name."""
        player = candidate.player
        return (
            (player.matches >= MIN_ESTABLISHED_MATCHES and player.id not in self._itf_level_ids)
            or _is_tour_player(player)
            or candidate.similarity >= NameSimilarity.PARTIAL
        )

    def _find_candidates(self, text: str, tour: Tour) -> list[NameCandidate]:
        """Return every player whose name is compatible with `text`, active or not."""
        return (
            [] if find_non_player_reason(text) else self._name_indexes[tour].find_candidates(text)
        )

    def _find_candidates_in_tours(self, text: str, tour: Tour | None) -> list[NameCandidate]:
        return [
            candidate
            for searched_tour in ([tour] if tour else Tour)
            for candidate in self.find_candidates(text, searched_tour)
        ]

    def _find_players_by_name(self, text: str, tour: Tour | None) -> list[Player]:
        candidates = [
            candidate
            for candidate in self._find_candidates_in_tours(text, tour)
            if candidate.similarity > NameSimilarity.WEAK
        ]
        full_name_candidates = [
            candidate for candidate in candidates if candidate.similarity >= NameSimilarity.PHONETIC
        ]
        above_itf_level = [
            candidate for candidate in candidates if candidate.player.id not in self._itf_level_ids
        ]
        candidates = full_name_candidates or above_itf_level or candidates
        active_candidates = self._filter_by_activity(candidates, date.max, ACTIVE_DAYS)
        players = [
            candidate.player for candidate in _filter_most_similar(active_candidates or candidates)
        ]
        has_tour_player = any(map(self._is_active_tour_player, players))
        # A single word may be a given name: Novak is as probably Djokovic as Dennis Novak.
        by_given_name = [] if has_tour_player else self._find_players_by_given_name(text, tour)
        players += [
            player
            for player in by_given_name
            if self._is_active(player) and (not players or _is_tour_player(player))
        ]
        # Murray must not denote an active player with two matches while Andy Murray has 1,000.
        ratio = NAMESAKE_MATCH_RATIO if any(map(self._is_active_tour_player, players)) else 1
        threshold = ratio * max((player.matches for player in players), default=0)
        namesakes = [candidate.player for candidate in candidates] + by_given_name
        players += [player for player in namesakes if player.matches > threshold]
        return list(dict.fromkeys(players))

    def _is_active_tour_player(self, player: Player) -> bool:
        return _is_tour_player(player) and self._is_active(player)

    def _find_players_by_given_name(self, text: str, tour: Tour | None) -> list[Player]:
        words = tokenize_name(text)
        players = self._players_by_given_name.get(words[0], []) if len(words) == 1 else []
        return [player for player in players if tour in (None, player.tour)]

    def _narrow_candidates(
        self, candidates: list[NameCandidate], country: str | None, match_date: date
    ) -> list[NameCandidate]:
        """Filter by similarity, then by country, then by recent activity."""
        best_candidates = _filter_most_similar(candidates)
        active_candidates = self._filter_by_activity(candidates, match_date, ACTIVE_DAYS)
        if any(
            candidate.similarity >= NameSimilarity.INITIALS and not candidate.has_unmatched_words
            for candidate in active_candidates
        ):
            best_candidates = [
                candidate for candidate in best_candidates if not candidate.has_unmatched_words
            ]
        inactive_days = min(
            self._count_inactive_days(candidate.player, match_date) for candidate in best_candidates
        )
        # An exact match with an inactive player, or with a secondary name, may instead be the
        # truncated name of an active player.
        alternatives = [
            candidate for candidate in active_candidates if candidate not in best_candidates
        ]
        if inactive_days > INACTIVE_DAYS:
            return best_candidates + alternatives
        if inactive_days > LAYOFF_DAYS or not any(
            candidate.is_primary_name for candidate in best_candidates
        ):
            best_candidates += [
                candidate
                for candidate in alternatives
                if candidate.similarity is NameSimilarity.PARTIAL
                and not candidate.has_unmatched_words
            ]
        if country and any(candidate.player.country == country for candidate in best_candidates):
            best_candidates = [
                candidate
                for candidate in best_candidates
                if not _has_other_country(candidate.player, country)
            ]
        return (
            self._filter_by_activity(best_candidates, match_date, INACTIVE_DAYS) or best_candidates
        )

    def _is_confident_candidate(
        self, candidate: NameCandidate, country: str | None, match_date: date, is_main_draw: bool
    ) -> bool:
        player, similarity = candidate.player, candidate.similarity
        if candidate.has_unmatched_words and not candidate.has_unique_word:
            # Pedro Martinez Lopez may be Pedro Martinez, or an unknown player with a common name.
            is_expected = is_main_draw and _is_tour_player(player)
            if not is_expected or similarity is not NameSimilarity.PARTIAL:
                return False
        inactive_days = self._count_inactive_days(player, match_date)
        has_other_country = _has_other_country(player, country)
        if similarity >= NameSimilarity.PHONETIC:
            # Players change country, but rarely when they return after years of inactivity.
            return not has_other_country or inactive_days <= INACTIVE_DAYS
        if has_other_country or similarity <= NameSimilarity.SURNAME:
            return False
        max_days = INACTIVE_DAYS if similarity is NameSimilarity.PARTIAL else ACTIVE_DAYS
        return inactive_days <= max_days

    def _filter_by_activity(
        self, candidates: list[NameCandidate], as_of_date: date, max_inactive_days: int
    ) -> list[NameCandidate]:
        return [
            candidate
            for candidate in candidates
            if self._count_inactive_days(candidate.player, as_of_date) <= max_inactive_days
        ]

    def _is_active(self, player: Player) -> bool:
        return self._count_inactive_days(player, date.max) <= ACTIVE_DAYS

    def _count_inactive_days(self, player: Player, as_of_date: date) -> int:
        """Return the days from `as_of_date` to the nearest date of the player's career.

        `as_of_date` is capped at the tour's latest result, so outdated results deactivate no one.
        """
        if player.last_played is None:
            return 0
        as_of_date = min(as_of_date, self._latest_result_dates[player.tour])
        days_after = (as_of_date - player.last_played).days
        days_before = ((player.first_played or as_of_date) - as_of_date).days
        return max(days_after, days_before, 0)

    @cached_property
    def _latest_result_dates(self) -> dict[Tour, date]:
        return {
            tour: max((player.last_played or date.min for player in players), default=date.min)
            for tour, players in self._players_by_tour.items()
        }

    @cached_property
    def _players_by_given_name(self) -> dict[str, list[Player]]:
        """The players above ITF level, by the first word of their name."""
        players_by_name: dict[str, list[Player]] = {}
        for player in self._players_by_id.values():
            if player.id not in self._itf_level_ids and (words := tokenize_name(player.name)):
                players_by_name.setdefault(words[0], []).append(player)
        return players_by_name

    @cached_property
    def _search_index(self) -> SearchIndex:
        players = _sort_by_match_count(self._players_by_id.values())
        return SearchIndex(sorted(players, key=lambda player: not self._is_active(player)))


def format_candidates(players: Iterable[Player]) -> str:
    """Return the names and ids of the MAX_SUGGESTIONS `players` with the most matches."""
    choices = [f"{player.name} ({player.id})" for player in _sort_by_match_count(players)]
    suffix = " and others" if len(choices) > MAX_SUGGESTIONS else ""
    return ", ".join(choices[:MAX_SUGGESTIONS]) + suffix


def _filter_most_similar(candidates: list[NameCandidate]) -> list[NameCandidate]:
    """Return the best full-name matches if there are any. Weaker matches all rank equally."""
    best = max((candidate.similarity for candidate in candidates), default=NameSimilarity.WEAK)
    return [
        candidate
        for candidate in candidates
        if candidate.similarity == best or best < NameSimilarity.PHONETIC
    ]


def _is_tour_player(player: Player) -> bool:
    return player.rank is not None and player.rank <= MAX_TOUR_RANK


def _has_tour_player(candidates: list[NameCandidate]) -> bool:
    return any(_is_tour_player(candidate.player) for candidate in candidates)


def _has_other_country(player: Player, country: str | None) -> bool:
    return bool(country and player.country and country != player.country)


def _sort_by_match_count(players: Iterable[Player]) -> list[Player]:
    return sorted(players, key=lambda player: (-player.matches, player.id))
