"""The everyday words for operators and their ports, which DALI's schemas do not have."""

ENCODED = "jpegs"

_OUTPUTS = {
    **dict.fromkeys(
        ("readers.file", "readers.caffe", "readers.caffe2", "readers.mxnet"), (ENCODED, "labels")
    ),
    "readers.coco": (ENCODED, "boxes", "labels"),
    "io.file.read": (ENCODED,),
    "decoders.audio": ("audio", "rate"),
    "bbox_rotate": ("boxes", "labels"),
    "box_encoder": ("boxes", "labels"),
    "random_bbox_crop": ("anchor", "shape", "boxes", "labels"),
    "random_crop_generator": ("anchor", "shape"),
    "nonsilent_region": ("start", "length"),
}

MAIN_ARGUMENTS = {
    "fn.readers.file": ("file_root", "random_shuffle"),
    "fn.readers.coco": ("file_root", "annotations_file", "ltrb", "ratio", "random_shuffle"),
    "fn.readers.numpy": ("file_root", "random_shuffle"),
    "fn.readers.webdataset": ("paths", "ext", "random_shuffle"),
    "fn.decoders.image": ("output_type",),
    "fn.decoders.image_crop": ("crop", "crop_pos_x", "crop_pos_y"),
    "fn.decoders.image_random_crop": ("random_area", "random_aspect_ratio"),
    "fn.rotate": ("angle", "keep_size", "fill_value"),
    "fn.resize": ("size", "resize_shorter", "mode"),
    "fn.crop": ("crop", "crop_pos_x", "crop_pos_y"),
    "fn.crop_mirror_normalize": ("mean", "std", "crop", "mirror", "output_layout"),
    "fn.random_resized_crop": ("size", "random_area", "random_aspect_ratio"),
    "fn.warp_affine": ("matrix", "size", "fill_value"),
    "fn.slice": ("start", "shape", "axes"),
    "fn.erase": ("anchor", "shape", "fill_value"),
    "fn.normalize": ("mean", "stddev", "axes"),
    "fn.random.uniform": ("range", "values", "shape"),
    "fn.random.normal": ("mean", "stddev", "shape"),
}
"""What a form shows first."""

_ALIASES = {
    "Affine": "zoom, shift, translate, skew, ShiftScaleRotate, RandomAffine, RandomPerspective",
    "AutoContrast": "stretch levels, RandomAutocontrast",
    "Blur": "box blur, mean filter",
    "BoxSafeCrop": "BBoxSafeRandomCrop, RandomSizedBBoxSafeCrop",
    "Brightness": "darken, lighten, exposure",
    "BrightnessContrast": "darken, lighten, RandomBrightnessContrast",
    "Cast": "convert, dtype, ToDtype, ConvertImageDtype",
    "CoarseDropout": "cutout, hole, occlude, XYMasking",
    "ColorJitter": "colour",
    "ColorTwist": "colour, color, jitter, tint",
    "CopyPaste": "instances, SimpleCopyPaste",
    "CropMirrorNormalize": "normalise, standardize",
    "CropNonEmptyMask": "foreground crop, CropNonEmptyMaskIfExists",
    "Downscale": "pixelate, low resolution",
    "Elastic": "deform, distort, bend, ElasticTransform",
    "Equalize": "histogram, RandomEqualize",
    "Erase": "cutout, hole, occlude",
    "FilterBoxes": "remove small boxes, min_visibility, SanitizeBoundingBoxes",
    "Flip": "mirror, upside down, HorizontalFlip, VerticalFlip, "
    "RandomHorizontalFlip, RandomVerticalFlip",
    "FormatBoxes": "yolo, xywh, cxcywh, ConvertBoundingBoxFormat",
    "GaussianBlur": "blur, soften, smooth",
    "GaussianNoise": "noise, grain",
    "Grayscale": "grey, greyscale, black and white, monochrome, ToGray, RandomGrayscale",
    "GridDistortion": "deform, distort",
    "HueSaturationValue": "colour, color, hsv, RandomHSV",
    "JpegCompressionDistortion": "quality, artifacts, JPEG, ImageCompression",
    "Letterbox": "fit, keep aspect ratio, pad to square, LongestMaxSize",
    "MixUp": "blend",
    "Mosaic": "collage, tile",
    "Normalize": "normalise, standardize, mean, std",
    "OneOf": "choose, either, RandomChoice",
    "OpticalDistortion": "lens, barrel, pincushion, fisheye",
    "Pad": "border, margin, PadIfNeeded",
    "Perspective": "tilt, keystone, RandomPerspective",
    "PhotometricDistort": "colour, color, ChannelShuffle, RandomPhotometricDistort",
    "RandomErasing": "cutout, hole, occlude, Erasing",
    "RandomResizedCrop": "zoom in, RandomSizedCrop",
    "Resize": "scale, shrink, enlarge, LongestMaxSize, SmallestMaxSize, "
    "RandomScale, RandomResize, ScaleJitter",
    "Rotate": "turn, spin, tilt, RandomRotation, SafeRotate",
    "Rotate90": "quarter turn, RandomRotate90",
    "SaltAndPepperNoise": "speckle, PixelDropout",
    "ShotNoise": "poisson",
    "Solarize": "invert, negative, InvertImg, RandomInvert, RandomSolarize",
    "ToTensor": "float, chw, ToTensorV2, ToFloat, ToImage",
    "TrivialAugment": "auto augment, TrivialAugmentWide",
    "When": "if, condition, sometimes, RandomApply",
    "ZoomOut": "expand, RandomZoomOut",
}


def aliases_of(op: str) -> list[str]:
    """Everyday words for a transform, and its names in Albumentations and torchvision."""
    if op == "draw":
        return ["random", "epoch", "schedule"]
    return _ALIASES[op[2:]].split(", ") if op.startswith("T.") and op[2:] in _ALIASES else []


def output_label(op: str, port: str) -> str:
    path = op.removeprefix("fn.").removeprefix("experimental.")
    labels = ("images",) if path.startswith("decoders.image") else _OUTPUTS.get(path, ())
    numbered = {f"output_{place}": label for place, label in enumerate(labels)}
    return numbered.get("output_0" if port == "output" else port, port)


def input_label(op: str, key: str) -> str:
    return ENCODED if "decoders.image" in op and key in {"input", "data"} else key
