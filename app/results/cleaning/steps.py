"""Run the cleaning steps that convert one tour's files into results and players."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import chain, groupby
from operator import attrgetter

from app.results.cleaning.candidates import (
    ROUND_ORDER,
    CandidateResult,
    IssueCallback,
    repair_best_of,
    repair_rounds,
)
from app.results.cleaning.challenger_dates import correct_challenger_dates
from app.results.cleaning.draws import MAX_EVENT_DAYS, group_into_draws
from app.results.cleaning.duplicates import (
    merge_duplicate_draws,
    merge_players_across_publishers,
    remove_duplicates,
)
from app.results.cleaning.player_ids import Career, assign_ids, build_player, get_birth_ordinal
from app.results.cleaning.players import (
    PlayerCluster,
    find_misattributed_namesakes,
)
from app.results.cleaning.round_robin import infer_matchdays
from app.results.cleaning.row_players import (
    KnownPlayers,
    RowPlayerResolver,
)
from app.results.cleaning.similarity import is_different_birth_date
from models.domain.results import Outcome, Player, Result
from models.tennis.types import Level, Tour
from scrapers.files.results import PlayerColumns, PlayerRecord, Publisher, ResultRow, ResultsFile
from scrapers.files.table import RowIssue

# Playing order is by draw, so a player's latest match date need not be in their last result.
_RECENT_RESULT_COUNT = 20
_NO_FEED_FIELDS = (None,) * len(Result._fields[Result._fields.index("winner_opening_odds") :])
NO_KNOWN_PLAYERS = KnownPlayers()


@dataclass(slots=True)
class FileIssues:
    """The rows of one file that cleaning rejected or repaired."""

    rejected_rows: list[RowIssue] = field(default_factory=list)
    repaired_rows: list[RowIssue] = field(default_factory=list)
    new_players: list[RowIssue] = field(default_factory=list)
    """The first row of each player who had no id."""


@dataclass(frozen=True, slots=True)
class CleanedResults:
    results: list[Result]
    """The results, in playing order."""
    players: list[Player]
    redirects: dict[str, str]
    """Maps each merged player id to the id that replaces it."""
    file_issues: list[FileIssues]
    """One item per input file, in input order."""
    resolved_spellings: list[str]
    """The names that no publisher's code identifies, so that an alias can change their player."""


def clean_results(
    tour: Tour,
    files: Iterable[ResultsFile],
    player_records: Sequence[PlayerRecord] = (),
    known: KnownPlayers = NO_KNOWN_PLAYERS,
) -> CleanedResults:
    """Reconcile all of a tour's files.

    If two files of one publisher conflict, the earlier in `files` takes precedence. If the
    caller retains no reference to `files`, each row's memory is freed as its result is built.
    """
    files = list(files)
    file_issues = [FileIssues() for _ in files]

    def record_rejection(candidate: CandidateResult, reason: str) -> None:
        file_issues[candidate.file_index].rejected_rows.append(_build_issue(candidate, reason))

    def record_repair(candidate: CandidateResult, reason: str) -> None:
        file_issues[candidate.file_index].repaired_rows.append(_build_issue(candidate, reason))

    rows_by_file, repaired_row_ids = _repair_namesakes(files)
    resolver = RowPlayerResolver(tour, rows_by_file, player_records, known)
    candidates = _build_candidates(tour, files, rows_by_file, resolver, file_issues)
    for candidate in candidates if repaired_row_ids else ():
        if id(candidate.row) in repaired_row_ids:
            record_repair(candidate, "id of an older namesake: given to the younger, rank dropped")
    for _, draw_candidates in groupby(candidates, key=attrgetter("draw")):
        repair_rounds(list(draw_candidates), record_repair)
    merge_duplicate_draws(candidates)
    correct_challenger_dates(candidates, record_repair)
    candidates = merge_players_across_publishers(candidates, record_rejection)
    candidates = remove_duplicates(candidates, record_rejection)
    repair_best_of(candidates, tour, record_repair)
    _repair_qualifying_start_dates(candidates)
    candidates = _sort_by_playing_order(candidates)
    _report_copied_event_dates(candidates, record_repair)
    player_by_cluster = _build_players(candidates, tour)
    players, redirects = assign_ids(list(player_by_cluster.values()), known.players)
    id_by_cluster = {
        cluster: player.id for cluster, player in zip(player_by_cluster, players, strict=True)
    }
    redirects |= _find_spelling_redirects(resolver, id_by_cluster, known)
    _report_new_players(candidates, id_by_cluster, known, file_issues)
    spellings = list(resolver.clusters_by_spelling)
    del files, rows_by_file, resolver
    results = [
        _build_result(candidate, id_by_cluster, record_repair)
        for candidate in _release_candidates(candidates, id_by_cluster)
    ]
    return CleanedResults(results, players, redirects, file_issues, spellings)


