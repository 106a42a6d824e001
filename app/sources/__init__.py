"""Runs the enabled sources, schedules their polls and records their health."""
