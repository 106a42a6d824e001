"""Identify the feed's players. An id has one name, but a name may have several ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from app.results.cleaning.player_ids import generate_id
from app.results.cleaning.row_players import (
    AMBIGUOUS_NAME_REASON,
    KnownPlayers,
    RowRejection,
    merge_careers,
)
from app.results.cleaning.similarity import MAX_NAMESAKES, get_player_name_key
from app.results.feed.draws import FeedDraw
from models.domain.observation import Competitor
from models.domain.results import Player
from models.events.calendar import MINOR_LEVELS
from models.names.player_index import CAREER_END_DAYS, PlayerIndex, format_candidates
from models.ratings.arrays import get_week_index
from models.tennis.types import Level, Tour
from scrapers.files.valuebetennis import FeedPlayer, FeedRow

# A namesake whom only the feed has keeps the feed's id in ours, as nothing else tells them apart.
_NAMESAKE_ID_PATTERN = re.compile(r".*-v\d+")
# Two ids are two players if more than this share of either's matches coincide with the other's.
_MAX_COINCIDING_SHARE = 0.1

type _Schedule = set[tuple[int, str]]
"""The week and the round of each knockout match. No player has two matches in one."""


def is_feed_namesake(player_id: str) -> bool:
    return _NAMESAKE_ID_PATTERN.fullmatch(player_id) is not None


class Roster:
    """The known players of one tour, by id and by the feed's spelling."""

    def __init__(
        self,
        tour: Tour,
        file_players: Iterable[Player],
        known: KnownPlayers,
        merged_ids: Container[str] = (),
    ) -> None:
        """`file_players` are those of the other publishers' files."""
        self.tour, self.aliases = tour, known.aliases
        self.bundled_ids = {player.id for player in known.bundled_players}
        self.players = {
            player.id: player
            for player in known.players
            if player.id not in merged_ids and player.id not in known.aliases.redirects
        }
        for player in file_players:
            stored = self.players.get(player.id, player)
            names = tuple(dict.fromkeys(player.other_names + stored.other_names))
            self.players[player.id] = replace(merge_careers(player, stored), other_names=names)
        self.index = PlayerIndex(self.players.values())
        self.find_candidate_ids = cache(self._find_candidate_ids)
        self._ids_by_name: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for player in self.players.values():
            for name in player.name, *player.other_names:
                self._ids_by_name[get_player_name_key(name)][player.id] = None

    def get_namesake_ids(self, name: str) -> list[str]:
        """Return the players who have exactly this name."""
        return list(self._ids_by_name.get(get_player_name_key(name), ()))[:MAX_NAMESAKES]

    def _find_candidate_ids(self, name: str) -> list[str]:
        if not self.aliases.find_targets(name, self.tour) and (ids := self.get_namesake_ids(name)):
            return ids
        players = self.index.find_possible_players(name, self.tour, self.aliases)
        return [player.id for player in players[:MAX_NAMESAKES]]


