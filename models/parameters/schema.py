"""The format version of parameter files, key validation, and the migration from version 1.

A document maps each tour to its parameters. Release 0.1.0 wrote format version 1, which has no
`format_version` key. Version 2 renames keys and changes no value.
"""

from collections.abc import Collection, Mapping
from typing import Any

from models.errors import quote_value

FORMAT_VERSION = 2
VERSION_KEY = "format_version"

INPLAY_KIND = "inplay"
PREMATCH_KIND = "prematch"
SCORE_RATES_KIND = "scorerates"

type ParameterDocument = dict[str, Any]

_INPLAY_RENAMES = {
    "usual_level": "mean_serve_level",
    "usual_doubt": "mean_log_odds_sd",
    "spread": "edge_sd",
    "sharpness": "log_odds_scale",
    "blind_weight": "unknown_server_weight",
}
_FILTER_RENAMES = {
    "lay_off_weeks": "layoff_weeks",
    "lay_off_sd": "layoff_sd",
    "lay_off_skill": "layoff_skill",
    "lay_off_green": "layoff_inexperience",
    "lay_off_form": "layoff_form",
    "lay_off_rank": "layoff_rank",
    "lay_off_age": "layoff_age",
    "lay_off_winning": "layoff_win_rate",
    "lead_limit": "max_lead",
    "rank_trust_first": "first_rank_precision",
    "rank_trust_away": "layoff_rank_precision",
    "rank_bend": "rank_curvature",
    "climb_skill": "rank_gain_skill",
    "climb_form": "rank_gain_form",
}
_FEATURE_RENAMES = {
    "rank_slide": "rank_decline",
    "serve_lean": "serve_bias",
    "serve_lean_on_clay": "serve_bias_on_clay",
    "serve_lean_on_grass": "serve_bias_on_grass",
    "big_stage": "elite_event_residual",
    "against_stronger": "stronger_opponent_residual",
    "against_servers": "strong_server_residual",
    "last_surprise": "last_residual",
    "close_matches": "outcome_residual",
    "opposition": "opponent_strength",
    "long_lay_off": "long_layoff",
    "rust": "recent_weeks_missed",
    "played_here": "played_in_event",
    "wins_here": "event_wins",
    "extra_games_here": "event_extra_games",
    "qualifier_here": "event_qualifier",
}
_PREMATCH_RENAMES = {"centres": "means", "chances": "probabilities"}
_VERSION_1_RENAMES = {
    INPLAY_KIND: _INPLAY_RENAMES,
    PREMATCH_KIND: _PREMATCH_RENAMES | _FILTER_RENAMES | _FEATURE_RENAMES,
    SCORE_RATES_KIND: {},
}


def add_format_version(document: ParameterDocument) -> ParameterDocument:
    return {VERSION_KEY: FORMAT_VERSION} | document


def migrate_document(kind: str, stored: Any) -> ParameterDocument:
    """Return `stored` with the current key names and without its version key.

    Raise ValueError if it is not a JSON object or has an unsupported format version.
    """
    if not isinstance(stored, dict):
        raise ValueError(f"expected a JSON object, got {type(stored).__name__}")
    document = dict(stored)
    version = document.pop(VERSION_KEY, 1)
    if version == 1:
        return dict(_rename_keys(document, _VERSION_1_RENAMES[kind]))
    if version != FORMAT_VERSION:
        raise ValueError(f"{VERSION_KEY} must be 1 or {FORMAT_VERSION}, got {quote_value(version)}")
    return document


def _rename_keys(value: Any, renames: Mapping[str, str]) -> Any:
    """Rename object keys at any depth, and the strings in arrays, which are feature names."""

    def rename_key(key: str) -> str:
        # A version 2 key could silently overwrite the version 1 key that is renamed to it.
        if key in renames.values():
            raise ValueError(f"key {quote_value(key)} requires {VERSION_KEY} {FORMAT_VERSION}")
        return renames.get(key, key)

    if isinstance(value, dict):
        return {rename_key(key): _rename_keys(item, renames) for key, item in value.items()}
    if isinstance(value, list):
        return [rename_key(item) if isinstance(item, str) else item for item in value]
    return value


def validate_keys(
    keys: Collection[str], expected_keys: Collection[str], *, allow_missing: bool = False
) -> None:
    """Raise ValueError that names the first unknown or missing key."""
    for key in keys:
        if key not in expected_keys:
            raise ValueError(f"unknown key {quote_value(key)}")
    for key in () if allow_missing else expected_keys:
        if key not in keys:
            raise ValueError(f"missing key {quote_value(key)}")