def _release_candidates(
    candidates: list[CandidateResult], clusters: Iterable[PlayerCluster]
) -> Iterator[CandidateResult]:
    """Remove and yield each of `candidates`, after clearing the other references to its row."""
    for cluster in clusters:
        for variant in cluster.variants:
            variant.occurrences.clear()
            variant.rows.clear()
    candidates.reverse()
    while candidates:
        candidate = candidates.pop()
        candidate.draw.rows.clear()
        yield candidate


def _build_issue(candidate: CandidateResult, reason: str) -> RowIssue:
    row = candidate.row
    return RowIssue(
        row.line, reason, f"{row.winner.name} v {row.loser.name}, {candidate.draw.name}"
    )


def _repair_namesakes(files: Sequence[ResultsFile]) -> tuple[list[list[ResultRow]], set[int]]:
    """Return each file's rows with misattributed namesakes replaced, and the ids of those rows."""
    replacements = find_misattributed_namesakes([row for file in files for row in file.rows])
    replaced_names = {player.name for _, player in replacements}
    rows_by_file = [list(file.rows) for file in files]
    repaired_row_ids: set[int] = set()
    for rows in rows_by_file if replacements else ():
        for index, row in enumerate(rows):
            if row.winner.name in replaced_names or row.loser.name in replaced_names:
                winner = replacements.get((row.match_date, row.winner), row.winner)
                loser = replacements.get((row.match_date, row.loser), row.loser)
                if (winner, loser) != (row.winner, row.loser):
                    rows[index] = replace(row, winner=winner, loser=loser)
                    repaired_row_ids.add(id(rows[index]))
    return rows_by_file, repaired_row_ids


def _build_candidates(
    tour: Tour,
    files: Sequence[ResultsFile],
    rows_by_file: list[list[ResultRow]],
    resolver: RowPlayerResolver,
    file_issues: list[FileIssues],
) -> list[CandidateResult]:
    """Resolve each row's players and draw. The output is grouped by publisher, then by draw."""
    rows_by_publisher: dict[Publisher, list[ResultRow]] = {publisher: [] for publisher in Publisher}
    # By object identity of `row.event`, which only the rows of one file share.
    file_indexes: dict[int, int] = {}
    # A file of resolved spellings must not take precedence over the publisher's original.
    for file_index, rows in sorted(
        enumerate(rows_by_file), key=lambda item: resolver.is_mostly_resolved(item[1])
    ):
        accepted_rows = rows_by_publisher[files[file_index].publisher]
        for row in rows:
            if rejection := resolver.rejections.get(id(row)):
                file_issues[file_index].rejected_rows.append(RowIssue(row.line, *rejection))
            else:
                accepted_rows.append(row)
                file_indexes[id(row.event)] = file_index
    candidates = []
    for publisher, rows in rows_by_publisher.items():
        for draw in group_into_draws(rows, tour):
            for row in draw.rows:
                file_index = file_indexes[id(row.event)]
                winner, loser = resolver.get_players(row)
                candidates.append(
                    CandidateResult(
                        row,
                        file_index,
                        publisher,
                        draw,
                        winner,
                        loser,
                        row.round,
                        row.score.outcome,
                    )
                )
    return candidates


def _find_spelling_redirects(
    resolver: RowPlayerResolver, id_by_cluster: dict[PlayerCluster, str], known: KnownPlayers
) -> dict[str, str]:
    """Redirect each id that was created for a spelling which now resolves to one other player."""
    current_ids = set(id_by_cluster.values())
    return {
        player.id: id_by_cluster[cluster]
        for player in known.players
        if player.id not in current_ids
        and len(clusters := resolver.clusters_by_spelling.get(player.name, ())) == 1
        for cluster in clusters
        if cluster in id_by_cluster
        and player.name != cluster.names[0]
        and not is_different_birth_date(get_birth_ordinal(player), cluster.birth_ordinal)
    }


def _report_new_players(
    candidates: list[CandidateResult],
    id_by_cluster: dict[PlayerCluster, str],
    known: KnownPlayers,
    file_issues: list[FileIssues],
) -> None:
    known_ids = {player.id for player in known.players}
    new_ids = {cluster: id_ for cluster, id_ in id_by_cluster.items() if id_ not in known_ids}
    for candidate in candidates:
        if candidate.winner in new_ids or candidate.loser in new_ids:
            row = candidate.row
            for cluster, columns in (candidate.winner, row.winner), (candidate.loser, row.loser):
                if player_id := new_ids.pop(cluster, None):
                    issue = RowIssue(row.line, "new player", f"{columns.name} ({player_id})")
                    file_issues[candidate.file_index].new_players.append(issue)


def _repair_qualifying_start_dates(candidates: list[CandidateResult]) -> None:
    """Move a qualifying draw that is dated after its main draw to the main draw's start date."""
    draws = dict.fromkeys(candidate.draw for candidate in candidates)
    main_start_dates: dict[str, date] = {}
    for draw in draws:
        if not draw.is_qualifying:
            main_start_dates.setdefault(draw.event_id, draw.start_date)
    for draw in draws:
        main_start_date = main_start_dates.get(draw.event_id, draw.start_date)
        if draw.is_qualifying and 0 < (draw.start_date - main_start_date).days <= MAX_EVENT_DAYS:
            draw.start_date = main_start_date


