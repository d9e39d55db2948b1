"""The graph on the canvas: its edits, and its description for the browser."""
