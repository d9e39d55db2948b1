"""Wires: building a graph by calling functions."""
