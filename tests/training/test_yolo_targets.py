"""The targets of YOLO's recipe against those of Ultralytics' own loader, for each of its tasks.

Both read the same generated files. Many objects are thin, diagonal or concave, so that a corner of
a box can stay in the image when its object has left.
"""

import random
from functools import cache
from itertools import chain, islice, repeat

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import dali_lab as dl

# The tests share their batches, so they run in one process.
pytestmark = pytest.mark.xdist_group("yolo_targets")

SIZE, MASK_RATIO, BATCH_SIZE, RECORDS, SAMPLES = 128, 4, 16, 48, 1200
# Each image's width and height. Halving and doubling them needs no rounding.
IMAGE_SIZES = [(128, 128), (128, 96), (80, 128), (256, 192), (48, 64)]
NAMES, FLIP_IDX = ["rod", "hook", "disc", "crumb"], [0, 2, 1]
FIELDS = {"detect": [], "segment": ["masks"], "pose": ["keypoints"], "obb": ["quads"]}
TASKS = list(FIELDS)

# Points are complex numbers, so that one product turns and scales them.
SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
HOOK = np.array([0, 5, 5 + 5j, 4 + 5j, 4 + 1j, 1 + 1j, 1 + 3j, 3j]) / 5 - (0.5 + 0.5j)
DISC = np.exp(2j * np.pi * np.arange(12) / 12) / 2
KINDS = [  # an outline, and the ranges of its length and its breadth as shares of the image
    (SQUARE, (0.5, 0.9), (0.05, 0.1)),
    (HOOK, (0.45, 0.6), (0.3, 0.4)),
    (DISC, (0.25, 0.4), (0.12, 0.2)),
    (SQUARE, (0.08, 0.14), (0.04, 0.06)),
]


def label_line(task, label, size, rng):
    """An object that lies wholly inside the image, at any angle."""
    outline, lengths, breadths = KINDS[label]
    outline = SQUARE if task == "obb" else outline
    points = outline.real * rng.uniform(*lengths) + 1j * outline.imag * rng.uniform(*breadths)
    points = points * min(size) * np.exp(2j * np.pi * rng.random())
    points = np.stack([points.real, points.imag], 1) / size
    points += rng.uniform(0.01 - points.min(0), 0.99 - points.max(0))
    low, high = points.min(0), points.max(0)
    numbers = points.flat if task in ("segment", "obb") else [*(low + high) / 2, *(high - low)]
    if task == "pose":  # The first keypoint is on top, and the other two are a left-right pair.
        chosen = points[[points[:, 1].argmin(), points[:, 0].argmin(), points[:, 0].argmax()]]
        flags = rng.choice([0, 1, 2], (3, 1), p=[0.15, 0.25, 0.6])
        numbers += [*np.hstack([chosen * (flags > 0), flags]).flat]
    return f"{label} {' '.join(f'{each:.6f}' for each in numbers)}\n"


def write_set(root, task):
    """Writes the images and labels, and returns what data.yaml says. One image has no objects."""
    rng = np.random.default_rng(0)
    for folder in ("images/train", "labels/train"):
        (root / folder).mkdir(parents=True)
    for number in range(RECORDS):
        size = IMAGE_SIZES[number % len(IMAGE_SIZES)]
        Image.new("RGB", size, (5 * number, 90, 200)).save(root / f"images/train/{number:02}.png")
        labels = rng.permutation(len(NAMES))[: rng.integers(2, 5) if number != 3 else 0]
        lines = [label_line(task, label, size, rng) for label in labels]
        (root / f"labels/train/{number:02}.txt").write_text("".join(lines))
    about = {"train": "images/train", "names": dict(enumerate(NAMES)), "task": task}
    if task == "pose":
        about |= {"kpt_shape": [3, 3], "flip_idx": FLIP_IDX}
    (root / "data.yaml").write_text(yaml.safe_dump(about))
    return about


def our_batches(root, task, train):
    sample = dl.read(
        dl.open_dataset(root / "data.yaml"), ["image", "boxes", "labels", *FIELDS[task]]
    )
    graph = dl.Graph(dl.recipes.yolo(SIZE, train=train)(sample))
    loader = graph.loader(BATCH_SIZE, collate="yolo", shuffle=train, device="cpu", num_threads=2)
    return chain.from_iterable(repeat(loader))


def their_batches(root, task, train, about):
    ultralytics_cfg = pytest.importorskip("ultralytics.cfg")
    ultralytics_data = pytest.importorskip("ultralytics.data")
    settings = {"task": task, "imgsz": SIZE, "augmentations": []}
    config, mode = ultralytics_cfg.get_cfg(overrides=settings), "train" if train else "val"
    images = str(root / "images/train")
    items = ultralytics_data.build_yolo_dataset(config, images, BATCH_SIZE, about, mode)
    random.seed(0)  # Ultralytics draws its geometry from Python's generator.
    loader = torch.utils.data.DataLoader(items, BATCH_SIZE, collate_fn=items.collate_fn)
    if train:  # Its first partners come from the few images that it has read so far.
        list(loader)
    return chain.from_iterable(repeat(loader))


