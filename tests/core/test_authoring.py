"""Building graphs in code: names, arguments, and mistakes caught when a node is made."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvidia.dali import backend, types
from nvidia.dali import fn as dali_fn

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import edits
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.graph.values import Ref
from tests.helpers import noise

RECORDS = [{"image": noise(20 + n, 30, n), "boxes": [(1, 2, 9, 12)]} for n in range(8)]


@pytest.fixture
def sample():
    return dl.read(dl.from_records(RECORDS))


def names(graph):
    return list(graph._model.nodes)[:-1]


def test_every_current_operator_is_offered():
    def walk(module, prefix):
        for name, member in vars(module).items():
            if inspect.ismodule(member) and member.__name__.startswith(dali_fn.__name__):
                yield from walk(member, f"{prefix}{name}.") if name[0] != "_" else ()
            elif name[0] != "_" and "hidden" not in getattr(member, "__module__", "hidden"):
                schema = backend.TryGetSchema(getattr(member, "_schema_name", ""))
                yield from [prefix + name] if schema and not schema.IsDeprecated() else ()

    offered = {op.removeprefix("fn.") for op in specs() if op.startswith("fn.")}
    assert offered == set(walk(dali_fn, ""))
    assert {"external_source", "readers.tfrecord", "python_function", "random.beta"} <= offered


def test_tab_and_shift_tab_have_something_to_show():
    assert {"rotate", "readers", "decoders"} <= set(dir(dl.fn))
    assert {"sqrt", "clamp"} <= set(dir(dl.math))
    rotate = inspect.signature(dl.fn.rotate).parameters
    assert rotate["angle"].default is inspect.Parameter.empty
    assert rotate["keep_size"].default is False
    assert "angle : float, per sample" in dl.fn.rotate.__doc__
    assert "Rotates the images" in dl.fn.rotate.__doc__
    assert list(inspect.signature(T.Normalize).parameters)[:2] == ["mean", "std"]
    assert "hue : float, per sample" in T.ColorTwist.__doc__


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: dl.fn.rotat, "no operator 'fn.rotat'. Did you mean 'fn.rotate'"),
        (lambda s: dl.fn.Rotate, "Did you mean 'fn.rotate'"),
        (lambda s: dl.fn.ColorTwist, "Did you mean 'fn.color_twist'"),
        (lambda s: dl.fn.uniform, "Did you mean 'fn.random.uniform'"),
        (lambda s: T.rotate, "no transform T.rotate. Did you mean 'Rotate'"),
        (lambda s: dl.fn.rotate(s.image, Angle=3), "rotate: .*'Angle'. Did you mean 'angle'"),
        (lambda s: dl.fn.jitter(s.image, ndegree=3), "Did you mean 'nDegree'"),
        (lambda s: T.Rotate(angel=3, name="tilt"), "tilt: .*Did you mean 'angle'"),
        (lambda s: dl.fn.rotate(s.image, angle="3"), "rotate: angle needs a number, not '3'"),
        (lambda s: dl.fn.rotate(s.image, angle=float("nan")), "angle must be finite"),
        (lambda s: dl.fn.rotate(s.image), "rotate: argument angle is missing"),
        (lambda s: dl.fn.rotate(angle=3), "rotate: input input is missing"),
        (lambda s: dl.fn.rotate(s.image, 3), "takes at most 1 inputs"),
        (lambda s: dl.fn.rotate(s, angle=3), "rotate: input needs a tensor.*sample.image"),
        (lambda s: T.Rotate(3)(s.image), "T.Rotate needs a sample"),
        (lambda s: T.Rotate(), "argument angle is missing"),
        (lambda s: T.Rotate((5, -5)), r"angle=\(5, -5\) is a range with its low end last"),
        (lambda s: T.Rotate(lambda s: s.boxes)(s), "angle needs one number a sample"),
        (
            lambda s: dl.fn.rotate(s.image, angle=3, keep_size=s.index > 0),
            "rotate: keep_size is fixed.*Per-sample arguments of fn.rotate: angle, axis, size",
        ),
        (lambda s: T.Clahe(tiles_x=2, tiles_y=2, clip_limit=(1, 4)), "clip_limit is fixed"),
        (lambda s: T.Flip(p=1.5), "p must be at least 0 and at most 1, not 1.5"),
        (lambda s: T.JpegCompressionDistortion(quality=(0, 50)), "quality must be at least 1"),
        (lambda s: T.JpegCompressionDistortion(quality=(5.5, 50)), "needs a whole number"),
        (lambda s: T.BoxSafeCrop(scale=dl.Choice([0.5, 0])), "scale must be above 0"),
        (lambda s: T.RandomCrop((1, 2, 3)), "size needs 1 or 2 values, not 3"),
        (lambda s: T.Resize(8, mode="not-larger"), "Did you mean 'not_larger'"),
        (lambda s: T.Resize(8, resize_x=3)(s), "give size or resize_x, not both"),
        (lambda s: dl.fn.bbox_rotate(s.boxes, device="gpu"), "device cannot be 'gpu'"),
        (lambda s: s.box, "no field 'box'. Did you mean 'boxes'"),
        (lambda s: dl.read(dl.from_records(RECORDS), ["masks"]), "has no field 'masks'"),
        (lambda s: s.masks, r"dl.read\(data, fields=\[...\]\) asks for others"),
        (lambda s: dl.read("pets"), r"Write dl.read\(dl.open_dataset\('pets'\)\)"),
        (lambda s: dl.Graph(T.Compose([])), "needs a sample, not a Compose. Write"),
        (lambda s: dl.Graph(s.image), r"dl.Graph\(image=wire\)"),
        (lambda s: s.replace(boxes=s.index), "boxes needs rank 2"),
        (lambda s: s.image[0, 0, 0, 0], "too many indices"),
        (lambda s: s.image[...], "is no index"),
        (lambda s: bool(s.index > 3), "Use T.When"),
        (lambda s: dl.Graph(s, boxes=s.index), "already has a field 'boxes'"),
        (lambda s: T.Compose([T.Flip]), "Flip is a class"),
        (lambda s: T.Compose([lambda s: s.image])(s), "has to give a sample"),
        (lambda s: T.Flip(vertical=True)(T.ToTensor()(s)), 'image is CHW.*output_layout="HWC"'),
        (lambda s: T.Hsv()(T.ToTensor()(s)), 'output_layout="HWC"'),
        (lambda s: T.ToTensor(p=0.5)(s), "must be the same for every sample"),
        (
            lambda s: T.Flip(vertical=True)(T.FormatBoxes("xywh")(s)),
            "FormatBoxes has given the objects",
        ),
        (lambda s: T.Water()(s), "water: fn.water may move pixels.*cannot move boxes"),
        (lambda s: T.Reshape(shape=[-1])(s), "may move pixels"),
        (
            lambda s: T.Flip(vertical=True)(s.replace(flow=s.boxes)),
            "how the field 'flow' should move",
        ),
        (lambda s: T.Rotate(3, box_fit="polygon")(s), "needs the field 'polygons'"),
        (lambda s: dl.Graph(s, other=dl.read(dl.from_records(RECORDS[:2])).image), "one data set"),
    ],
)
def test_mistakes_are_caught_at_once(sample, mistake, message):
    with pytest.raises(dl.GraphError, match=message):
        mistake(sample)


def test_a_cycle_is_refused(sample):
    model = dl.Graph(T.Flip(vertical=True)(T.Transpose()(sample)))._model
    with pytest.raises(dl.GraphError, match=r"sample closes a cycle: .*flip.*transpose"):
        edits.set_arg(model, "transpose", "sample", Ref("flip", "sample"))


def test_names(sample):
    augment = T.Compose([T.Rotate(3, name="tilt"), T.Flip(vertical=True), T.Flip(vertical=True)])
    assert names(dl.Graph(augment(augment(sample)))) == [
        *("read", "tilt", "flip", "flip#2", "tilt#2", "flip#3", "flip#4")
    ]
    left = augment(sample, scope="left")
    assert names(dl.Graph(left))[1:] == ["left/tilt", "left/flip", "left/flip#2"]
    assert names(dl.Graph(T.Hsv(name="flip")(T.Flip(vertical=True)(sample)))) == [
        "read",
        "flip#2",
        "flip",
    ]


def test_deleting_a_node_renumbers_no_other(sample):
    model = dl.Graph(T.Repeat(T.Flip(vertical=True), 3)(sample))._model
    assert list(edits.remove(model, "flip#2").nodes) == ["read", "flip", "flip#3", "output"]


def test_wires_do_what_numpy_does(sample):
    x, row = sample.boxes, sample.index % 3
    batch = dl.Graph(
        sums=np.float32([1, 2, 3, 4]) + x * 2 - 1 / x,
        powers=(-2) ** dl.fn.cast(x[0, 1], dtype=np.int32) + abs(-x) ** 2,
        flags=(x > 2) & ~(x == 12) | (x <= 1),
        roots=dl.math.clamp(dl.math.sqrt(x), 1.2, 3),
        shape=sample.image.shape()[:2],
        part=sample.image[row : row + 2, ::-3, None, -1],
        wrapped=np.uint8(255) - sample.image,
    ).run()
    for index, record in enumerate(RECORDS):
        x, image, row = np.float32(record["boxes"]), record["image"], index % 3
        assert_allclose(batch["sums"][index], np.float32([1, 2, 3, 4]) + x * 2 - 1 / x)
        assert_allclose(batch["powers"][index], 4 + x**2)
        assert_array_equal(batch["flags"][index], (x > 2) & ~(x == 12) | (x <= 1), strict=True)
        assert_allclose(batch["roots"][index], np.sqrt(x).clip(1.2, 3))
        assert_array_equal(batch["shape"][index], image.shape[:2])
        assert_array_equal(batch["part"][index], image[row : row + 2, ::-3, None, -1])
        assert_array_equal(batch["wrapped"][index], 255 - image, strict=True)


def test_arguments_are_cast_as_dali_needs(sample):
    image, index = sample.image, sample.index
    batch = dl.Graph(
        turned=dl.fn.rotate(image, angle=index * 90),
        same=dl.fn.resize(image, size=image.shape()[:2]),
        flipped=dl.fn.flip(image, horizontal=index > 3),
        mixed=dl.fn.resize(image, size=(index + 1, 5), interp_type=types.INTERP_NN),
        cropped=T.Crop(crop_h=lambda s: s.image.shape()[0] // 2)(sample).image,
    ).run()
    for index, record in enumerate(RECORDS):
        image = record["image"]
        assert_array_equal(batch["turned"][index], np.rot90(image, index))
        assert_array_equal(batch["same"][index], image)
        assert_array_equal(batch["flipped"][index], image[:, ::-1] if index > 3 else image)
        assert batch["mixed"][index].shape == (index + 1, 5, 3)
        assert batch["cropped"][index].shape == (len(image) // 2, 30, 3)


def test_inspect_shows_inputs_arguments_and_outputs(sample):
    graph = dl.Graph(turned=dl.fn.rotate(sample.image, angle=sample.index * 90, fill_value=0))
    seen = graph.inspect("rotate", [3, 1])
    assert seen.args == {"angle": [270, 90], "fill_value": [0, 0]}
    assert_array_equal(seen.inputs["input"][0], RECORDS[3]["image"])
    assert_array_equal(seen.outputs["output"][1], np.rot90(RECORDS[1]["image"]))
    assert "<td>30x23x3 uint8</td>" in seen._repr_html_()
    with pytest.raises(dl.GraphError, match=r"no node 'Rotate'. Did you mean 'rotate'"):
        graph.inspect("Rotate")


def test_a_batch_plots_its_boxes(sample):
    batch = dl.Graph(
        T.Compose([T.Resize((40, 60)), T.FormatBoxes("cxcywh", relative=True), T.ToTensor()])(
            sample
        )
    ).run([0])
    (axes,) = batch.plot().axes
    assert_allclose(axes.patches[0].get_bbox().extents, [2, 4, 18, 24], atol=1e-4)
    assert axes.images[0].get_array().shape == (40, 60, 3)
