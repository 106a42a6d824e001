"""Tournaments: their draws, their progress on the scoreboards, and their forecasts."""