def _sort_by_playing_order(candidates: list[CandidateResult]) -> list[CandidateResult]:
    """Sort one start date at a time, because all sort keys together take much memory."""
    get_key = partial(_get_playing_order_key, infer_matchdays(candidates))
    by_start_date: defaultdict[date, list[CandidateResult]] = defaultdict(list)
    for draw, draw_candidates in groupby(candidates, key=attrgetter("draw")):
        by_start_date[draw.start_date] += draw_candidates
    groups = (sorted(by_start_date[day], key=get_key) for day in sorted(by_start_date))
    return list(chain.from_iterable(groups))


def _get_playing_order_key(
    matchdays: dict[CandidateResult, int], candidate: CandidateResult
) -> tuple[int, date, str, int, str, str]:
    """Return a sort key within a start date that is independent of who won.

    A file's match numbers are chronological only within a team tie.
    """
    row, draw = candidate.row, candidate.draw
    first_name, second_name = row.winner.name, row.loser.name
    if second_name < first_name:
        first_name, second_name = second_name, first_name
    return (
        ROUND_ORDER[candidate.round],
        row.match_date,
        draw.event_id,
        (row.match_number or 0) if draw.level is Level.TEAM else matchdays.get(candidate, 0),
        first_name,
        second_name,
    )


def _report_copied_event_dates(candidates: list[CandidateResult], on_issue: IssueCallback) -> None:
    """Report Challengers that have the same name and start date as another event.

    `correct_challenger_dates` has already moved every such event whose start date is known.
    """
    first_event_ids: dict[tuple[str, date], str] = {}
    for draw, candidate in {candidate.draw: candidate for candidate in candidates}.items():
        if draw.level is not Level.CHALLENGER or draw.is_qualifying:
            continue
        if first_event_ids.setdefault((draw.name, draw.start_date), draw.event_id) != draw.event_id:
            on_issue(candidate, "event with another's name and date: one may be dated too early")


def _build_players(candidates: list[CandidateResult], tour: Tour) -> dict[PlayerCluster, Player]:
    """Return a Player without an id for each cluster in `candidates`, sorted by name."""
    results_by_cluster: defaultdict[PlayerCluster, list[CandidateResult]] = defaultdict(list)
    walkover_counts: Counter[PlayerCluster] = Counter()
    for candidate in candidates:
        results_by_cluster[candidate.winner].append(candidate)
        results_by_cluster[candidate.loser].append(candidate)
        if candidate.outcome is Outcome.WALKOVER:
            walkover_counts.update((candidate.winner, candidate.loser))
    return {
        cluster: build_player(
            cluster,
            tour,
            Career(
                first_played=results[0].row.match_date,
                last_played=max(
                    result.row.match_date for result in results[-_RECENT_RESULT_COUNT:]
                ),
                matches=len(results) - walkover_counts[cluster],
                rank=_find_latest_rank(cluster, results),
            ),
        )
        for cluster, results in sorted(
            results_by_cluster.items(), key=lambda item: item[0].names[0]
        )
    }


def _find_latest_rank(cluster: PlayerCluster, results: list[CandidateResult]) -> int | None:
    for result in reversed(results):
        columns = result.row.winner if result.winner is cluster else result.row.loser
        if columns.rank and not cluster.is_misattributed(columns):
            return columns.rank
    return None


def _build_result(
    candidate: CandidateResult, id_by_cluster: dict[PlayerCluster, str], on_repair: IssueCallback
) -> Result:
    row, draw = candidate.row, candidate.draw
    winner, loser = row.winner, row.loser
    if candidate.winner.misattributed_variants or candidate.loser.misattributed_variants:
        winner = _clear_misattributed_rank(winner, candidate.winner)
        loser = _clear_misattributed_rank(loser, candidate.loser)
        if winner is not row.winner or loser is not row.loser:
            on_repair(candidate, "id of another player: went by the name, rank dropped")
    if draw.is_surface_corrected:
        on_repair(candidate, "surface corrected")
    # The constructor takes twice as long to bind this many arguments.
    values = (
        draw.event_id,
        draw.name,
        draw.start_date,
        row.match_date,
        draw.level,
        draw.surface,
        draw.indoor,
        candidate.round,
        candidate.best_of,
        candidate.outcome,
        row.score.text,
        id_by_cluster[candidate.winner],
        id_by_cluster[candidate.loser],
        *row.score.games,
        *row.serve_counts,
        winner.rank,
        loser.rank,
        winner.rank_points,
        loser.rank_points,
        winner.entry,
        loser.entry,
        row.minutes,
        *row.serve_details,
        *_NO_FEED_FIELDS,
    )
    return Result._make(values)


def _clear_misattributed_rank(columns: PlayerColumns, cluster: PlayerCluster) -> PlayerColumns:
    if cluster.is_misattributed(columns):
        return replace(columns, rank=None, rank_points=None)
    return columns
