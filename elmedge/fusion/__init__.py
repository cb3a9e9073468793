"""Fitting the fuzzy measure and the temperatures, as functions from arrays to arrays."""
