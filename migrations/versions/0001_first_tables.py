"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("topic", sa.String(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("done_with", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("match_id", "topic", name=op.f("pk_alerts")),
    )
    op.create_table(
        "aliases",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("words", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("player_id", sa.String(), nullable=True),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("tour", "words", name=op.f("pk_aliases")),
    )
    op.create_table(
        "careers",
        sa.Column("player_id", sa.String(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("places", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("player_id", name=op.f("pk_careers")),
    )
    op.create_table(
        "event_overrides",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("words", sa.String(), nullable=False),
        sa.Column("event", sa.String(), nullable=False),
        sa.Column("surface", sa.String(), nullable=True),
        sa.Column("indoor", sa.Boolean(), nullable=True),
        sa.Column("level", sa.String(), nullable=True),
        sa.Column("format", sa.String(), nullable=True),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("tour", "words", name=op.f("pk_event_overrides")),
    )
    op.create_table(
        "events",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("match_id", sa.String(), nullable=True),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    op.create_table(
        "ledger_totals",
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("matches", sa.Integer(), nullable=False),
        sa.Column("bets", sa.Integer(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("bets_squared", sa.Integer(), nullable=False),
        sa.Column("bets_by_total", sa.Double(), nullable=False),
        sa.Column("total_squared", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("origin", "measure", name=op.f("pk_ledger_totals")),
    )
    op.create_table(
        "matches",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("level", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("is_over", sa.Boolean(), nullable=False),
        sa.Column("player1_id", sa.String(), nullable=True),
        sa.Column("player2_id", sa.String(), nullable=True),
        sa.Column("merged_into", sa.String(), nullable=True),
        sa.Column("winner", sa.SmallInteger(), nullable=True),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_matches")),
    )
    op.create_index(op.f("ix_matches_revision"), "matches", ["revision"], unique=False)
    op.create_index(
        op.f("ix_matches_simulated_is_over_starts_at_id"),
        "matches",
        ["simulated", "is_over", "starts_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_matches_simulated_status_starts_at_id"),
        "matches",
        ["simulated", "status", "starts_at", "id"],
        unique=False,
    )
    op.create_table(
        "observed_results",
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("winner_id", sa.String(), nullable=False),
        sa.Column("loser_id", sa.String(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("match_id", name=op.f("pk_observed_results")),
    )
    op.create_index(
        op.f("ix_observed_results_loser_id"), "observed_results", ["loser_id"], unique=False
    )
    op.create_index(
        op.f("ix_observed_results_tour_starts_at"),
        "observed_results",
        ["tour", "starts_at"],
        unique=False,
    )
    op.create_index(
        op.f("ix_observed_results_winner_id"), "observed_results", ["winner_id"], unique=False
    )
    op.create_table(
        "past_odds",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("tour", sa.String(), nullable=True),
        sa.Column("player1", sa.String(), nullable=False),
        sa.Column("player2", sa.String(), nullable=False),
        sa.Column("bookmaker", sa.String(), nullable=False),
        sa.Column("odds1", sa.Double(), nullable=False),
        sa.Column("odds2", sa.Double(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_past_odds")),
    )
    op.create_index(op.f("ix_past_odds_date"), "past_odds", ["date"], unique=False)
    op.create_table(
        "players",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("other_names", sa.Text(), nullable=False),
        sa.Column("country", sa.String(), nullable=True),
        sa.Column("born", sa.Date(), nullable=True),
        sa.Column("hand", sa.String(), nullable=True),
        sa.Column("height_cm", sa.Integer(), nullable=True),
        sa.Column("first_played", sa.Date(), nullable=True),
        sa.Column("last_played", sa.Date(), nullable=True),
        sa.Column("matches", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=True),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("merged_into", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_players")),
    )
    op.create_index(op.f("ix_players_merged_into"), "players", ["merged_into"], unique=False)
    op.create_table(
        "ratings",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("layout", sa.String(), nullable=False),
        sa.Column("basis", sa.String(), nullable=False),
        sa.Column("stamp", sa.String(), nullable=False),
        sa.Column("observed", sa.Integer(), nullable=False),
        sa.Column("built_at", sa.DateTime(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("tour", name=op.f("pk_ratings")),
    )
    op.create_table(
        "result_batches",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_result_batches")),
    )
    op.create_table(
        "result_shelves",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column(
            "shelf",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("batch", sa.String(), nullable=False),
        sa.Column("matches", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("tour", "shelf", name=op.f("pk_result_shelves")),
    )
    op.create_table(
        "result_downloads",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_result_downloads")),
    )
    op.create_table(
        "result_files",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("downloaded", sa.Boolean(), nullable=False),
        sa.Column("stored_at", sa.DateTime(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_result_files")),
    )
    op.create_table(
        "result_stamps",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("stamp", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("tour", "kind", name=op.f("pk_result_stamps")),
    )
    op.create_table(
        "result_updates",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("tried_at", sa.DateTime(), nullable=False),
        sa.Column("succeeded_at", sa.DateTime(), nullable=True),
        sa.Column("changed_at", sa.DateTime(), nullable=True),
        sa.Column("next_at", sa.DateTime(), nullable=False),
        sa.Column("error", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("source", name=op.f("pk_result_updates")),
    )
    op.create_table(
        "source_health",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("setup", sa.String(), nullable=False),
        sa.Column("last_success", sa.DateTime(), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("last_error_at", sa.DateTime(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("faults", sa.Integer(), nullable=False),
        sa.Column("matches", sa.Integer(), nullable=False),
        sa.Column("live", sa.Integer(), nullable=False),
        sa.Column("quotes", sa.Integer(), nullable=False),
        sa.Column("next_poll_at", sa.DateTime(), nullable=True),
        sa.Column("not_before", sa.DateTime(), nullable=True),
        sa.Column("memory", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_source_health")),
    )
    op.create_table(
        "tallied_matches",
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sums", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("match_id", name=op.f("pk_tallied_matches")),
    )
    op.create_index(
        op.f("ix_tallied_matches_revision"), "tallied_matches", ["revision"], unique=False
    )
    op.create_table(
        "tally_lots",
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("lot", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("sums", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tour", "lot", name=op.f("pk_tally_lots")),
    )
    op.create_table("write_probes", sa.Column("padding", sa.Text(), nullable=False))
    op.create_table(
        "ledger",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("phase", sa.String(), nullable=False),
        sa.Column("side", sa.SmallInteger(), nullable=False),
        sa.Column("player", sa.String(), nullable=False),
        sa.Column("opponent", sa.String(), nullable=False),
        sa.Column("tournament", sa.String(), nullable=False),
        sa.Column("score", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("venue", sa.String(), nullable=False),
        sa.Column("settlement", sa.String(), nullable=False),
        sa.Column("flagged_at", sa.DateTime(), nullable=False),
        sa.Column("model", sa.Double(), nullable=False),
        sa.Column("model_version", sa.String(), nullable=False),
        sa.Column("market", sa.Double(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("entered_at", sa.DateTime(), nullable=True),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("size", sa.Double(), nullable=True),
        sa.Column("settled_at", sa.DateTime(), nullable=True),
        sa.Column("profit", sa.Double(), nullable=True),
        sa.Column("closing_value", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["match_id"], ["matches.id"], name=op.f("fk_ledger_match_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ledger")),
    )
    op.create_index(op.f("ix_ledger_match_id"), "ledger", ["match_id"], unique=False)
    op.create_index(op.f("ix_ledger_origin_id"), "ledger", ["origin", "id"], unique=False)
    op.create_table(
        "match_links",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("source_id", sa.String(), nullable=False),
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("players", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["match_id"], ["matches.id"], name=op.f("fk_match_links_match_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("source", "source_id", name=op.f("pk_match_links")),
    )
    op.create_index(op.f("ix_match_links_match_id"), "match_links", ["match_id"], unique=False)
    op.create_table(
        "match_terms",
        sa.Column("term", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("match_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["match_id"], ["matches.id"], name=op.f("fk_match_terms_match_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("term", "starts_at", "match_id", name=op.f("pk_match_terms")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_match_terms_match_id"), "match_terms", ["match_id"], unique=False)
    op.create_table(
        "prices",
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("score", sa.String(), nullable=False),
        sa.Column("server", sa.SmallInteger(), nullable=True),
        sa.Column("point_winner", sa.SmallInteger(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=False),
        sa.Column("high", sa.Double(), nullable=False),
        sa.Column("model_version", sa.String(), nullable=False),
        sa.Column("rated", sa.Boolean(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("evidence", sa.String(), nullable=False),
        sa.Column(
            "supersedes", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.ForeignKeyConstraint(
            ["match_id"], ["matches.id"], name=op.f("fk_prices_match_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("match_id", "id", name=op.f("pk_prices")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "quotes",
        sa.Column("match_id", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("venue", sa.String(), nullable=False),
        sa.Column("history_id", sa.Integer(), nullable=False),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("odds1", sa.Double(), nullable=True),
        sa.Column("odds2", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["match_id"], ["matches.id"], name=op.f("fk_quotes_match_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("match_id", "at", "source", "venue", name=op.f("pk_quotes")),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing megabytes of ratings would take longer than storing them.
        op.execute("ALTER TABLE ratings ALTER packed SET STORAGE EXTERNAL")
