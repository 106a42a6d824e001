"""Requests and parses external sources: scoreboards, markets and results files."""
