"""Cluster the player codes and names in results files into distinct players.

Neither a publisher's code nor a name is a unique key: a code can be attached to the wrong player,
a player can have several codes and spellings, and players can share a name. Clustering never
depends on who won a match.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from operator import attrgetter, itemgetter
from statistics import median_low

from app.results.cleaning.similarity import (
    MAX_NAMESAKES,
    get_player_name_key,
    is_different_birth_date,
    is_name_subset,
    is_same_birth_date,
    is_similar_name,
    is_spelling_variant,
)
from models.names.spelling import tokenize_name
from scrapers.files.results import CodeAndName, PlayerColumns, PlayerRecord, ResultRow

_BIRTH_BUCKET_DAYS = 64
_DAYS_PER_YEAR = 365
_MAX_PLAUSIBLE_AGE_YEARS = 45
_YOUNGER_NAMESAKE_AGE_YEARS = range(14, 30)

_get_match_date = attrgetter("match_date")


@dataclass(eq=False)
class NameVariant:
    """All occurrences of one combination of player code and name."""

    code: str
    name: str
    occurrences: list[PlayerColumns] = field(default_factory=list)
    rows: list[ResultRow] = field(default_factory=list)
    """The row of each occurrence. Both lists are in date order."""

    @cached_property
    def events(self) -> set[tuple[date, str]]:
        """The date and event name of each occurrence."""
        return {(row.match_date, row.event.name) for row in self.rows}

    @property
    def name_key(self) -> str:
        return get_player_name_key(self.name)

    def add_occurrence(self, row: ResultRow, columns: PlayerColumns) -> None:
        self.occurrences.append(columns)
        self.rows.append(row)


@dataclass(eq=False, slots=True)
class PlayerCluster:
    """The name variants that are attributed to one player."""

    variants: list[NameVariant]
    """The most frequent variant is first."""
    birth_ordinal: int | None = None
    record: PlayerRecord | None = None
    misattributed_variants: list[NameVariant] = field(default_factory=list)
    """This player's name with another player's code, and thus that player's age and rank."""

    @property
    def names(self) -> list[str]:
        """The distinct names, most frequent first."""
        counts: defaultdict[str, int] = defaultdict(int)
        for variant in (*self.variants, *self.misattributed_variants):
            counts[variant.name] += len(variant.occurrences)
        return sorted(counts, key=lambda name: (-counts[name], name))

    @property
    def name_keys(self) -> list[str]:
        return list(dict.fromkeys(variant.name_key for variant in self.variants))

    @property
    def occurrence_count(self) -> int:
        return sum(len(variant.occurrences) for variant in self.variants)

    @property
    def countries(self) -> set[str]:
        return {
            columns.country
            for variant in self.variants
            for columns in variant.occurrences
            if columns.country
        }

    @property
    def events(self) -> set[tuple[date, str]]:
        return {event for variant in self.variants for event in variant.events}

    def iterate_occurrences(self) -> Iterator[tuple[date, PlayerColumns]]:
        """Yield the occurrences of `variants`, latest first."""
        by_variant = [
            zip(
                map(_get_match_date, reversed(variant.rows)),
                reversed(variant.occurrences),
                strict=True,
            )
            for variant in reversed(self.variants)
        ]
        if len(by_variant) == 1:
            return by_variant[0]
        return iter(heapq.merge(*by_variant, key=itemgetter(0), reverse=True))

    def is_misattributed(self, columns: PlayerColumns) -> bool:
        """Return True if `columns` has this player's name but another player's code."""
        return any(
            variant.code == columns.code and variant.name == columns.name
            for variant in self.misattributed_variants
        )

    def merge_cluster(self, duplicate: PlayerCluster) -> None:
        self.variants += duplicate.variants
        self.misattributed_variants += duplicate.misattributed_variants
        self.birth_ordinal = self.birth_ordinal or duplicate.birth_ordinal
        self.record = self.record or duplicate.record


def cluster_variants(
    variants: list[NameVariant], records: Sequence[PlayerRecord]
) -> dict[CodeAndName, PlayerCluster]:
    """Map the code and name of each variant to its cluster. Earlier `variants` take precedence."""
    clusters, unassigned_variants = _cluster_by_code(variants, records)
    clusters = _merge_by_spelling(_merge_by_name(clusters))
    _assign_remaining_variants(clusters, unassigned_variants)
    return {
        (variant.code, variant.name): cluster
        for cluster in clusters
        for variant in (*cluster.variants, *cluster.misattributed_variants)
    }


