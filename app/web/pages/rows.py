"""Rows of match lists. Each revision of a match is parsed once and rendered once."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import cast

from markupsafe import Markup

from app.matches.views import MatchView
from app.priority import pause_for_writer
from app.web.pages.rendering import get_macro
from models.names.spelling import tokenize_name

MAX_CACHE_ENTRIES = 1500


@dataclass(frozen=True, eq=False)
class MatchRow:
    match: MatchView
    root_path: str

    @cached_property
    def html(self) -> Markup:
        """The row without the tournament name, for lists that are grouped by tournament."""
        return self._render_html(with_event=False)

    @cached_property
    def html_with_event(self) -> Markup:
        return self._render_html(with_event=True)

    def render_with_note(self, note: str) -> Markup:
        """Return `html_with_event` with an additional line of details."""
        return self._render_html(with_event=True, note=note)

    def _render_html(self, **options: object) -> Markup:
        pause_for_writer()
        render_row = get_macro(self.root_path, "macros/match_row.html", "render_row")
        return render_row(self.match, **options)

    @cached_property
    def search_text(self) -> str:
        names = (self.match.tournament, *(player.name for player in self.match.players))
        return " ".join(token for name in names for token in tokenize_name(name))


def get_match_row(payload: str, root_path: str) -> MatchRow:
    """Return the row of a serialized match, from the cache if `payload` is unchanged."""
    id_prefix = payload[: payload.index(",")]  # The first JSON field is the match id.
    return _call_cached(_parse_row, (id_prefix, root_path), payload, root_path)


def get_match_rows(payloads: Iterable[str], root_path: str) -> list[MatchRow]:
    return [get_match_row(payload, root_path) for payload in payloads]


def render_latest(macro: Callable[..., Markup], match_id: str, *arguments: object) -> Markup:
    """Memoize the latest call of a macro for each match. `arguments` need not be hashable."""
    return _call_cached(macro, match_id, *arguments)


def _parse_row(payload: str, root_path: str) -> MatchRow:
    return MatchRow(MatchView.model_validate_json(payload), root_path)


def _call_cached[T](function: Callable[..., T], key: Hashable, *arguments: object) -> T:
    entry = get_cache_entry(function, key)
    cached_arguments, result = entry[0]
    if arguments != cached_arguments:
        pause_for_writer()
        result = function(*arguments)
        entry[0] = arguments, result
    return cast("T", result)


@lru_cache(maxsize=MAX_CACHE_ENTRIES)
def get_cache_entry(_function: object, _key: Hashable) -> list[tuple[object, object]]:
    """Return the arguments and result of one call: earlier revisions are never requested."""
    return [(None, None)]
