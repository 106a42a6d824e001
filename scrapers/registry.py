"""Discovers the sources that the packages in `scrapers.providers` declare."""

import pkgutil
from importlib import import_module
from typing import Any

from pydantic import Field, SecretStr

from scrapers import providers
from scrapers.parsing.settings import BaseUrl
from scrapers.providers import SourceSpec


def _discover_sources() -> list[SourceSpec]:
    """Return the sources in display order: first polled, then default, keyless, scoreboards."""
    packages = pkgutil.iter_modules(providers.__path__, f"{providers.__name__}.")
    specs = [spec for package in packages for spec in import_module(package.name).SOURCES]
    return sorted(
        specs,
        key=lambda spec: (
            spec.feed_path is None,
            not spec.is_enabled_by_default,
            spec.requires_key,
            "scores" not in spec.data_types,
        ),
    )


SOURCE_REGISTRY = {spec.name: spec for spec in _discover_sources()}
DEFAULT_SOURCE_NAMES = tuple(
    name for name, spec in SOURCE_REGISTRY.items() if spec.is_enabled_by_default
)


def build_setting_fields() -> dict[str, Any]:
    """Return each source's URL, key and options as field definitions for `create_model`."""
    fields: dict[str, Any] = {}
    for spec in SOURCE_REGISTRY.values():
        definitions: dict[str, object] = {
            "url": (BaseUrl, Field(spec.default_url, description=f"Base URL of {spec.title}."))
        }
        if spec.requires_key:
            description = f"Your API key for {spec.title}."
            definitions["key"] = (SecretStr | None, Field(None, description=description))
        definitions |= spec.options
        fields |= {spec.get_setting_name(suffix): value for suffix, value in definitions.items()}
    return fields
