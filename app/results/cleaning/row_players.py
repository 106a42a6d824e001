"""Attribute each side of each result row to a player, or reject the row with the reason.

A publisher's file identifies each player by code, full name, and age or country; `players`
clusters those. Any other spelling is resolved against these clusters and the bundled players.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from app.results.cleaning.player_ids import Career, assign_ids, build_player, get_birth_ordinal
from app.results.cleaning.players import (
    NameVariant,
    PlayerCluster,
    cluster_variants,
    collect_variants,
)
from app.results.cleaning.similarity import (
    get_name_key,
    is_different_birth_date,
    is_same_birth_date,
)
from models.domain.observation import Competitor
from models.domain.results import Player
from models.events.rules import QUALIFYING_ROUNDS
from models.names.aliases import NO_ALIASES, AliasTable, build_alias_key
from models.names.player_index import PlayerIndex, format_candidates
from models.names.spelling import format_given_name_first, has_full_given_name, has_surname_of
from models.names.validation import find_non_player_reason
from models.tennis.types import Level, Tour
from scrapers.files.results import CodeAndName, PlayerColumns, PlayerRecord, ResultRow

AMBIGUOUS_NAME_REASON = "ambiguous name: choose the player with `netcord alias`"

# One file may date a match by its event's first day, and another by the day of play.
_SAME_MATCH_TOLERANCE_DAYS = 14
# Keeps the running time linear on degenerate input.
_MAX_MATCH_COMPARISONS = 256
_PERIOD_OFFSETS = (-1, 0, 1)
_SAMPLE_ROW_COUNT = 50
_LEVELS_BELOW_TOUR = (None, Level.CHALLENGER, Level.ITF, Level.TEAM)

type ClusterPair = tuple[PlayerCluster, PlayerCluster]


@dataclass(frozen=True, slots=True)
class KnownPlayers:
    """What is known about a tour's players apart from its files."""

    players: Sequence[Player] = ()
    """Every player who has an id, in order of precedence. They retain their ids."""
    bundled_players: Sequence[Player] = ()
    """The players whom a spelling may denote even if no file identifies them."""
    aliases: AliasTable = NO_ALIASES


class RowRejection(NamedTuple):
    reason: str
    detail: str


@dataclass(eq=False, slots=True)
class _Occurrence:
    """One side of a row whose spelling needs resolution."""

    row: ResultRow
    columns: PlayerColumns
    cluster: PlayerCluster | None = None
    rejection: RowRejection | None = None


