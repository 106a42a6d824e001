"""Join point-by-point records to results, which give each match its format and its priors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.backtest.options import NO_PARAMETERS
from app.backtest.result_finder import JoinFailure, ResultFinder
from app.backtest.walk_forward import PriorRequest, WalkForwardForecaster, get_result_format
from app.results.aliases import load_alias_table
from app.results.reader import load_players, load_results
from models.domain.prior import Evidence, Prior
from models.domain.results import Outcome, Result
from models.inplay.model import StateBatch, build_evidence_array
from models.inplay.parameters import load_inplay_parameters
from models.inplay.state import (
    OPENING_STATE,
    PlayState,
    add_game_evidence,
    add_point_evidence,
    apply_game,
)
from models.inplay.state_graph import StateNode, replay_points
from models.parameters.store import ParameterStore
from models.ratings.parameters import PrematchParameterSet
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName, Side, Tour, get_opponent
from scrapers.files.points import PointsFile, PointsMatch

type Indexes = NDArray[np.intp]


class JoinedMatch(NamedTuple):
    """Player 1 is the first server."""

    recorded: PointsMatch
    result: Result
    format: MatchFormat
    nodes: list[StateNode]
    """The state before each point, and after the last."""
    priors: dict[ModelName, Prior]


@dataclass(frozen=True, slots=True)
class JoinedPoints:
    matches: list[JoinedMatch]
    excluded_counts: Counter[str]
    """By reason: rows of the period that did not join, and invalid rows of the whole file."""


def join_points(
    connection: Connection,
    file: PointsFile,
    models: Sequence[ModelName],
    parameter_store: ParameterStore,
    fixed_parameters: PrematchParameterSet | None = None,
) -> JoinedPoints:
    """Join the matches of `file` to the stored results, in file order.

    Each match gets the newest parameters that predate it, unless `fixed_parameters` is given.
    """
    excluded_counts = Counter(row.reason for row in file.rejected_rows)
    players = list(load_players(connection).values())
    matches = []
    for tour in sorted({match.tour for match in file.matches}):
        results = load_results(connection, tour)
        finder = ResultFinder(results, players, tour, load_alias_table(connection))
        recorded = [match for match in file.matches if match.tour is tour]
        joined = list(_join_results(recorded, finder, tour, excluded_counts))
        forecaster = WalkForwardForecaster(
            tour, results, players, parameter_store, fixed_parameters
        )
        requests = [
            PriorRequest(
                forecaster.get_result_index(match.result), match.recorded.winner == 2, match.format
            )
            for match in joined
        ]
        for model in models:
            for match, prior in zip(
                joined, forecaster.compute_priors(model, requests), strict=True
            ):
                if prior is not None:
                    match.priors[model] = prior
        priced = [match for match in joined if len(match.priors) == len(set(models))]
        if fixed_parameters is None:
            priced = [match for match in priced if _is_after_in_play_cutoff(match, parameter_store)]
        excluded_counts[NO_PARAMETERS] += len(joined) - len(priced)
        matches += priced
    matches.sort(key=lambda match: match.recorded.row_number)
    return JoinedPoints(matches, +excluded_counts)


def build_point_states(match: JoinedMatch) -> tuple[Indexes, StateBatch]:
    """Return the index of each point, and the state before it."""
    evidence = [Evidence()]
    for node, server_won in zip(match.nodes[:-2], match.recorded.server_won, strict=False):
        server = node.position.server
        winner = server if server_won else get_opponent(server)
        evidence.append(add_point_evidence(evidence[-1], server, winner))
    return np.arange(len(evidence)), _build_state_batch(match.nodes[:-1], evidence)


def build_game_states(
    match: JoinedMatch, *, is_server_known: bool = True
) -> tuple[Indexes, StateBatch]:
    """Return the index of the first point of each game and tiebreak, and the state before it."""
    starts = [
        index for index, node in enumerate(match.nodes[:-1]) if node.position.points == (0, 0)
    ]
    evidence = [Evidence()]
    for start in starts[1:]:
        last_node, current = match.nodes[start - 1], evidence[-1]
        if not last_node.is_tiebreak:
            server = last_node.position.server if is_server_known else None
            current = add_game_evidence(current, server, _get_point_winner(match, start - 1))
        evidence.append(current)
    return np.array(starts), _build_state_batch([match.nodes[start] for start in starts], evidence)


def list_states_without_server(match: JoinedMatch, starts: Indexes) -> list[PlayState]:
    """Return the live state at each of the games' `starts`, if no server is ever reported."""
    states = [OPENING_STATE]
    for start in starts[1:]:
        states.append(apply_game(_get_point_winner(match, start - 1), states[-1], match.format))
    return states


def _get_point_winner(match: JoinedMatch, index: int) -> Side:
    server = match.nodes[index].position.server
    return server if match.recorded.server_won[index] else get_opponent(server)


def _build_state_batch(nodes: Sequence[StateNode], evidence: Sequence[Evidence]) -> StateBatch:
    cells = np.fromiter(chain.from_iterable([node.cell_indexes for node in nodes]), dtype=np.intp)
    positions = [node.position for node in nodes]
    return StateBatch(positions, cells.reshape(len(nodes), -1), build_evidence_array(evidence))


def _is_after_in_play_cutoff(match: JoinedMatch, store: ParameterStore) -> bool:
    # After a refit without points, pre-match parameters can be older than every in-play set.
    return all(
        load_inplay_parameters(prior.tour, prior.fitted_until, store).until < match.recorded.date
        for prior in match.priors.values()
    )


def _join_results(
    recorded: Sequence[PointsMatch], finder: ResultFinder, tour: Tour, excluded_counts: Counter[str]
) -> Iterator[JoinedMatch]:
    """Yield the matches that join to a result, and count the others in `excluded_counts`."""
    used_results: set[Result] = set()
    for match in recorded:
        joined = finder.find_result(*match.names, match.date)
        if isinstance(joined, JoinFailure):
            excluded_counts[joined.value] += 1
            continue
        result = joined.result
        match_format = get_result_format(result, tour)
        if result in used_results:
            excluded_counts["another row has the same result"] += 1
        elif joined.is_first_winner != (match.winner == 1) or result.outcome is Outcome.WALKOVER:
            excluded_counts["the result disagrees with the points"] += 1
        elif (nodes := replay_points(map(bool, match.server_won), match_format)) is None:
            excluded_counts["the points are invalid in the event's format"] += 1
        else:
            used_results.add(result)
            yield JoinedMatch(match, result, match_format, nodes, {})
