"""Readouts, each of which takes the blocks of nodes that any layer hands it."""
