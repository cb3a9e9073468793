"""Learning and scoring events: labelled runs, cut-out takes made into streams, and the trigger's settings."""
