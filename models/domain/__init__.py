"""Value types that sources, models and the application exchange."""
