"""User corrections to player and event resolution."""
