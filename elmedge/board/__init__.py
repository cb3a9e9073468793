"""Checking an exported model on a real board, through the example Replay."""
