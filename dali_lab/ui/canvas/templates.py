"""Graphs to start from, on the demo data. Each docstring is shown on its tile."""

from dali_lab import recipes
from dali_lab import transforms as T
from dali_lab.runtime.authoring.wires import Sample, read
from dali_lab.runtime.data.opening import demo_dataset
from dali_lab.runtime.transforms._base import Transform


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
    """torchvision's recipe for class maps."""
    return recipes.segmentation()(read(demo_dataset(), fields=["image", "mask"]))


def yolo() -> Sample:
    """Mosaic until epoch 90, zoom, flip and HSV."""
    return recipes.yolo(close_mosaic_at=90)(_detections())


def rtdetr() -> Sample:
    """SSD's crop and colours, with a size for each batch."""
    return recipes.rtdetr()(_detections())


def detr() -> Sample:
    """Crops and many sizes, in the image's own shape."""
    return recipes.detr()(_detections())


def large_scale_jitter() -> Sample:
    """A zoom from 0.1 to 2, and objects pasted by their masks."""
    return recipes.large_scale_jitter(512, copy_paste=0.5)(_detections("masks"))


def imagenet() -> Sample:
    """torchvision's recipe for classification."""
    return recipes.imagenet()(read(demo_dataset(), fields=["image", "labels"]))


def _detections(*more: str) -> Sample:
    return read(demo_dataset(), fields=["image", "boxes", "labels", *more])


def pose() -> Sample:
    """Keypoints, with left and right swapped in a mirror."""
    sample = read(demo_dataset(), fields=["image", "boxes", "labels", "keypoints"])
    return _ending(T.Affine(scale=(0.8, 1.2), rotate=(-20, 20)), T.Letterbox(size=(512, 512)))(
        sample
    )


def empty() -> Sample:
    """Just the data, wired to the output."""
    return read(demo_dataset())


_OWN = (detection, classification, segmentation, pose)
_RECIPES = (yolo, rtdetr, detr, large_scale_jitter, imagenet)
TEMPLATES = {each.__name__: each for each in (*_OWN, *_RECIPES, empty)}
