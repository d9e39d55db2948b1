"""Data sets of other libraries. The tests with those libraries run where they are installed."""

import os
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import dali_lab as dl
from dali_lab.runtime.data import keeping
from tests.datasets import sets
from tests.helpers import exported, flat


class Items:
    def __init__(self, count, seconds=0):
        self.count, self.seconds, self.fetched = count, seconds, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.fetched.append(index)
        time.sleep(self.seconds)
        if index == 77:
            raise KeyError("gone")
        objects = {"boxes": [(0, 0, 1 + index % 3, 2)], "labels": [index % 5]} if index % 2 else {}
        return {
            "image": Image.fromarray(flat(4, 6, index % 256)),
            "process": os.getpid(),
            **objects,
        }


def test_ten_million_items_are_fetched_only_when_read():
    data = dl.from_dataset(items := Items(10**7))
    batch = dl.Graph(dl.read(data[1::2])).run([4_999_999])
    assert (batch["image"][0].max(), batch["labels"][0].tolist()) == (9_999_999 % 256, [4])
    assert len(items.fetched) < 20


def test_an_export_takes_the_data_set_or_its_items(tmp_path):
    def to_record(item):
        return {"image": flat(4, 4, item), "labels": item % 2}

    data = dl.from_dataset(range(5), to_record)
    batch = sets.everywhere(data, tmp_path)
    module = exported(dl.Graph(dl.read(data)), tmp_path)
    options = {"framework": "numpy", "device": "cpu", "shuffle": False}
    (found,) = module.loader(9, data=(range(5), to_record), **options)
    assert_array_equal(found["image"], batch["image"])
    assert found["labels"].tolist() == [0, 1, 0, 1, 0]
    keeping._kept.clear()  # as in another process
    with pytest.raises(dl.LabError, match="objects="):
        dl.load(tmp_path / "saved.dalilab").run()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_slow_items_are_fetched_by_workers_in_order():
    data = dl.from_dataset(Items(40, seconds=0.003))
    found = sets.epoch_of(dl.Graph(dl.read(data, ["image", "boxes", "process"])))
    assert [each.max() for each in found["image"]] == list(range(40))
    assert [len(each) for each in found["boxes"]] == [0, 1] * 20
    assert os.getpid() not in np.array(found["process"])[20:]


def test_a_bad_item_is_named():
    with pytest.raises(dl.DataError, match="item 77: fetching it raised KeyError"):
        dl.Graph(dl.read(dl.from_dataset(Items(99)))).run([77])
    with pytest.raises(dl.DataError, match=r"item 0: must be a dict.*to_record"):
        dl.from_dataset(["text"])
    with pytest.raises(dl.DataError, match=r"need len\(\) and \[i\]"):
        dl.from_dataset(iter([]))


def write_pets(root):
    for level, name in enumerate(["cat/0.png", "dog/1.png", "dog/2.png"]):
        sets.picture(root / name, level)


def assert_pets(data):
    found = sets.epoch_of(dl.Graph(dl.read(data)))
    assert [each.max() for each in found["image"]] == [0, 1, 2]
    assert [data.classes[int(each)] for each in found["labels"]] == ["cat", "dog", "dog"]


def test_torchvision(tmp_path):
    torchvision = pytest.importorskip("torchvision")
    write_pets(tmp_path)
    assert_pets(dl.from_dataset(torchvision.datasets.ImageFolder(tmp_path)))


def test_hugging_face(tmp_path):
    datasets = pytest.importorskip("datasets")
    write_pets(tmp_path)
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["cat", "dog"])
    )
    columns = {"image": sorted(map(str, tmp_path.rglob("*.png"))), "label": [0, 1, 1]}
    assert_pets(dl.from_dataset(datasets.Dataset.from_dict(columns, features)))


def test_shards_of_the_webdataset_package(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    with webdataset.ShardWriter(str(tmp_path / "%02d.tar"), maxcount=2) as writer:
        for level, label in enumerate([0, 1, 1]):
            writer.write({"__key__": f"n{level}", "png": flat(4, 4, level), "cls": label})
    assert_pets(dl.open_dataset(tmp_path / "{00..01}.tar", classes=["cat", "dog"]))
