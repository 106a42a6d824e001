"""Static files, served under versioned URLs so that browsers can cache them indefinitely."""

import gzip
import hashlib
from functools import cache
from importlib import metadata
from pathlib import PurePosixPath

from fastapi import APIRouter, Request, Response

from app.paths import STATIC_DIRECTORY
from app.web.responses import is_gzip_accepted
from models.errors import NotFoundError, quote_value

router = APIRouter()

IMMUTABLE_CACHE_CONTROL = "public, max-age=31536000, immutable"
_MEDIA_TYPE_BY_SUFFIX = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Maps an asset name to the distribution that contains it and its directory in that distribution.
_WHEEL_ASSETS = {
    "plotly.min.js": ("plotly", "plotly/package_data"),
    "swagger-ui-bundle.js": ("fastapi-swagger", "fastapi_swagger/resources"),
    "swagger-ui.css": ("fastapi-swagger", "fastapi_swagger/resources"),
}


@router.get("/static/{version}/{name:path}")
def get_asset(request: Request, version: str, name: str) -> Response:
    if name not in _WHEEL_ASSETS and name not in _read_project_assets():
        raise NotFoundError(f"static file {quote_value(name)} does not exist")
    # A page opened before an upgrade requests an old version. It receives the current file, which
    # must not be cached under the old URL.
    cache_control = IMMUTABLE_CACHE_CONTROL if version == _compute_version(name) else "no-store"
    headers = {"Cache-Control": cache_control, "Vary": "Accept-Encoding"}
    media_type = _MEDIA_TYPE_BY_SUFFIX[PurePosixPath(name).suffix]
    if not is_gzip_accepted(request.headers.get("accept-encoding", "")):
        return Response(_read_asset(name), headers=headers, media_type=media_type)
    headers["Content-Encoding"] = "gzip"
    return Response(_compress_asset(name), headers=headers, media_type=media_type)


def get_asset_path(name: str) -> str:
    return f"/static/{_compute_version(name)}/{name}"


@cache
def _read_project_assets() -> dict[str, bytes]:
    """Return file contents by asset name. `site.css` concatenates the style sheets by name."""
    assets = {
        path.relative_to(STATIC_DIRECTORY).as_posix(): path.read_bytes()
        for pattern in ("*/*.js", "*.svg")
        for path in sorted(STATIC_DIRECTORY.glob(pattern))
    }
    style_sheets = sorted(STATIC_DIRECTORY.glob("css/*.css"))
    return assets | {"site.css": b"".join(path.read_bytes() for path in style_sheets)}


@cache
def _compute_version(name: str) -> str:
    if name in _WHEEL_ASSETS:
        distribution_name, _ = _WHEEL_ASSETS[name]
        return metadata.version(distribution_name)
    # Project assets share one version, so that relative imports between modules resolve.
    return hashlib.sha256(b"".join(_read_project_assets().values())).hexdigest()[:10]


def _read_asset(name: str) -> bytes:
    if name not in _WHEEL_ASSETS:
        return _read_project_assets()[name]
    distribution_name, directory = _WHEEL_ASSETS[name]
    return metadata.distribution(distribution_name).locate_file(f"{directory}/{name}").read_bytes()


@cache
def _compress_asset(name: str) -> bytes:
    """Compress once per process; GZipMiddleware would recompress Plotly's 4 MB on each request."""
    return gzip.compress(_read_asset(name), compresslevel=6)
