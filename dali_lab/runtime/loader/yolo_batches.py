"""Batches in the form that the loss of an Ultralytics model takes."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..outlines.edges import bounds_of, edges_of, moved_edges, within_limits
from .trainers import centres_and_sizes, float_planes

YOLO_MASK_RATIO = 4


def yolo_batch(batch: dict[str, Any], layout: str) -> dict[str, Any]:
    """From PyTorch tensors, with a list for each field of the objects. Quads give
    turned boxes."""
    torch, images = import_module("torch"), float_planes(batch.pop("image"), layout)
    if not torch.is_tensor(images):
        raise ValueError("collate='yolo' needs images of one size. End the graph with Letterbox.")
    height, width = images.shape[2:]
    counts, labels = [*map(len, batch["labels"])], torch.cat(batch.pop("labels"))
    # PyTorch's repeat_interleave would wake its threads, which then spin beside DALI's.
    owners = np.arange(len(counts)).repeat(counts)
    batch |= {
        "img": images.contiguous(),
        "batch_idx": labels.new_tensor(owners, dtype=torch.float32),
        "cls": labels.float()[:, None],
    }
    if "boxes" in batch:
        boxes = torch.cat(batch.pop("boxes"))
        batch["bboxes"] = centres_and_sizes(boxes, height, width)
    if "quads" in batch:
        quads = torch.cat(batch.pop("quads"))
        turned = turned_boxes(quads.cpu().numpy(), width, height)
        batch["bboxes"] = quads.new_tensor(turned / [width, height, width, height, 1])
    if "keypoints" in batch:
        points = torch.cat(batch["keypoints"])
        batch["keypoints"] = points / points.new_tensor([width, height, 1])
    if "masks" in batch:
        # Outlines arrive as maps already. Masks that had to become pixels do not.
        maps = [each if each.ndim == 2 else object_map(each) for each in batch["masks"]]
        batch["masks"] = torch.stack(maps).int()
        batch["sem_masks"] = class_maps(batch["masks"], batch["cls"][:, 0], counts)
    return batch


def object_map(masks: Any) -> Any:
    """Each pixel's object, from 1, at a quarter of the size. Small ones lie on top."""
    torch, ratio = import_module("torch"), YOLO_MASK_RATIO
    height, width = (side - side % ratio for side in masks.shape[1:])
    # The four pixels around each new centre vote.
    near = (ratio // 2 - 1, ratio // 2)
    votes: Any = sum(masks[:, y:height:ratio, x:width:ratio] for y in near for x in near)
    small = torch.cat([votes.new_zeros(1, *votes.shape[1:]), votes]) >= 2
    ranks = small.sum((1, 2)).argsort(descending=True, stable=True).argsort().int() + 1
    return (small * ranks[:, None, None]).argmax(0)


def class_maps(objects: Any, classes: Any, counts: list[int]) -> Any:
    """The class of each pixel's object, and 0 where there is none."""
    torch, starts = import_module("torch"), np.cumsum(counts) - counts
    table = np.insert(classes.cpu().numpy(), starts, 0)
    offsets = (starts + np.arange(len(counts))).astype(np.int32)[:, None, None]
    if objects.device.type == "cpu":  # NumPy leaves PyTorch's threads asleep
        return torch.from_numpy(table.take(objects.numpy() + offsets))
    table, offsets = (torch.from_numpy(x).to(objects.device) for x in (table, offsets))
    return table[objects + offsets]


def turned_boxes(quads: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    """Each quad's centre, width, height and angle, fitted to its part within the image.

    The angle is that of the smallest rectangle around the whole quad, so that the
    border does not turn an object. The width is the longer side, and the angle is from
    -pi / 4 to 3 pi / 4.
    """
    count, points = len(quads), quads @ np.array([1, 1j])
    angles = np.angle(points[:, [1, 2, 3, 0, 2, 3]] - points[:, [0, 1, 2, 3, 0, 1]])
    upright = points[:, None] * np.exp(-1j * angles)[..., None]
    areas = np.ptp(upright.real, axis=2) * np.ptp(upright.imag, axis=2)
    angle = angles[np.arange(count), areas.argmin(1)]

    rings = np.column_stack([quads.reshape(-1, 2), np.zeros(4 * count)])
    borders = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, width], [0, -1, height]])
    limits = borders[..., None].repeat(count, -1)
    crosses = np.hstack([quads.min(1) < 0, quads.max(1) > (width, height)]).T
    edges, _ = within_limits(edges_of(rings, np.full(count, 4), False), limits, crosses)
    cos, sin, zero = np.cos(angle), np.sin(angle), np.zeros(count)
    turn = np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]])
    left, top, right, bottom = bounds_of(moved_edges(edges, turn), count)
    centres = ((left + right) + 1j * (top + bottom)) / 2 * np.exp(1j * angle)
    sides = np.column_stack([right - left, bottom - top])
    angle = angle + (sides[:, 1] > sides[:, 0]) * (np.pi / 2)
    angle = (angle + np.pi / 4) % np.pi - np.pi / 4
    return np.column_stack([centres.real, centres.imag, np.sort(sides)[:, ::-1], angle])
