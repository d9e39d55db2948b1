"""Writes the standalone module."""
