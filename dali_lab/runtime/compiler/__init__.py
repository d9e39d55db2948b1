"""Turns a graph into plain DALI Python."""
