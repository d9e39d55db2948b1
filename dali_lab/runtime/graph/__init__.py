"""Nodes, edits and the file format. Pure data: runs nothing, draws nothing."""
