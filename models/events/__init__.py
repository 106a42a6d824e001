"""Resolution of the surface, level and format of a match from its event."""
