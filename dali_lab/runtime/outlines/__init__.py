"""The outlines of objects, in NumPy: how they are stored, clipped and filled."""
