"""Fitting alarm levels and error bars to held-out predictions, as functions from arrays to arrays."""
