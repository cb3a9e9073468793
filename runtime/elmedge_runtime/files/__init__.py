"""Writing model files, and checking them as they are read."""
