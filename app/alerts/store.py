"""Storage of the user's alert rules."""

import secrets
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, func, insert, select

from app.alerts.rules import AlertKind, AlertRule
from app.storage.database import Database, Lock
from app.storage.tables.alerts import alert_rules
from app.storage.tables.matches import matches
from app.storage.tables.results import players
from models.errors import InputError, NotFoundError, quote_value
from models.tennis.types import Level, Tour

MAX_RULE_COUNT = 200
"""The writer tests every rule against every changed match."""

_SELECT_RULES = (
    select(
        *alert_rules.c["id", "kind", "threshold", "tour", "level"],
        func.coalesce(players.c.merged_into, alert_rules.c.player_id).label("player_id"),
        func.coalesce(matches.c.merged_into, alert_rules.c.match_id).label("match_id"),
    )
    .outerjoin(players, players.c.id == alert_rules.c.player_id)
    .outerjoin(matches, matches.c.id == alert_rules.c.match_id)
    .order_by(alert_rules.c.created_at, alert_rules.c.id)
)


def load_alert_rules(connection: Connection) -> dict[str, AlertRule]:
    """Return the rules by id, oldest first, with merged players and matches redirected."""
    return {
        row.id: AlertRule(
            AlertKind(row.kind),
            row.threshold,
            row.player_id,
            row.match_id,
            row.tour and Tour(row.tour),
            frozenset([Level(row.level)] if row.level else []),
        )
        for row in connection.execute(_SELECT_RULES)
    }


def save_alert_rule(database: Database, rule: AlertRule) -> str:
    """Store `rule`, unless an equal one exists, and return its id. It has at most one level."""
    with database.write(Lock.LIVE) as connection:
        stored_rules = load_alert_rules(connection)
        for rule_id, stored_rule in stored_rules.items():
            if stored_rule == rule:
                return rule_id
        is_full = len(stored_rules) >= MAX_RULE_COUNT
        if is_full and not _delete_ended_rules(connection, stored_rules):
            raise InputError(f"the limit of {MAX_RULE_COUNT} alert rules is reached: remove one")
        row = {
            "id": secrets.token_hex(6),
            "level": next(iter(rule.levels), None),
            "created_at": datetime.now(UTC),
            **{
                name: getattr(rule, name)
                for name in ("kind", "threshold", "player_id", "match_id", "tour")
            },
        }
        connection.execute(insert(alert_rules), row)
    return str(row["id"])


def delete_alert_rule(database: Database, rule_id: str) -> None:
    with database.write(Lock.LIVE) as connection:
        if not connection.execute(delete(alert_rules).filter_by(id=rule_id)).rowcount:
            raise NotFoundError(f"no alert rule has the id {quote_value(rule_id)}")


def _delete_ended_rules(connection: Connection, rules: dict[str, AlertRule]) -> int:
    """Delete the rules of matches that are over, and return their count."""
    match_ids = [rule.match_id for rule in rules.values() if rule.match_id]
    query = select(matches.c.id).where(matches.c.id.in_(match_ids), matches.c.is_over)
    ended_ids = set(connection.scalars(query))
    rule_ids = [rule_id for rule_id, rule in rules.items() if rule.match_id in ended_ids]
    return connection.execute(delete(alert_rules).where(alert_rules.c.id.in_(rule_ids))).rowcount