def samples_in(batch):
    """Each sample's targets as arrays, with boxes and keypoints in pixels."""
    for place in range(len(batch["img"])):
        own = batch["batch_idx"] == place
        boxes = batch["bboxes"][own].double().numpy()
        sample = {"cls": batch["cls"][own, 0].long().numpy(), "angles": boxes[:, 4:]}
        sample |= {"centres": boxes[:, :2] * SIZE, "sides": boxes[:, 2:4] * SIZE}
        if "keypoints" in batch:
            sample["keypoints"] = batch["keypoints"][own].numpy() * [SIZE, SIZE, 1]
        if "masks" in batch:
            ids = batch["masks"][place].long().numpy()
            sample["masks"] = ids == np.arange(1, len(boxes) + 1)[:, None, None]
            sample |= {"ids": ids, "sem_masks": batch["sem_masks"][place].numpy()}
        yield sample


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Gives our side and Ultralytics' for a task, as a first batch each or as their samples."""

    @cache
    def made(task, train):
        root = tmp_path_factory.mktemp(task)
        about, steps = write_set(root, task), (SAMPLES if train else RECORDS) // BATCH_SIZE
        sides = []
        for batches in our_batches(root, task, train), their_batches(root, task, train, about):
            first = next(batches)
            every = chain([first], islice(batches, steps - 1))
            sides.append({"batch": first, "samples": [x for b in every for x in samples_in(b)]})
        return sides

    return lambda task, train, part="samples": [side[part] for side in made(task, train)]


@pytest.mark.parametrize("train", [True, False], ids=["training", "validation"])
@pytest.mark.parametrize("task", TASKS)
def test_a_batch_has_ultralytics_keys_shapes_and_types(both, task, train):
    def forms(batch):
        found = {}
        for key in filter(lambda key: torch.is_tensor(batch[key]), batch.keys() - {"index"}):
            rows, *rest = batch[key].shape
            found[key] = ["objects" if rows == len(batch["cls"]) else rows, *rest], batch[key].dtype
        return found

    ours, theirs = map(forms, both(task, train, "batch"))
    # Ultralytics' trainer makes floats of its levels. Its map has whichever type holds the ids.
    theirs["img"] = theirs["img"][0], torch.float32
    if task == "segment":
        assert ours["masks"][1] in (torch.uint8, torch.int32, torch.int64, torch.float32)
        theirs["masks"] = theirs["masks"][0], ours["masks"][1]
    assert ours == theirs


def by_class(sample, key):
    """Ultralytics sorts segments by area. No image has a class twice, so classes pair them up."""
    return sample[key][sample["cls"].argsort()]


def joined(samples, key):
    return np.concatenate([by_class(each, key) for each in samples])


@pytest.mark.parametrize("task", TASKS)
def test_validation_gives_the_same_objects(both, task):
    ours, theirs = both(task, train=False)
    assert [sorted(x["cls"]) for x in ours] == [sorted(x["cls"]) for x in theirs]
    for key, slack in (("centres", 0.01), ("sides", 0.01), ("angles", 1e-3)):
        np.testing.assert_allclose(joined(ours, key), joined(theirs, key), atol=slack, err_msg=key)


def test_validation_gives_the_same_keypoints(both):
    ours, theirs = (joined(side, "keypoints") for side in both("pose", train=False))
    np.testing.assert_array_equal(ours[..., 2], theirs[..., 2])
    labelled = theirs[..., 2] > 0  # The loss ignores where the others are.
    np.testing.assert_allclose(ours[labelled], theirs[labelled], atol=0.01)


def test_validation_gives_the_same_masks_up_to_their_edges(both):
    """Ultralytics rounds corners down, paints the pixels on an edge, and gives a half-covered cell
    to the object. So its masks reach about a pixel of the image past the outline, and so do
    ours."""
    ours, theirs = (joined(side, "masks") for side in both("segment", train=False))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.92
    # Where two objects of about one size overlap, either may lie on top.
    assert (ours & ~grown(theirs)).sum() / ours.sum() < 0.01
    assert (theirs & ~grown(ours)).sum() / theirs.sum() < 0.01


def grown(masks):
    """Each mask with the cells that touch it."""
    return torch.nn.functional.max_pool2d(torch.from_numpy(masks).float(), 3, 1, 1).numpy() > 0