class RowPlayerResolver:
    def __init__(
        self,
        tour: Tour,
        rows_by_file: Sequence[Sequence[ResultRow]],
        records: Sequence[PlayerRecord],
        known: KnownPlayers,
    ) -> None:
        self._tour, self._records, self._known = tour, records, known
        self._rows = rows = list(chain(*rows_by_file))
        variants = collect_variants(chain(*filter(_has_identified_players, rows_by_file)))
        self._cluster_by_variant = cluster_variants(self._select_identified(variants), records)
        self._clusters = list(dict.fromkeys(self._cluster_by_variant.values()))
        self._occurrences: dict[tuple[int, bool], _Occurrence] = {}
        for row in rows:
            winner, loser = row.winner, row.loser
            if winner.key not in self._cluster_by_variant:
                self._occurrences[id(row), True] = _Occurrence(row, winner)
            if loser.key not in self._cluster_by_variant:
                self._occurrences[id(row), False] = _Occurrence(row, loser)
        self.clusters_by_spelling: defaultdict[str, set[PlayerCluster]] = defaultdict(set)
        """The players to whom each resolved spelling was attributed; empty if it was rejected."""
        self._resolve_occurrences()
        self.rejections: dict[int, RowRejection] = {}
        """By `id` of the row, why it is rejected."""
        for (row_id, _), occurrence in self._occurrences.items():
            if occurrence.rejection:
                self.rejections.setdefault(row_id, occurrence.rejection)

    def get_players(self, row: ResultRow) -> ClusterPair:
        """Return the winner and the loser of a constructor's row that is not in `rejections`."""
        winner = self._cluster_by_variant.get(row.winner.key)
        loser = self._cluster_by_variant.get(row.loser.key)
        winner = winner or self._occurrences[id(row), True].cluster
        loser = loser or self._occurrences[id(row), False].cluster
        assert winner and loser  # An occurrence has either a cluster or a rejection.
        return winner, loser

    def is_mostly_resolved(self, rows: Sequence[ResultRow]) -> bool:
        """Return True if most winners in `rows` are resolved spellings, not identified players."""
        sample = _sample_rows(rows)
        return 2 * sum((id(row), True) in self._occurrences for row in sample) > len(sample)

    def _select_identified(self, variants: list[NameVariant]) -> list[NameVariant]:
        """Return the variants that have a code, an age or an exact name, given name first."""
        names = [player.name for player in self._known.players]
        given_name_counts = Counter(name.partition(" ")[0] for name in names)
        names += [name for player in self._known.bundled_players for name in player.other_names]
        names += sorted(
            (variant.name for variant in variants),
            key=lambda name: -given_name_counts[name.partition(" ")[0]],
        )
        # Of several word orders, the first in `names` is the correct one.
        name_by_words = {build_alias_key(name): name for name in reversed(dict.fromkeys(names))}
        variant_counts = Counter(variant.code for variant in variants)
        exact_keys = {variant.name_key for variant in variants if variant.code}
        exact_keys.update(get_name_key(player.name) for player in self._known.bundled_players)
        return [
            variant
            for variant in variants
            if (
                variant.name_key in exact_keys
                or any(columns.birth_ordinal for columns in variant.occurrences)
            )
            and format_given_name_first(name := variant.name) == name
            and (variant_counts[variant.code] == 1 or has_full_given_name(name))
            and get_name_key(name_by_words[build_alias_key(name)]) == get_name_key(name)
            and not self._known.aliases.find_targets(name, self._tour)
            and not find_non_player_reason(name)
        ]

    def _resolve_occurrences(self) -> None:
        pending: dict[bool, list[_Occurrence]] = {True: [], False: []}
        for occurrence in self._occurrences.values():
            name = occurrence.columns.name
            self.clusters_by_spelling.setdefault(name, set())
            if reason := find_non_player_reason(name):
                occurrence.rejection = RowRejection(reason, name)
            else:
                pending[has_full_given_name(format_given_name_first(name))].append(occurrence)
        # Full names come first, because the new players among them are candidates for initials.
        for occurrences in pending.values():
            roster = _Roster(self._tour, self._clusters, self._known)
            for occurrence in occurrences:
                occurrence.cluster = self._find_by_row(occurrence, roster)
                self._record_spelling(occurrence)
            for occurrence in occurrences:
                if occurrence.cluster is None:
                    self._resolve_by_name(occurrence, roster)
            self._clusters += roster.added_clusters
            self._create_players([o for o in occurrences if not (o.cluster or o.rejection)])
            for occurrence in occurrences:
                self._record_spelling(occurrence)

    def _record_spelling(self, occurrence: _Occurrence) -> None:
        if occurrence.cluster:
            self.clusters_by_spelling[occurrence.columns.name].add(occurrence.cluster)

    def _find_by_row(self, occurrence: _Occurrence, roster: _Roster) -> PlayerCluster | None:
        """Use an alias, the player code, the age, or another file's row for the same match."""
        row, columns = occurrence.row, occurrence.columns
        if targets := self._known.aliases.find_targets(columns.name, self._tour):
            player = roster.index.get_player(targets[self._tour] or "")
            if player is None or not _has_birth_conflict(columns, player):
                return roster.get_cluster(player) if player else None
        for cluster in roster.clusters_by_code.get(columns.code, ()):
            if _is_spelling_of(columns.name, cluster):
                return cluster
        for cluster in roster.clusters_by_words.get(build_alias_key(columns.name), ()):
            if is_same_birth_date(columns.birth_ordinal, cluster.birth_ordinal):
                return cluster
        pairs = {
            (winner, loser)
            for offset in _PERIOD_OFFSETS
            for other, winner, loser in self._identified_rows.get(_get_match_key(row, offset), ())
            if abs((row.match_date - other.match_date).days) <= _SAME_MATCH_TOLERANCE_DAYS
            and (row.round == other.round or not (row.round and other.round))
            and _is_spelling_of(row.winner.name, winner)
            and _is_spelling_of(row.loser.name, loser)
        }
        return pairs.pop()[columns is not row.winner] if len(pairs) == 1 else None

    @cached_property
    def _identified_rows(self) -> dict[object, list[tuple[ResultRow, *ClusterPair]]]:
        """The rows with two identified players that may duplicate a row that needs resolution."""
        keys = {
            _get_match_key(occurrence.row, offset)
            for occurrence in self._occurrences.values()
            for offset in _PERIOD_OFFSETS
        }
        rows_by_key: defaultdict[object, list[tuple[ResultRow, *ClusterPair]]] = defaultdict(list)
        for row in self._rows:
            if (key := _get_match_key(row)) not in keys:
                continue
            winner = self._cluster_by_variant.get(row.winner.key)
            loser = self._cluster_by_variant.get(row.loser.key)
            rows = rows_by_key[key]
            if winner and loser and len(rows) < _MAX_MATCH_COMPARISONS:
                rows.append((row, winner, loser))
        return rows_by_key

    def _resolve_by_name(self, occurrence: _Occurrence, roster: _Roster) -> None:
        """Set the cluster or the rejection of `occurrence`; neither if it is a new player."""
        row, columns = occurrence.row, occurrence.columns
        if self._known.aliases.find_targets(columns.name, self._tour) == {self._tour: None}:
            return
        players = [
            player
            for player in roster.index.find_possible_players(columns.name, self._tour)
            if is_same_birth_date(columns.birth_ordinal, get_birth_ordinal(player))
        ]
        is_resolved = len(players) == 1
        if not is_resolved:
            resolution = roster.index.resolve_competitor(
                Competitor(columns.name, country=columns.country),
                self._tour,
                row.match_date,
                is_main_draw=row.event.level not in _LEVELS_BELOW_TOUR
                and row.round not in QUALIFYING_ROUNDS,
            )
            is_resolved = resolution.player is not None
            players = [
                player
                for player in (resolution.player, *resolution.candidates)
                if player and not _has_birth_conflict(columns, player)
            ]
        clusters = self.clusters_by_spelling[columns.name]
        if is_resolved and players:
            occurrence.cluster = roster.get_cluster(players[0])
        elif len(clusters) == 1 and set(map(roster.find_cluster, players)) <= clusters:
            # Other rows establish this spelling, and it has no other candidate.
            (cluster,) = clusters
            if not is_different_birth_date(columns.birth_ordinal, cluster.birth_ordinal):
                occurrence.cluster = cluster
        elif players:
            detail = f"{columns.name} could be {format_candidates(players)}"
            occurrence.rejection = RowRejection(AMBIGUOUS_NAME_REASON, detail)

    def _create_players(self, occurrences: Sequence[_Occurrence]) -> None:
        """Cluster `occurrences` into new players. The first word order of a name is retained."""
        name_by_words: dict[str, str] = {}
        variants: dict[CodeAndName, NameVariant] = {}
        keys: dict[_Occurrence, CodeAndName] = {}
        for occurrence in occurrences:
            name = format_given_name_first(occurrence.columns.name)
            name = name_by_words.setdefault(build_alias_key(name), name)
            keys[occurrence] = key = occurrence.columns.code, name
            variants.setdefault(key, NameVariant(*key))
        for occurrence in sorted(occurrences, key=attrgetter("row.match_date")):
            variants[keys[occurrence]].add_occurrence(occurrence.row, occurrence.columns)
        cluster_by_variant = cluster_variants(
            list(variants.values()), self._records if keys else ()
        )
        self._clusters += dict.fromkeys(cluster_by_variant.values())
        for occurrence, key in keys.items():
            occurrence.cluster = cluster_by_variant[key]


