"""Every data set is a table: its rows, its fields' kinds, its layout and its formats."""

import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data import formats, keeping
from dali_lab.runtime.data.formats import registry
from dali_lab.runtime.data.store import Store
from tests.datasets import sets
from tests.helpers import exported, flat, next_batch

OWN = [
    {
        "image": flat(8, 10 + n),
        "boxes": [(1, 1, 4, 4), (5, 2, 8, 7)],
        "labels": ["cat", "dog"],
        "polygons": [[(1, 1), (4, 1), (4, 4)], [(5, 2), (8, 2), (8, 7)]],
        "object_weight": [0.5 + n, 0.25],
        "image_id": 40 + n,
        "mask_share": np.float32([n, 1]).mean(),
        "grid": np.ones((n, 2), np.int16),
    }
    for n in range(3)
]


@pytest.mark.parametrize("kind", sets.WRITERS)
def test_a_record_and_the_arrow_table_have_what_was_written(tmp_path, kind):
    data = dl.open_dataset(sets.WRITERS[kind](tmp_path))
    rows = data.to_arrow().to_pylist()
    for index, (name, (size, objects)) in enumerate(sets.SCENES.items()):
        for record in (data[index], data[np.int64(index - 3)], rows[index], data[::-1][2 - index]):
            assert (record["file"], tuple(record["size"])) == (name, size)
            assert [data.classes[x] for x in record["labels"]] == [x for x, _ in objects]
            boxes = np.reshape([box for _, box in objects], (-1, 4))
            assert_allclose(np.reshape(record["boxes"], (-1, 4)), boxes, atol=1e-3)
    assert [record["file"] for record in data] == list(sets.SCENES)


def test_an_index_past_the_end_and_an_unknown_field_are_refused():
    data = dl.from_records(OWN)
    for error in (IndexError, dl.DataError):
        with pytest.raises(error, match=r"no record 3\. The data has 3"):
            data[3]
    with pytest.raises(dl.DataError, match=r"not 'box'\. Did you mean 'boxes'"):
        data.to_arrow(["box"])


def test_a_bad_record_is_named_by_the_record_and_by_the_table(tmp_path):
    data = dl.open_dataset(sets.write_coco(tmp_path))
    next(tmp_path.rglob("b.png")).write_bytes(b"broken")
    for read in (lambda: data[1], data.to_arrow):
        with pytest.raises(dl.DataError, match=r"b\.png: the image is unreadable"):
            read()


def test_own_fields_and_polygons_follow_a_filter_and_a_join():
    data = dl.from_records(OWN)
    dogs = dl.concat([data[[2]], data[:2]]).filter(classes=["dog"])
    assert dogs.to_arrow(["image_id", "object_weight", "polygons", "grid"]).to_pydict() == {
        "file": ["record 2", "record 0", "record 1"],
        "size": [[8, 12], [8, 10], [8, 11]],
        "image_id": [42, 40, 41],
        "object_weight": [[0.25]] * 3,
        "polygons": [[[[5, 2], [8, 2], [8, 7]]]] * 3,
        "grid": [[[1, 1]] * 2, [], [[1, 1]]],
    }


def test_a_name_only_suggests_a_kind_and_a_loader_reads_all_from_the_index(monkeypatch):
    graph = dl.Graph(T.Flip(horizontal=True)(dl.read(dl.from_records(OWN), list(OWN[0])[:-1])))
    monkeypatch.delattr(Store, "read")
    batch = sets.epoch_of(graph)
    assert_array_equal(batch["image_id"], [40, 41, 42])
    assert_array_equal(batch["mask_share"], [0.5, 1, 1.5])
    assert_allclose(batch["polygons"][1][0], [(10, 1), (7, 1), (7, 4)], atol=1e-4)


def test_an_own_field_of_the_objects_loses_the_row_of_an_empty_box():
    record = {"image": flat(8, 8), "boxes": [(2, 2, 2, 5), (1, 1, 4, 4)], "object_age": [7, 9]}
    with pytest.warns(UserWarning, match="is empty"):
        assert dl.from_records([record])[0]["object_age"].tolist() == [9]


def test_a_graph_keeps_the_layout_that_was_guessed(tmp_path):
    root = tmp_path / "data"
    sets.write_coco(root)
    graph = dl.Graph(dl.read(dl.open_dataset(root)))
    graph.save(tmp_path / "flow.dalilab")
    module = exported(graph, tmp_path)
    (annotations,) = root.rglob("*.json")
    shutil.copy(annotations, annotations.with_stem(f"{annotations.stem}_cleaned"))
    keeping._kept.clear()  # as in another process
    with pytest.raises(dl.DataError, match="holds several"):
        dl.open_dataset(root)
    assert len(dl.load(tmp_path / "flow.dalilab").run()["boxes"][0]) == 2
    assert len(next_batch(module, module.build(1, device="cpu", shuffle=False))["boxes"][0]) == 2


NEW_FORMAT = """
from pathlib import Path
import numpy as np
from ..readers.entries import Entry
from ..readers.reader import Reader
from .registry import Format

class Spots(Reader):
    def __init__(self, path, images=None, split=None, **checks):
        super().__init__(**checks)
        self.path = Path(path)
        self.lines = [line.split() for line in self.path.read_text().splitlines()]
        self.offer("boxes")
        self.start(self.path, [line[0] for line in self.lines])

    def entry(self, row):
        name, *box = self.lines[row]
        values = {"boxes": np.array([box], float)}
        return Entry(str(self.path), str(self.path.with_name(name)), values)

FORMAT = Format(name="spots", reader=Spots, formats_in=lambda _: [], suffixes=[".spots"])
"""


def test_a_format_is_one_new_file(tmp_path, monkeypatch, request):
    sets.put(tmp_path / "code/spots.py", NEW_FORMAT)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path / "code")])
    registry.formats.cache_clear()
    request.addfinalizer(registry.formats.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop(f"{formats.__name__}.spots"))
    sets.put(tmp_path / "a.png", sets.encode(flat(8, 8)))
    data = dl.open_dataset(sets.put(tmp_path / "a.spots", "a.png 1 2 3 4"))
    assert_array_equal(sets.epoch_of(dl.Graph(dl.read(data)))["boxes"], [[[1, 2, 3, 4]]])


def test_what_a_large_folder_holds_is_found_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("dali_lab.runtime.data.detect._LARGE_FOLDER", 1)
    sets.put(tmp_path / "images/a.png", sets.encode(flat(8, 8)))
    assert "boxes" not in dl.open_dataset(tmp_path / "images")[0]
    sets.put(tmp_path / "labels/a.txt", "0 .5 .5 .5 .5")
    assert_array_equal(dl.open_dataset(tmp_path / "images")[0]["boxes"], [[2, 2, 6, 6]])
