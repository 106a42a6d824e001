"""Simulated matches and replays of recorded matches, as input to the live pipeline."""
