"""Taking samples from a board's serial port, or from a microphone, as they come."""
