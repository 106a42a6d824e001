"""Look up a player by id, in the ratings and then among the players of the results files."""

from sqlalchemy import Connection

from app.ratings.rating_set import RatingSet
from app.results.reader import load_player, load_player_redirect
from models.domain.results import Player
from models.errors import NotFoundError, quote_value


def load_current_player(connection: Connection, ratings: RatingSet, player_id: str) -> Player:
    """Return the player, or the one into whom `player_id` was merged. Raise NotFoundError."""
    if player_id.isprintable():
        current_id = load_player_redirect(connection, player_id) or player_id
        if player := ratings.get_player(current_id) or load_player(connection, current_id):
            return player
    raise NotFoundError(f"no player has the id {quote_value(player_id)}")


def load_player_name(connection: Connection, ratings: RatingSet, player_id: str) -> str:
    player = ratings.get_player(player_id) or load_player(connection, player_id)
    return player.name if player else player_id