def find_misattributed_namesakes(
    rows: Sequence[ResultRow],
) -> dict[tuple[date, PlayerColumns], PlayerColumns]:
    """Find matches that the publisher attributed to an older namesake, typically a father.

    Map each occurrence at an implausibly high age to the columns of a young namesake, if one
    exists. The rank and age in such a row are the older player's, so they are set to None.
    """
    max_age_days = _MAX_PLAUSIBLE_AGE_YEARS * _DAYS_PER_YEAR
    overage_occurrences = [
        (row.match_date, player)
        for row in rows
        for min_birth_ordinal in [row.match_date.toordinal() - max_age_days]
        for player in (row.winner, row.loser)
        if player.birth_ordinal and player.birth_ordinal < min_birth_ordinal
    ]
    players_by_name: dict[str, dict[str, PlayerColumns]] = {
        player.name: {} for _, player in overage_occurrences
    }
    for row in rows if players_by_name else ():
        for player in row.winner, row.loser:
            if (
                player.name in players_by_name
                and (player.birth_ordinal or 0) >= row.match_date.toordinal() - max_age_days
            ):
                players_by_name[player.name][player.code] = player
    return {
        (match_date, older): replace(
            younger, birth_ordinal=None, rank=None, rank_points=None, entry=older.entry
        )
        for match_date, older in overage_occurrences
        for younger in players_by_name[older.name].values()
        if younger.code != older.code
        and (match_date.toordinal() - (younger.birth_ordinal or 0)) // _DAYS_PER_YEAR
        in _YOUNGER_NAMESAKE_AGE_YEARS
    }


def collect_variants(rows: Iterable[ResultRow]) -> list[NameVariant]:
    """Return the distinct variants in `rows`, most frequent first."""
    variants: dict[CodeAndName, NameVariant] = {}
    for row in sorted(rows, key=_get_match_date):
        for player in row.winner, row.loser:
            variant = variants.get(key := player.key)
            if variant is None:
                variant = variants[key] = NameVariant(*key)
            variant.add_occurrence(row, player)
    return sorted(
        variants.values(),
        key=lambda variant: (-len(variant.occurrences), variant.name, variant.code),
    )


def _estimate_birth_ordinal(variants: Iterable[NameVariant]) -> int | None:
    ordinals = [
        columns.birth_ordinal
        for variant in variants
        for columns in variant.occurrences
        if columns.birth_ordinal
    ]
    return median_low(ordinals) if ordinals else None


def _cluster_by_code(
    variants: list[NameVariant], records: Sequence[PlayerRecord]
) -> tuple[list[PlayerCluster], list[NameVariant]]:
    """Return one cluster per code, and the variants whose code belongs to another player.

    Each variant without a code forms a cluster of its own.
    """
    primary_code_by_name: dict[str, str] = {}
    variants_by_code: defaultdict[str, list[NameVariant]] = defaultdict(list)
    for variant in variants:
        variants_by_code[variant.code].append(variant)
        if variant.code:
            primary_code_by_name.setdefault(variant.name_key, variant.code)
    records_by_code: defaultdict[str, list[PlayerRecord]] = defaultdict(list)
    for player_record in records:
        records_by_code[player_record.code].append(player_record)
    clusters = [
        PlayerCluster([variant], _estimate_birth_ordinal([variant]))
        for variant in variants_by_code.pop("", ())
    ]
    unassigned_variants = []
    for code, group in variants_by_code.items():
        primary_variants = [
            variant for variant in group if primary_code_by_name[variant.name_key] == code
        ]
        similar_pairs = (
            (variant, record)
            for variant in group
            for record in records_by_code[code]
            if is_similar_name(variant.name, record.name)
        )
        canonical, record = next(similar_pairs, (group[0], None))
        if record is None:
            if records_by_code[code] and not primary_variants:
                unassigned_variants += group
                continue
            if len(group) > 1 and primary_variants and len(canonical.events) == 1:
                canonical = primary_variants[0]
        members = [
            variant
            for variant in group
            if variant.name_key == canonical.name_key
            or is_name_subset(canonical.name, variant.name)
            or (variant in primary_variants and _is_alternative_name(canonical, variant))
        ]
        unassigned_variants += [variant for variant in group if variant not in members]
        clusters.append(PlayerCluster(members, _estimate_birth_ordinal(members), record))
    return clusters, unassigned_variants


def _is_alternative_name(canonical: NameVariant, variant: NameVariant) -> bool:
    """Return True if two variants with the same code refer to the same player."""
    if is_similar_name(canonical.name, variant.name):
        return True
    shares_token = not set(tokenize_name(canonical.name)).isdisjoint(tokenize_name(variant.name))
    return shares_token and len(variant.events) > 1 and canonical.events.isdisjoint(variant.events)