class _Roster:
    """The players whom a spelling may denote. The index is built on first use."""

    def __init__(self, tour: Tour, clusters: Iterable[PlayerCluster], known: KnownPlayers) -> None:
        self._tour, self._clusters, self._known = tour, list(clusters), known
        self._cluster_by_id: dict[str, PlayerCluster] = {}
        self.added_clusters: list[PlayerCluster] = []
        """Clusters that were created for known players whom no file identifies."""

    @cached_property
    def clusters_by_code(self) -> dict[str, list[PlayerCluster]]:
        clusters_by_code = defaultdict(list)
        for cluster in self._clusters:
            for code in {variant.code for variant in cluster.variants if variant.code}:
                clusters_by_code[code].append(cluster)
        return clusters_by_code

    @cached_property
    def clusters_by_words(self) -> dict[str, list[PlayerCluster]]:
        """Clusters by name in any word order. Initials are excluded, because twins share them."""
        clusters_by_words = defaultdict(list)
        for cluster in self._clusters:
            if has_full_given_name(name := cluster.names[0]):
                clusters_by_words[build_alias_key(name)].append(cluster)
        return clusters_by_words

    @cached_property
    def index(self) -> PlayerIndex:
        known = self._known
        alias_targets = set(known.aliases.player_id_by_key.values())
        players = {player.id: player for player in known.players if player.id in alias_targets}
        players |= {player.id: player for player in known.bundled_players}
        clustered, redirects = assign_ids(
            [_build_dated_player(cluster, self._tour) for cluster in self._clusters], known.players
        )
        for cluster, player in zip(self._clusters, clustered, strict=True):
            self._cluster_by_id[player.id] = cluster
            bundled = players.get(player.id)
            players[player.id] = merge_careers(player, bundled) if bundled else player
        return PlayerIndex(player for player in players.values() if player.id not in redirects)

    def find_cluster(self, player: Player) -> PlayerCluster | None:
        return self._cluster_by_id.get(player.id)

    def get_cluster(self, player: Player) -> PlayerCluster:
        """Return the cluster of a player in `index`, creating it if no file identifies them."""
        if player.id not in self._cluster_by_id:
            record = PlayerRecord(
                "", player.name, player.born, player.country, player.hand, player.height_cm
            )
            cluster = PlayerCluster(
                [NameVariant("", player.name)], get_birth_ordinal(player), record
            )
            self._cluster_by_id[player.id] = cluster
            self.added_clusters.append(cluster)
        return self._cluster_by_id[player.id]


