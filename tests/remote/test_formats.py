"""Every format gives from a URL what it gives from a disk."""

import json
import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets import sets
from tests.datasets.sets import SCENES, assert_boxes_fit_pixels, encode, epoch_of, paint, put
from tests.helpers import assert_same_batch

pytestmark = pytest.mark.xdist_group("remote")


def write_shards(root):
    for number, (name, (size, objects)) in enumerate(SCENES.items()):
        about = {"boxes": [box for _, box in objects], "labels": [kind for kind, _ in objects]}
        members = {"png": encode(paint(size, objects)), "json": json.dumps(about)}
        key = name.removesuffix(".png")
        sets.put_shard(
            root / f"train-{number}.tar", [(f"{key}.{x}", y) for x, y in members.items()]
        )


def write_dota(root):
    sets.write_images(root / "images")
    for name, (_, objects) in SCENES.items():
        lines = [f"{a} {b} {c} {b} {c} {d} {a} {d} {kind} 0\n" for kind, (a, b, c, d) in objects]
        put(root / "labelTxt" / name.replace(".png", ".txt"), "".join(lines))


def write_masks(root):
    sets.write_images(root / "images")
    for name, scene in SCENES.items():
        put(root / "masks" / name, encode(paint(*scene)))
    put(root / "labelmap.txt", "background:0,0,0::\ncat:255,0,0::\ndog:0,255,0::\n")


def write_folders(root):
    for level, name in enumerate(["train/ant/a.png", "train/bee/b#1.gif", "val/fly/c.png"]):
        sets.picture(root / name, 50 * level)


def write_labels(root):
    sets.write_images(root / "images")
    put(root / "labels.csv", "filename,label\na.png,x\nb.png,y\ncafé 1.png,x\n")


BOXES = {**sets.WRITERS, "webdataset": write_shards, "dota": write_dota}
OTHERS = {"masks": write_masks, "folder": write_folders, "labels": write_labels}


def graph_of(data):
    return dl.Graph(T.Compose([])(dl.read(data)))


@pytest.mark.parametrize("kind", [*BOXES, *OTHERS])
def test_a_format_is_found_and_read_at_a_url(server, tmp_path, kind):
    (BOXES | OTHERS)[kind](tmp_path)
    split = "train" if kind == "folder" else None
    url = server.serve(tmp_path)
    data = dl.open_dataset(url, split=split, storage_options=server.options)
    local = dl.open_dataset(tmp_path, split=split)
    assert (data._ref.format, data._ref.path) == (kind, url)
    assert (data.files, data.classes, data.problems) == (local.files, local.classes, [])
    if kind in BOXES:
        assert_boxes_fit_pixels(data)
    assert_same_batch(epoch_of(graph_of(data)), graph_of(local).run(range(len(data)), device="cpu"))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("coco", "annotations/instances_train.json"),
        ("yolo", "data.yaml"),
        ("webdataset", "train-{0..2}.tar"),
        ("webdataset", "train-*.tar"),
        ("tfrecord", "tr*.record"),
    ],
)
def test_a_file_or_a_pattern_opens(server, tmp_path, kind, name):
    BOXES[kind](tmp_path)
    url = f"{server.serve(tmp_path)}/{name}"
    assert_boxes_fit_pixels(dl.open_dataset(url, storage_options=server.options))


@pytest.mark.parametrize("kind", ["yolo", "webdataset"])
def test_the_server_of_python_serves_though_it_has_no_ranges(tmp_path, kind):
    BOXES[kind](tmp_path)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert_boxes_fit_pixels(dl.open_dataset(f"http://127.0.0.1:{server.server_port}/"))
        finally:
            server.shutdown()


def test_any_other_file_system_serves(tmp_path):
    sets.write_coco(tmp_path)
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put(str(tmp_path), url, recursive=True)
    assert_boxes_fit_pixels(dl.open_dataset(url))
    assert_boxes_fit_pixels(dl.open_dataset(f"file://{tmp_path}"))


def test_a_preview_an_export_and_a_saved_graph_agree(s3, tmp_path, monkeypatch):
    sets.write_coco(tmp_path / "data")
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    data = dl.open_dataset(s3.serve(tmp_path / "data"), storage_options=s3.options)
    batch = sets.everywhere(
        data, tmp_path, ["image", "boxes", "masks"], [T.Flip(horizontal=True, p=1)]
    )
    for image, masks, scene in zip(batch["image"], batch["masks"], SCENES.values(), strict=True):
        np.testing.assert_array_equal(image, paint(*scene)[:, ::-1])
        np.testing.assert_array_equal(masks.any(0), image.any(2))


def test_what_is_not_there_is_named(server, tmp_path):
    sets.write_coco(tmp_path)
    (tmp_path / "train/b.png").unlink()
    url = server.serve(tmp_path)
    with pytest.raises(dl.DataError, match=r"trian: does not exist\. Did you mean 'train'"):
        dl.open_dataset(f"{url}/trian", storage_options=server.options)
    (problem,) = dl.open_dataset(url, storage_options=server.options).problems
    assert str(problem) == f"{url}/train/b.png: the image is missing"


def test_a_split_is_the_same_as_on_disk(server, tmp_path):
    for level in range(8):
        sets.picture(tmp_path / f"{level}.png", level // 2)
    data = dl.open_dataset(server.serve(tmp_path), storage_options=server.options)
    assert data.split(0.5)[0].files == dl.open_dataset(tmp_path).split(0.5)[0].files
