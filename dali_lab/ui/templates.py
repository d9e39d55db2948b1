"""Graphs to start from, on the demo data. Each docstring is shown on its tile."""

from dali_lab import transforms as T
from dali_lab.authoring.wires import Sample, read
from dali_lab.datasets import demo_dataset
from dali_lab.transforms._base import Transform


def _ending(*steps: Transform) -> T.Compose:
    return T.Compose([
        *steps,
        T.Flip(horizontal=True, p=0.5),
        T.ColorTwist(brightness=(0.8, 1.2), contrast=(0.8, 1.2), saturation=(0.8, 1.2)),
        T.CropMirrorNormalize(mean=[123.7, 116.3, 103.5], std=[58.4, 57.1, 57.4]),
    ])  # fmt: skip


def detection() -> Sample:
    """Boxes follow a crop and a flip. Slivers are dropped."""
    crop = T.RandomResizedCrop(size=(512, 512), scale=(0.5, 1.0))
    return _ending(crop, T.FilterBoxes(min_side=4))(read(demo_dataset()))


def classification() -> Sample:
    """The usual crop to 224 pixels, with colour jitter."""
    crop = T.RandomResizedCrop(size=(224, 224), scale=(0.25, 1.0))
    return _ending(crop)(read(demo_dataset(), fields=["image", "labels"]))


def segmentation() -> Sample:
    """A class map that moves with the pixels."""
    crop = T.RandomResizedCrop(size=(512, 512), scale=(0.5, 1.0))
    return _ending(crop)(read(demo_dataset(), fields=["image", "mask"]))


def pose() -> Sample:
    """Keypoints, with left and right swapped in a mirror."""
    sample = read(demo_dataset(), fields=["image", "boxes", "labels", "keypoints"])
    return _ending(T.Affine(scale=(0.8, 1.2), rotate=(-20, 20)), T.Letterbox(size=(512, 512)))(
        sample
    )


def empty() -> Sample:
    """Just the data, wired to the output."""
    return read(demo_dataset())


TEMPLATES = {each.__name__: each for each in (detection, classification, segmentation, pose, empty)}
