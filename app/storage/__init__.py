"""Database connections, tables, migrations, backup and leader election."""
