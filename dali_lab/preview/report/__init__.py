"""Turns a worker's results into reports on nodes, samples and failures."""
