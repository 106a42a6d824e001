"""Time the archive's sorts by excitement and by comeback, with 50,000 stored matches."""

from datetime import UTC, datetime
from random import Random

from app.storage.schema import open_database
from app.storage.tables.matches import match_sort_keys, match_terms
from benchmarks.archive import ORIGINAL_MATCH_COUNT, copy_matches
from benchmarks.installation import create_empty_database, wait_until_idle
from benchmarks.report import Report, build_max_target
from benchmarks.results import time_route
from tests.support.pipeline import list_rated_names
from tests.support.seed_data import push_scores, simulate_score_updates
from tests.support.server import create_test_client, run_server_process

MATCH_COUNT = 50_000
PUSHES_PER_MATCH = 4
# No match has the level `olympics`, and every match has the event term `open`: both read all keys.
_QUERIES = (
    "sort=excitement",
    "sort=comeback&offset=40000",
    "sort=comeback&level=olympics",
    "sort=excitement&player=sinner",
    "sort=excitement&event=open",
)


def time_match_sorts(report: Report, rng: Random, dialect: str) -> None:
    report.print_heading(f"Sorts of {MATCH_COUNT:,} matches: {dialect}")
    with create_empty_database(dialect) as url:
        with create_test_client(url) as client:
            for index in range(ORIGINAL_MATCH_COUNT):
                updates = simulate_score_updates(rng.randrange(10**6))
                sampled_updates = updates[:: -len(updates) // PUSHES_PER_MATCH][::-1]
                players = [list_rated_names()[index % 10], list_rated_names()[10 + index]]
                fields = {"id": index, "players": players, "tournament": "Harbour Open"}
                push_scores(client, sampled_updates, **fields)
        with open_database(url) as database:
            copy_count = MATCH_COUNT // ORIGINAL_MATCH_COUNT - 1
            copy_matches(database, copy_count, datetime.now(UTC), (match_terms, match_sort_keys))
            if not database.is_sqlite:
                # As autovacuum does within a minute. Index-only scans depend on it.
                with database.engine.connect() as connection:
                    connection.execution_options(isolation_level="AUTOCOMMIT")
                    connection.exec_driver_sql("VACUUM match_terms, match_sort_keys")
        with run_server_process(url) as server:
            wait_until_idle(server)
            for query in _QUERIES:
                for path in f"/api/v1/matches?{query}", f"/archive?{query}":
                    report.add_result(path, time_route(server, path), "ms", build_max_target(50))
