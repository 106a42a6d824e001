"""The page that lists and edits alert rules."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.alerts.rules import AlertKind
from app.queries.alert_rules import load_alert_rule_list
from app.web.dependencies import DashboardReaderDep
from app.web.pages.forms import QueryForm
from app.web.pages.rendering import render_page

router = APIRouter()

KIND_LABELS = {
    AlertKind.PRICE_BELOW: "The price falls below",
    AlertKind.PRICE_ABOVE: "The price rises above",
    AlertKind.BREAK_DOWN: "The favourite is a break down",
    AlertKind.SET_DOWN: "The favourite is a set down",
    AlertKind.SET_END: "A set ends",
    AlertKind.MATCH_END: "The match ends",
    AlertKind.START: "The match starts",
    AlertKind.UPSET: "An upset is likely",
    AlertKind.DECIDING_SET: "The deciding set begins",
    AlertKind.VALUE: "A value flag is raised",
}


class AlertForm(QueryForm):
    """The initial values of a new rule."""

    player: str = ""
    match: str = ""


@router.get("/alerts")
def get_alerts_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[AlertForm, Query()]
) -> Response:
    return render_page(
        request,
        "alerts.html",
        form=form,
        rule_list=load_alert_rule_list(reader),
        selected_match=reader.load_match(form.match) if form.match else None,
        kind_labels=KIND_LABELS,
        is_write_enabled=reader.settings.api_token is not None,
    )
