"""Benchmarks of every interface on loopback, against bare FastAPI and the textbook recursion."""

import os

# As in the `netcord` command. NumPy reads it when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
