"""Graphs as files, and the edits that the canvas makes to them."""
