"""Parse the name of a surface, as scoreboards and results files write it."""

import re

from models.tennis.types import Surface

_SURFACE_BY_NAME = {"carpet": Surface.HARD, **{surface.value: surface for surface in Surface}}


def parse_surface(text: str) -> Surface | None:
    words = re.findall("[a-z]+", text.lower())
    return next((_SURFACE_BY_NAME[word] for word in words if word in _SURFACE_BY_NAME), None)
