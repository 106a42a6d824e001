"""The write path. `pipeline.process_records` shows its stages."""
