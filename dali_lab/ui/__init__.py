"""The editor widget."""
