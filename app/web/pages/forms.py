"""Parsing of query parameters submitted by HTML forms."""

import re
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field, model_validator

from app.ratings.rating_set import RatingSet
from models.errors import InputError, quote_value

MAX_SEARCH_LENGTH = 100

_PERCENT_PATTERN = re.compile(r"(\d{1,3}(?:[.,]\d{1,10})?) ?%?", re.ASCII)

SearchText = Annotated[str, Field(max_length=MAX_SEARCH_LENGTH)]


class QueryForm(BaseModel):
    """Query parameters of a page. Browsers submit empty fields, which are treated as omitted."""

    REQUIRED_FIELDS: ClassVar[tuple[str, ...]] = ()
    """The fields that stay empty, so that the page reports them instead of using a default."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in fields.items()
            if value != "" or name in cls.REQUIRED_FIELDS
        }

    def build_query(self, **overrides: object) -> dict[str, object]:
        """Return the non-default fields, updated with `overrides`, for a link to the same page."""
        return self.model_dump(mode="json", exclude_defaults=True) | overrides


def parse_percent(text: str, field: str) -> float:
    """Parse a percentage such as `62.5` or `62,5%` into a probability.

    Reject values strictly between 0 and 1, which are most likely probabilities entered by mistake.
    """
    match = _PERCENT_PATTERN.fullmatch(text.strip())
    if match is None or (percent := float(match[1].replace(",", "."))) > 100:
        raise InputError(f"expected a percentage from 0 to 100, got {quote_value(text)}", field)
    if 0 < percent < 1:
        raise InputError(f"expected a percentage: {100 * percent:g} rather than {percent:g}", field)
    return percent / 100


def parse_date(text: str, field: str) -> date | None:
    """Parse the value of a date input, in which browsers allow years of up to six digits."""
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(
            f"expected a date such as 2026-06-30, got {quote_value(text)}", field
        ) from None


def replace_id_with_name(ratings: RatingSet, reference: str) -> str:
    """Return the name of the player with the id `reference`, if that name is unambiguous."""
    with suppress(InputError):
        player = ratings.get_player(reference)
        if player and ratings.find_player(player.name, None).id == player.id:
            return player.name
    return reference
