"""The match entity, its JSON, its storage and the event log."""