def _merge_by_name(clusters: list[PlayerCluster]) -> list[PlayerCluster]:
    """Merge clusters that have the same name, unless their birth dates or countries conflict."""
    merged_clusters: list[PlayerCluster] = []
    clusters_by_name: defaultdict[str, list[PlayerCluster]] = defaultdict(list)
    for cluster in sorted(
        clusters, key=lambda cluster: (cluster.birth_ordinal is None, -cluster.occurrence_count)
    ):
        name_keys = cluster.name_keys
        namesakes = dict.fromkeys(
            namesake for key in name_keys for namesake in clusters_by_name[key][:MAX_NAMESAKES]
        )
        candidates = [namesake for namesake in namesakes if _is_compatible(cluster, namesake)]
        canonical = _find_nearest_in_time(candidates, cluster.variants[0]) or cluster
        if canonical is cluster:
            merged_clusters.append(cluster)
        else:
            canonical.merge_cluster(cluster)
        for key in name_keys:
            if canonical not in clusters_by_name[key][:MAX_NAMESAKES]:
                clusters_by_name[key].append(canonical)
    return merged_clusters


def _is_compatible(cluster: PlayerCluster, other: PlayerCluster) -> bool:
    if cluster.birth_ordinal and other.birth_ordinal:
        return not is_different_birth_date(cluster.birth_ordinal, other.birth_ordinal)
    return not _has_country_conflict(cluster, other)


def _has_country_conflict(cluster: PlayerCluster, other: PlayerCluster) -> bool:
    countries, other_countries = cluster.countries, other.countries
    return bool(countries and other_countries) and countries.isdisjoint(other_countries)


def _merge_by_spelling(clusters: list[PlayerCluster]) -> list[PlayerCluster]:
    """Merge spelling variants (Daria and Darya, or an added surname) of the same player."""
    merged_clusters: list[PlayerCluster] = []
    clusters_by_token: defaultdict[tuple[str, int], list[PlayerCluster]] = defaultdict(list)
    for cluster in clusters:
        if cluster.birth_ordinal is None:
            merged_clusters.append(cluster)
            continue
        tokens = tokenize_name(cluster.variants[0].name)
        birth_bucket = cluster.birth_ordinal // _BIRTH_BUCKET_DAYS
        candidates = dict.fromkeys(
            candidate
            for token in tokens
            for offset in (-1, 0, 1)
            for candidate in clusters_by_token[token, birth_bucket + offset][:MAX_NAMESAKES]
        )
        matching_clusters = (other for other in candidates if _is_respelled_player(cluster, other))
        if canonical := next(matching_clusters, None):
            canonical.merge_cluster(cluster)
            continue
        merged_clusters.append(cluster)
        for token in tokens:
            clusters_by_token[token, birth_bucket].append(cluster)
    return merged_clusters


def _is_respelled_player(cluster: PlayerCluster, other: PlayerCluster) -> bool:
    return (
        is_same_birth_date(cluster.birth_ordinal, other.birth_ordinal)
        and any(
            is_spelling_variant(variant.name, other_variant.name)
            for variant in cluster.variants
            for other_variant in other.variants
        )
        and not _has_country_conflict(cluster, other)
        # Twins pass all the tests above, but they enter the same events.
        and cluster.events.isdisjoint(other.events)
    )


def _assign_remaining_variants(clusters: list[PlayerCluster], variants: list[NameVariant]) -> None:
    """Add each variant to a cluster with the same name, or append a new cluster to `clusters`."""
    clusters_by_name: defaultdict[str, list[PlayerCluster]] = defaultdict(list)
    for cluster in clusters:
        for key in cluster.name_keys:
            clusters_by_name[key].append(cluster)
    for variant in variants:
        birth_ordinal = _estimate_birth_ordinal([variant])
        namesakes = clusters_by_name[variant.name_key]
        same_age_namesakes = [
            cluster
            for cluster in namesakes
            if is_same_birth_date(cluster.birth_ordinal, birth_ordinal)
        ]
        if same_age_namesakes:
            # The age matches, so only the code is wrong and the other columns are valid.
            same_age_namesakes[0].variants.append(variant)
        elif nearest := _find_nearest_in_time(namesakes, variant):
            nearest.misattributed_variants.append(variant)
        else:
            namesakes.append(PlayerCluster([], misattributed_variants=[variant]))
            clusters.append(namesakes[-1])


def _find_nearest_in_time(
    clusters: list[PlayerCluster], variant: NameVariant
) -> PlayerCluster | None:
    """Return the cluster that played closest to the first occurrence of `variant`."""
    if len(clusters) <= 1:
        return clusters[0] if clusters else None
    first_date, _ = min(variant.events)

    def compute_gap_days(cluster: PlayerCluster) -> int:
        gaps = (abs((first_date - event_date).days) for event_date, _ in cluster.events)
        return min(gaps, default=0)

    return min(clusters, key=compute_gap_days)
