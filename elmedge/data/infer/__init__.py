"""Working out what a training table's columns hold."""
