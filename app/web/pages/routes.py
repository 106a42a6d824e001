"""Registration of the page and static file routes."""

from fastapi import FastAPI

from app.web.pages import (
    alerts,
    assets,
    board,
    calculator,
    head_to_head,
    match,
    matches,
    players,
    results,
    service,
    tournaments,
    value,
)


def add_page_routes(app: FastAPI) -> None:
    for module in (
        assets,
        board,
        match,
        matches,
        players,
        results,
        head_to_head,
        calculator,
        value,
        tournaments,
        alerts,
        service,
    ):
        app.include_router(module.router, include_in_schema=False)
