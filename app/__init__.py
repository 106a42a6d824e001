"""The service: settings, storage, the live pipeline, API, pages and command line."""
