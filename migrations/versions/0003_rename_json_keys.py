"""Rename the keys of the JSON in `matches.state` and `source_health.memory`.

The keys are Python field names. This module imports no application code, so later renames cannot
change what it does. Named tuples are stored by position and need no migration.
"""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

BATCH_SIZE = 500

type Renames = dict[str, dict[str, str]]
"""{path of an object: {old key: new key}}, applied in order, so paths use the new keys.

`*` stands for every element of an array or every value of an object.
"""

MATCH_STATE_RENAMES: Renames = {
    "": {
        "billing": "tournament_info",
        "track": "tracker_state",
        "opening": "opening_probability",
        "stale": "is_stale",
        "fitted_format": "inferred_format",
        "alerted": "queued_alert_topics",
    },
    "players/*": {"written": "competitor", "provisional": "is_provisional"},
    "priors/*": {"chance": "probability", "doubt": "log_odds_sd", "parts": "contributions"},
    "tracker_state": {
        "sees_points": "has_point_data",
        "steps": "transition_count",
        "path": "encoded_positions",
        "glimpses": "late_game_scores",
        "recount_due": "is_evidence_stale",
        "ending_step": "ending_transition_number",
        "joined_late": "has_missing_start",
        "voices": "source_states",
    },
    "market": {
        "opening": "opening_probability",
        "projections": "forecasts",
        "entered": "recorded_bets",
    },
    "market/venues/*": {
        "closing": "closing_probability",
        "streak": "confirmation",
        "has_entries": "has_bets",
        "waiting": "pending_bets",
    },
    "market/forecasts": {"step": "history_id", "after_setback": "worst_case_probabilities"},
}
KALSHI_STATE_RENAMES: Renames = {"*": {"billing": "tournament_info"}}


def upgrade() -> None:
    connection = op.get_bind()
    _migrate_match_states(connection)
    _migrate_kalshi_state(connection)


def _migrate_match_states(connection: sa.Connection) -> None:
    select_batch = sa.text("SELECT id, state FROM matches WHERE id > :id ORDER BY id LIMIT :limit")
    update_state = sa.text("UPDATE matches SET state = :state WHERE id = :id")
    last_id = ""
    while rows := connection.execute(select_batch, {"id": last_id, "limit": BATCH_SIZE}).all():
        connection.execute(
            update_state,
            [{"id": row.id, "state": _rename_keys(row.state, MATCH_STATE_RENAMES)} for row in rows],
        )
        last_id = rows[-1].id


def _migrate_kalshi_state(connection: sa.Connection) -> None:
    """The other sources store plain lists of ids. Kalshi's is empty until a poll succeeds."""
    state = connection.scalar(sa.text("SELECT memory FROM source_health WHERE name = 'kalshi'"))
    if state:
        connection.execute(
            sa.text("UPDATE source_health SET memory = :state WHERE name = 'kalshi'"),
            {"state": _rename_keys(state, KALSHI_STATE_RENAMES)},
        )


def _rename_keys(text: str, renames: Renames) -> str:
    document = json.loads(text)
    for path, new_key_by_old_key in renames.items():
        for node in _find_objects(document, path.split("/") if path else []):
            for old_key, new_key in new_key_by_old_key.items():
                if old_key in node:
                    node[new_key] = node.pop(old_key)
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _find_objects(node: Any, path: list[str]) -> Iterator[dict[str, Any]]:
    if node is None:
        return
    if not path:
        yield node
    elif path[0] == "*":
        for child in node.values() if isinstance(node, dict) else node:
            yield from _find_objects(child, path[1:])
    else:
        yield from _find_objects(node.get(path[0]), path[1:])
