"""Arranges a tournament's forecast as table rows, bracket boxes and a chart.

Rows and boxes contain only displayed text, so that the rendering of unchanged ones is cached.
"""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from app.queries.draws import DrawPlayer, format_round_probability
from app.queries.tournament_picks import format_picks
from app.queries.tournament_views import BracketMatchView, TournamentView
from app.tournaments.history import TitleHistory
from app.web.pages.charts import Figure, build_figure, build_line, escape_label
from app.web.pages.formatting import format_fair_odds
from models.domain.formatting import format_probability
from models.tournament.draw import MatchSlot, get_meeting_round

MAX_CHART_PLAYERS = 6
_LINE_COLORS = ("player1", "player2", "success", "market", "danger", "text-muted")
_LINE_DASHES = ("solid", "solid", "solid", "dash", "dash", "dot")


class TableRow(NamedTuple):
    position: int
    name: str
    label: str
    """The seed or entry code, and whether the player is unrated."""
    cells: tuple[tuple[str, int], ...]
    """The text and the shade, from 0 to 5, of each round."""
    title_odds: str
    opening: str


class BracketLine(NamedTuple):
    name: str
    label: str = ""
    state: str = ""
    """`winner`, `loser`, `picked`, `likely` (not yet in this match) or empty."""
    games: str = ""
    probability: str = ""
    picks: str | None = None
    """The picks after a click on this line; None if it cannot be picked."""


class BracketBox(NamedTuple):
    id: str
    lines: tuple[BracketLine, BracketLine]
    match_id: str | None
    status: str


def get_first_open_round(players: Sequence[DrawPlayer]) -> int:
    """Return the index of the first round with an undecided match, or of the final."""
    round_count = len(players[0].probabilities) - 1
    open_rounds = (
        index
        for index in range(round_count)
        if any(0 < player.probabilities[index + 1] < 1 for player in players)
    )
    return next(open_rounds, round_count - 1)


def build_table_rows(
    players: Sequence[DrawPlayer],
    first_column: int,
    shows_odds: bool = False,
    opening_players: Sequence[DrawPlayer] = (),
) -> list[TableRow]:
    """Return the players by title probability, and then by how far they went."""
    opening = {player.id or player.name: player.probabilities[-1] for player in opening_players}

    def build_cell(probability: float) -> tuple[str, int]:
        is_open = 0 < probability < 1
        text = format_fair_odds(probability) if shows_odds and is_open else None
        return text or format_round_probability(probability), round(5 * probability) * is_open

    return [
        TableRow(
            player.position,
            player.name,
            _build_label(player),
            tuple(map(build_cell, player.probabilities[first_column:])),
            format_fair_odds(player.probabilities[-1]),
            format_round_probability(opening.get(player.id or player.name, 0)) if opening else "",
        )
        for player in sorted(players, key=lambda player: player.probabilities[::-1], reverse=True)
    ]


def build_bracket(
    view: TournamentView, picks: Mapping[int, int], first_round: int
) -> dict[str, list[BracketBox]]:
    """Return the boxes of each round from the index `first_round`."""
    players = {player.position - 1: player for player in view.players}
    boxes: dict[str, list[BracketBox]] = {name: [] for name in view.rounds[first_round:-1]}
    for match in view.matches:
        if match.round in boxes:
            slot = MatchSlot(view.rounds.index(match.round), match.number - 1)
            top, bottom = (_build_line(players, picks, slot, match, side) for side in (0, 1))
            status = match.status or (
                "walkover" if match.walkover and top.name != "Bye" != bottom.name else ""
            )
            box_id = f"match-{match.round}-{match.number}"
            boxes[match.round].append(BracketBox(box_id, (top, bottom), match.match_id, status))
    return boxes


def build_title_figure(history: TitleHistory, names: Mapping[str, str]) -> Figure | None:
    """Plot the players with the highest peak. `names` is by the history's player key."""
    if history.updated_at is None or history.last_id < 2:
        return None
    peaks = {key: max(value for _, value in points) for key, points in history.series.items()}
    shown = nlargest(MAX_CHART_PLAYERS, peaks, peaks.__getitem__)
    # In a fixed order, so that a line retains its color when the lead changes.
    shown.sort(key=lambda key: -history.series[key][0][1])
    traces = []
    for key, color, dash in zip(shown, _LINE_COLORS, _LINE_DASHES, strict=False):
        points = [*history.series[key], (history.updated_at, history.latest[key])]
        times = [at.isoformat(timespec="seconds")[:19] for at, _ in points]
        values = [round(value, 3) for _, value in points]
        line = build_line(times, values, f"var(--{color})", 2, shape="hv", dash=dash)
        traces.append(line | {"name": escape_label(names.get(key, key)), "hoverinfo": "name+y"})
    return build_figure(
        traces,
        {"type": "date", "showgrid": False, "fixedrange": False},
        {"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"},
        hovermode="x unified",
        showlegend=True,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    )


def _build_label(player: DrawPlayer) -> str:
    is_unrated = player.id is None and not player.unplaced
    entry = None if player.unplaced else player.entry
    return " ".join(map(str, filter(None, (player.seed, entry, is_unrated and "unrated"))))


def _build_line(
    players: Mapping[int, DrawPlayer],
    picks: Mapping[int, int],
    slot: MatchSlot,
    match: BracketMatchView,
    side: int,
) -> BracketLine:
    round_index, half_size = slot.round_index, 1 << slot.round_index
    half = [
        players[index]
        for index in slot.positions[side * half_size :][:half_size]
        if index in players
    ]
    if not half:
        return BracketLine("Bye", state="loser")
    player = max(half, key=lambda player: player.probabilities[round_index])
    games = " ".join(str(pair[side]) for pair in match.sets)
    if match.winner:
        state = "winner" if match.winner == player.position else "loser"
        return BracketLine(player.name, _build_label(player), state, games)
    index, probability = player.position - 1, player.probabilities[round_index + 1]
    is_picked = picks.get(index, -1) >= round_index and probability == 1
    # A pick overrides the picks of others from the round in which they would meet this player.
    new_picks = {
        other: min(last_round, meeting_round - 1) if meeting_round <= round_index else last_round
        for other, last_round in picks.items()
        for meeting_round in [get_meeting_round(index, other)]
    }
    new_picks[index] = round_index - is_picked
    new_picks = {other: last_round for other, last_round in new_picks.items() if last_round >= 0}
    draw_size = 1 << (len(player.probabilities) - 1)
    return BracketLine(
        player.name,
        _build_label(player),
        "picked" if is_picked else "likely" if player.probabilities[round_index] < 1 else "",
        games,
        format_probability(probability) if 0 < probability < 1 else "",
        format_picks(new_picks, draw_size),
    )
