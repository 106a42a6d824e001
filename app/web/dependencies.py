"""Route dependencies: the service, the readers, write authorization and query parameters."""

import secrets
from collections.abc import Callable
from functools import cache
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request, params
from fastapi.dependencies.utils import get_dependant, get_flat_params, get_validation_alias
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from app.queries.match_search import MAX_PAGE_SIZE
from app.queries.reader import Reader
from app.runtime.service import Service
from models.errors import InputError, describe_unknown_name
from models.tennis.types import Tour

API_KEY_HEADER = "X-API-Key"
MAX_OFFSET = 100_000
MAX_MATCH_ID_LENGTH = 40

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="The maximum number of items.")]
Offset = Annotated[int, Query(ge=0, le=MAX_OFFSET, description="The number of items to skip.")]
MatchId = Annotated[str, Path(max_length=MAX_MATCH_ID_LENGTH, examples=["5f1c0a9be27403"])]
TourFilter = Annotated[Tour | None, Query(description="Defaults to both tours.")]
SimulatedFilter = Annotated[
    bool | None,
    Query(description="List simulated instead of real matches. True by default in a demo."),
]

_bearer_scheme = HTTPBearer(auto_error=False, description="The value of NETCORD_API_TOKEN.")
_api_key_scheme = APIKeyHeader(
    name=API_KEY_HEADER,
    auto_error=False,
    description="NETCORD_API_TOKEN, if `Authorization` is used for Basic authentication.",
)


# The getters are coroutines because FastAPI runs synchronous dependencies in a thread pool.
async def _get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _get_reader(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


async def _get_dashboard_reader(request: Request) -> Reader:
    reader: Reader = request.app.state.dashboard_reader
    return reader


ServiceDep = Annotated[Service, Depends(_get_service)]
ReaderDep = Annotated[Reader, Depends(_get_reader)]
DashboardReaderDep = Annotated[Reader, Depends(_get_dashboard_reader)]


async def _require_token(
    service: ServiceDep,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer_scheme)],
    api_key: Annotated[str | None, Depends(_api_key_scheme)],
) -> None:
    token = service.settings.api_token
    if token is None:
        raise HTTPException(403, "writes are disabled: set NETCORD_API_TOKEN to enable them")
    sent_token = api_key or (credentials.credentials if credentials else "")
    if not sent_token or not secrets.compare_digest(
        sent_token.encode("latin-1"), token.get_secret_value().encode()
    ):
        raise HTTPException(
            401,
            "send NETCORD_API_TOKEN in the header 'Authorization: Bearer <token>' "
            f"or '{API_KEY_HEADER}: <token>'",
            {"WWW-Authenticate": "Bearer"},
        )


async def _reject_unknown_parameters(request: Request) -> None:
    """Raise InputError for a query parameter that the route would ignore: unknown or repeated."""
    query = request.query_params
    known_names = _get_query_parameter_names(request.scope["endpoint"], request.scope["route"].path)
    for name in query:
        if name not in known_names:
            raise InputError(describe_unknown_name("parameter", name, known_names), name)
        if len(set(query.getlist(name))) > 1:
            raise InputError(f"parameter {name!r} is repeated with different values", name)


@cache
def _get_query_parameter_names(endpoint: Callable[..., object], path: str) -> frozenset[str]:
    fields = get_flat_params(get_dependant(path=path, call=endpoint))
    return frozenset(
        get_validation_alias(field)
        for field in fields
        if not isinstance(field.field_info, params.Path | params.Header)
    )


RequireToken = Depends(_require_token)
RejectUnknownParameters = Depends(_reject_unknown_parameters)
