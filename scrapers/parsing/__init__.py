"""Parsing code that providers share."""
