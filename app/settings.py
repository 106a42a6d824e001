"""Settings, read from NETCORD_* environment variables.

docs/settings.md is generated from the field descriptions: run `make docs` after changing them.
"""

import logging
import os
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from platformdirs import user_data_path
from pydantic import (
    Field,
    SecretStr,
    ValidationError,
    create_model,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from models.errors import InputError, describe_unknown_name, quote_value
from models.parameters.store import ParameterStore
from models.tennis.types import ModelName
from scrapers.parsing.settings import BaseUrl, CommaList
from scrapers.registry import DEFAULT_SOURCE_NAMES, SOURCE_REGISTRY, build_setting_fields

logger = logging.getLogger(__name__)

# The subset of the host-source grammar of Content-Security-Policy that names an origin.
_ORIGIN_PATTERN = re.compile(r"https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?")


@cache
def _get_parameter_store(data_directory: Path) -> ParameterStore:
    """Cached, because a store is part of cache keys, and a new path is slow to hash and compare."""
    return ParameterStore(data_directory / "parameters")


class _SettingsGroup(BaseSettings):
    # With `defer_build`, a validator is built only for Settings, not for each group.
    model_config = SettingsConfigDict(
        env_prefix="NETCORD_", env_ignore_empty=True, frozen=True, defer_build=True
    )


class StorageSettings(_SettingsGroup):
    data_dir: Path = Field(
        default_factory=lambda: user_data_path("netcord", appauthor=False),
        description="Directory of the SQLite file and of refitted parameters. By default the "
        "user's data directory, such as `~/.local/share/netcord`.",
    )
    database_url: SecretStr | None = Field(
        None,
        description="`sqlite:///path` or `postgresql://user:password@host/name`. By default "
        "`netcord.db` in the data directory.",
    )
    retention_days: int | None = Field(
        None,
        ge=1,
        le=36_500,
        description="[Prune](operations.md#pruning) ended matches that are older than this. If "
        "unset, nothing is deleted.",
    )

    @field_validator("data_dir")
    @classmethod
    def _expand_home_directory(cls, path: Path) -> Path:
        try:
            return path.expanduser()
        except RuntimeError:
            raise ValueError(f"the home directory {path.parts[0]} does not exist") from None

    @property
    def resolved_database_url(self) -> str:
        """The configured or default database URL. It may contain a password."""
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.default_database_path}"

    @property
    def default_database_path(self) -> Path:
        return self.data_dir / "netcord.db"

    @property
    def parameter_store(self) -> ParameterStore:
        """The bundled parameter files, and those that `netcord fit` wrote."""
        return _get_parameter_store(self.data_dir)


