"""Keeping what a model is tested on apart from what it learns: order in time, folds and splits."""
