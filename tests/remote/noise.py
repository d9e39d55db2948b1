"""A data set of noise, whose images can be told apart and are large enough to count bytes by."""

import numpy as np

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets.sets import encode, put, put_records, put_shard

SIDE = 96


def pixels_of(number):
    return np.random.default_rng(number).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)


IMAGE_BYTES = len(encode(pixels_of(0)))


def write_noise(root, kind="files", count=24):
    images = {f"{number:03}.png": encode(pixels_of(number)) for number in range(count)}
    if kind == "shard":
        put_shard(root / "all.tar", images.items())
    elif kind == "tfrecord":
        put_records(root / "all.record", [{"image/encoded": [x]} for x in images.values()])
    for name, image in images.items() if kind == "files" else ():
        put(root / name, image)
    return root


def loader_of(data, steps=(), **options):
    graph = dl.Graph(T.Compose(list(steps))(dl.read(data, ["image", "index"])))
    return graph.loader(4, framework="numpy", device="cpu", **options)


def checked_indices(batches):
    """Each sample's index, once its image has been seen to be that record's."""
    indices = []
    for batch in batches:
        for index, image in zip(np.ravel(batch["index"]).tolist(), batch["image"], strict=True):
            np.testing.assert_array_equal(image, pixels_of(index))
            indices.append(index)
    return indices
