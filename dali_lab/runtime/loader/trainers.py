"""Batches in the forms that well-known trainers take. Each function gets a batch of
PyTorch tensors, with a list for each field of the objects."""

from importlib import import_module
from typing import Any


def float_planes(images: Any, layout: str) -> Any:
    """Channels first, with whole levels scaled to between 0 and 1."""
    if isinstance(images, list):
        return [float_planes(each, layout) for each in images]
    images = images if layout.endswith("CHW") else images.movedim(-1, -3)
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
        target: dict[str, Any] = {
            name: own
            if isinstance(own := rows[place], str | list)
            else own.to(images[place].device)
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
            target["masks"] = pad(target["masks"], [0, most[1] - width, 0, most[0] - height])
    return {"pixel_values": pixels, "pixel_mask": real, "labels": targets}
