"""Records whose objects are painted in their own colours, so that pixels tell where each is."""

import numpy as np

import dali_lab as dl

SIZES = [(60, 80), (72, 56), (64, 64), (40, 90), (90, 70), (50, 50), (66, 82), (80, 60)]
FIELDS = ["image", "boxes", "labels", "quads", "keypoints", "mask", "masks", "object_code"]
BACKGROUND = 30


def colour_of(label):
    return np.uint8([label * 9 % 251, 255 - label * 5, 200])


def painted_record(number, size, count=3):
    """Its objects do not touch, and each has a label that no other record has."""
    rng, (height, width) = np.random.default_rng(number), size
    image, mask = np.full((height, width, 3), BACKGROUND, np.uint8), np.zeros(size, np.int32)
    labels, boxes = np.arange(1, count + 1) + 3 * number, np.zeros((count, 4), int)
    for place, label in enumerate(labels):
        left, top = place * width // 3 + rng.integers(1, 4), rng.integers(1, height // 2)
        right, bottom = (place + 1) * width // 3 - rng.integers(1, 4), top + height // 3
        boxes[place] = left, top, right, bottom
        image[top:bottom, left:right], mask[top:bottom, left:right] = colour_of(label), label
    centres = (boxes[:, :2] + boxes[:, 2:]) // 2 + 0.5
    return {
        "image": image,
        "boxes": boxes,
        "labels": labels,
        "quads": boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]],
        "keypoints": np.column_stack([centres, np.full(count, 2)])[:, None],
        "mask": mask,
        "masks": (mask == labels[:, None, None]).astype(np.uint8),
        "object_code": labels * 10,
    }


def painted_records(size=None):
    """The third has no objects."""
    return [painted_record(n, size or own, 3 * (n != 2)) for n, own in enumerate(SIZES)]


def read_painted(size=None, fields=FIELDS):
    return dl.read(dl.from_records(painted_records(size)), [*fields, "sources"])


def samples_of(batch):
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def box_of(pixels):
    rows, columns = np.nonzero(pixels)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def assert_follows_pixels(sample, slack=0.0):
    """For results of nearest-pixel geometry, whose boxes may be `slack` from their pixels."""
    image, labels, mask = sample["image"], sample["labels"], sample["mask"]
    np.testing.assert_array_equal(sample["object_code"], labels * 10)
    assert {len(sample[name]) for name in ("boxes", "quads", "keypoints", "masks")} == {len(labels)}
    assert set(np.unique(mask)) <= {0, *labels}
    for label in set(labels):
        rows, shown = labels == label, (image == colour_of(label)).all(axis=2)
        np.testing.assert_array_equal(mask == label, shown)
        # On a slanted edge, a pixel's centre may lie within rounding of the outline.
        assert (sample["masks"][rows].any(axis=0) != shown).sum() <= (slack is None)
    for box, pixels, (point,) in zip(
        sample["boxes"], sample["masks"], sample["keypoints"], strict=True
    ):
        if pixels.any():
            seen = np.array(box_of(pixels))
            assert (box[:2] <= seen[:2] + 0.51).all()
            assert (box[2:] >= seen[2:] - 0.51).all()
            assert slack is None or np.abs(box - seen).max() <= slack + 1e-3
        x, y = point[:2].astype(int)
        if point[2]:
            assert pixels[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].any()
