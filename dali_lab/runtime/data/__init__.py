"""Data sets: finding, reading, checking and indexing them."""
