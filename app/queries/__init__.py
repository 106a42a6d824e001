"""The read side of the API, the pages and the CLI: response models and their queries."""
