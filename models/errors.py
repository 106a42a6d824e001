"""The exceptions that Netcord raises for expected errors."""

from collections.abc import Collection
from difflib import get_close_matches


class NetcordError(Exception):
    """An error whose message can be shown to the user unchanged."""


class InputError(NetcordError, ValueError):
    """Invalid input. `field` is the name of the invalid argument or parameter."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(NetcordError):
    """No match, player or other record has the requested id."""


def quote_value(value: object, max_length: int = 60) -> str:
    """Truncate, escape and quote an untrusted value for use in an error message."""
    text = str(value)
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def describe_unknown_name(kind: str, name: str, known_names: Collection[str]) -> str:
    """Return a message that quotes `name` and the most similar of `known_names`."""
    name_by_lowercase = {known_name.lower(): known_name for known_name in known_names}
    nearest = get_close_matches(name[:60].lower(), name_by_lowercase, n=1, cutoff=0)
    if not nearest:
        return f"unknown {kind} {quote_value(name)}: none is accepted here"
    nearest_name = name_by_lowercase[nearest[0]]
    return f"unknown {kind} {quote_value(name)}: the nearest known one is {nearest_name!r}"
