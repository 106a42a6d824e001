"""The user's alert rules, as requests and responses."""

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.alerts.rules import AlertKind, AlertRule
from app.alerts.store import load_alert_rules
from app.matches.store import MatchMergedError, load_match
from app.queries.fields import PlayerReference, RequestBody
from app.queries.reader import Reader
from models.errors import InputError, NotFoundError
from models.tennis.types import Level, Tour


class AlertRuleRequest(RequestBody):
    """A rule applies to the matches that pass all of its filters."""

    kind: AlertKind
    threshold: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="For `price_below` and `price_above`: the probability of `player`, or else of "
        "the favourite before the match.",
        examples=[0.35],
    )
    player: PlayerReference | None = Field(None, examples=["Jannik Sinner"])
    match: str | None = Field(None, description="The id of a match that is not over.")
    tour: Tour | None = None
    level: Level | None = None


class AlertRuleView(AlertRuleRequest):
    id: str = Field(examples=["9c41d2e07ab3"])
    player_name: str | None
    match_name: str | None = Field(examples=["Jannik Sinner v Taylor Fritz"])


class AlertRuleList(BaseModel):
    rules: list[AlertRuleView] = Field(description="Oldest first.")
    enabled: bool = Field(description="False if NETCORD_ALERT_URLS is unset, so nothing is sent.")


def load_alert_rule_list(reader: Reader) -> AlertRuleList:
    with reader.database.read() as connection:
        rules = [
            _build_rule_view(reader, connection, *item)
            for item in load_alert_rules(connection).items()
        ]
    return AlertRuleList(rules=rules, enabled=reader.settings.alert_urls is not None)


def load_alert_rule_view(reader: Reader, rule_id: str, rule: AlertRule) -> AlertRuleView:
    with reader.database.read() as connection:
        return _build_rule_view(reader, connection, rule_id, rule)


def parse_alert_rule(reader: Reader, request: AlertRuleRequest) -> AlertRule:
    """Resolve the player and the match. Raise InputError for a rule that could never apply."""
    kind = request.kind
    if kind.needs_threshold != (request.threshold is not None):
        requirement = "required" if kind.needs_threshold else "not allowed"
        raise InputError(f"threshold is {requirement} for the kind {kind}", "threshold")
    player_id = None
    if request.player is not None:
        try:
            player_id = reader.ratings.find_player(request.player, request.tour).id
        except InputError as error:
            raise InputError(str(error), "player") from None
    levels = frozenset([request.level] if request.level else [])
    rule = AlertRule(kind, request.threshold, player_id, None, request.tour, levels)
    if request.match is None:
        return rule
    try:
        match = reader.load_match(request.match)
    except MatchMergedError as error:
        match = reader.load_match(error.new_id)
    except NotFoundError as error:
        raise InputError(str(error), "match") from None
    if match.is_simulated or match.tracker_state.status.is_over:
        reason = "simulated" if match.is_simulated else "over"
        raise InputError(f"match {match.id} is {reason}, so it sends no alert", "match")
    if not rule.applies_to(match):
        raise InputError(f"match {match.id} has another player, tour or level", "match")
    return rule._replace(match_id=match.id)


def _build_rule_view(
    reader: Reader, connection: Connection, rule_id: str, rule: AlertRule
) -> AlertRuleView:
    player = reader.ratings.get_player(rule.player_id or "")
    match = load_match(connection, rule.match_id) if rule.match_id else None
    return AlertRuleView(
        id=rule_id,
        kind=rule.kind,
        threshold=rule.threshold,
        player=rule.player_id,
        player_name=player.name if player else rule.player_id,
        match=rule.match_id,
        match_name=match and " v ".join(competitor.name for competitor in match.players),
        tour=rule.tour,
        level=next(iter(rule.levels), None),
    )
