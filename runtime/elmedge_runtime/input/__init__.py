"""From samples, lines and rows to what a model reads. Training imports this too, so the two cannot disagree."""
