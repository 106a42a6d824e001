import json
from datetime import date
from functools import reduce
from operator import getitem

import pytest

from models.errors import InputError
from models.inplay.parameters import load_inplay_parameters
from models.inplay.score_rates import load_score_rates
from models.parameters.files import write_atomically
from models.parameters.schema import FORMAT_VERSION, INPLAY_KIND, PREMATCH_KIND, SCORE_RATES_KIND
from models.parameters.store import ParameterStore, write_parameter_file
from models.ratings.parameters import list_feature_names, load_latest_prematch_parameters
from models.tennis.types import Tour
from tests.support.reference import PROJECT_ROOT
from tests.support.scores import BEST_OF_THREE

BUNDLED_STORE = ParameterStore()
VERSION_1_DIRECTORY = PROJECT_ROOT / "tests/released/0001/parameters"
VERSION_1_SEASON = 2024
SEASON = 2040
LOADERS = {
    INPLAY_KIND: lambda store: load_inplay_parameters(Tour.ATP, SEASON, store),
    PREMATCH_KIND: lambda store: load_latest_prematch_parameters(Tour.ATP, store),
    SCORE_RATES_KIND: lambda store: load_score_rates(Tour.ATP, SEASON, BEST_OF_THREE, store),
}


def assert_rejected(directory, kind, document, error_pattern):
    write_parameter_file(directory, kind, SEASON, document)
    with pytest.raises(InputError, match=rf"{kind}-{SEASON}\.json: .*{error_pattern}"):
        LOADERS[kind](ParameterStore(directory))


def list_values(document):
    """Return the values in document order, without keys and feature names."""
    if not isinstance(document, dict):
        return [document]
    children = (child for key, child in document.items() if key != "features")
    return [value for child in children for value in list_values(child)]


@pytest.mark.parametrize("tour", Tour)
@pytest.mark.parametrize("season", [2013, 2023])
def test_bundled_parameters_apply_from_their_cutoff_season(tour, season):
    parameters = load_inplay_parameters(tour, season, BUNDLED_STORE)
    assert parameters.until == date(season, 12, 31)
    assert load_inplay_parameters(tour, season + 1, BUNDLED_STORE) == parameters


def test_user_file_overrides_bundled_file_only_in_its_store(tmp_path):
    document = BUNDLED_STORE.read_file(INPLAY_KIND, 2023)
    bundled_edge_sd, document["atp"]["edge_sd"] = document["atp"]["edge_sd"], 0.3
    path = write_parameter_file(tmp_path, INPLAY_KIND, 2023, document)
    assert json.loads(path.read_text())["format_version"] == FORMAT_VERSION
    assert load_inplay_parameters(Tour.ATP, 2023, ParameterStore(tmp_path)).edge_sd == 0.3
    assert load_inplay_parameters(Tour.ATP, 2023, BUNDLED_STORE).edge_sd == bundled_edge_sd != 0.3


@pytest.mark.parametrize("kind", LOADERS)
def test_version_1_file_loads_with_every_value(kind):
    store = ParameterStore(VERSION_1_DIRECTORY)
    stored = json.loads((VERSION_1_DIRECTORY / f"{kind}-{VERSION_1_SEASON}.json").read_text())
    migrated = store.read_file(kind, VERSION_1_SEASON)
    assert "format_version" not in stored
    assert list_values(migrated) == list_values(stored)
    loaded = LOADERS[kind](store)
    if kind != SCORE_RATES_KIND:
        # Equal key order shows that each value is under the new name of its own key.
        values = {key: value for key, value in loaded.to_json().items() if key in migrated["atp"]}
        if kind == PREMATCH_KIND:
            stored_names = migrated["atp"]["filter"]
            values["filter"] = {k: v for k, v in values["filter"].items() if k in stored_names}
        assert json.dumps(values) == json.dumps(migrated["atp"])
    if kind == PREMATCH_KIND:
        names = loaded.correction.scaler.names
        assert names == [name for name in list_feature_names() if name in names]


@pytest.mark.parametrize(
    ("kind", "key_path"),
    [
        *((kind, key_path) for kind in LOADERS for key_path in ([], ["atp"])),
        (INPLAY_KIND, ["atp", "serve_average"]),
        (SCORE_RATES_KIND, ["atp", "3"]),
        (PREMATCH_KIND, ["atp", "filter"]),
        (PREMATCH_KIND, ["atp", "serve_averages"]),
        (PREMATCH_KIND, ["atp", "correction"]),
        (PREMATCH_KIND, ["atp", "ranking_grid"]),
    ],
)
def test_unknown_key_error_names_file_and_key(tmp_path, kind, key_path):
    document = BUNDLED_STORE.read_file(kind, 2023)
    reduce(getitem, key_path, document)["typo"] = 1
    assert_rejected(tmp_path, kind, document, "unknown key 'typo'")


def test_unknown_feature_error_names_feature(tmp_path):
    document = BUNDLED_STORE.read_file(PREMATCH_KIND, 2023)
    document["atp"]["correction"]["features"][0] = "typo"
    assert_rejected(tmp_path, PREMATCH_KIND, document, "unknown key 'typo'")


def test_missing_key_error_names_key(tmp_path):
    document = BUNDLED_STORE.read_file(PREMATCH_KIND, 2023)
    del document["atp"]["filter"]["slope"]
    assert_rejected(tmp_path, PREMATCH_KIND, document, "missing key 'slope'")


@pytest.mark.parametrize(
    ("version", "key", "error_pattern"),
    [
        (1, "edge_sd", "'edge_sd' requires format_version 2"),
        (2, "spread", "unknown key 'spread'"),
        (3, "edge_sd", "format_version must be 1 or 2, got '3'"),
    ],
)
def test_key_of_other_format_version_is_rejected(tmp_path, version, key, error_pattern):
    document = {"format_version": version, "atp": {key: 0.2}}
    assert_rejected(tmp_path, INPLAY_KIND, document, error_pattern)


@pytest.mark.parametrize(
    ("key", "value"), [("point_weight", -0.1), ("edge_sd", float("nan")), ("until", "soon")]
)
def test_invalid_inplay_value_error_names_file_and_value(tmp_path, key, value):
    document = BUNDLED_STORE.read_file(INPLAY_KIND, 2013)
    document["atp"][key] = value
    assert_rejected(tmp_path, INPLAY_KIND, document, str(value))


def test_invalid_score_rate_error_names_file_and_value(tmp_path):
    assert_rejected(tmp_path, SCORE_RATES_KIND, {"atp": {"3": {"0-0 0-0": "0-0:nan"}}}, "nan")


def test_failed_atomic_write_leaves_directory_unchanged(tmp_path):
    path = tmp_path / "file.json"
    path.write_text("old")
    with pytest.raises(InputError, match=r"cannot write .*file\.json: disk full"):  # noqa: SIM117
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise OSError(28, "disk full")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
