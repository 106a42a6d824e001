"""The stored tournaments, for the API and the pages."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime

from app.matches.views import MatchView
from app.queries.draws import (
    UNPLACED_NAME,
    build_draw_player,
    build_draw_players,
)
from app.queries.reader import Reader
from app.queries.tournament_picks import parse_picks
from app.queries.tournament_views import (
    BracketMatchView,
    OpeningView,
    OpponentList,
    OpponentView,
    TitleHistoryPage,
    TitleHistoryRow,
    TitleStakes,
    TournamentList,
    TournamentStatus,
    TournamentSummary,
    TournamentView,
)
from app.tournaments.forecast import TournamentForecast
from app.tournaments.forecaster import TournamentState
from app.tournaments.history import load_title_changes
from app.tournaments.progress import BracketMatch
from app.tournaments.store import load_tournament
from app.tournaments.tournament import MAX_DURATION, Tournament
from models.errors import InputError
from models.ratings.freshness import are_ratings_outdated
from models.tennis.types import Tour
from models.tournament.draw import MatchSlot, get_round_names

FAVOURITE_COUNT = 3


def list_tournaments(
    reader: Reader,
    tour: Tour | None = None,
    since: date | None = None,
    simulated: bool | None = None,
    page: slice = slice(0, 200),
) -> TournamentList:
    """List the tournaments that start on or after `since`; by default, the current ones."""
    since = since or datetime.now(UTC).date() - MAX_DURATION
    forecaster, is_simulated = (
        reader.runtime.tournaments.forecaster,
        reader.resolve_simulated(simulated),
    )
    states = forecaster.load_states(
        since, date.max, is_simulated, tour, slice(page.start, page.stop + 1)
    )
    limit = page.stop - page.start
    return TournamentList(
        tournaments=[_build_summary(state.tournament, state.forecast) for state in states[:limit]],
        next_offset=page.stop if len(states) > limit else None,
    )


def load_state(reader: Reader, tournament_id: str, picks: str = "") -> TournamentState:
    """Return the tournament, with `picks` applied to its forecast."""
    state = reader.runtime.tournaments.forecaster.load_state(tournament_id)
    if picks and state.forecast:
        forecast = state.forecast.apply_picks(parse_picks(picks, len(state.tournament.entries)))
        return replace(state, forecast=forecast)
    return state


def build_tournament_view(reader: Reader, state: TournamentState) -> TournamentView:
    tournament, forecast, opening = state.tournament, state.forecast, state.history.opening
    ratings_as_of = reader.ratings.get_effective_date(tournament.tour)
    summary = _build_summary(tournament, forecast)
    is_open = summary.status in (TournamentStatus.SCHEDULED, TournamentStatus.IN_PROGRESS)
    matches = forecast.progress.matches if forecast else {}
    return TournamentView(
        **dict(summary),
        format=tournament.conditions.format.code,
        format_name=tournament.conditions.format.name,
        assumed=list(tournament.conditions.assumed),
        model=reader.settings.model,
        ratings_as_of=ratings_as_of,
        ratings_outdated=is_open
        and not tournament.is_simulated
        and are_ratings_outdated(
            tournament.tour,
            ratings_as_of,
            datetime.now(UTC).date(),
            reader.settings.max_ratings_days,
        ),
        stale=any(
            match.link.match.is_stale
            or match.link.match.status.is_over
            or reader.is_storage_stalled
            for match in matches.values()
            if match.link and match.winner is None and match.link.match.has_started
        ),
        conflicts=[match.id for match in forecast.progress.conflicts] if forecast else [],
        rounds=list(get_round_names(len(tournament.entries))) if forecast else [],
        players=build_draw_players(forecast.progress.entries, forecast.reach.tolist())
        if forecast
        else [],
        matches=[_build_match_view(forecast, *item) for item in matches.items()]
        if forecast
        else [],
        opening=opening
        and OpeningView(
            at=opening.at,
            model=opening.model,
            ratings_as_of=opening.ratings_as_of,
            rounds=list(get_round_names(len(opening.entries))),
            players=build_draw_players(opening.entries, opening.reach),
        ),
    )


def list_opponents(state: TournamentState, position: int) -> OpponentList:
    """Return the possible opponents of the player at `position`, which counts from 1."""
    forecast = state.forecast
    if not (forecast and position <= len(forecast.reach) and forecast.reach[position - 1, 0]):
        raise InputError(f"no player has position {position} in this draw", "position")
    return OpponentList(opponents=list(_iterate_opponents(forecast, position - 1)))


def load_title_history(
    reader: Reader, tournament_id: str, after_id: int = 0, limit: int | None = None
) -> TitleHistoryPage:
    ratings = reader.ratings
    with reader.database.read() as connection:
        load_tournament(connection, tournament_id)
        changes = load_title_changes(connection, tournament_id, after_id, limit)
    rows = []
    for change in changes:
        for key, probability in change.probabilities.items():
            player = ratings.get_player(ratings.aliases.redirects.get(key, key))
            player_id, name = (player.id, player.name) if player else (None, key)
            rows.append(
                TitleHistoryRow(
                    id=change.id,
                    at=change.at,
                    player_id=player_id,
                    name=name,
                    probability=probability,
                )
            )
    return TitleHistoryPage(
        history=rows, next_after=changes[-1].id if len(changes) == limit else None
    )


def find_title_stakes(reader: Reader, match: MatchView) -> TitleStakes | None:
    """Return None unless the match is in a draw."""
    tournaments = reader.runtime.tournaments
    for state in tournaments.load_draws_around(match.starts_at.date(), match.simulated, match.tour):
        if (forecast := state.forecast) and match.id in state.board:
            for slot, bracket_match in forecast.progress.matches.items():
                if bracket_match.link and bracket_match.link.match.id == match.id:
                    first, second = bracket_match.link.positions
                    return TitleStakes(
                        tournament_id=state.tournament.id,
                        now=(forecast.reach[first, -1], forecast.reach[second, -1]),
                        if_won=(
                            _compute_title_if_won(forecast, slot, first),
                            _compute_title_if_won(forecast, slot, second),
                        ),
                    )
    return None


def _build_summary(
    tournament: Tournament, forecast: TournamentForecast | None
) -> TournamentSummary:
    favourites = []
    if forecast:
        titles = forecast.reach[:, -1]
        favourites = [
            build_draw_player(
                position, forecast.progress.entries[position], forecast.reach[position].tolist()
            )
            for position in (-titles).argsort(stable=True)[:FAVOURITE_COUNT].tolist()
            if titles[position] > 0
        ]
    return TournamentSummary(
        id=tournament.id,
        name=tournament.name,
        tour=tournament.tour,
        level=tournament.conditions.level,
        surface=tournament.conditions.surface,
        indoor=tournament.conditions.indoor,
        starts_on=tournament.starts_on,
        status=_get_status(tournament, forecast),
        source=tournament.source,
        source_url=tournament.source_url,
        simulated=tournament.is_simulated,
        favourites=favourites,
    )


def _get_status(tournament: Tournament, forecast: TournamentForecast | None) -> TournamentStatus:
    if forecast is None:
        is_round_robin = tournament.is_round_robin
        return TournamentStatus.NOT_FORECAST if is_round_robin else TournamentStatus.NO_DRAW
    if forecast.progress.champion is not None:
        return TournamentStatus.FINISHED
    if datetime.now(UTC).date() > tournament.latest_date:
        return TournamentStatus.INCOMPLETE
    has_started = forecast.progress.has_started
    return TournamentStatus.IN_PROGRESS if has_started else TournamentStatus.SCHEDULED


def _build_match_view(
    forecast: TournamentForecast, slot: MatchSlot, match: BracketMatch
) -> BracketMatchView:
    board_match = match.link.match if match.link else None
    sets = list(board_match.sets) if board_match and board_match.sets != ((0, 0),) else []
    if match.link and match.link.positions[0] != match.top:
        sets = [(second, first) for first, second in sets]
    top, bottom, winner = (
        None if index is None else index + 1 for index in (match.top, match.bottom, match.winner)
    )
    return BracketMatchView(
        round=get_round_names(len(forecast.reach))[slot.round_index],
        number=slot.match_index + 1,
        positions=(top, bottom),
        winner=winner,
        walkover=match.is_walkover,
        probability=forecast.reach[top - 1, slot.round_index + 1] if top and bottom else None,
        title_if_won=(
            _compute_title_if_won(forecast, slot, match.top),
            _compute_title_if_won(forecast, slot, match.bottom),
        ),
        match_id=board_match.id if board_match else None,
        status=board_match.status if board_match else None,
        sets=sets,
    )


def _compute_title_if_won(
    forecast: TournamentForecast, slot: MatchSlot, position: int | None
) -> float | None:
    if position is None or forecast.progress.matches[slot].winner is not None:
        return None
    # The title requires this win, so the conditional probability is a ratio.
    advance_probability = float(forecast.reach[position, slot.round_index + 1])
    return (
        float(forecast.reach[position, -1]) / advance_probability if advance_probability else None
    )


def _iterate_opponents(forecast: TournamentForecast, position: int) -> Iterator[OpponentView]:
    entries, reach = forecast.progress.entries, forecast.reach
    for round_index, round_name in enumerate(get_round_names(len(entries))[:-1]):
        slot = MatchSlot.from_position(position, round_index)
        is_decided = forecast.progress.matches[slot].winner is not None
        if is_decided or not (forecast.bracket and reach[position, round_index]):
            continue
        opponents = [
            other
            for other in slot.positions
            if slot.is_in_top_half(other) != slot.is_in_top_half(position)
            and reach[other, round_index] > 0
        ]
        for opponent in sorted(opponents, key=lambda other: -reach[other, round_index]):
            yield OpponentView(
                round=round_name,
                position=opponent + 1,
                id=entries[opponent].player_id,
                name=entries[opponent].name or UNPLACED_NAME,
                probability=reach[opponent, round_index],
                meeting_probability=reach[opponent, round_index] * reach[position, round_index],
                advance_probability=forecast.bracket.model.probabilities[position, opponent],
            )
