"""Routes for calibration, source and ratings status, the health check and metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from app.queries.accuracy import CalibrationReport, load_calibration
from app.queries.ratings import RatingsStatus, load_ratings_status
from app.queries.status import SourceList, list_sources
from app.runtime.service import Service
from app.storage.database import StorageError
from app.web.dependencies import Offset, ReaderDep, ServiceDep, TourFilter

router = APIRouter()
operations_router = APIRouter(tags=["operations"])
"""Mounted at the root instead of under `/api/v1`."""

HEALTH_CHECK_TIMEOUT_SECONDS = 4


class HealthResponse(BaseModel):
    status: Literal["ok", "unhealthy"]
    detail: str | None = Field(description="The error message, if unhealthy.")
    polling: bool = Field(description="True for the one process that polls the sources.")


@router.get(
    "/calibration",
    tags=["accuracy"],
    summary="Get log loss and calibration, with intervals, and the model against Pinnacle",
)
def get_calibration(
    reader: ReaderDep, tour: TourFilter = None, offset: Offset = 0
) -> CalibrationReport:
    return load_calibration(reader.database, tour, offset)


@router.get("/sources", tags=["sources"], summary="Get each source's last success and last error")
def get_sources(reader: ReaderDep) -> SourceList:
    return list_sources(reader)


@router.get(
    "/ratings/status",
    tags=["sources"],
    summary="Get the age of the ratings and the status of the results download",
)
def get_ratings_status(reader: ReaderDep) -> RatingsStatus:
    return load_ratings_status(reader)


@operations_router.get(
    "/healthz",
    summary="Check that the database is readable and writable",
    responses={
        503: {"model": HealthResponse, "description": "The database is down, locked or full."}
    },
)
async def get_health(service: ServiceDep, response: Response) -> HealthResponse:
    """A failing source does not fail this check, as a restart would not fix it. See `/sources`."""
    error = await _check_database(service)
    if error and service.settings.read_password:
        # This route needs no password, and the cause can name the database's host and user.
        error = "the database is unavailable: see the log"
    response.status_code = 503 if error else 200
    return HealthResponse(
        status="unhealthy" if error else "ok", detail=error, polling=service.is_leader
    )


@operations_router.get(
    "/metrics",
    summary="Get Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def get_metrics(service: ServiceDep, reader: ReaderDep, request: Request) -> Response:
    # Imported lazily, so that prometheus_client is loaded only if metrics are scraped.
    from app.web.metrics import build_metrics_response

    return build_metrics_response(service, reader, request.app.state.response_counts)


async def _check_database(service: Service) -> str | None:
    """Commit a write and read the event table. Return an error message, or None on success."""
    try:
        async with asyncio.timeout(HEALTH_CHECK_TIMEOUT_SECONDS):
            if error_message := await service.writer.check_storage():
                return error_message
            await service.broadcaster.publish_stored_events()
    except StorageError as error:
        return str(error)
    except TimeoutError:
        return f"the database is unavailable: no response within {HEALTH_CHECK_TIMEOUT_SECONDS} s"
    return None
