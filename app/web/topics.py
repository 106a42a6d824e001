"""How a route declares the topics that its response depends on."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fastapi import Request
from starlette.types import Scope

# Bounds the delay of changes that publish no event, such as an import.
DEFAULT_REFRESH_SECONDS = 120.0


type Renderer = Callable[[], str | None]


class TopicDeclaration(NamedTuple):
    topics: frozenset[str]
    refresh_seconds: float
    """The longest interval between two calls of a live page's route."""
    render_update: Renderer | None
    """Returns the page's HTML after a change of a topic, or None if the route must be called."""
    render_preview: Renderer | None
    """Returns the HTML of regions to send while `render_update` runs, if there are any."""


def declare_topics(
    request: Request,
    topics: Iterable[str],
    refresh_seconds: float = DEFAULT_REFRESH_SECONDS,
    render_update: Renderer | None = None,
    render_preview: Renderer | None = None,
) -> None:
    """Invalidate the response to `request` only when one of `topics` changes."""
    request.scope["topic_declaration"] = TopicDeclaration(
        frozenset(topics), refresh_seconds, render_update, render_preview
    )


def get_topic_declaration(scope: Scope) -> TopicDeclaration | None:
    return scope.get("topic_declaration")
