"""Solving for output weights, as functions from arrays to arrays."""
