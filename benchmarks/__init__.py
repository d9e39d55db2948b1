"""Measurements against peers. See docs/performance.md."""
