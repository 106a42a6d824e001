"""The Jinja environment, and rendering of pages and error pages."""

from collections.abc import Callable, Collection, Hashable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, urlencode

import orjson
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from app.matches.venue_views import find_best_venue
from app.paths import TEMPLATES_DIRECTORY
from app.priority import pause_for_writer
from app.queries.reader import Reader
from app.web.pages import formatting
from app.web.pages.assets import get_asset_path
from app.web.topics import DEFAULT_REFRESH_SECONDS, Renderer, declare_topics
from models.domain.formatting import format_outdated_ratings, format_probability
from models.markets.book import get_side_probability
from models.tennis.types import SIDES, ModelName, Surface, Tour

type Context = dict[str, Any]

# Each badge is an umpire's call.
_ERROR_BADGE_AND_TITLE_BY_STATUS = {
    404: ("Out", "There is no page at this URL"),
    422: ("Fault", "The request is invalid"),
    503: ("Play suspended", "Netcord is temporarily unavailable"),
}
_DEFAULT_ERROR_BADGE_AND_TITLE = ("Let", "The request failed")


@lru_cache(maxsize=4096)
def render_cached(macro: Callable[..., str], *arguments: Hashable) -> str:
    """Memoize a macro call. Most of a match row is unchanged between consecutive points."""
    pause_for_writer()
    return macro(*arguments)


_FILTERS = (
    formatting.format_change,
    formatting.format_count,
    formatting.format_date,
    formatting.format_fair_odds,
    formatting.format_labelled_odds,
    formatting.format_level,
    formatting.format_odds_html,
    formatting.format_outcome_probability,
    formatting.format_percent,
    formatting.format_price,
    formatting.format_round,
    formatting.format_svg_points,
    formatting.format_timestamp,
    format_outdated_ratings,
    format_probability,
    get_side_probability,
    render_cached,
)


@cache
def get_template_environment(root_path: str) -> Environment:
    """Return the Jinja environment whose URL helpers prefix every path with `root_path`."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )

    def build_url(path: str, /, **parameters: object) -> str:
        query = {name: value for name, value in parameters.items() if value not in (None, "")}
        return f"{root_path}{path}?{urlencode(query)}" if query else f"{root_path}{path}"

    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.policies["json.dumps_function"] = lambda value, **_: orjson.dumps(value).decode()
    environment.globals |= {
        "build_url": build_url,
        "find_best_venue": find_best_venue,
        "get_asset_url": lambda name: root_path + get_asset_path(name),
        "get_short_names": formatting.get_short_names,
        "SIDES": SIDES,
        "LEVEL_CHOICES": [(level.value, name) for level, name in formatting.LEVEL_NAMES.items()],
        "TOUR_CHOICES": [(tour.value, tour.upper()) for tour in Tour],
        "SURFACE_CHOICES": [(surface.value, surface.title()) for surface in Surface],
        "MODEL_CHOICES": [(model.value, model.title()) for model in ModelName],
    }
    return environment


@cache
def get_macro(root_path: str, template_name: str, name: str) -> Callable[..., Markup]:
    """Return a macro. Calling it avoids the cost of creating a template context."""
    template = get_template_environment(root_path).get_template(template_name)
    macro: Callable[..., Markup] = vars(template.module)[name]
    return macro


def render_page(
    request: Request,
    template_name: str,
    /,
    status_code: int = 200,
    topics: Collection[str] | None = None,
    refresh_seconds: float = DEFAULT_REFRESH_SECONDS,
    update_context: Callable[[], Context | None] | None = None,
    render_preview: Renderer | None = None,
    **context: Any,
) -> HTMLResponse:
    """Render a page. With `topics` it is live.

    While a live page is open, its route is called again when one of `topics` changes, and at least
    every `refresh_seconds`. If `update_context` is given, a change of a topic calls it instead. It
    returns the variables that replace those of `context`, or None if the route must be called.
    """
    pause_for_writer()
    reader: Reader = request.app.state.dashboard_reader
    ratings = reader.ratings
    root_path = reader.settings.root_path
    stream_path = None
    if topics is not None:
        stream_path = quote(f"{root_path}/live{request.scope['path'].removeprefix(root_path)}")
    template = get_template_environment(root_path).get_template(template_name)
    context |= {
        "status_code": status_code,
        "stream_path": stream_path,
        "playback_mode": reader.playback_mode,
        "ratings_date_by_tour": {tour: ratings.get_effective_date(tour) for tour in Tour},
    }

    def render_update() -> str | None:
        changes = update_context and update_context()
        return template.render(context | changes) if changes else None

    html = template.render(context)
    if topics is not None:
        declare_topics(
            request, topics, refresh_seconds, update_context and render_update, render_preview
        )
    return HTMLResponse(html, status_code)


def render_error_page(request: Request, status_code: int, detail: str) -> HTMLResponse:
    badge, title = _ERROR_BADGE_AND_TITLE_BY_STATUS.get(status_code, _DEFAULT_ERROR_BADGE_AND_TITLE)
    return render_page(request, "error.html", status_code, badge=badge, title=title, detail=detail)
