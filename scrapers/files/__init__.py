"""Parsers of tabular files: results, players, point-by-point data and odds."""
