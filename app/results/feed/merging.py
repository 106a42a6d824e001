"""Add the feed to one tour's cleaned results: odds for linked rows, and results for the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain
from typing import NamedTuple

from app.results.cleaning.candidates import ROUND_ORDER
from app.results.cleaning.draws import MAX_EVENT_DAYS
from app.results.cleaning.row_players import KnownPlayers
from app.results.cleaning.steps import CleanedResults, FileIssues
from app.results.feed.draws import FeedDraw, RowCallback, group_into_feed_draws
from app.results.feed.linking import FeedLinker, select_period_results
from app.results.feed.players import FeedPlayerResolver, Roster, is_feed_namesake
from app.results.feed.verification import verify_feed_rows
from models.domain.results import Outcome, Player, Result
from models.errors import InputError
from models.events.titles import normalize_title
from models.tennis.types import Tour
from scrapers.files.table import RowIssue
from scrapers.files.valuebetennis import FeedPlayer, FeedRow
from scrapers.providers.valuebetennis import VALUEBETENNIS


class MergedFeed(NamedTuple):
    cleaned: CleanedResults
    file_issues: list[FileIssues]
    """One item per feed file."""
    errors: dict[int, str]
    """By index, why a feed file was left out."""
    player_ids: dict[str, str]
    """By the feed's id, each player who is not the only candidate by exact name and by links."""


def merge_feed(
    tour: Tour,
    cleaned: CleanedResults,
    files: Sequence[Sequence[FeedRow]],
    known: KnownPlayers,
    earlier_player_ids: Mapping[str, str] | None = None,
) -> MergedFeed:
    """Merge the rows of each of `files`, which are all of `tour`.

    The outcome does not depend on whether the feed or another publisher had a match first.
    If `files` have only recent rows, `earlier_player_ids` is the `player_ids` of all earlier rows.
    """
    if not files:
        return MergedFeed(cleaned, [], {}, {})
    # Cleaning takes a namesake without a birth date for a duplicate.
    redirects = {old: new for old, new in cleaned.redirects.items() if not is_feed_namesake(old)}
    roster = Roster(tour, cleaned.players, known, redirects)
    errors = {}
    for index, rows in enumerate(files):
        try:
            verify_feed_rows(rows, cleaned.results, roster)
        except InputError as error:
            errors[index] = str(error)
    file_issues = [FileIssues() for _ in files]
    issues_by_row = {id(row): file_issues[i] for i, rows in enumerate(files) for row in rows}

    def record_rejection(row: FeedRow, reason: str, detail: str = "") -> None:
        detail = detail or f"{row.winner.name} v {row.loser.name}, {row.event.name}"
        issues_by_row[id(row)].rejected_rows.append(RowIssue(row.line, reason, detail))

    accepted_files = (rows for index, rows in enumerate(files) if index not in errors)
    draws = group_into_feed_draws(chain(*accepted_files), record_rejection)
    period_results = select_period_results(cleaned.results, draws)
    linker = FeedLinker(draws, period_results, roster)
    known_ids = {player.id for player in known.players}
    identified_ids = linker.player_ids | {
        player: earlier_player_ids[player.code]
        for draw in draws
        for row in draw.rows
        for player in (row.winner, row.loser)
        if earlier_player_ids and player.code in earlier_player_ids
    }
    resolver = FeedPlayerResolver(roster, draws, identified_ids, known_ids | set(roster.players))
    added_results = list(_build_results(draws, linker, resolver, record_rejection))
    row_by_result = {id(period_results[i]): row for i, row in linker.row_by_result_index.items()}
    results = [
        _add_odds(result, row) if (row := row_by_result.get(id(result))) else result
        for result in cleaned.results
    ]
    results += sorted(added_results, key=_get_tie_breaker)
    results.sort(key=lambda result: (result.event_start, ROUND_ORDER[result.round]))
    players = _build_players(cleaned.players, added_results, resolver.players, linker.player_ids)
    for feed_player, player in resolver.players.items():
        if player.id in players and player.id not in known_ids and player.id not in roster.players:
            row = resolver.first_rows[feed_player]
            issue = RowIssue(row.line, "new player", f"{player.name} ({player.id})")
            issues_by_row[id(row)].new_players.append(issue)
    merged = CleanedResults(
        results,
        list(players.values()),
        redirects | resolver.find_redirects(players.keys()),
        cleaned.file_issues,
        cleaned.resolved_spellings + [player.name for player in resolver.first_rows],
    )
    ambiguous_ids = {
        feed_player.code: player.id
        for feed_player, player in resolver.players.items()
        if {*roster.get_namesake_ids(feed_player.name), *linker.get_linked_ids(feed_player)}
        != {player.id}
    }
    return MergedFeed(merged, file_issues, errors, ambiguous_ids)


