"""Pages about the service itself: accuracy, status and the API reference."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.queries.accuracy import MATCH_PAGE_SIZE, load_calibration
from app.queries.ratings import load_ratings_status
from app.queries.status import list_sources, load_source_coverage
from app.web.dependencies import MAX_OFFSET, DashboardReaderDep, ServiceDep
from app.web.pages.charts import build_calibration_figure
from app.web.pages.forms import QueryForm
from app.web.pages.rendering import render_page
from models.tennis.types import ModelName, Tour

router = APIRouter()

STATUS_REFRESH_SECONDS = 5


class AccuracyForm(QueryForm):
    tour: Tour = Tour.ATP
    model: ModelName = ModelName.NETCORD
    offset: int = Field(0, ge=0, le=MAX_OFFSET)


@router.get("/accuracy")
def get_accuracy_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[AccuracyForm, Query()]
) -> Response:
    return render_page(
        request,
        "accuracy.html",
        form=form,
        report=load_calibration(reader.database, form.tour, form.offset),
        page_size=MATCH_PAGE_SIZE,
        build_calibration_figure=build_calibration_figure,
    )


@router.get("/status")
def get_status_page(request: Request, reader: DashboardReaderDep, service: ServiceDep) -> Response:
    source_list = list_sources(reader)
    return render_page(
        request,
        "status.html",
        topics=[],
        refresh_seconds=STATUS_REFRESH_SECONDS,
        version=request.app.version,
        sources=source_list.sources,
        coverage=load_source_coverage(reader),
        delays=source_list.delays,
        ratings_status=load_ratings_status(reader),
        has_storage_error=service.writer.storage_error is not None,
    )


@router.get("/docs")
def get_api_reference_page(request: Request) -> Response:
    return render_page(request, "api_reference.html")
