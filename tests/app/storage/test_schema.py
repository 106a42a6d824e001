import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from app.paths import MIGRATIONS_DIRECTORY
from app.storage.database import Lock, StorageError
from app.storage.schema import (
    get_head_revision,
    get_stored_revision,
    list_revisions,
    load_metadata,
    open_database,
)


def test_migration_file_names_match_revision_chain():
    scripts = ScriptDirectory(MIGRATIONS_DIRECTORY).walk_revisions()
    assert [script.revision for script in scripts][::-1] == list_revisions()


def test_migrations_create_exactly_the_declared_tables(database):
    with database.read() as connection:
        assert get_stored_revision(connection) == get_head_revision()
        assert compare_metadata(MigrationContext.configure(connection), load_metadata()) == []


def test_database_from_newer_release_is_rejected_unchanged(database, database_url):
    with database.write(Lock.SCHEMA) as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StorageError, match="newer release"):
        open_database(database_url)
    with database.read() as connection:
        assert get_stored_revision(connection) == "9999"


def test_text_file_is_rejected_unchanged(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("not SQLite\n" * 100)
    with pytest.raises(StorageError, match="not a database"):
        open_database(f"sqlite:///{path}")
    assert path.read_text() == "not SQLite\n" * 100
