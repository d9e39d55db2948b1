"""Values that make DALI crash, spin or swallow memory, given as constants and computed."""

import struct

import numpy as np
import pytest
from nvidia.dali import tfrecord

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_checksum
from tests.helpers import flat, read_all

fn, NAN = dl.fn, float("nan")
ANCHORS = [0.0, 0.0, 1.0, 1.0]
BOX = [[0.1, 0.1, 0.9, 0.9]]


def crop(boxes, **arguments):
    return fn.random_bbox_crop(boxes, allow_no_crop=False, quiet=True, name="bad", **arguments)[0]


# Each is given the image, and `value(good, bad)` for the value at fault.
CASES = {
    "NaN size": lambda image, value: fn.resize(image, size=value([9, 9], [NAN, NAN]), name="bad"),
    "region outside": lambda image, value: fn.resize(
        image,
        size=[9, 9],
        roi_start=value([0, 0], [9000, 9000]),
        roi_end=value([9, 9], [9100, 9100]),
        name="bad",
    ),
    "warp of nothing": lambda image, value: fn.warp_affine(
        image[: fn.cast(value(9, 0), dtype="int32")],
        matrix=[1, 0, 0, 0, 1, 0],
        size=[9, 9],
        name="bad",
    ),
    "boxes without labels": lambda image, value: fn.box_encoder(
        value(BOX, BOX),
        fn.cast(value([1], [1]), dtype="int32")[: fn.cast(value(1, 0), dtype="int32")],
        anchors=ANCHORS,
        name="bad",
    )[0],
    "NaN region": lambda image, value: fn.resize(
        image, size=[9, 9], roi_start=value([0, 0], [NAN, NAN]), roi_end=[9, 9], name="bad"
    ),
    "impossible overlap": lambda image, value: crop(
        value(BOX, [[0, 0, 0.01, 0.01]]), thresholds=[0.5], scaling=[0.5, 1]
    ),
    "impossible shape": lambda image, value: crop(
        value(BOX, BOX),
        input_shape=fn.cast(value([100, 100], [1, 1000]), dtype="int32"),
        aspect_ratio=[1, 1],
        scaling=[0.9, 1],
        thresholds=[0.3],
    ),
    "empty box": lambda image, value: crop(
        value(BOX, [[0, 0, 0, 0]]), scaling=[0.5, 0.9], thresholds=[0.1]
    ),
    "huge": lambda image, value: fn.resize(image, size=value([9, 9], [3e4, 3e4]), name="bad"),
    "vast": lambda image, value: fn.resize(image, size=value([9, 9], [1e5, 1e5]), name="bad"),
}


@pytest.fixture(autouse=True)
def limits(monkeypatch):
    monkeypatch.setenv("DALI_LAB_TIME_LIMIT", "1")
    monkeypatch.setenv("DALI_LAB_MEMORY_LIMIT", "1.5")


@pytest.fixture
def sample(monkeypatch):
    sample = read_all([{"image": flat(30, 40)}] * 3)
    yield sample
    monkeypatch.delenv("DALI_LAB_TIME_LIMIT")
    assert dl.Graph(sample).run()["image"][1].shape == (30, 40, 3)


def constant(_, bad):
    return dl.math.add(np.float32(bad), 0.0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("given", ["constant", "computed"])
@pytest.mark.slow
def test_the_node_and_the_sample_are_named(sample, case, given):
    def computed(good, bad):
        return dl.select(sample.index == 1, np.float32(good), np.float32(bad))

    result = CASES[case](sample.image, computed if given == "computed" else constant)
    with pytest.raises(dl.RunError) as caught:
        dl.Graph(later=fn.copy(result), image=sample.image).run()
    assert caught.value.node == "bad"
    assert "sample 1 (record 1)" in str(caught.value) or given == "constant"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda s: fn.resize(s.image, size=[NAN, NAN], name="bad"), "size"),
        (lambda s: T.Resize((NAN, 9), name="bad")(s).image, "size"),
        (lambda s: T.Resize((10**5, 10**5), name="bad")(s).image, "size"),
        (
            lambda s: fn.resize(
                s.image, size=(s.index - 1.0) * np.float32([np.inf] * 2), name="bad"
            ),
            r"sample \d \(record \d\) is 30x40, with size=\(.*(nan|inf)",
        ),
        (
            lambda s: fn.resize(s.image, size=9, roi_start=[90, 90], roi_end=[99, 99], name="bad"),
            r"sample 0 \(record 0\) is 30x40: DALI crashed",
        ),
    ],
)
def test_the_message_has_the_argument_at_fault(sample, make, message):
    with pytest.raises(dl.LabError, match=f"^bad: .*{message}"):
        dl.Graph(image=make(sample)).run()


def framed(*strings):
    """A tf.train.Example whose one feature, "text", is a list of these, as a TFRecord holds it."""

    def field(content):
        return bytes([0x0A, len(content)]) + content

    feature = field(b"".join(map(field, strings)))
    example = field(field(field(b"text") + bytes([0x12, len(feature)]) + feature))
    parts = struct.pack("<Q", len(example)), example
    return b"".join(part + struct.pack("<I", tfrecord_checksum(part)) for part in parts)


@pytest.mark.usefixtures("sample")
def test_a_tfrecord_with_an_empty_list_of_bytes(tmp_path):
    (tmp_path / "texts.tfrecord").write_bytes(framed(b"a") + framed(b"b") + framed())
    features = {"text": tfrecord.FixedLenFeature((), tfrecord.string, "")}
    record = fn.readers.tfrecord(
        path=str(tmp_path / "texts.tfrecord"), features=features, name="bad"
    )
    with pytest.raises(dl.RunError, match=r"^bad: sample 2: DALI crashed"):
        dl.Graph(text=record["text"]).run()


@pytest.mark.parametrize("name", ["DALI_LAB_TIME_LIMIT", "DALI_LAB_MEMORY_LIMIT"])
@pytest.mark.parametrize("text", ["soon", "0", "nan"])
def test_a_limit_that_is_no_number_above_zero(monkeypatch, name, text):
    monkeypatch.setenv(name, text)
    with pytest.raises(dl.RunError, match=f"{name} must be a number"):
        dl.Graph(value=fn.random.uniform()).run()
