"""Detection of SQLite files that are deleted or replaced while they are open.

SQLite continues to commit to such files, and those commits are lost when it closes them.
"""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

# The header's write and read versions: https://sqlite.org/fileformat.html#the_database_header
_FORMAT_VERSION_OFFSET = 18
_WAL_FORMAT_VERSIONS = b"\x02\x02"


class SqliteFileMonitor:
    """Keeps a database in WAL mode open, so that its three files keep their inodes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.execute("PRAGMA schema_version").fetchall()  # Opens the log.
        paths = path, Path(f"{path}-wal"), Path(f"{path}-shm")
        self._stat_by_path = {file_path: file_path.stat() for file_path in paths}
        # Opened once: closing any descriptor of a file releases the process's locks on that file.
        self._descriptor = os.open(path, os.O_RDONLY)

    def find_changed_path(self) -> Path | None:
        """Return the path of a file that was deleted, replaced or overwritten by a backup."""
        if sys.platform == "win32":  # Windows does not delete or rename an open file.
            return None
        for path, original_stat in self._stat_by_path.items():
            with suppress(OSError):
                if os.path.samestat(path.stat(), original_stat):
                    continue
            return path
        # `cp` retains the inode, but a backup is not in WAL mode.
        versions = os.pread(self._descriptor, len(_WAL_FORMAT_VERSIONS), _FORMAT_VERSION_OFFSET)
        return None if versions == _WAL_FORMAT_VERSIONS else self._path

    def close(self) -> None:
        """Call this after closing the database's other connections."""
        self._connection.close()
        os.close(self._descriptor)
