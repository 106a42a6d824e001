"""The rules of tennis: formats, scoring and score notation."""
