"""What is learned from a recording: the events in it, altered copies, wrong examples and mined background."""
