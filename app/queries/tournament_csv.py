"""The CSV tables of tournaments and draw forecasts."""

from collections.abc import Sequence
from operator import attrgetter

from app.queries.draws import DrawPlayer
from app.queries.tournament_views import TournamentList, TournamentSummary, TournamentView

type CsvTable = tuple[Sequence[str], Sequence[Sequence[object]]]


def build_players_csv(rounds: Sequence[str], players: Sequence[DrawPlayer]) -> CsvTable:
    """Return the header and the rows, with one column for each round."""
    fields = ("position", "id", "name", "country", "seed", "entry")
    rows = [[*attrgetter(*fields)(player), *player.probabilities] for player in players]
    return [*fields, *rounds], rows


def build_list_csv(tournament_list: TournamentList) -> CsvTable:
    fields = [name for name in TournamentSummary.model_fields if name != "favourites"]
    rows = []
    for summary in tournament_list.tournaments:
        leader = next(iter(summary.favourites), None)
        favourite = (leader.name, leader.probabilities[-1]) if leader else (None, None)
        rows.append([*attrgetter(*fields)(summary), *favourite])
    return [*fields, "favourite", "title_probability"], rows


def build_bracket_csv(view: TournamentView) -> CsvTable:
    header = (
        "round", "number", "position1", "position2", "player1", "player2", "winner", "walkover",
        "probability", "title_if_won1", "title_if_won2", "match_id", "status", "sets",
    )  # fmt: skip
    names: dict[int | None, str] = {player.position: player.name for player in view.players}
    rows = [
        [
            *(match.round, match.number, *match.positions, *map(names.get, match.positions)),
            *(match.winner, match.walkover, match.probability, *match.title_if_won),
            *(match.match_id, match.status, " ".join(f"{a}-{b}" for a, b in match.sets)),
        ]
        for match in view.matches
    ]
    return header, rows
