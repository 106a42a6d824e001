"""Load the aliases and id redirects that the player resolver applies."""

from sqlalchemy import Connection, select

from app.results.reader import load_all_players, load_fingerprints, load_player_redirects
from app.storage.database import Database
from app.storage.tables.identity import aliases
from models.names.aliases import AliasTable, build_spelling_key
from models.names.name_index import get_spellings
from models.tennis.types import Tour


def load_alias_table(connection: Connection) -> AliasTable:
    redirects = load_player_redirects(connection)
    player_id_by_key = {
        (Tour(row.tour), row.words): redirects.get(row.player_id, row.player_id)
        for row in connection.execute(select(aliases))
    }
    return AliasTable(player_id_by_key, redirects)


def is_name_in_results(database: Database, name: str) -> bool:
    """Return True if a stored results file has `name`, so that an alias can change the results."""
    with database.read() as connection:
        players = [player for tour in Tour for player in load_all_players(connection, tour)]
        stored_keys = [load_fingerprints(connection, tour).get("spellings", "") for tour in Tour]
    keys = {
        build_spelling_key(spelling) for player in players for spelling in get_spellings(player)
    }
    return build_spelling_key(name) in keys.union(*map(str.splitlines, stored_keys))
