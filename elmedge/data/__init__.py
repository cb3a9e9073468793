"""From users' files and DataFrames to typed rows."""
