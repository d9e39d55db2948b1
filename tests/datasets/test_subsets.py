"""Parts and unions of data sets, and the way back to the source image."""

import json
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets import sets
from tests.datasets.sets import everywhere
from tests.helpers import exported, flat

# Cats are in all of these, and dogs in one.
MANY = {
    f"{n:02}.png": ((8, 32), [("cat", (n, 0, n + 4, 4)), *[("dog", (0, 4, 8, 8))] * (n == 7)])
    for n in range(20)
}


def opened(root, kind="coco", scenes=MANY, **options):
    return dl.open_dataset(sets.WRITERS[kind](root / kind, scenes=scenes), **options)


def numbers(data):
    return [int(name[:2]) for name in data.files]


def names_in(data, batch):
    return [[data.classes[n] for n in labels.tolist()] for labels in batch["labels"]]


def test_slices_and_lists_compose_as_numpys(tmp_path):
    data, every = opened(tmp_path), np.arange(20)
    for key in (np.s_[:5], np.s_[-3:], np.s_[::-4], [3, -1, 3], every % 7 == 0, range(2, 4)):
        assert numbers(data[key]) == every[key].tolist()
    part = data[2:][::3][[4, 0]]
    assert [boxes[0, 0] for boxes in everywhere(part, tmp_path)["boxes"]] == [14, 2]
    assert repr(part).endswith("2 images, 3 classes>")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: data[0.5], "an index, a slice or a list"),
        (lambda data: data[[20]], "no record 20"),
        (lambda data: data[5:5], "leaves none"),
        (lambda data: data[::0], "step must be above 0"),
        (lambda data: data.split(1.5), "share must be below 1"),
        (lambda data: data.filter(classes=["cow"]), "no class 'cow'"),
        (lambda data: data.filter(min_objects=3), "leaves none"),
        (lambda data: data.balanced(0), "threshold must be above 0"),
        (lambda data: dl.concat(data), "a list of data sets"),
        (lambda data: dl.concat([data], [1, 2]), "2 weights for 1"),
    ],
)
def test_mistakes_are_named(tmp_path, make, message):
    with pytest.raises(dl.DataError, match=message):
        make(opened(tmp_path))


@pytest.mark.parametrize("kind", ["coco", "tfrecord"])
def test_a_filter_keeps_the_objects_and_then_the_records(tmp_path, kind):
    data = opened(tmp_path, kind, sets.SCENES)
    assert len(data.filter(classes=["cat"])) == 3
    assert data.filter(min_objects=2).files == ["a.png"]
    dogs = data.filter(classes=["dog"], min_objects=1)
    batch = everywhere(dogs, tmp_path)
    assert names_in(dogs, batch) == [["dog"], ["dog"]]
    assert_allclose(batch["boxes"], [[(40, 10, 80, 40)], [(8, 4, 24, 20)]], atol=1e-3)
    assert "2 objects" in dogs._repr_html_()


def test_a_filter_takes_other_classes_out_of_the_masks(tmp_path):
    dogs = opened(tmp_path, scenes=sets.SCENES)[:1].filter(classes=[9])
    batch = everywhere(dogs, tmp_path, ["image", "mask", "masks"])
    green = batch["image"][0][..., 1] > 0
    assert_array_equal(batch["masks"][0], [green])
    assert_array_equal(batch["mask"][0], green * 9)


def test_a_filter_of_whole_images(tmp_path):
    for name in ("cat/0.png", "dog/1.png", "dog/2.png"):
        sets.picture(tmp_path / name)
    assert dl.open_dataset(tmp_path).filter(classes="dog").files == ["dog/1.png", "dog/2.png"]


def test_a_bad_record_is_not_lost_in_a_filter(tmp_path):
    data = opened(tmp_path)
    (tmp_path / "coco/train/03.png").unlink()
    part = data.filter(classes=["dog"], min_objects=1)
    assert (numbers(part), len(part.problems), len(data[4:].problems)) == ([3, 7], 1, 0)
    with pytest.raises(ValueError, match=r"03\.png: the image is missing"):
        sets.epoch_of(dl.Graph(dl.read(part)))


def test_a_split_is_disjoint_and_keeps_repeats_together(tmp_path):
    data = opened(tmp_path)
    first, rest = data.split(0.25, seed=3)
    assert (len(first), sorted(numbers(first) + numbers(rest))) == (5, list(range(20)))
    assert numbers(first) == numbers(data.split(0.25, seed=3)[0]) != numbers(data.split(0.25)[0])
    assert [x[0, 0] for x in everywhere(first, tmp_path)["boxes"]] == numbers(first)
    for seed in range(5):
        one, other = data.balanced(0.8).split(0.5, seed)
        assert set(one.files).isdisjoint(other.files)


def test_a_rare_class_repeats_with_draws_of_its_own(tmp_path):
    data = opened(tmp_path).balanced(threshold=0.8)  # sqrt(0.8 / 0.05) is 4
    assert numbers(data) == [*range(7), 7, 7, 7, *range(7, 20)]
    batch = everywhere(data, tmp_path, steps=[T.Rotate((-30, 30))])
    assert len({boxes.tobytes() for boxes in batch["boxes"][7:11]}) == 4


