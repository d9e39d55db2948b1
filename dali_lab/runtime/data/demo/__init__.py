"""The demo data set: drawn street scenes, kept in the cache folder as COCO."""

from .store import demo_file

__all__ = ["demo_file"]
