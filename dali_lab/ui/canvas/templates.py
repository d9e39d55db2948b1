"""Graphs to start from, on the demo data. Each docstring is shown on its tile."""

from typing import Any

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


def plate_reading() -> Sample:
    """Each plate, straightened by its corners, with its text."""
    plates = demo_dataset().filter(classes=["plate"]).objects()
    steps = [T.Rectify((64, 200), padding=1.1, jitter=0.03), T.MotionBlur(p=0.3), T.ToTensor()]
    return T.Compose(steps)(read(plates, fields=["image", "quads", "object_text"]))


def top_down_pose() -> Sample:
    """A crop around each object, with its keypoints."""
    cars = demo_dataset().filter(classes=["car"]).objects()
    crop = T.CropToObject((192, 256), scale=(0.7, 1.3), shift=(-0.1, 0.1), rotate=(-30, 30))
    return _ending(crop)(read(cars, fields=["image", "boxes", "labels", "keypoints"]))


def aerial_tiles() -> Sample:
    """Tiles of large images, with turned boxes, at any quarter turn."""
    tiles = demo_dataset().tiles(256, min_visibility=0.5, keep_empty=0.1)
    return _ending(T.Rotate90())(read(tiles, fields=["image", "boxes", "labels", "quads"]))


def dino_crops() -> Sample:
    """Two large and four small views of each image, for learning without labels."""
    sample = read(demo_dataset(), fields=["image"])

    def view(name: str, size: int, scale: tuple[float, float], blur: float) -> Sample:
        return T.Compose([
            T.RandomResizedCrop(size, scale=scale, sampling="torchvision"),
            T.Flip(horizontal=True, p=0.5),
            T.ColorTwist(brightness=(0.6, 1.4), contrast=(0.6, 1.4), saturation=(0.8, 1.2), p=0.8),
            T.GaussianBlur(sigma=(0.1, 2), p=blur),
        ])(sample, scope=name)  # fmt: skip

    views: dict[str, Any] = {"image_global": view("global_2", 224, (0.4, 1), 0.1).image}
    views |= {
        f"image_local_{n}": view(f"local_{n}", 96, (0.05, 0.4), 0.5).image for n in (1, 2, 3, 4)
    }
    return T.ToTensor()(view("global_1", 224, (0.4, 1), 1.0).replace(**views))


def empty() -> Sample:
    """Just the data, wired to the output."""
    return read(demo_dataset())


_OWN = (detection, classification, segmentation, pose, top_down_pose, plate_reading, aerial_tiles)
_RECIPES = (yolo, rtdetr, detr, large_scale_jitter, imagenet, dino_crops)
TEMPLATES = {each.__name__: each for each in (*_OWN, *_RECIPES, empty)}
