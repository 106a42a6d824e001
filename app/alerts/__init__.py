"""Alert rules, the outbox, and delivery through Apprise."""
