"""Batches in the forms that well-known trainers take. Each function gets a batch of
PyTorch tensors, with a list for each field of the objects."""

from importlib import import_module
from typing import Any

import numpy as np

YOLO_MASK_RATIO = 4


def float_planes(images: Any, layout: str) -> Any:
    """Channels first, with whole levels scaled to between 0 and 1."""
    if isinstance(images, list):
        return [float_planes(each, layout) for each in images]
    images = images if layout == "CHW" else images.movedim(-1, -3)
    if images.is_floating_point():
        return images
    return images.float() / import_module("torch").iinfo(images.dtype).max


def centres_and_sizes(boxes: Any, height: int, width: int) -> Any:
    """As shares of the image."""
    boxes = boxes / boxes.new_tensor([width, height, width, height])
    start, end = boxes[:, :2], boxes[:, 2:]
    return import_module("torch").cat([(start + end) / 2, end - start], 1)


def detection_pairs(batch: dict[str, Any], layout: str) -> tuple[list[Any], list[Any]]:
    """(images, targets) as torchvision's detectors take them."""
    images, targets = list(float_planes(batch["image"], layout)), []
    for place in range(len(images)):
        target = {
            name: rows[place].to(images[place].device)
            for name, rows in batch.items()
            if name != "image"
        }
        if "labels" in target and not target["labels"].is_floating_point():
            target["labels"] = target["labels"].long()
        targets.append(target)
    return images, targets


def detr_batch(batch: dict[str, Any], layout: str) -> dict[str, Any]:
    """The arguments of a DETR of Transformers. The other fields go into `labels`."""
    images, targets = detection_pairs(batch, layout)
    sizes = [image.shape[1:] for image in images]
    most = [max(sides) for sides in zip(*sizes, strict=True)]
    pixels = images[0].new_zeros(len(images), len(images[0]), *most)
    real = pixels.new_zeros(len(images), *most).long()
    for place, ((height, width), target) in enumerate(zip(sizes, targets, strict=True)):
        pixels[place, :, :height, :width] = images[place]
        real[place, :height, :width] = 1
        target["boxes"] = centres_and_sizes(target["boxes"], height, width)
        target["class_labels"] = target.pop("labels")
        target["size"] = real.new_tensor([height, width])
        if "masks" in target:
            pad = import_module("torch").nn.functional.pad
            target["masks"] = pad(
                target["masks"], [0, most[1] - width, 0, most[0] - height]
            )
    return {"pixel_values": pixels, "pixel_mask": real, "labels": targets}


def yolo_batch(batch: dict[str, Any], layout: str) -> dict[str, Any]:
    """What the loss of an Ultralytics model takes. Quads give turned boxes."""
    torch, images = import_module("torch"), float_planes(batch.pop("image"), layout)
    if not torch.is_tensor(images):
        raise ValueError(
            "collate='yolo' needs images of one size. End the graph with Letterbox."
        )
    height, width = images.shape[2:]
    labels = batch.pop("labels")
    # PyTorch's repeat_interleave would wake its threads, which then spin beside DALI's.
    owners = np.arange(len(labels)).repeat([len(each) for each in labels])
    batch |= {
        "img": images.contiguous(),
        "batch_idx": labels[0].new_tensor(owners, dtype=torch.float32),
        "cls": torch.cat(labels).float()[:, None],
    }
    if "boxes" in batch:
        batch["bboxes"] = centres_and_sizes(
            torch.cat(batch.pop("boxes")), height, width
        )
    if "quads" in batch:
        turned = turned_boxes(torch.cat(batch.pop("quads")))
        batch["bboxes"] = turned / turned.new_tensor([width, height, width, height, 1])
    if "keypoints" in batch:
        points = torch.cat(batch["keypoints"])
        batch["keypoints"] = points / points.new_tensor([width, height, 1])
    if "masks" in batch:
        batch["masks"] = torch.stack([object_map(each) for each in batch["masks"]])
        classes = [
            torch.cat([each.new_zeros(1), each]).to(images.device) for each in labels
        ]
        pairs = zip(classes, batch["masks"], strict=True)
        batch["sem_masks"] = torch.stack([x[rows] for x, rows in pairs]).float()
    return batch


def object_map(masks: Any) -> Any:
    """Each pixel's object, from 1, at a quarter of the size. Small ones lie on top."""
    torch, ratio = import_module("torch"), YOLO_MASK_RATIO
    padded = torch.cat([masks.new_zeros(1, *masks.shape[1:]), masks])
    height, width = (side - side % ratio for side in masks.shape[1:])
    # The four pixels around each new centre vote.
    near = (ratio // 2 - 1, ratio // 2)
    votes: Any = sum(
        padded[:, y:height:ratio, x:width:ratio] for y in near for x in near
    )
    small = votes >= 2
    ranks = small.sum((1, 2)).argsort(descending=True, stable=True).argsort().int() + 1
    return (small * ranks[:, None, None]).argmax(0)


def turned_boxes(quads: Any) -> Any:
    """The smallest rectangle around each quad: its centre, width, height and angle.
    The width is the longer side, and the angle is from -pi / 4 to 3 pi / 4."""
    torch = import_module("torch")
    lines = quads[:, [1, 2, 3, 0, 2, 3]] - quads[:, [0, 1, 2, 3, 0, 1]]
    angles = lines[..., 1].atan2(lines[..., 0])
    points = torch.view_as_complex(quads.contiguous())
    turns = torch.polar(torch.ones_like(angles), angles)
    upright = torch.view_as_real(points[:, None] / turns[..., None])
    low, high = upright.amin(2), upright.amax(2)
    best = torch.arange(len(quads)), (high - low).prod(2).argmin(1)
    centres = torch.view_as_real(
        torch.view_as_complex((low + high)[best] / 2) * turns[best]
    )
    sides = (high - low)[best]
    angle = angles[best] + (sides[:, 1] > sides[:, 0]) * (torch.pi / 2)
    angle = (angle + torch.pi / 4) % torch.pi - torch.pi / 4
    return torch.cat([centres, sides.sort(descending=True).values, angle[:, None]], 1)
