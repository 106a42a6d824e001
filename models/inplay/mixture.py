"""Averages over a model's nodes that agree with its price."""

import numpy as np

from models.inplay.model import InPlayModel, StateBatch, clip_probabilities
from models.inplay.state import PlayState
from models.solver.numerics import Floats
from models.solver.plan import mix_outcomes


class ReweightedMixture:
    """Averages over nodes, and over both servers if unknown, at unfinished states.

    The server must be known in all of the states, or in none.

    A model's price can differ from the weighted mean of its nodes. The outcomes in which player 1
    wins are therefore rescaled to sum to the price, and the others to one minus the price.
    """

    def __init__(self, model: InPlayModel, *states: PlayState) -> None:
        self._model, self._state_count = model, len(states)
        self.batch = StateBatch.from_states(model.plan, states)
        weights = model.compute_weights(self.batch.evidence)
        match = model.compute_node_probabilities(self.batch)
        price = model.mix_nodes(self.batch, match, weights)[:, np.newaxis]
        mean = clip_probabilities(np.vecdot(match, weights))[:, np.newaxis]
        weights *= [[weight] for item in states for weight in model.compute_server_weights(item)]
        if_won, if_lost = weights * price / mean, weights * (1 - price) / (1 - mean)
        self.weights = np.array([if_won, if_lost])
        """Has shape (match winner, row of `batch`, node)."""
        match_given_set_winner = model.table[self.batch.cell_indexes.T[-2:]]
        self.set_winner_weights = mix_outcomes(match_given_set_winner, if_won, if_lost)
        """Has shape (winner of the current set, row of `batch`, node)."""

    def compute_event_probabilities(self, event: Floats, set_given_event: Floats) -> list[float]:
        """Return the probability of an event of the current set, at each state.

        The arguments are P(event) and P(player 1 wins the set | event) at each node of the set.
        """
        joint = event * set_given_event, event * (1 - set_given_event)
        by_set_winner = [
            self._model.average_over_drift(item, self.batch.positions) for item in joint
        ]
        by_row: Floats = np.vecdot(by_set_winner, self.set_winner_weights)
        by_state = by_row.reshape(2, self._state_count, -1).sum(axis=(0, 2))
        return [min(1.0, probability) for probability in by_state.tolist()]
