"""Directories beside the packages, both in a checkout and in an installed wheel."""

from pathlib import Path

_ROOT_DIRECTORY = Path(__file__).resolve().parent.parent
TEMPLATES_DIRECTORY = _ROOT_DIRECTORY / "templates"
STATIC_DIRECTORY = _ROOT_DIRECTORY / "static"
MIGRATIONS_DIRECTORY = _ROOT_DIRECTORY / "migrations"
