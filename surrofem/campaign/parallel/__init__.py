"""Solving many runs at once: on threads, on processes or on a Dask cluster."""
