"""The ways of choosing an ensemble's layers: the default, and the published ones."""
