"""Alert rules: a kind of alert, and the matches that it applies to."""

from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from app.matches.match import Match
from app.settings import Settings
from models.domain.observation import Competitor
from models.errors import InputError, quote_value
from models.names.spelling import is_same_person
from models.tennis.types import SIDES, CaseInsensitiveEnum, Level, Side, Tour


class AlertKind(CaseInsensitiveEnum):
    PRICE_BELOW = "price_below"
    PRICE_ABOVE = "price_above"
    BREAK_DOWN = "break_down"
    SET_DOWN = "set_down"
    SET_END = "set_end"
    MATCH_END = "match_end"
    START = "start"
    UPSET = "upset"
    DECIDING_SET = "deciding_set"
    VALUE = "value"

    @property
    def needs_threshold(self) -> bool:
        return self in (AlertKind.PRICE_BELOW, AlertKind.PRICE_ABOVE)


class AlertRule(NamedTuple):
    """A rule applies to the matches that pass all of its filters. An empty filter passes all."""

    kind: AlertKind
    threshold: float | None = None
    player_id: str | None = None
    match_id: str | None = None
    tour: Tour | None = None
    levels: frozenset[Level] = frozenset()
    followed_players: tuple[str, ...] = ()
    """The ids, names and surnames of NETCORD_ALERT_PLAYERS."""

    def applies_to(self, match: Match) -> bool:
        return (
            self.match_id in (None, match.id)
            and self.tour in (None, match.tour)
            and (not self.levels or match.conditions.level in self.levels)
            and (not (self.player_id or self.followed_players) or bool(self.find_sides(match)))
        )

    def find_sides(self, match: Match) -> list[Side]:
        """Return the sides of the players that the rule names."""
        return [
            side
            for side, player in zip(SIDES, match.players, strict=True)
            if (self.player_id and self.player_id == player.id)
            or _is_followed(player.id, player.name, self.followed_players)
        ]


def build_setting_rules(settings: Settings) -> list[AlertRule]:
    """Return the rules of the NETCORD_ALERT_* settings. Raise InputError for an unknown value."""
    choices = (kind for kind in AlertKind if not kind.needs_threshold)
    kinds = _parse_choices(settings.alert_kinds, choices, "NETCORD_ALERT_KINDS")
    levels = _parse_choices(settings.alert_levels, Level, "NETCORD_ALERT_LEVELS")
    rules = []
    for kind in filter(kinds.__contains__, AlertKind):
        if kind is AlertKind.VALUE:
            rules.append(AlertRule(kind))
            continue
        if settings.alert_players:
            rules.append(AlertRule(kind, followed_players=settings.alert_players))
        if levels and kind is not AlertKind.START:
            rules.append(AlertRule(kind, levels=levels))
    return rules


@lru_cache(maxsize=2048)
def _is_followed(player_id: str | None, name: str, followed_players: tuple[str, ...]) -> bool:
    return any(
        reference.lower() == player_id or is_same_person(Competitor(reference), Competitor(name))
        for reference in followed_players
    )


def _parse_choices[T: StrEnum](
    values: Iterable[str], choices: Iterable[T], setting_name: str
) -> frozenset[T]:
    members = {member.value: member for member in choices}
    values = [value.lower() for value in values if value.lower() != "none"]
    for value in values:
        if value not in members:
            raise InputError(
                f"{setting_name}: unknown value {quote_value(value)}; "
                f"choose from {', '.join(members)}"
            )
    return frozenset(members[value] for value in values)
