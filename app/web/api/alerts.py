"""Routes for the user's alert rules."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.alerts.store import delete_alert_rule, save_alert_rule
from app.queries.alert_rules import (
    AlertRuleList,
    AlertRuleRequest,
    AlertRuleView,
    load_alert_rule_list,
    load_alert_rule_view,
    parse_alert_rule,
)
from app.web.dependencies import ReaderDep, RequireToken

router = APIRouter(tags=["alerts"])


@router.get("/alert-rules", summary="List alert rules")
def list_alert_rules(reader: ReaderDep) -> AlertRuleList:
    return load_alert_rule_list(reader)


@router.post(
    "/alert-rules", summary="Add an alert rule", status_code=201, dependencies=[RequireToken]
)
def post_alert_rule(reader: ReaderDep, body: AlertRuleRequest) -> AlertRuleView:
    """Adding an existing rule returns that rule."""
    rule = parse_alert_rule(reader, body)
    return load_alert_rule_view(reader, save_alert_rule(reader.database, rule), rule)


@router.delete(
    "/alert-rules", summary="Remove an alert rule", status_code=204, dependencies=[RequireToken]
)
def remove_alert_rule(
    reader: ReaderDep, rule_id: Annotated[str, Query(alias="id", pattern="^[0-9a-f]{1,40}$")]
) -> None:
    delete_alert_rule(reader.database, rule_id)
