"""Sound files as clips, cut into the windows that a model learns from or answers."""
