"""The everyday words for operators and their ports, which DALI's schemas do not have."""

from collections.abc import Collection

ENCODED, DECODED = "jpegs", "images"

_OUTPUTS = {
    **dict.fromkeys(
        ("readers.file", "readers.caffe", "readers.caffe2", "readers.mxnet"), (ENCODED, "labels")
    ),
    "readers.coco": (ENCODED, "boxes", "labels"),
    "io.file.read": (ENCODED,),
    "decoders.audio": ("audio", "rate"),
    "bb_flip": ("boxes",),
    "bbox_paste": ("boxes",),
    "bbox_rotate": ("boxes", "labels"),
    "box_encoder": ("boxes", "labels"),
    "random_bbox_crop": ("anchor", "shape", "boxes", "labels"),
    "random_crop_generator": ("anchor", "shape"),
    "nonsilent_region": ("start", "length"),
}

MAIN_ARGUMENTS = {
    "fn.readers.file": ("file_root", "files", "random_shuffle"),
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
    "Brightness": "darken, lighten, dim, exposure",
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
    "GaussianBlur": "blur, soften, smooth, fuzzy",
    "GaussianNoise": "noise, grain",
    "Grayscale": "grey, greyscale, black and white, monochrome, ToGray, RandomGrayscale",
    "GridDistortion": "deform, distort",
    "HueSaturationValue": "colour, color, hsv, RandomHSV",
    "JpegCompressionDistortion": "quality, artifacts, JPEG, ImageCompression",
    "KeepInFrame": "retry, lose no objects, safe",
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
    "Resize": "scale, shrink, enlarge, smaller, bigger, LongestMaxSize, SmallestMaxSize, "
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


_TENSOR_ALIASES = {
    "draw": "random, chance, epoch, schedule",
    "read": "load, open, data set, source",
    "sample": "pack, replace a field",
    "select": "choose, switch, if, where",
    "math.gt": "greater, above, more, larger, bigger, exceeds, over, compare, threshold, >",
    "math.ge": "at least, greater or equal, above, compare, >=",
    "math.lt": "less, below, smaller, fewer, under, compare, threshold, <",
    "math.le": "at most, less or equal, below, compare, <=",
    "math.eq": "equal, same, compare, ==",
    "math.ne": "not equal, different, unequal, compare, !=",
    "math.add": "plus, sum, +",
    "math.sub": "subtract, minus, difference",
    "math.mul": "multiply, times, product, *",
    "math.div": "divide, division, ratio, quotient, /",
    "math.floordiv": "divide, integer division, //",
    "math.mod": "remainder, modulo, %",
    "math.power": "exponent, square, **",
    "math.neg": "negate, negative",
    "math.bitand": "and, both, &",
    "math.bitor": "or, either, |",
    "math.bitnot": "not, ~",
    "math.abs": "absolute, magnitude",
    "math.sqrt": "square root",
    "math.clamp": "clip, limit, bound",
    "math.floor": "round down",
    "math.ceil": "round up",
    "math.min": "minimum, smaller of two",
    "math.max": "maximum, larger of two",
    "math.index": "element, item, channel, subscript",
    "math.shape": "size, width, height, dimensions, length, count",
    "fn.reductions.mean": "average",
    "fn.reductions.sum": "total, add up, count",
    "fn.reductions.max": "maximum, largest, highest, peak",
    "fn.reductions.min": "minimum, smallest, lowest",
    "fn.reductions.std_dev": "standard deviation, spread",
    "fn.cat": "concatenate, join, append",
    "fn.stack": "join, combine",
    "fn.decoders.image": "decode, jpeg, png",
    "fn.readers.file": "load, folder",
    "fn.random.coin_flip": "chance, probability, bernoulli",
}
_BY_FOLDED_NAME = {name.lower(): words for name, words in _ALIASES.items()}


def aliases_of(op: str) -> list[str]:
    """Everyday words for an operator, and a transform's names in Albumentations and torchvision.
    One of DALI's operators shares the everyday words of the transform of its name."""
    family, _, name = op.partition(".")
    words = _BY_FOLDED_NAME.get(name.replace("_", "").lower(), "") if family in {"T", "fn"} else ""
    found = filter(None, _TENSOR_ALIASES.get(op, words).split(", "))
    return [word for word in found if family != "fn" or word.islower()]


def note_on_fields(before: Collection[str], now: Collection[str], off: Collection[str]) -> str:
    """Says how other data has changed the fields that are read, and which of its own are off."""
    lost, gained = [x for x in before if x not in now], [x for x in now if x not in before]
    sentences = {
        "The pipeline no longer gives {}, which this data lacks.": lost,
        "The pipeline now also gives {}.": gained if before else [],
        "The data also has {}, which you can switch on under fields.": off,
    }
    return " ".join(text.format(", ".join(names)) for text, names in sentences.items() if names)


def output_label(op: str, port: str) -> str:
    path = op.removeprefix("fn.").removeprefix("experimental.")
    labels = (DECODED,) if path.startswith("decoders.image") else _OUTPUTS.get(path, ())
    numbered = {f"output_{place}": label for place, label in enumerate(labels)}
    return numbered.get("output_0" if port == "output" else port, port)


def input_label(op: str, key: str) -> str:
    return ENCODED if "decoders.image" in op and key in {"input", "data"} else key
