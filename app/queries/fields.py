"""Field types and a base class shared by several request and response models.

The types are plain aliases: a `type` statement would add a named schema to the OpenAPI document.
"""

from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from models.errors import InputError, describe_unknown_name, quote_value
from models.names.spelling import MAX_NAME_LENGTH
from models.tennis.formats import MAX_CODE_LENGTH, MatchFormat, get_default_format, parse_format
from models.tennis.notation import MAX_SCORE_LENGTH
from models.tennis.types import ModelName, Tour
from scrapers.errors import ParseError
from scrapers.parsing.records import parse_text

PlayerReference = Annotated[
    str, Field(max_length=MAX_NAME_LENGTH, description="A player's name or id.")
]
PlayerTour = Annotated[
    Tour | None, Field(description="Required only if a name is ambiguous between the tours.")
]
OptionalModel = Annotated[ModelName | None, Field(description="Defaults to NETCORD_MODEL.")]
ServeProbability = Annotated[
    float, Field(ge=0, le=1, description="The player's probability of winning a point on serve.")
]
FormatText = Annotated[
    str, Field(max_length=MAX_CODE_LENGTH, description="An ITF TODS code or a format name.")
]
BestOf = Annotated[
    int | None, Field(ge=1, le=5, description="1, 3 or 5 sets. It must agree with `format`.")
]
ScoreText = Annotated[
    str,
    Field(
        max_length=MAX_SCORE_LENGTH,
        description="From player 1's point of view.",
        examples=["6-4 3-2 30-15"],
    ),
]
ServerNumber = Annotated[int, Field(ge=1, le=2, description="The server of the next point.")]
OptionalServer = Annotated[
    ServerNumber | None,
    Field(description="The server of the next point. If omitted, both cases are averaged."),
]

Cursor = Annotated[str, Field(description="The `cursor` for `/stream`.", examples=["5120"])]
NextOffset = Annotated[
    int | None, Field(description="The offset of the next page; null on the last page.")
]
OfficialRank = Annotated[
    int | None, Field(description="The latest official ranking; null if outdated.", examples=[1])
]
OfficialRankDate = Annotated[
    date | None, Field(description="The date of the result that gave the ranking.")
]
RATING_DESCRIPTION = (
    "For `netcord`, the strength that prices use today. For `elo`, a past date or an inactive "
    "player, the rating after the last match."
)


def _validate_visible_text(text: str) -> str:
    """Apply the rule for the text of feeds, and require a visible character."""
    try:
        line = parse_text(text, "text")
    except ParseError as error:
        raise InputError(str(error)) from None
    if not any(character.isprintable() for character in line.replace(" ", "")):
        raise InputError(f"text must contain a visible character, got {quote_value(text)}")
    return line


VisibleText = AfterValidator(_validate_visible_text)


class RequestBody(BaseModel):
    """A JSON object. The error for an unknown field names the nearest known one."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_fields(cls, fields: Any) -> Any:
        known_names = cls.model_fields
        for name in fields if isinstance(fields, dict) else ():
            if name not in known_names:
                raise InputError(describe_unknown_name("field", name, known_names), name)
        return fields


def resolve_format(format_text: str | None, best_of: int | None) -> MatchFormat:
    """Return the format that the two fields specify, or best of 3 if both are omitted."""
    if not format_text:
        return get_default_format(3 if best_of is None else best_of)
    match_format = parse_format(format_text)
    if best_of not in (None, match_format.best_of):
        raise InputError(
            f"format is best of {match_format.best_of}, but best_of is {best_of}", "best_of"
        )
    return match_format
