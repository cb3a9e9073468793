"""Members whose layer and readout are tuned as one kernel."""
