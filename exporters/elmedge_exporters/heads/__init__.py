"""From fused scores to the answer of each task."""
