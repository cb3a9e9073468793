"""How the nodes of each kind of layer are chosen."""
