"""Alembic's entry point. `app.storage.schema` passes in a connection under the schema lock."""

from alembic import context

from app.storage.schema import load_metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=load_metadata(),
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
