"""Layers, each of which hands blocks of nodes to any readout. docs/development.md says how to add one."""
