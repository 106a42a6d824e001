"""Offline evaluation of the models, and the track record of published prices."""
