"""What the data declares decides how a mask is read, in every form that it is saved in."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import dali_lab as dl
from tests.datasets import sets
from tests.datasets.sets import encode, picture, put

PATCH = np.zeros((20, 30), "u1")
PATCH[3:14, 5:21] = 1
THREE = PATCH + np.uint8(2) * (np.arange(30) > 25)
WHITE = {"labelmap.txt": "background:0,0,0::\ndefect:255,255,255::\n"}
PETS = {"labelmap.txt": "background:0,0,0::\ncat:255,0,0::\ndog:0,255,0::\n"}
PET_COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0)], "u1")
NAMES = {"classes.txt": "background\ndefect\n"}


def with_palette(indices, colours):
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(np.array(colours, "u1").tobytes())
    image.save(file, "PNG")
    return file.getvalue()


def tagged(pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(np.ascontiguousarray(pixels), exif=exif)


def opened(root, masks, files, **options):
    for number, content in enumerate(masks):
        picture(root / f"images/{number}.png")
        put(root / f"masks/{number}.png", content)
    for name, text in files.items():
        put(root / name, text)
    return dl.open_dataset(root, **options)


def painted(inside, outside):
    return np.array([outside, inside], "u1")[PATCH]


FORMS = {
    "white in grey": (encode(PATCH * 255), WHITE, PATCH),
    "ids in grey": (encode(PATCH), WHITE, PATCH),
    "one bit": (encode(PATCH > 0), WHITE, PATCH),
    "white first": (
        encode(PATCH > 0),
        {"labelmap.txt": "background:255,255,255::\ncrack:0,0,0::"},
        1 - PATCH,
    ),
    "grey palette": (with_palette(1 - PATCH, [(255,) * 3, (0,) * 3]), WHITE, PATCH),
    "other palette order": (with_palette(2 - THREE, PET_COLOURS[::-1]), PETS, THREE),
    "white in alpha": (encode(painted((255,) * 4, (255, 255, 255, 0))), WHITE, PATCH),
    "colour on clear": (encode(painted((0, 255, 0, 128), (9, 9, 9, 0))), PETS, PATCH * 2),
    "grey JPEG": (encode(PATCH * 255, "JPEG"), WHITE, PATCH),
    "undeclared JPEG": (encode(PATCH * 255, "JPEG"), {}, PATCH * 255),
    "colour JPEG": (encode(PET_COLOURS[THREE], "JPEG"), PETS, THREE),
    "upside down": (tagged(THREE[::-1, ::-1], 3), {}, THREE),
    "on its side": (tagged(np.rot90(PET_COLOURS[THREE]), 6), PETS, THREE),
    "ids in a table": (
        encode(PET_COLOURS[THREE]),
        {"class_dict.csv": "R;G;B;Id;Name\n255;0;0;1;cat\n0;255;0;2;dog\n0;0;0;0;bg\n"},
        THREE,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_declared_labels(tmp_path, form):
    content, files, expected = FORMS[form]
    data = opened(tmp_path, [content], files)
    assert_array_equal(sets.read_all(data)[0]["mask"], expected)
    assert_array_equal(sets.epoch_of(dl.Graph(dl.read(data)))["mask"][0], expected)
    assert data.problems == []


FAULTS = {
    "white of two names": ([encode(PATCH * 255)], NAMES, {}, "label_map={255: label}"),
    "white beside ids": ([encode(PATCH), encode(PATCH * 255)], NAMES, {}, "the value 255"),
    "past the names": ([encode(THREE)], NAMES, {}, "the value 2"),
    "past classes=": ([encode(THREE)], {}, {"classes": ["a", "b"]}, "the value 2"),
    "soft edges": ([encode(THREE * 127)], {}, {"label_map": {254: 1}}, "the value 127"),
    "colours made grey": ([encode(PATCH * 76)], PETS, {}, "the value 76"),
    "foreign palette": ([with_palette(PATCH, [0, 0, 0, 0, 0, 9])], PETS, {}, "unknown colour"),
    "palettes differ": (
        [with_palette(PATCH, PET_COLOURS), with_palette(PATCH, PET_COLOURS[::-1])],
        {},
        {},
        "another mask's has",
    ),
    "only alpha": ([encode(painted((0, 0, 0, 255), (0,) * 4))], {}, {}, "alpha channel"),
    "ids in a JPEG": ([encode(PATCH * 3, "JPEG")], {}, {}, "Save it as a PNG"),
    "third level in a JPEG": ([encode(PATCH * 128, "JPEG")], WHITE, {}, "Save it as a PNG"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_mask_that_contradicts_the_data_is_refused(tmp_path, fault):
    masks, files, options, message = FAULTS[fault]
    data = opened(tmp_path, masks, files, **options)
    (problem,) = data.problems
    assert problem.fatal
    assert message in problem.message
    with pytest.raises(ValueError, match="the mask"):
        sets.epoch_of(dl.Graph(dl.read(data)))


@pytest.mark.parametrize(
    "files",
    [
        {"_classes.csv": "Pixel Value, Class\n1, defect\n0, background\n"},
        {"classes.txt": "0 background\n1 defect\n"},
        {"id2label.json": '{"0": "background", "1": "defect"}'},
    ],
)
def test_a_list_names_the_classes_also_beside_a_label_map(tmp_path, files):
    data = opened(tmp_path, [encode(PATCH * 255)], files, label_map={255: 1})
    assert data.classes == {0: "background", 1: "defect"}
    assert_array_equal(sets.read_all(data)[0]["mask"], PATCH)


@pytest.mark.parametrize(
    ("ids", "files", "options", "fill"),
    [
        ([0, 1, 2], {}, {}, 0),
        ([0, 255, 255], {}, {}, 0),
        ([0, 128, 255], {}, {}, 0),
        ([0, 1, 255], {}, {}, 255),
        ([0, 1, 255], NAMES, {}, 255),
        ([0, 1, 255], NAMES, {"ignore_index": -100}, -100),
        ([0, 1, 1], NAMES, {}, 0),
        ([0, 1, 1], {"classes.txt": "leaf\nbackground"}, {}, 1),
        ([0, 1, 1], {"classes.txt": "road\ncar"}, {}, 255),
        ([0, 1, 2], {"classes.txt": "road\ncar\nVoid"}, {}, 2),
        ([0, 1, 1], NAMES, {"classes": ["defect", "background"]}, 1),
    ],
)
def test_the_data_says_what_fills_padding(tmp_path, ids, files, options, fill):
    data = opened(tmp_path, [encode(np.array(ids, "u1")[THREE])], files, **options)
    assert data.problems == []
    assert data._table.form.mask_fill == dl.concat([data, data])._table.form.mask_fill == fill


def test_masks_in_memory_say_what_fills_padding():
    record = {"image": np.zeros((20, 30, 3), "u1"), "mask": PATCH}
    assert dl.from_records([record])._table.form.mask_fill == 0
    assert dl.from_records([record], classes=["road", "car"])._table.form.mask_fill == 255
    void = record | {"mask": np.where(THREE == 2, 255, THREE)}
    assert dl.from_dataset([void])._table.form.mask_fill == 255
