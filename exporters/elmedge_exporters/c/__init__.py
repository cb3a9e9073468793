"""The C source and its header."""
