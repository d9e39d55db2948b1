"""Geometric steps, and how they move boxes and points. No pixels are touched here."""
