"""Lowers each kind of node to operations."""
