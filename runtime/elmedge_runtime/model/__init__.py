"""What a model is: its schema, and a file for each kind of part."""
