"""Assembly of the FastAPI application: routes, error handlers and middleware."""

from collections import Counter
from dataclasses import replace
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp

from app.queries.reader import Reader
from app.ratings.historical import HistoricalRatings
from app.runtime.service import Service
from app.web.api import (
    alerts,
    forecasts,
    identity,
    markets,
    matches,
    ratings,
    results,
    status,
    stream,
    tournaments,
)
from app.web.authentication import PasswordBackend, build_rejection_response
from app.web.cache import ResponseCacheMiddleware
from app.web.dependencies import API_KEY_HEADER, RejectUnknownParameters
from app.web.errors import ERROR_RESPONSES, add_error_handlers
from app.web.live.stream import LivePageMiddleware
from app.web.middleware import MAX_BODY_BYTES, RequestValidationMiddleware
from app.web.pages.routes import add_page_routes


class _Application(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        # `add_middleware` would place it inside the handler of unhandled errors, whose responses
        # would then have no security headers and would not be counted.
        return RequestValidationMiddleware(
            super().build_middleware_stack(),
            self.state.service.settings,
            self.state.response_counts,
        )


def create_app(service: Service) -> FastAPI:
    settings = service.settings
    app = _Application(
        title="Netcord",
        summary="Live tennis win probabilities. They are player 1's unless stated otherwise.",
        version=version("netcord"),
        docs_url=None,
        redoc_url=None,
        lifespan=lambda _: service.run(),
    )
    app.state.service = service
    app.state.reader = Reader(settings, service.database, service.ratings, runtime=service)
    app.state.dashboard_reader = replace(app.state.reader, is_dashboard=True)
    app.state.historical_ratings = HistoricalRatings(service.ratings)
    app.state.response_counts = Counter[int]()

    for module in (
        matches,
        stream,
        forecasts,
        ratings,
        results,
        identity,
        markets,
        tournaments,
        alerts,
        status,
    ):
        app.include_router(
            module.router,
            prefix="/api/v1",
            responses=ERROR_RESPONSES,
            dependencies=[RejectUnknownParameters],
        )
    app.include_router(status.operations_router)
    add_page_routes(app)
    add_error_handlers(app)

    # Innermost first: a request passes through the middleware in reverse order.
    app.add_middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES)
    app.add_middleware(LivePageMiddleware, service)
    app.add_middleware(
        ResponseCacheMiddleware,
        service.broadcaster.topic_versions,
        service.writer.is_idle,
        settings.root_path,
    )
    if settings.read_password:
        app.add_middleware(
            AuthenticationMiddleware, PasswordBackend(settings), build_rejection_response
        )
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in settings.cors_origins],
            allow_methods=["*"],
            allow_headers=["Authorization", API_KEY_HEADER, "If-None-Match", "Last-Event-ID"],
            expose_headers=["ETag"],
        )
    return app