def _sample_rows(rows: Sequence[ResultRow]) -> Sequence[ResultRow]:
    return rows[:: len(rows) // _SAMPLE_ROW_COUNT + 1]


def _has_identified_players(rows: Sequence[ResultRow]) -> bool:
    """Return True if most rows of a file have a code, a full name, and an age or a country."""
    winners = [row.winner for row in _sample_rows(rows)]
    identified = [
        winner
        for winner in winners
        if winner.code
        and (winner.birth_ordinal or winner.country)
        and has_full_given_name(format_given_name_first(winner.name))
    ]
    return 2 * len(identified) > len(winners)


def _build_dated_player(cluster: PlayerCluster, tour: Tour) -> Player:
    dates = [
        row.match_date
        for variant in cluster.variants
        for row in variant.rows[:1] + variant.rows[-1:]
    ]
    ranks = ((day, columns.rank) for day, columns in cluster.iterate_occurrences() if columns.rank)
    _, latest_ranks = next(groupby(ranks, itemgetter(0)), (None, ()))
    career = Career(
        first_played=min(dates, default=None),
        last_played=max(dates, default=None),
        matches=cluster.occurrence_count,
        rank=max((rank for _, rank in latest_ranks), default=None),
    )
    return build_player(cluster, tour, career)


def merge_careers(player: Player, known: Player) -> Player:
    """Extend `player`, whose files may cover only a part of the career, with `known`."""
    first_dates: Iterable[date] = filter(None, (player.first_played, known.first_played))
    last_dates: Iterable[date] = filter(None, (player.last_played, known.last_played))
    return replace(
        player,
        first_played=min(first_dates, default=None),
        last_played=max(last_dates, default=None),
        matches=max(player.matches, known.matches),
        rank=player.rank or known.rank,
    )


def _get_match_key(row: ResultRow, period_offset: int = 0) -> object:
    period = row.match_date.toordinal() // _SAME_MATCH_TOLERANCE_DAYS
    return row.score.sets, period + period_offset


def _is_spelling_of(name: str, cluster: PlayerCluster) -> bool:
    return any(
        has_surname_of(name, variant.name)
        for variant in (*cluster.variants, *cluster.misattributed_variants)
    )


def _has_birth_conflict(columns: PlayerColumns, player: Player) -> bool:
    return is_different_birth_date(columns.birth_ordinal, get_birth_ordinal(player))
