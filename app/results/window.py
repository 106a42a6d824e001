"""Clean only the latest weeks of a large history, when nothing older has changed.

Cleaning identifies players across all files, which a window cannot do. So the stored players are
retained, any sign of a different identification rejects the window, and all files are cleaned
again every FULL_CLEANING_INTERVAL.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import date, timedelta
from operator import attrgetter

from pydantic import BaseModel

from app.results.cleaning.draws import MAX_EVENT_DAYS
from app.results.cleaning.player_ids import get_birth_ordinal
from app.results.cleaning.row_players import KnownPlayers
from app.results.cleaning.similarity import get_player_name_key, is_same_birth_date
from app.results.cleaning.steps import CleanedResults
from app.results.files import StoredFile
from models.domain.results import Outcome, Player, Result
from models.names.spelling import tokenize_name
from scrapers.files.results import PlayerRecord, ResultRow, ResultsFile

MIN_RESULT_COUNT = 20_000
"""A smaller history is cleaned whole in a few seconds."""
FULL_CLEANING_INTERVAL = timedelta(weeks=2)
MAX_WINDOW = timedelta(weeks=16)
EVENT_DURATION = timedelta(days=MAX_EVENT_DAYS)

_get_row_values = attrgetter(*(field.name for field in fields(ResultRow) if field.name != "line"))


class CleaningRecord(BaseModel):
    """What a window needs to know about the previous imports of a tour."""

    full_cleaning_date: date = date.min
    last_dates: dict[str, date] = {}
    """The latest match date of each results file, by digest."""
    feed_player_ids: dict[str, str] = {}
    """See `MergedFeed.player_ids`."""

    def select_recent(self, files: Iterable[StoredFile], since: date) -> list[StoredFile]:
        """Return the files that may have a row dated from `since`, and the player lists."""
        return [file for file in files if self.last_dates.get(file.digest, since) >= since]


def get_last_dates(files: Iterable[StoredFile]) -> dict[str, date]:
    """Return the latest match date of each parsed results file, by digest."""
    return {
        file.digest: max((row.match_date for row in file.contents.rows), default=date.min)
        for file in files
        if isinstance(file.contents, ResultsFile)
    }


def find_first_changed_date(
    old_files: Iterable[StoredFile], new_files: Iterable[StoredFile]
) -> date:
    """Return the date of the earliest differing row: date.max if none, date.min if any date."""
    old_rows, new_rows = _collect_rows(old_files), _collect_rows(new_files)
    if any(isinstance(row, PlayerRecord) for row in old_rows.keys() - new_rows.keys()):
        return date.min
    return min((day for _, day in old_rows.items() ^ new_rows.items()), default=date.max)


def select_rows(contents: ResultsFile, since: date) -> ResultsFile:
    if since == date.min:
        return contents
    return replace(contents, rows=[row for row in contents.rows if row.match_date >= since])


def merge_window(
    cleaned: CleanedResults,
    start: date,
    stored_results: Sequence[Result],
    stored_players: Mapping[str, Player],
    known: KnownPlayers,
) -> CleanedResults | None:
    """Return the results from `start`, with all players; None if all files must be cleaned.

    `stored_results` are those from `start`, and `stored_players` those who have any result.
    """
    results = [result for result in cleaned.results if result.event_start >= start]
    known_ids = {player.id for player in known.players}
    active_ids = {player_id for pair in _count_pairs(results) for player_id in pair}
    new_ids = active_ids - known_ids
    new_players = [player for player in cleaned.players if player.id in new_ids]
    returning_ids = active_ids.difference(*_count_pairs(stored_results))
    redirects = {
        old_id: new_id
        for old_id, new_id in cleaned.redirects.items()
        # Namesakes whom all files keep apart look like duplicates if only one is in the window.
        if not (old_id in stored_players and new_id in stored_players)
        or (new_id in returning_ids and not stored_players[new_id].born)
    }
    if (
        _count_pairs(stored_results) - _count_pairs(results)
        or redirects.items() - known.aliases.redirects.items()
        or _has_possible_duplicate(new_players, known.players)
    ):
        return None
    match_counts = _count_matches(results)
    match_counts.subtract(_count_matches(stored_results))
    players = dict(stored_players)
    for player in cleaned.players:
        if stored := players.get(player.id):
            players[player.id] = replace(
                stored,
                other_names=tuple(dict.fromkeys((*stored.other_names, *player.other_names))),
                last_played=max(filter(None, (stored.last_played, player.last_played))),
                matches=stored.matches + match_counts[player.id],
                rank=player.rank or stored.rank,
            )
        elif player.id in active_ids:
            players[player.id] = player
    return replace(cleaned, results=results, players=list(players.values()), redirects=redirects)


def restore_stored_ids(
    cleaned: CleanedResults, stored_results: Sequence[Result], stored_players: Mapping[str, Player]
) -> CleanedResults:
    """Give a player the id under which the same name has stored results in the window.

    A wrong age in the recent rows, which a whole career outweighs, makes a player appear new.
    """
    # `cleaned` does not have the feed's results yet.
    stored_ids = _count_matches(result for result in stored_results if not result.source).keys()
    missing_ids = stored_ids - {player.id for player in cleaned.players}
    id_by_name = {stored_players[player_id].name: player_id for player_id in sorted(missing_ids)}
    new_ids = {
        player.id: id_by_name.pop(player.name)
        for player in cleaned.players
        if player.id not in stored_ids and player.name in id_by_name
    }
    results = [
        result._replace(
            winner_id=new_ids.get(result.winner_id, result.winner_id),
            loser_id=new_ids.get(result.loser_id, result.loser_id),
        )
        for result in cleaned.results
    ]
    players = [replace(player, id=new_ids.get(player.id, player.id)) for player in cleaned.players]
    return replace(cleaned, results=results, players=players)


def _collect_rows(files: Iterable[StoredFile]) -> dict[object, date]:
    """Return the date of each row, by its values. A player's record has date.max."""
    rows: dict[object, date] = {}
    for file in files:
        if isinstance(file.contents, ResultsFile):
            rows |= {_get_row_values(row): row.match_date for row in file.contents.rows}
        else:
            rows |= dict.fromkeys(file.contents or (), date.max)
    return rows


def _count_pairs(results: Iterable[Result]) -> Counter[tuple[str, str]]:
    return Counter((result.winner_id, result.loser_id) for result in results)


def _count_matches(results: Iterable[Result]) -> Counter[str]:
    played = (result for result in results if result.outcome is not Outcome.WALKOVER)
    return Counter(id_ for result in played for id_ in (result.winner_id, result.loser_id))


def _has_possible_duplicate(new_players: Sequence[Player], known_players: Sequence[Player]) -> bool:
    """Return True if a new player has a known player's name, or birth date and part of the name."""
    name_keys = {get_player_name_key(player.name) for player in new_players}
    dated_players = [player for player in new_players if player.born]
    return bool(new_players) and any(
        get_player_name_key(known.name) in name_keys
        or any(
            is_same_birth_date(get_birth_ordinal(known), get_birth_ordinal(player))
            and not set(tokenize_name(known.name)).isdisjoint(tokenize_name(player.name))
            for player in dated_players
        )
        for known in known_players
    )
