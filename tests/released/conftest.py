import json
import lzma
import shutil
from datetime import datetime
from pathlib import Path

import pytest
import time_machine
from typer.testing import CliRunner

from app.cli.main import cli
from app.pipeline import maintenance

RELEASE_DIRECTORY = Path(__file__).parent / "0001"


class ReleasedInstallation:
    """A data directory as release 0.1.0 left it, and that release's recorded output."""

    def __init__(self, data_directory):
        self.data_directory = data_directory
        shutil.copytree(RELEASE_DIRECTORY / "parameters", data_directory / "parameters")
        self.database_url = f"sqlite:///{self.extract_file('netcord.db')}"

    def extract_file(self, name, target_name=None):
        path = self.data_directory / (target_name or name)
        path.write_bytes(lzma.decompress((RELEASE_DIRECTORY / f"{name}.xz").read_bytes()))
        return path

    def read_text(self, name):
        return (RELEASE_DIRECTORY / name).read_text(encoding="utf-8")

    def read_json(self, name):
        return json.loads(self.read_text(name))

    def run_command(self, *arguments, database_url=None):
        env = {
            "NETCORD_DATA_DIR": str(self.data_directory),
            "NETCORD_DATABASE_URL": database_url or self.database_url,
        }
        result = CliRunner().invoke(cli, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.fixture
def release(tmp_path):
    return ReleasedInstallation(tmp_path / "released")


@pytest.fixture
def clock(release):
    """Freeze the wall clock at the time when the released server stopped."""
    stopped_at = datetime.fromisoformat(release.read_json("continuation.json")["stopped_at"])
    with time_machine.travel(stopped_at, tick=False) as traveller:
        yield traveller


@pytest.fixture
def released_priors(monkeypatch):
    """Keep the stored players and priors, which the ratings of a later release would replace."""
    check_open_matches = maintenance.check_open_matches
    monkeypatch.setattr(
        maintenance,
        "check_open_matches",
        lambda transaction, since, _needs_resolving: check_open_matches(transaction, since, False),
    )


@pytest.fixture(
    params=[
        "opened",
        "restored_to_sqlite",
        pytest.param("restored_to_postgres", marks=pytest.mark.postgres),
    ]
)
def upgraded_url(request, release):
    """The URL of the released database, or of a new database restored from its backup."""
    if request.param == "opened":
        return release.database_url
    url = request.getfixturevalue(f"{request.param.removeprefix('restored_to_')}_url")
    release.run_command("restore", release.extract_file("backup.db"), database_url=url)
    return url
