import pytest

from app.settings import SECRET_NAMES, load_settings
from models.errors import InputError


@pytest.mark.parametrize(
    ("name", "nearest_name"),
    [
        ("NETCORD_ALOWED_HOSTS", "NETCORD_ALLOWED_HOSTS"),
        ("NETCORD_READ_PASWORD_FILE", "NETCORD_READ_PASSWORD_FILE"),
    ],
)
def test_unknown_variable_logs_nearest_name_but_not_value(monkeypatch, caplog, name, nearest_name):
    monkeypatch.setenv(name, "secret-value")
    load_settings()
    assert caplog.messages == [
        f"Warning: unknown setting {name!r}: the nearest known one is {nearest_name!r}"
    ]


def test_tilde_in_data_dir_is_expanded_for_every_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETCORD_DATA_DIR", "~/x")
    settings = load_settings()
    assert settings.data_dir == tmp_path / "x"
    assert settings.resolved_database_url == f"sqlite:///{tmp_path}/x/netcord.db"


def test_every_secret_is_read_from_file_without_line_ending(monkeypatch, tmp_path, caplog):
    assert {"database_url", "api_token", "read_password", "alert_urls"} < set(SECRET_NAMES)
    for name in SECRET_NAMES:
        (tmp_path / name).write_bytes(f"{name} value\r\n".encode())
        monkeypatch.setenv(f"NETCORD_{name.upper()}_FILE", str(tmp_path / name))
    settings = load_settings()
    for name in SECRET_NAMES:
        assert getattr(settings, name).get_secret_value() == f"{name} value"
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("content", "variable_value", "expected_message"),
    [(None, "", "No such file"), ("\n", "", "is empty"), ("one", "two", "both set")],
)
def test_missing_empty_or_conflicting_secret_file_is_error(
    monkeypatch, tmp_path, content, variable_value, expected_message
):
    if content:
        (tmp_path / "password").write_text(content)
    monkeypatch.setenv("NETCORD_READ_PASSWORD_FILE", str(tmp_path / "password"))
    monkeypatch.setenv("NETCORD_READ_PASSWORD", variable_value)
    with pytest.raises(InputError, match=f"NETCORD_READ_PASSWORD_FILE.*{expected_message}"):
        load_settings()
