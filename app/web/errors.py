"""Exception handlers: one JSON schema for API errors, and an HTML page for other routes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app.matches.store import MatchMergedError
from app.storage.database import StorageError
from app.web.pages.rendering import render_error_page
from models.errors import InputError, NetcordError, NotFoundError

MAX_LISTED_VALIDATION_ERRORS = 5


class ErrorResponse(BaseModel):
    detail: str = Field(examples=["server: Input should be less than or equal to 2"])
    field: str | None = Field(description="The invalid parameter, if any.", examples=["server"])


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    422: {"model": ErrorResponse, "description": "The input is invalid."},
    "4XX": {
        "model": ErrorResponse,
        "description": "Unknown id, missing token or oversized request.",
    },
    503: {
        "model": ErrorResponse,
        "description": "The database is unavailable. Nothing was stored.",
    },
}


class _HttpErrorInfo(NamedTuple):
    status_code: int
    detail: str
    field: str | None = None
    headers: Mapping[str, str] | None = None


def build_error_response(
    status_code: int,
    detail: str,
    field: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    error = ErrorResponse(
        detail=_replace_surrogates(detail), field=field and _replace_surrogates(field)
    )
    return Response(error.model_dump_json(), status_code, headers, "application/json")


def add_error_handlers(app: FastAPI) -> None:
    for error_type in (NetcordError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(error_type, _handle_error)


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, MatchMergedError):
        # The id is in the path or, as in `/stream?match=`, in the query.
        location = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return RedirectResponse(location.replace(error.old_id, error.new_id), 308)
    info = _describe_error(error)
    if request.url.path.startswith(f"{request.scope.get('root_path', '')}/api/"):
        return build_error_response(info.status_code, info.detail, info.field, info.headers)
    page = render_error_page(request, info.status_code, _replace_surrogates(info.detail))
    page.headers.update(info.headers or {})
    return page


def _describe_error(error: Exception) -> _HttpErrorInfo:
    match error:
        case InputError():
            return _HttpErrorInfo(422, str(error), error.field)
        case NotFoundError():
            return _HttpErrorInfo(404, str(error))
        case StorageError():
            return _HttpErrorInfo(503, str(error), headers={"Retry-After": "2"})
        case HTTPException():
            return _HttpErrorInfo(error.status_code, str(error.detail), headers=error.headers)
        case RequestValidationError() if isinstance(error.body, bytes):
            detail = "the body must be JSON, with the header 'Content-Type: application/json'"
            return _HttpErrorInfo(422, detail, "body")
        case RequestValidationError():
            errors = error.errors()[:MAX_LISTED_VALIDATION_ERRORS]
            detail = "; ".join(
                f"{_get_field_name(item)}: {item['msg'].removeprefix('Value error, ')}"
                for item in errors
            )
            return _HttpErrorInfo(422, detail, _get_field_name(errors[0]))
    return _HttpErrorInfo(500, "internal server error: see the Netcord log for details")


def _get_field_name(validation_error: Mapping[str, Any]) -> str:
    """Return the top-level field of a pydantic error, or its location, such as `body`."""
    cause = validation_error.get("ctx", {}).get("error")
    if isinstance(cause, InputError) and cause.field:
        return cause.field
    location, *path = validation_error["loc"]
    return str(path[0] if path and isinstance(path[0], str) else location)


def _replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which a message can quote from input and UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()
