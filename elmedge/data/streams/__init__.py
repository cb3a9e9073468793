"""Passes over rows that are never held at once, here or on a Dask cluster."""
