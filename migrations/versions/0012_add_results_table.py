"""Move the published results from compressed chunks to a plain table."""

import json
import zlib
from collections.abc import Iterator
from datetime import date
from itertools import batched, groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_BIG_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_SIDES = ("winner", "loser")
_DETAILS = ("aces", "double_faults", "serve_games", "break_points_saved", "break_points_faced")
_SUMMARY_TOTALS = (
    *("serve_won", "serve_points", "aces", "ace_serve_points", "double_faults"),
    *("double_fault_serve_points", "breaks", "serve_games"),
)
_STORED_COLUMN_COUNT = 28
_BATCH_SIZE = 5_000


def upgrade() -> None:
    results = _create_tables()
    connection = op.get_bind()
    names = results.c.keys()[:_STORED_COLUMN_COUNT]
    for rows in batched(_read_chunks(connection), _BATCH_SIZE, strict=False):
        connection.execute(results.insert(), [dict(zip(names, row, strict=True)) for row in rows])
    for columns in ["winner_id"], ["loser_id"], ["event_id", "date"]:
        op.create_index(f"ix_results_{'_'.join(columns)}", "results", columns)
    is_linked = sa.text("match_id IS NOT NULL")
    op.create_index(
        "ix_results_match_id",
        "results",
        ["match_id"],
        sqlite_where=is_linked,
        postgresql_where=is_linked,
    )
    keys = "tour, event_id, tournament, date, level, surface"
    op.execute(
        f"INSERT INTO result_summaries (first_id, {keys}, result_count, upset_count, "
        f"comeback_count, serve_won, serve_points) SELECT min(id), {keys}, count(*), 0, 0, "
        "sum(winner_serve_won + loser_serve_won), sum(winner_serve_points + loser_serve_points) "
        f"FROM results GROUP BY event_start, {keys}"
    )
    # The new columns are filled from the stored files, by the next import or server.
    op.execute("INSERT INTO result_digests SELECT DISTINCT tour, event_start, '' FROM results")
    op.execute(
        "INSERT INTO result_fingerprints SELECT DISTINCT tour, 'files', 'pending' "
        "FROM result_fingerprints WHERE true "
        "ON CONFLICT (tour, kind) DO UPDATE SET fingerprint = 'pending'"
    )
    for name in "player_result_index", "result_chunks", "result_batches":
        op.drop_table(name)


def _read_chunks(connection: sa.Connection) -> Iterator[list[Any]]:
    """Yield the id, the tour and the stored fields of each result, in id order."""
    chunks = connection.exec_driver_sql(
        "SELECT tour, chunk_id, compressed_results FROM result_chunks "
        "JOIN result_batches ON batch_digest = digest ORDER BY tour DESC, chunk_id"
    ).all()
    for (tour, ordinal), group in groupby(chunks, lambda row: (row.tour, row.chunk_id >> 32)):
        lines = (
            line for row in group for line in zlib.decompress(row.compressed_results).split(b"\n")
        )
        for result_id, line in enumerate(lines, ((tour == "atp") << 22 | ordinal) << 23):
            event_id, tournament, start, day, *values = json.loads(line)
            dates = date.fromisoformat(start), date.fromisoformat(day)
            yield [result_id, tour, event_id, tournament, *dates, *values]


def _create_tables() -> sa.Table:
    def require_strings(*names: str) -> list[sa.Column[str]]:
        return [sa.Column(name, sa.String(), nullable=False) for name in names]

    def build_integers(*names: str) -> list[sa.Column[int]]:
        return [sa.Column(name, sa.Integer()) for name in names]

    op.create_table(
        "result_digests",
        sa.Column("tour", sa.String(), primary_key=True),
        sa.Column("event_start", sa.Date(), primary_key=True),
        *require_strings("digest"),
    )
    op.create_table(
        "result_summaries",
        sa.Column("first_id", _BIG_ID, primary_key=True, autoincrement=False),
        *require_strings("tour", "event_id", "tournament"),
        sa.Column("date", sa.Date(), nullable=False, index=True),
        *require_strings("level"),
        sa.Column("surface", sa.String()),
        sa.Column("result_count", sa.Integer(), nullable=False),
        sa.Column("upset_count", sa.Integer(), nullable=False),
        sa.Column("min_upset_probability", sa.Double()),
        sa.Column("comeback_count", sa.Integer(), nullable=False),
        *build_integers("max_comeback_size", *_SUMMARY_TOTALS),
    )
    return op.create_table(
        "results",
        sa.Column("id", _BIG_ID, primary_key=True, autoincrement=False),
        *require_strings("tour", "event_id", "tournament"),
        sa.Column("event_start", sa.Date(), nullable=False),
        sa.Column("date", sa.Date(), nullable=False),
        *require_strings("level"),
        sa.Column("surface", sa.String()),
        sa.Column("indoor", sa.Boolean()),
        *require_strings("round"),
        sa.Column("best_of", sa.Integer(), nullable=False),
        *require_strings("outcome", "score", "winner_id", "loser_id"),
        *build_integers("winner_games", "loser_games"),
        *build_integers(*(f"{side}_serve_{name}" for side in _SIDES for name in ("points", "won"))),
        *build_integers("winner_rank", "loser_rank", "winner_rank_points", "loser_rank_points"),
        *(sa.Column(f"{side}_entry", sa.String()) for side in _SIDES),
        *build_integers("minutes", *(f"{side}_{name}" for side in _SIDES for name in _DETAILS)),
        *(
            sa.Column(f"{side}_{time}_odds", sa.Double())
            for time in ("opening", "closing")
            for side in _SIDES
        ),
        sa.Column("source", sa.String()),
        *build_integers("sets_behind", "games_behind"),
        sa.Column("winner_probability", sa.Double()),
        sa.Column("match_id", sa.String()),
    )
