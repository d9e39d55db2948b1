"""Data sets as a pipeline reads them: whole, in parts, or joined."""
