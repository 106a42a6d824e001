"""The names and former ids that denote a player regardless of spelling rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from models.names.spelling import remove_annotations, tokenize_name
from models.tennis.types import Tour


def build_alias_key(name: str) -> str:
    """Return a key that ignores word order, so that `Sinner J.` and `J. Sinner` share it."""
    return " ".join(sorted(tokenize_name(name)))


def build_spelling_key(name: str) -> str:
    """Return the alias key of `name` without its seed, entry code or country."""
    return build_alias_key(remove_annotations(name))


@dataclass(frozen=True, slots=True)
class AliasTable:
    player_id_by_key: Mapping[tuple[Tour, str], str | None] = field(default_factory=dict)
    """By tour and alias key. None makes the name unrated."""
    redirects: Mapping[str, str] = field(default_factory=dict)
    """Maps each merged player id to the id that replaces it."""

    def find_targets(self, name: str, tour: Tour | None) -> dict[Tour, str | None]:
        """Return the player id for each tour that has an alias `name`. None searches both tours."""
        if not self.player_id_by_key:
            return {}
        return {
            searched_tour: self.player_id_by_key[searched_tour, key]
            for key in (build_spelling_key(name), build_alias_key(name))
            for searched_tour in ([tour] if tour else Tour)
            if (searched_tour, key) in self.player_id_by_key
        }


NO_ALIASES = AliasTable()
