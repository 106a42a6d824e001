"""Evaluation of forecasts and of finished matches."""
