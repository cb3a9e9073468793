"""From raw features to the inputs that layers read."""
