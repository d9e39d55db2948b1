"""Damaged data sets: each is refused with a DataError, or gives sound records and `problems`."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import dali_lab as dl
from dali_lab.runtime.data.formats.tfrecord_io import (
    encode_record,
    tfrecord_checksum,
    tfrecord_indexes,
)
from dali_lab.runtime.data.readers.images import image_header
from dali_lab.runtime.errors import DataError
from tests.datasets import sets
from tests.datasets.sets import read_record
from tests.fuzz.mutations import damaged_bytes, damaged_json, damaged_text
from tests.fuzz.rounds import fuzzer


def assert_refused_or_sound(path, **options):
    try:
        data = dl.open_dataset(path, **options)
    except dl.DataError as error:
        assert "/" in str(error), "it names no file"  # noqa: PT017
        return
    records = data._table
    fatal = [problem for problem in data.problems if problem.fatal]
    data._repr_html_().encode()
    for index in range(len(data)):
        try:
            record = read_record(data, index)
        except DataError:
            assert fatal or records.fields.keys() & records.stores[0].reader.unchecked
            continue
        boxes = record.get("boxes", np.zeros((0, 4)))
        assert (boxes[:, 2:] > boxes[:, :2]).all()
        for name, (dtype, ndim, _) in records.fields.items():
            if name != "image":
                assert (record[name].dtype, record[name].ndim) == (dtype, ndim), name
                assert np.isfinite(record[name]).all(), name
                assert "boxes" not in record or name == "mask" or len(record[name]) == len(boxes)
        if records.fields.get("labels") == ("float32", 1, "classes"):
            assert len(record.pop("labels")) == len(data.classes)
        assert set(np.ravel(record.get("labels", [])).tolist()) <= data.classes.keys()


def damage_one(rng, files):
    path = rng.choice(sorted(files))
    for _ in range(rng.choice([1, 1, 3])):
        path.write_bytes(damaged_text(rng, path.read_bytes()))


@fuzzer(quick=60)
def test_coco(rng, folder):
    document = sets.coco_document()
    document["categories"][0] |= {"keypoints": ["left", "right"], "skeleton": [[1, 2]]}
    for each in document["annotations"]:
        each |= {"keypoints": [11, 6, 2, 12, 7, 1], "iscrowd": 0, "quad": each["segmentation"][0]}
    document["annotations"][0]["segmentation"] = {"size": [40, 80], "counts": [405, 20, 2775]}
    document["annotations"][2]["segmentation"] = {"size": [32, 64], "counts": "0Pn1P2"}
    path = sets.write_coco(folder, document=document)
    if rng.random() < 0.7:
        path.write_text(json.dumps(damaged_json(rng, document)))
    else:
        damage_one(rng, [path])
    assert_refused_or_sound(rng.choice([path, folder]))


@fuzzer(quick=30)
def test_voc(rng, folder):
    sets.write_voc(folder)
    for name, (size, _) in sets.SCENES.items():
        sets.put(folder / "SegmentationObject" / name, sets.encode(np.ones(size, np.uint8)))
    texts = [*folder.rglob("*.xml"), *folder.rglob("*.txt")]
    for path in folder.rglob("a.xml"):
        path.write_text(f'<?xml version="1.0" encoding="latin-1"?>\n{path.read_text()}')
    damage_one(rng, [*texts, folder / "SegmentationObject/a.png"])
    assert_refused_or_sound(folder)


@fuzzer(quick=40)
def test_yolo(rng, folder):
    settings = sets.write_yolo(folder)
    labels = list(folder.rglob("*.txt"))
    extra, line = rng.choice(
        [
            ("nc: 2\n", None),
            (
                "kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names:\n  0: [a, b]\n",
                "1 .5 .5 .2 .2 .5 .5 2 0 0 0",
            ),
            ("task: obb\n", "0 .1 .1 .5 .1 .5 .5 .1 .5"),
            ("", "1 .1 .1 .5 .1 .5 .5"),
        ]
    )
    settings.write_text(settings.read_text() + extra)
    for path in labels if line else ():
        path.write_text(f"{line}\n{line}\n")
    if rng.random() < 0.3:
        listing = sets.put(folder / "train.txt", "images/train/a.png\nimages/train/b.png\n")
        sets.edit(settings, "images/train", listing.name)
    damage_one(rng, [settings, settings, *folder.rglob("*.txt")])
    assert_refused_or_sound(rng.choice([settings, folder]))


@fuzzer(quick=30)
def test_csv(rng, folder):
    path = sets.write_csv(folder)
    path.write_text(path.read_text().replace(",", rng.choice(",;\t")))
    damage_one(rng, [path])
    assert_refused_or_sound(rng.choice([path, folder]))


def framed(example):
    parts = struct.pack("<Q", len(example)), example
    return b"".join(part + struct.pack("<I", tfrecord_checksum(part)) for part in parts)


@fuzzer(quick=60)
def test_tfrecord(rng, folder):
    first, *others = sets.examples()
    first["image/object/mask"] = [sets.encode(np.ones((40, 80), np.uint8))] * 2
    first["image/object/is_crowd"] = [0, 1]
    how = rng.randrange(4)
    if how == 0:
        kinds = [b"", b"7", b"\xff", 0, -1, 2**63 - 1, 0.5, float("nan"), float("inf")]
        first[rng.choice([*first, "image/class/label"])] = [rng.choice(kinds)] * rng.randrange(3)
    record = encode_record(first)
    if how == 1:
        record = framed(damaged_bytes(rng, record[12:-4]))
    content = record + b"".join(map(encode_record, others))
    path = sets.put(folder / "train.record", damaged_bytes(rng, content) if how == 2 else content)
    if how == 3:
        items = "item {\n id: 1\n name: 'cat'\n}\nitem {\n id: 2\n name: \"d\\303\\266g\"\n}\n"
        damage_one(rng, [sets.put(folder / "labels.pbtxt", items)])
    assert_refused_or_sound(rng.choice([path, folder]))


@fuzzer(quick=30)
def test_tfrecord_index(rng, folder):
    """DALI trusts an index blindly, so it only ever gets one of whole records."""
    records = [framed(rng.randbytes(rng.randrange(40))) for _ in range(4)]
    starts = np.cumsum([0, *map(len, records)])
    lines = "".join(f"{at} {len(each)}\n" for at, each in zip(starts, records, strict=False))
    content, broken = b"".join(records), rng.random() < 0.5
    path = sets.put(folder / "a.record", damaged_bytes(rng, content) if broken else content)
    given = sets.put(folder / "a.idx", damaged_text(rng, lines.encode()))
    try:
        (index,) = tfrecord_indexes(str(path), str(given))
    except DataError as error:
        assert broken
        assert str(path) in str(error)  # noqa: PT017
        return
    assert broken or Path(index).read_text() == lines
    for line in Path(index).read_text().splitlines():
        at, size = map(int, line.split())
        record = path.read_bytes()[at : at + size]
        assert struct.unpack_from("<Q", record)[0] + 16 == len(record) == size


def png_with_true_checksums(data):
    at, mended = 8, bytearray(data)
    while at + 12 <= len(data) and (end := at + 8 + int.from_bytes(data[at : at + 4])) < len(data):
        mended[end : end + 4] = zlib.crc32(data[at + 4 : end]).to_bytes(4)
        at = end + 4
    return bytes(mended)


@fuzzer(quick=100)
def test_image_headers(rng, folder):
    kind = rng.choice(["JPEG", "JPEG", "PNG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"])
    exif = Image.Exif()
    exif[0x0112] = rng.randrange(1, 9)
    options = {"exif": exif} if rng.random() < 0.5 else {}
    content = sets.encode(sets.paint((6, 9), [("cat", (1, 1, 4, 4))]), kind, **options)
    head = rng.choice([64, 256, len(content)])
    content = damaged_bytes(rng, content[:head]) + content[head:]
    content = png_with_true_checksums(content) if kind == "PNG" else content
    try:
        header = image_header(content)
        with Image.open(io.BytesIO(content)) as image:
            size = image.size
    except Exception:  # what the data set makes of it follows
        size = None
    if size and max(size) > 2000:  # sound, maybe, and slow
        return
    assert size is None or sorted(size) == sorted(header[:2])
    sets.put(folder / "pets/a.jpg", content)
    assert_refused_or_sound(folder / "pets")


@fuzzer(quick=30)
def test_dota(rng, folder):
    sets.picture(folder / "images/a.png")
    lines = "gsd:0.1\n1 1 9 1 9 9 1 9 ship 0\n2 2 9 3 8 9 2 9 small-vehicle 1\n"
    damage_one(rng, [sets.put(folder / "labelTxt/a.txt", lines)])
    assert_refused_or_sound(folder, format="dota")


@fuzzer(quick=40)
def test_label_tables(rng, folder):
    sets.write_images(folder)
    tables = [
        "file,labels,split\na.png,cat;dog,train\nb.png,dog,val\n",
        "id,cat,dog\na,1,0\nb,0,1\n",
    ]
    damage_one(rng, [path := sets.put(folder / "labels.csv", rng.choice(tables))])
    assert_refused_or_sound(rng.choice([path, folder]))


@fuzzer(quick=30)
def test_mask_folders(rng, folder):
    sets.picture(folder / "images/a.png", size=(8, 8))
    pixels = sets.paint((8, 8), [("cat", (1, 1, 5, 5))])
    mask = sets.encode(rng.choice([pixels, pixels[..., 0]]), rng.choice(["PNG", "TIFF"]))
    names = sets.put(folder / "labelmap.txt", "background:0,0,0::\ncat:255,0,0::\n")
    damage_one(rng, [names, sets.put(folder / "masks/a.png", mask)])
    assert_refused_or_sound(folder)


@fuzzer(quick=40)
def test_shards(rng, folder):
    given = {"boxes": [[1, 1, 5, 5]], "labels": ["cat"], "keypoints": [[[2, 2, 2]]]}
    text = json.dumps(damaged_json(rng, given) if rng.random() < 0.6 else given)
    members = [("a.png", sets.encode(sets.paint((8, 8), []))), ("a.json", text)]
    path = sets.put_shard(folder / "a.tar", members)
    if rng.random() < 0.4:
        path.write_bytes(damaged_bytes(rng, path.read_bytes()[:3072]))
    assert_refused_or_sound(path, format="webdataset")


@fuzzer(quick=30)
def test_native_images(rng, folder):
    pixels, encoded = np.ones((5, 6, 7), rng.choice(["u1", "u2", "f4"])), io.BytesIO()
    tifffile.imwrite(encoded, pixels, photometric="minisblack", planarconfig="separate")
    sets.put(folder / "a.tif", damaged_bytes(rng, encoded.getvalue()))
    assert_refused_or_sound(folder, pixels="native")
