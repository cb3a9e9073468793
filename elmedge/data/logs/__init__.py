"""Logs, with one sample of a signal in each row, read as windows."""