@pytest.mark.parametrize("kinds", [["coco", "yolo", "voc"], ["tfrecord", "csv"]])
def test_sets_in_any_formats_are_joined_by_name(tmp_path, kinds):
    parts = [opened(tmp_path, kind, sets.SCENES) for kind in kinds]
    bird = {"image": flat(8, 8), "boxes": [(1, 1, 5, 5)], "labels": ["bird"]}
    data = dl.concat([*parts, *[dl.from_records([bird])] * ("csv" in kinds)])
    assert data.classes.items() >= parts[0].classes.items()
    expected = [["cat", "dog"], [], ["dog"]] * len(kinds) + [["bird"]] * ("csv" in kinds)
    batch = everywhere(data, tmp_path)
    assert names_in(data, batch) == expected
    assert_array_equal(batch["image"][3], sets.paint(*sets.SCENES["a.png"]))
    loader = dl.Graph(dl.read(data)).loader(99, framework="numpy", device="cpu", shuffle=False)
    assert names_in(data, next(iter(pickle.loads(pickle.dumps(loader))))) == expected


def test_weights_are_shares_of_the_whole(tmp_path):
    data = opened(tmp_path)
    found = numbers(dl.concat([data[:12], data[12:17]], weights=[1, 1]))
    assert found[:12] == list(range(12))
    assert sorted(np.bincount(found[12:])[12:]) == [2, 2, 2, 3, 3]


def test_fields_that_do_not_fit_are_named(tmp_path):
    boxes = opened(tmp_path)
    with pytest.raises(dl.DataError, match=r"the field 'boxes': set 0 has float32.*set 1 has none"):
        dl.concat([boxes, dl.from_records([{"image": flat(4, 4), "labels": 1}])])
    with pytest.raises(dl.GraphError, match="no field 'masks'"):
        dl.read(dl.concat([boxes, opened(tmp_path, "voc")]), ["masks"])


def test_an_export_takes_its_steps_on_data_that_has_moved(tmp_path):
    data = dl.concat([opened(tmp_path)[:2], opened(tmp_path, "voc")[5:6]])
    module = exported(dl.Graph(dl.read(data)), tmp_path)
    moved = (tmp_path / "voc").rename(tmp_path / "moved")
    (batch,) = module.loader(9, data=[None, moved], framework="numpy", device="cpu", shuffle=False)
    assert [boxes[0, 0] for boxes in batch["boxes"]] == [0, 1, 5]


@pytest.mark.parametrize("ids", [[70, 2**40, 5], ["x", "y", "z"]])
def test_a_source_id_is_the_files_or_its_place(tmp_path, ids):
    document = sets.coco_document()
    document["images"] = [x | {"id": ids[x["id"]]} for x in document["images"]]
    document["annotations"] = []
    data = dl.open_dataset(sets.write_coco(tmp_path, document=document))[[2, 1]]
    batch = everywhere(data, tmp_path, ["image", "source_id", "source_size"], [T.Resize(9)])
    assert data.ids == ids[:0:-1]
    assert [int(x) for x in batch["source_id"]] == ([0, 1] if "x" in ids else ids[:0:-1])
    assert_array_equal(batch["source_size"], [(32, 64), (50, 25)])


def test_ground_truth_that_is_mapped_back_scores_an_ap_of_1(tmp_path):
    document = sets.coco_document()
    for each in document["annotations"]:
        each |= {"id": each["id"] + 1, "iscrowd": 0, "area": each["bbox"][2] * each["bbox"][3]}
    path = sets.write_coco(tmp_path, document=document | {"info": {}})
    fields = ["image", "boxes", "labels", "matrix", "source_id", "source_size"]
    recipe = T.Compose([T.Letterbox(96), T.Flip(horizontal=True), T.ToTensor()])
    module = exported(dl.Graph(recipe(dl.read(dl.open_dataset(path), fields))), tmp_path)
    results = []
    for batch in module.loader(2, device="cpu"):
        mapped = module.to_source(batch["boxes"], batch["matrix"], batch["source_size"])
        for image, boxes, labels in zip(batch["source_id"], mapped, batch["labels"], strict=True):
            boxes[:, 2:] -= boxes[:, :2]
            results += [
                {"image_id": int(image), "category_id": int(label), "bbox": x.tolist(), "score": 1}
                for x, label in zip(boxes, labels, strict=True)
            ]
    truth = COCO(path)
    evaluation = COCOeval(truth, truth.loadRes(json.loads(json.dumps(results))), "bbox")
    for stage in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        stage()
    assert evaluation.stats[0] == pytest.approx(1)


def test_to_source_takes_points_scores_and_batches():
    matrix = np.array([[2, 0, 10], [0, -2, 100], [0, 0, 1]], "f4")
    assert dl.to_source([[10, 80, 30, 100, 0.5]], matrix).tolist() == [[0, 0, 10, 10, 0.5]]
    assert dl.to_source(np.array([[[30, 0, 2]]]), matrix, (40, 8)).tolist() == [[[8, 40, 2]]]
    points = torch.tensor([[[30.0, 80]], [[30, 80]]], requires_grad=True)
    found = dl.to_source(points, torch.tensor(np.array([matrix, np.eye(3)])))
    torch.testing.assert_close(found, torch.tensor([[[10.0, 10]], [[30, 80]]]))
    assert dl.to_source(np.zeros((0, 4)), matrix).shape == (0, 4)
