"""A recipe's `bbox_params`."""

from typing import Any, Literal

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import Computed, Step, Translation

_FORMATS = {"coco": ("xywh", False), "yolo": ("cxcywh", True), "albumentations": ("ltrb", True)}


class _BoxParams(Translation):
    format: Literal["pascal_voc", "coco", "yolo", "albumentations"]
    min_area: float = 0
    min_visibility: float = 0
    min_width: float = 0
    min_height: float = 0
    max_accept_ratio: float | None = None
    check_each_transform: bool = True
    # These are about the boxes that go in, which a data set gives clipped and with their labels.
    label_fields: Any = None
    clip: bool = False
    filter_invalid_bboxes: bool = False

    def filters(self) -> list[Step]:
        limits: dict[str, Any] = {"min_area": self.min_area, "min_visibility": self.min_visibility}
        if self.min_width == self.min_height:
            limits["min_side"] = self.min_width
        else:
            limits |= {"min_width": self.min_width, "min_height": self.min_height}
        if not (any(limits.values()) or self.max_accept_ratio):
            return []
        keep = T.FilterBoxes(**limits, max_aspect_ratio=self.max_accept_ratio)
        # Albumentations measures visibility against the box as the last check left it.
        afresh = Computed("clipped", lambda sample: sample.replace(boxes=sample.boxes))
        return [keep, afresh] if self.min_visibility and self.check_each_transform else [keep]

    def formatters(self) -> list[Step]:
        if self.format not in _FORMATS:
            return []
        layout, relative = _FORMATS[self.format]
        return [T.FormatBoxes(layout, relative=relative)]
