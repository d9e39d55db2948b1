"""Graphs and transforms from what users already have."""

from dali_lab.importers.pipelines import from_dali
from dali_lab.importers.recipes import from_albumentations
from dali_lab.importers.torchvision_recipes import from_torchvision

__all__ = ["from_albumentations", "from_dali", "from_torchvision"]
