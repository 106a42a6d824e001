"""Serialises a tour's ratings as a zip archive of JSON and raw numpy arrays, without pickle."""

import hashlib
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import date
from functools import cache
from typing import Any

import numpy as np
import orjson

from models.domain.results import Player
from models.events.calendar import EventEdition
from models.parameters.schema import (
    PREMATCH_KIND,
    add_format_version,
    migrate_document,
    validate_keys,
)
from models.ratings.coverage import ActiveWeeks
from models.ratings.elo import EloTable
from models.ratings.history import HISTORY_DTYPE
from models.ratings.kalman import STATE_COMPONENTS, STATE_SIZE, KalmanFilter
from models.ratings.matchups import HeadToHeadIndex
from models.ratings.parameters import INITIAL_HYPERPARAMETERS, parse_parameter_set
from models.ratings.player_stats import PLAYER_STATS_DTYPE
from models.ratings.priors import MODEL_REVISION
from models.ratings.residuals import RESIDUAL_FEATURE_DECAY, ThirdSetHistory
from models.ratings.state import RatingState
from models.ratings.tour_ratings import TourRatings
from models.solver.numerics import Records
from models.tennis.types import Level, Surface, Tour

_ENCODING_VERSION = 2
_SCHEMA = (
    _ENCODING_VERSION,
    MODEL_REVISION,
    PLAYER_STATS_DTYPE,
    HISTORY_DTYPE,
    STATE_COMPONENTS,
    RESIDUAL_FEATURE_DECAY,
    list(INITIAL_HYPERPARAMETERS),
)
SCHEMA_FINGERPRINT = hashlib.sha256(repr(_SCHEMA).encode()).hexdigest()[:8]
"""An archive that was written with a different fingerprint cannot be deserialised."""

_UPPER_TRIANGLE = np.triu_indices(STATE_SIZE)
_ROW_DTYPES: dict[str, Any] = {
    "player_stats": PLAYER_STATS_DTYPE,
    "elo": ("f8", EloTable.create_initial(0).rows.shape[1]),
    "mean": ("f4", (STATE_SIZE, 1)),
    "covariance": ("f4", (len(_UPPER_TRIANGLE[0]), 1)),
    "residual_features": ("f4", len(RESIDUAL_FEATURE_DECAY)),
    "result_players": ("i4", 2),
    "result_weeks": "i4",
    "active_weeks": ("i4", 2),
    "third_sets": ("f8", 3),
    "history": HISTORY_DTYPE,
}
"""The array members of the archive."""
_ZSTANDARD_LEVEL = 19
_METADATA_MEMBER = "metadata"
_METADATA_KEYS = (
    "full_history_since",
    "parameters",
    "week",
    "as_of",
    "host_countries",
    "season_match_counts",
    "editions",
    "players",
)

type _Columns = dict[str, list[Any]]


def serialize_ratings(ratings: TourRatings, compression: int = zipfile.ZIP_STORED) -> bytes:
    state = ratings.state
    metadata = {
        "full_history_since": ratings.full_history_since,
        "parameters": add_format_version({ratings.tour: ratings.parameters.to_json()}),
        "week": state.week,
        "as_of": state.as_of,
        "host_countries": state.host_countries,
        "season_match_counts": list(ratings.season_match_counts.items()),
        "editions": _build_columns(ratings.editions, EventEdition),
        "players": _build_columns(ratings.player_list, Player),
    }
    arrays = {
        "player_stats": state.player_stats,
        "elo": state.elo.rows,
        "mean": state.filter.mean,
        "covariance": state.filter.covariance[:, *_UPPER_TRIANGLE],
        "residual_features": state.residual_features,
        "result_players": state.head_to_head.players,
        "result_weeks": state.head_to_head.weeks,
        "active_weeks": state.active_weeks.rows,
        "third_sets": state.third_sets.rows,
        "history": ratings.history,
    }
    members = {name: _encode_array(array, compression) for name, array in arrays.items()}
    members[_METADATA_MEMBER] = orjson.dumps(metadata, option=orjson.OPT_NON_STR_KEYS)
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression, _ZSTANDARD_LEVEL)
    return output.getvalue()


