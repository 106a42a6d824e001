from pathlib import Path

import pytest

from app.storage.database import StorageError
from app.storage.leader_election import create_leader_election


def test_unwritable_lock_file_error_names_file(sqlite_database):
    Path(f"{sqlite_database.label}.lock").mkdir()  # Permissions do not restrict root.
    with pytest.raises(StorageError, match=r"cannot lock .*netcord\.db\.lock: "):
        create_leader_election(sqlite_database)
