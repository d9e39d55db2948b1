"""Graphs and transforms from what users already have."""

from dali_lab.importers.pipelines import from_dali

__all__ = ["from_dali"]