class FeedPlayerResolver:
    """Assigns a player to each of the feed's ids: by alias, by linked matches, then by name."""

    def __init__(
        self,
        roster: Roster,
        draws: Sequence[FeedDraw],
        linked_ids: Mapping[FeedPlayer, str],
        used_ids: Iterable[str],
    ) -> None:
        self.players: dict[FeedPlayer, Player] = {}
        self.rejections: dict[FeedPlayer, RowRejection] = {}
        self.first_rows: dict[FeedPlayer, FeedRow] = {}
        self._roster, self._used_ids = roster, set(used_ids)
        self._owners_by_id: defaultdict[str, list[FeedPlayer]] = defaultdict(list)
        self._created_by_name: defaultdict[str, list[Player]] = defaultdict(list)
        self._schedules: defaultdict[FeedPlayer, _Schedule] = defaultdict(set)
        self._tour_players: set[FeedPlayer] = set()
        for draw in draws:
            week = get_week_index(draw.start_date)
            is_tour_draw = not draw.is_qualifying and draw.event.level not in (
                Level.TEAM,
                *MINOR_LEVELS,
            )
            for row in draw.rows:
                if is_tour_draw:
                    self._tour_players.update((row.winner, row.loser))
                for feed_player in row.winner, row.loser:
                    self.first_rows.setdefault(feed_player, row)
                    if row.round != "RR":
                        self._schedules[feed_player].add((week, row.round))
        match_counts = Counter({key: len(value) for key, value in self._schedules.items()})

        def get_priority(feed_player: FeedPlayer) -> tuple[bool, bool, int, FeedPlayer]:
            is_spelled_exactly = bool(roster.get_namesake_ids(feed_player.name))
            is_linked = feed_player in linked_ids
            return not is_linked, not is_spelled_exactly, -match_counts[feed_player], feed_player

        for feed_player in sorted(self.first_rows, key=get_priority):
            outcome = self._resolve_player(feed_player, linked_ids.get(feed_player))
            if isinstance(outcome, RowRejection):
                self.rejections[feed_player] = outcome
            else:
                self.players[feed_player] = outcome
                self._owners_by_id[outcome.id].append(feed_player)

    def find_redirects(self, active_ids: Container[str]) -> dict[str, str]:
        """Redirect each id that was created for a name which now denotes another player."""
        return {
            old_id: player.id
            for feed_player, player in self.players.items()
            if player.id in active_ids and not is_feed_namesake(player.id)
            for old_id in self._roster.get_namesake_ids(feed_player.name)
            if old_id not in active_ids
            and old_id not in self._roster.bundled_ids
            and self._roster.players[old_id].born is None
            and (not is_feed_namesake(old_id) or old_id.endswith(f"-v{feed_player.code}"))
        }

    def _resolve_player(
        self, feed_player: FeedPlayer, linked_id: str | None
    ) -> Player | RowRejection:
        roster, name = self._roster, feed_player.name
        targets = roster.aliases.find_targets(name, roster.tour)
        if player := roster.players.get(targets.get(roster.tour) or linked_id or ""):
            return player
        namesakes = [roster.players[id_] for id_ in roster.get_namesake_ids(name)]
        for player in namesakes:
            if player.id.endswith(f"-v{feed_player.code}"):
                return player
        namesakes = [player for player in namesakes if not is_feed_namesake(player.id)]
        match_date = self.first_rows[feed_player].match_date
        candidates = [
            player
            for player in (*namesakes, *self._created_by_name[name][:MAX_NAMESAKES])
            if (match_date - (player.last_played or match_date)).days <= CAREER_END_DAYS
            and not self._has_other_owner(player, feed_player)
        ]
        if len(candidates) == 1:
            return candidates[0]
        if candidates or not (namesakes or targets):
            player, _ = roster.index.resolve_competitor(
                Competitor(name),
                roster.tour,
                match_date,
                is_main_draw=feed_player in self._tour_players,
            )
            # An id never changes its name, so a player whom another name has is someone else.
            if player and (player in candidates or player.id not in self._owners_by_id):
                return player
        if candidates:
            detail = f"{name} could be {format_candidates(candidates)}"
            return RowRejection(AMBIGUOUS_NAME_REASON, detail)
        return self._create_player(feed_player)

    def _has_other_owner(self, player: Player, feed_player: FeedPlayer) -> bool:
        """Return True if `player` is assigned to an id that plays at the same time."""
        schedule = self._schedules[feed_player]
        return any(
            len(schedule & other) > _MAX_COINCIDING_SHARE * min(len(schedule), len(other))
            for owner in self._owners_by_id.get(player.id, ())[:MAX_NAMESAKES]
            for other in [self._schedules[owner]]
        )

    def _create_player(self, feed_player: FeedPlayer) -> Player:
        player = Player("", self._roster.tour, feed_player.name)
        code_suffix = f"v{feed_player.code}" if feed_player.code.isdecimal() else None
        player = replace(player, id=generate_id(player, self._used_ids, code_suffix))
        self._used_ids.add(player.id)
        self._created_by_name[player.name].append(player)
        return player
