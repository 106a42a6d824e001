"""Fixtures for empty SQLite and PostgreSQL databases."""

import os
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import create_engine, make_url

from app.storage.schema import open_database
from tests.support.reference import skip_or_fail_in_ci


@contextmanager
def create_postgres_database():
    """Yield the URL of a new database on the server in TEST_POSTGRES_URL, then drop it."""
    server_url = os.environ.get("TEST_POSTGRES_URL")
    if not server_url:
        skip_or_fail_in_ci("needs a PostgreSQL server in TEST_POSTGRES_URL")
    url = make_url(server_url).set(drivername="postgresql+psycopg")
    database_name = f"netcord_test_{uuid.uuid4().hex}"
    admin_engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with admin_engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {database_name}")
    try:
        yield url.set(database=database_name).render_as_string(hide_password=False)
    finally:
        with admin_engine.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {database_name} WITH (FORCE)")
        admin_engine.dispose()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'netcord.db'}"


@pytest.fixture
def postgres_url():
    with create_postgres_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def database(database_url):
    with open_database(database_url) as database:
        yield database