def _add_odds(result: Result, row: FeedRow) -> Result:
    return result._replace(
        winner_opening_odds=row.opening_odds[0],
        loser_opening_odds=row.opening_odds[1],
        winner_closing_odds=row.closing_odds[0],
        loser_closing_odds=row.closing_odds[1],
    )


def _build_results(
    draws: Sequence[FeedDraw],
    linker: FeedLinker,
    resolver: FeedPlayerResolver,
    on_reject: RowCallback,
) -> Iterator[Result]:
    draws_by_code: defaultdict[str, list[FeedDraw]] = defaultdict(list)
    for draw in draws:
        draws_by_code[draw.event.code].append(draw)
    for draw in draws:
        template = _build_draw_template(draw, draws_by_code[draw.event.code], linker)
        for row in linker.get_unlinked_rows(draw):
            winner, loser = resolver.players.get(row.winner), resolver.players.get(row.loser)
            if reason := linker.conflict_reasons.get(id(row)):
                on_reject(row, reason)
            elif winner is None or loser is None:
                on_reject(row, *resolver.rejections[row.loser if winner else row.winner])
            elif winner.id == loser.id:
                on_reject(row, "the same player on both sides")
            else:
                score = row.score.final
                result = template._replace(
                    date=max(row.match_date, template.event_start),
                    round=draw.get_round(row),
                    best_of=row.score.best_of,
                    outcome=score.outcome,
                    score=score.text,
                    winner_id=winner.id,
                    loser_id=loser.id,
                    winner_games=score.games[0],
                    loser_games=score.games[1],
                    minutes=row.minutes,
                )
                yield _add_odds(result, row)


def _build_draw_template(
    draw: FeedDraw, same_code_draws: Sequence[FeedDraw], linker: FeedLinker
) -> Result:
    """Return a Result with only the draw's fields, which linked results supply if there are any."""
    event_draws = [
        other
        for other in same_code_draws[-MAX_EVENT_DAYS:]
        if abs((other.start_date - draw.start_date).days) <= MAX_EVENT_DAYS
    ] or [draw]
    event, references = draw.event, linker.reference_by_draw
    start_dates = {
        other: references[other].event_start if other in references else other.start_date
        for other in (draw, *event_draws)
    }
    start_date = start_dates[draw]
    if draw.is_qualifying:
        start_date = min(
            day for other, day in start_dates.items() if other is draw or not other.is_qualifying
        )
    code = normalize_title(event.code).replace(" ", "-")
    fields = dict.fromkeys(Result._fields) | {
        "event_id": f"{event.tour}-{VALUEBETENNIS.name}-{code}",
        "tournament": event.name,
        "level": event.level,
        "surface": event.surface,
        "indoor": event.indoor,
        "event_start": start_date,
        "source": VALUEBETENNIS.name,
    }
    if reference := next(filter(None, map(references.get, (draw, *event_draws))), None):
        for name in "event_id", "tournament", "level", "surface":
            fields[name] = getattr(reference, name) or fields[name]
    return Result._make(fields.values())


def _get_tie_breaker(result: Result) -> tuple[date, str, list[str]]:
    """Return a sort key within a round that is independent of who won."""
    return result.date, result.event_id, sorted((result.winner_id, result.loser_id))


def _build_players(
    cleaned_players: Sequence[Player],
    added_results: Sequence[Result],
    player_by_feed_player: Mapping[FeedPlayer, Player],
    linked_ids: Mapping[FeedPlayer, str],
) -> dict[str, Player]:
    """Return each player who has a result, by id, with the feed's matches and spellings."""
    players = {player.id: player for player in cleaned_players}
    results_by_id: defaultdict[str, list[Result]] = defaultdict(list)
    for result in added_results:
        results_by_id[result.winner_id].append(result)
        results_by_id[result.loser_id].append(result)
    for feed_player, resolved in player_by_feed_player.items():
        results = results_by_id.pop(resolved.id, [])
        player = players.get(resolved.id)
        if results:
            player = player or replace(resolved, first_played=None, last_played=None, matches=0)
            dates = [result.date for result in results]
            dates += filter(None, (player.first_played, player.last_played))
            played_count = sum(result.outcome is not Outcome.WALKOVER for result in results)
            players[player.id] = player = replace(
                player,
                first_played=min(dates),
                last_played=max(dates),
                matches=player.matches + played_count,
            )
        # A spelling that a link confirms identifies the player in later files and on scoreboards.
        is_confirmed = linked_ids.get(feed_player) == resolved.id
        if player and is_confirmed and feed_player.name not in (player.name, *player.other_names):
            players[player.id] = replace(
                player, other_names=(*player.other_names, feed_player.name)
            )
    return players
