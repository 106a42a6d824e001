"""Fitted parameters: JSON files named by kind and by the last season of their training data."""