def deserialize_ratings(tour: Tour, data: bytes) -> TourRatings:
    """Raise ValueError for an unknown or missing archive member or key."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    validate_keys(archive.namelist(), [*_ROW_DTYPES, _METADATA_MEMBER])
    arrays = {
        name: _decode_array(
            archive.read(name), np.dtype(row_dtype), archive.getinfo(name).compress_type
        )
        for name, row_dtype in _ROW_DTYPES.items()
    }
    metadata = orjson.loads(archive.read(_METADATA_MEMBER))
    validate_keys(metadata, _METADATA_KEYS)
    players = {player.id: player for player in _parse_records(Player, tour, metadata["players"])}
    covariance = np.empty((len(arrays["covariance"]), STATE_SIZE, STATE_SIZE, 1), np.float32)
    covariance[:, *_UPPER_TRIANGLE] = covariance[:, *_UPPER_TRIANGLE[::-1]] = arrays["covariance"]
    state = RatingState(
        player_indexes={player_id: index for index, player_id in enumerate(players, 1)},
        player_stats=arrays["player_stats"],
        elo=EloTable(arrays["elo"]),
        filter=KalmanFilter(arrays["mean"], covariance),
        residual_features=arrays["residual_features"],
        head_to_head=HeadToHeadIndex(arrays["result_players"], arrays["result_weeks"]),
        host_countries=metadata["host_countries"],
        week=metadata["week"],
        active_weeks=ActiveWeeks(arrays["active_weeks"]),
        as_of=date.fromisoformat(metadata["as_of"]),
        third_sets=ThirdSetHistory(arrays["third_sets"]),
    )
    return TourRatings(
        tour,
        parse_parameter_set(migrate_document(PREMATCH_KIND, metadata["parameters"]))[tour],
        state,
        players,
        _parse_records(EventEdition, tour, metadata["editions"]),
        arrays["history"],
        Counter({tuple(key): count for key, count in metadata["season_match_counts"]}),
        date.fromisoformat(metadata["full_history_since"]),
    )


def _encode_array(array: Records, compression: int) -> bytes | memoryview:
    """To aid compression, write byte 0 of every row, then byte 1, and so on."""
    rows = np.ascontiguousarray(array)
    if compression == zipfile.ZIP_STORED:
        return rows.reshape(-1).view(np.uint8).data
    row_bytes = rows.itemsize * int(np.prod(rows.shape[1:]))
    return rows.view(np.uint8).reshape(len(rows), row_bytes).T.tobytes()


def _decode_array(data: bytes, row_dtype: np.dtype[Any], compression: int) -> Records:
    """Return a read-only array."""
    if compression == zipfile.ZIP_STORED:
        return np.frombuffer(data, row_dtype)
    rows = np.frombuffer(data, np.uint8).reshape(row_dtype.itemsize, -1).T.copy()
    return np.frombuffer(rows.ravel().data.toreadonly(), row_dtype)


def _list_column_names(record_type: type[Player | EventEdition]) -> list[str]:
    return [field.name for field in fields(record_type) if field.name != "tour"]


def _build_columns(records: Sequence[object], record_type: type[Player | EventEdition]) -> _Columns:
    names = _list_column_names(record_type)
    return {name: [getattr(record, name) for record in records] for name in names}


def _parse_date(text: str | None) -> date | None:
    return None if text is None else date.fromisoformat(text)


def _parse_records[T: (Player, EventEdition)](
    record_type: type[T], tour: Tour, columns: _Columns
) -> list[T]:
    """Set the fields by column: the `__init__` of a frozen dataclass takes three times as long."""
    validate_keys(columns, _list_column_names(record_type))
    records = [object.__new__(record_type) for _ in columns["name"]]
    # With a cache, equal values are parsed once and share their memory.
    parsers: dict[str, Callable[[Any], object]] = {
        **dict.fromkeys(("born", "first_played", "last_played", "start"), cache(_parse_date)),
        **dict.fromkeys(("country", "hand"), cache(lambda text: text)),
        "level": cache(Level),
        "surface": cache(Surface),
        "other_names": tuple,
    }
    for name, values in (columns | {"tour": [tour] * len(records)}).items():
        parser = parsers.get(name)
        set_field = getattr(record_type, name).__set__
        list(map(set_field, records, map(parser, values) if parser else values, strict=True))
    return records
