"""The demo data set: drawn street scenes, kept in the cache folder as COCO."""

from dali_lab.datasets.demo.store import demo_file

__all__ = ["demo_file"]
