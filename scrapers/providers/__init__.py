"""One package per vendor, whose `__init__` declares its sources in a tuple named `SOURCES`.

Every command imports these declarations to build the settings. They must not import the vendor's
feed or the HTTP client, which would add about a third to its start-up time.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from scrapers.feed import Feed


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceSpec:
    """The declaration of a source. Its settings, status and polling are derived from this."""

    name: str
    title: str
    data_types: tuple[Literal["scores", "prices", "results", "draws"], ...]
    terms: str
    """A summary of the terms of use, as a lower-case clause."""
    default_url: str
    """The default of NETCORD_<NAME>_URL."""
    feed_path: str | None = None
    """`module:class` of the Feed, imported on first use. None if the source is not polled."""
    is_enabled_by_default: bool = False
    """True only if the publisher offers the data to programs."""
    has_points: bool = False
    """Whether its scores include points, and not only games."""
    score_delay: str = "delay unknown"
    """How far its scores are reported to be behind play, as a lower-case phrase."""
    requires_key: bool = False
    """Whether NETCORD_<NAME>_KEY exists and must be set."""
    options: Mapping[str, tuple[object, object]] = field(default_factory=dict)
    """Further settings, NETCORD_<NAME>_<OPTION>, each as a type and a pydantic `Field`."""
    min_poll_interval_seconds: float = 0.0
    """A lower limit on NETCORD_POLL_SECONDS for this source."""
    min_request_interval_seconds: float = 0.5
    max_response_bytes: int = 8_000_000

    def get_setting_name(self, suffix: str) -> str:
        """Return the name of a field of the settings: `flashscore_html_url` for `url`."""
        return f"{self.name.replace('-', '_')}_{suffix}"

    def load_feed_class(self) -> type[Feed]:
        assert self.feed_path, f"source {self.name} has no feed"
        feed_class: type[Feed] = pkgutil.resolve_name(self.feed_path)
        return feed_class
