"""The graph as users hold it, and the results it gives."""