@pytest.mark.parametrize("train", [True, False], ids=["training", "validation"])
def test_sem_masks_hold_the_class_of_each_pixel_s_object(both, train):
    """Ultralytics' loss reads them only where the map has an object."""
    for side in both("segment", train):
        for sample in side:
            ids = sample["ids"]
            expected = sample["cls"][ids[ids > 0] - 1]
            np.testing.assert_array_equal(sample["sem_masks"][ids > 0], expected)


def per_sample(values):
    """A measure is a sum over a sample's objects, and the count to divide that sum by."""
    return lambda sample: (np.sum(values(sample)), 1)


def per_object(values):
    return lambda sample: (np.sum(found := values(sample)), np.size(found))


def mask_spans(sample):
    """How much of its box each mask spans, along the axis on which that is less. Boxes under four
    cells on a side are left out, since the map is too coarse for them."""
    spans = []
    for mask, sides in zip(sample["masks"], sample["sides"] / MASK_RATIO, strict=True):
        if sides.min() >= 4:
            cells = np.argwhere(mask)[:, ::-1]
            spans.append(((np.ptp(cells, axis=0) + 1) / sides).min() if len(cells) else 0)
    return np.array(spans)


def mask_areas(sample):
    return sample["masks"].sum((1, 2))


def outside(points):
    return ((points < -0.01) | (points > SIZE + 0.01)).any(-1)


def shown_keypoints(sample):
    return sample["keypoints"][sample["keypoints"][..., 2] > 0]


def pair_is_in_order(sample):
    """For each object that shows both, whether its left keypoint is left of its right one."""
    pairs = sample["keypoints"][(sample["keypoints"][:, 1:, 2] > 0).all(1), 1:, 0]
    return pairs[:, 0] < pairs[:, 1]


OF_BOXES = {
    "objects": per_sample(lambda x: len(x["cls"])),
    **{
        f"{name}s": per_sample(lambda x, label=label: x["cls"] == label)
        for label, name in enumerate(NAMES)
    },
    "width": per_object(lambda x: x["sides"][:, 0]),
    "height": per_object(lambda x: x["sides"][:, 1]),
    "area": per_object(lambda x: x["sides"].prod(1)),
    "shorter side under 4": per_object(lambda x: x["sides"].min(1) < 4),
    "distance from the middle": per_object(lambda x: np.abs(x["centres"] - SIZE / 2)),
    "centre outside": per_object(lambda x: outside(x["centres"])),
}
MEASURES = {
    "detect": OF_BOXES,
    "segment": OF_BOXES
    | {
        "mask spans under 70% of its box": per_object(lambda x: mask_spans(x) < 0.7),
        "mask is empty": per_object(lambda x: mask_areas(x) == 0),
        "class in sem_masks": per_object(lambda x: x["sem_masks"][x["ids"] > 0]),
    },
    "pose": OF_BOXES
    | {
        "keypoint is visible": per_object(lambda x: x["keypoints"][..., 2] == 2),
        "keypoint is hidden": per_object(lambda x: x["keypoints"][..., 2] == 1),
        "keypoint shows outside": per_object(lambda x: outside(shown_keypoints(x)[:, :2])),
        "keypoint pair is in order": per_object(pair_is_in_order),
    },
    "obb": OF_BOXES
    | {
        "width is the longer side": per_object(lambda x: np.diff(x["sides"]) <= 0),
        "angle": per_object(lambda x: x["angles"]),
        "angle squared": per_object(lambda x: x["angles"] ** 2),
        "angle is in range": per_object(lambda x: np.abs(x["angles"] / np.pi - 0.25) < 0.501),
        "angle is near an axis": per_object(lambda x: np.abs(np.sin(2 * x["angles"])) < 0.1),
    },
}


def mean_and_error(samples, measure):
    """The objects of a sample share its zoom, so the standard error goes by whole samples."""
    sums, counts = np.array([measure(each) for each in samples], float).T
    mean = sums.sum() / counts.sum()
    return mean, np.linalg.norm(sums - mean * counts) / counts.sum()


@pytest.mark.parametrize(("task", "name"), [(task, x) for task in TASKS for x in MEASURES[task]])
def test_training_targets_are_spread_as_ultralytics_are(both, task, name):
    """The means agree within four standard errors and 1%."""
    ours, theirs = (mean_and_error(x, MEASURES[task][name]) for x in both(task, train=True))
    slack = 4 * np.hypot(ours[1], theirs[1]) + 0.01 * abs(theirs[0])
    assert ours[0] == pytest.approx(theirs[0], abs=slack + 1e-9)


def test_training_masks_are_as_large_as_ultralytics(both):
    areas = per_object(mask_areas)
    ours, theirs = (mean_and_error(side, areas)[0] for side in both("segment", train=True))
    assert 0.96 < ours / theirs < 1.04