class ServerSettings(_SettingsGroup):
    api_token: SecretStr | None = Field(
        None, description="The token for every write request. If unset, writes are disabled."
    )
    read_password: SecretStr | None = Field(
        None,
        description="Makes the instance [private](operations.md#a-private-instance). If unset, "
        "anyone who can reach the port can read.",
    )
    allowed_hosts: CommaList = Field(
        (),
        description="`Host` names to accept besides `localhost` and IP addresses. "
        "`*` is a wildcard.",
    )
    cors_origins: CommaList = Field((), description="Origins whose pages may call the API.")
    frame_ancestors: CommaList = Field(
        (),
        description="Origins whose pages may [embed a chart](dashboard.md#sharing-a-match), such "
        "as `https://blog.example.org` or `https://*.example.org`.",
    )
    root_path: str = Field("", description="URL path prefix behind a reverse proxy.")
    public_url: BaseUrl | None = Field(
        None,
        description="The URL of the board, including any path prefix, for links in alerts, link "
        "previews and embeds. If unset, alerts link to the address that `serve` listens on.",
    )
    max_streams: int = Field(10_000, ge=1, description="Maximum open event streams per process.")
    log_level: str = Field(
        "info",
        pattern="(?i)^(debug|info|warning|error)$",
        description="`debug`, `info`, `warning` or `error`.",
    )

    @field_validator("frame_ancestors")
    @classmethod
    def _validate_origins(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        origins = tuple(value.lower().removesuffix("/") for value in values)
        for number, origin in enumerate(origins, 1):
            if not _ORIGIN_PATTERN.fullmatch(origin):
                raise ValueError(
                    f"item {number} must be an origin such as https://blog.example.org: a scheme, "
                    "an ASCII host name and an optional port; separate several with commas"
                )
        return origins

    @field_validator("root_path")
    @classmethod
    def _normalize_root_path(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")


class MatchSettings(_SettingsGroup):
    model: ModelName = Field(
        ModelName.NETCORD,
        description="The [model](models.md) of the service and of `netcord predict`: `netcord`, "
        "`elo` or `beta`.",
    )
    itf: bool = Field(
        False, description="Also follow ITF matches. Most of their players are unrated."
    )
    stale_seconds: float = Field(
        60, gt=0, description="Time without an observation after which a live score is stale."
    )
    demo_fallback: bool = Field(
        True, description="On a first run, show simulated matches until a scoreboard responds."
    )


class SourceSettings(_SettingsGroup):
    sources: CommaList = Field(
        DEFAULT_SOURCE_NAMES,
        description="The complete list of enabled [sources](sources.md), or `none`. If set, it "
        "overrides the choices of `netcord sources --enable` and `--disable`.",
    )
    poll_seconds: float = Field(
        5,
        gt=0,
        le=86_400,
        description="Poll interval during play. Each source's minimum interval still applies, "
        "unless this is set and the source's URL is on loopback.",
    )
    contact_url: BaseUrl | None = Field(
        None,
        description="Where a site's operator can contact you, sent in the user agent. If unset, "
        "the reserved name `https://netcord.invalid` is sent, so set your own.",
    )

    @field_validator("sources")
    @classmethod
    def _validate_source_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(name.lower() for name in names))
        if names == ("none",):
            return ()
        for name in names:
            if name not in SOURCE_REGISTRY:
                raise ValueError(
                    f"unknown source {quote_value(name)}; "
                    f"choose from {', '.join(SOURCE_REGISTRY)}, or 'none' alone"
                )
        return names


# The fields are declared in `scrapers.providers`, so type checkers cannot know them.
if TYPE_CHECKING:

    class ProviderSettings(_SettingsGroup): ...

else:
    ProviderSettings = create_model(
        "ProviderSettings",
        __base__=_SettingsGroup,
        **build_setting_fields(),
    )


class MarketSettings(_SettingsGroup):
    min_edge: float = Field(
        0.03, gt=0, lt=1, description="Minimum edge for a [value flag](markets.md)."
    )
    max_margin: float = Field(
        0.08, gt=0, le=0.2, description="Maximum spread or overround of a flagged quote."
    )
    max_ratings_days: int = Field(
        14,
        ge=1,
        description="Ratings that miss more days of tour play than this are outdated: their prices "
        "say so, and nothing is flagged. The off-season does not count.",
    )
    kelly_fraction: float = Field(
        0.25, gt=0, le=1, description="The stake as a fraction of the Kelly stake."
    )
    kelly_cap: float = Field(
        0.02, gt=0, le=1, description="Maximum stake, as a fraction of the bankroll."
    )


class AlertSettings(_SettingsGroup):
    alert_urls: SecretStr | None = Field(
        None,
        description="Apprise URLs, separated by spaces or commas. If unset, [alerts](alerts.md) "
        "are disabled.",
    )
    alert_players: CommaList = Field(
        (),
        description="Followed players: full names, surnames, or ids such as `atp-jannik-sinner`. "
        "A surname matches every player who has it.",
    )
    alert_kinds: CommaList = Field(
        ("start", "upset", "deciding_set", "value"),
        description="The [kinds of alert](alerts.md#kinds) to send without a stored rule.",
    )
    alert_levels: CommaList = Field(
        ("slam", "finals", "masters", "500", "250", "tour", "olympics"),
        description="Levels at which every kind but `start` is sent for any player. Other "
        "levels are `challenger`, `itf`, `team` and `exhibition`. `none` restricts these alerts "
        "to followed players.",
    )


class Settings(
    StorageSettings,
    ServerSettings,
    MatchSettings,
    SourceSettings,
    ProviderSettings,
    MarketSettings,
    AlertSettings,
):
    """All settings. Each field is read from the variable NETCORD_<FIELD NAME>."""

    def get_source_url(self, source_name: str) -> str:
        url: str = getattr(self, SOURCE_REGISTRY[source_name].get_setting_name("url"))
        return url


# The sections of docs/settings.md.
SETTINGS_GROUP_BY_TITLE: dict[str, type[BaseSettings]] = {
    "Storage": StorageSettings,
    "HTTP server": ServerSettings,
    "Matches": MatchSettings,
    "Sources": SourceSettings,
    "Source URLs, keys and options": ProviderSettings,
    "Markets": MarketSettings,
    "Alerts": AlertSettings,
}


SECRET_NAMES = tuple(
    name for name, field in Settings.model_fields.items() if SecretStr in get_args(field.annotation)
)


def load_settings(**overrides: Any) -> Settings:
    """Read the environment. Errors name the variable but not its value, which may be secret."""
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    _warn_of_unknown_variables(variables)
    secrets = _read_secret_files(variables)
    try:
        return Settings(**secrets | overrides)
    except ValidationError as error:
        messages = (
            f"NETCORD_{str(detail['loc'][0]).upper() if detail['loc'] else '*'}: "
            f"{detail['msg'].removeprefix('Value error, ')}"
            for detail in error.errors()
        )
        raise InputError("; ".join(messages)) from None


def _warn_of_unknown_variables(variables: dict[str, str]) -> None:
    known_names = {f"NETCORD_{name.upper()}" for name in Settings.model_fields}
    known_names |= {f"NETCORD_{name.upper()}_FILE" for name in SECRET_NAMES}
    for name in sorted(variables.keys() - known_names):
        if name.startswith("NETCORD_"):
            logger.warning("Warning: %s", describe_unknown_name("setting", name, known_names))


def _read_secret_files(variables: dict[str, str]) -> dict[str, Any]:
    """Return the contents of the file of each NETCORD_<NAME>_FILE, by field name."""
    secrets = {}
    for name in SECRET_NAMES:
        variable = f"NETCORD_{name.upper()}"
        if (path := variables.get(f"{variable}_FILE")) is None:
            continue
        if variable in variables:
            raise InputError(f"{variable} and {variable}_FILE are both set; unset one of them")
        try:
            secrets[name] = Path(path).expanduser().read_text("utf-8-sig").strip()
        except (OSError, RuntimeError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else type(error).__name__
            raise InputError(f"{variable}_FILE: cannot read the file: {reason}") from None
        # Treating an empty file as unset would make a private instance public.
        if not secrets[name]:
            raise InputError(f"{variable}_FILE: the file is empty")
    return secrets
