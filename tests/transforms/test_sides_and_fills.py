"""A mirror needs to know the keypoints' sides, and padding is labelled as no object."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.fuzz.graphs import assert_code_rebuilds
from tests.helpers import flat, read_all, run, run_one

POSE = {
    "image": flat(100, 100),
    "boxes": [[10, 10, 90, 90]],
    "keypoints": [[(20, 30, 2), (70, 30, 2), (40, 60, 2)]],
}
MIRROR = (-1, 0, 100, 0, 1, 0)


@pytest.mark.parametrize(
    "step",
    [
        T.Flip(p=0.5),
        T.Flip(vertical=True),
        T.Transpose(),
        T.CropMirrorNormalize(mirror=(0, 1)),
        T.WarpAffine(MIRROR),
        T.WarpAffine((dl.Uniform(-1, 1), 0, 0, 0, 1, 0)),
        T.WarpAffine(dl.Choice([(1, 0, 0, 0, 1, 0), MIRROR])),
    ],
)
def test_a_mirror_of_unpaired_keypoints_is_refused(step):
    with pytest.raises(dl.GraphError, match=r"flip_pairs=\[\]"):
        step(read_all([POSE]))
    step(read_all([POSE], flip_pairs=[]))


def test_what_does_not_mirror_needs_no_pairs():
    steps = [
        T.Flip(horizontal=True, vertical=True),
        T.Rotate90(2),
        T.WarpAffine((1, 0, 0, 0, 1, 0)),
    ]
    assert_allclose(run_one(steps, **POSE)["keypoints"], POSE["keypoints"], atol=1e-3)


def test_a_computed_matrix_is_checked_as_it_runs():
    def scaled(x):
        return T.WarpAffine(dl.fn.transforms.scale(scale=(x, 1), center=(50, 50)))

    assert_allclose(run_one(scaled(1), **POSE)["keypoints"], POSE["keypoints"], atol=1e-3)
    with pytest.raises(dl.RunError, match="flip_pairs"):
        run_one(scaled(-1), **POSE)


@pytest.mark.parametrize(("pairs", "xs"), [([(0, 1)], [30, 80, 60]), ([], [80, 30, 60])])
@pytest.mark.parametrize("wire", [dl.fn.copy, lambda points: points])
def test_keypoints_from_wires_take_pairs(pairs, xs, wire):
    data = dl.from_records([POSE])
    read = dl.read(data)
    fields = {"image": read.image, "keypoints": wire(read.keypoints)}
    with pytest.raises(dl.GraphError, match=r"flip_pairs= to dl\.Sample"):
        T.Flip()(dl.Sample(**fields))
    graph = dl.Graph(T.Flip()(dl.Sample(**fields, flip_pairs=pairs)))
    assert_allclose(graph.run([0])["keypoints"][0][0, :, 0], xs)
    assert_code_rebuilds(graph, data=data)


def test_repacked_keypoints_keep_their_pairs():
    steps = [lambda s: dl.Sample(image=s.image, keypoints=s.keypoints), T.Flip()]
    assert_allclose(run_one(steps, [(0, 1)], **POSE)["keypoints"][0, :, 0], [30, 80, 60])


def test_a_stored_graph_without_pairs_opens_and_says_what_it_needs(tmp_path):
    path = tmp_path / "pose.dalilab"
    dl.Graph(T.Rotate90(name="turn")(read_all([POSE]))).save(path)
    path.write_text(path.read_text().replace("T.Rotate90", "T.Transpose"))
    with pytest.raises(dl.GraphError, match=r"turn: .*flip_pairs"):
        dl.load(path).run()
    dl.load(path, objects={"read": dl.from_records([POSE], flip_pairs=[(0, 1)])}).run()


@pytest.mark.parametrize(("pairs", "flips"), [(None, False), ([], True)])
def test_a_recipe_leaves_its_flip_out_without_pairs(pairs, flips):
    points = run(dl.recipes.yolo(64, close_mosaic_at=0), [POSE] * 12, pairs)["keypoints"]
    assert any(each[0, 0, 0] > each[0, 1, 0] for each in points) == flips


def leaves(folder, **options):
    """The background is listed second, so it has the label 1."""
    for name, image in {
        "JPEGImages/a.jpg": flat(8, 64),
        "SegmentationClass/a.png": flat(8, 64, 0),
    }.items():
        (folder / name).parent.mkdir()
        Image.fromarray(image).save(folder / name)
    (folder / "labelmap.txt").write_text("leaf:40,120,30::\nbackground:0,0,0::\n")
    return dl.read(dl.open_dataset(folder, **options))


@pytest.mark.parametrize(
    ("step", "options", "labels"),
    [
        (T.Pad(4), {}, {1}),
        (T.Rotate(30), {"ignore_index": 9}, {1, 9}),
        (lambda s: T.Pad(4)(dl.Sample(image=s.image, mask=s.mask)), {}, {1}),
        (T.Pad(4, ignore_padding=True), {}, {1, 255}),
    ],
)
def test_padding_is_no_object(step, options, labels, tmp_path):
    assert set(np.unique(dl.Graph(step(leaves(tmp_path, **options))).run([0])["mask"][0])) == labels


@pytest.mark.parametrize("ignored", [None, -100])
def test_the_segmentation_recipe_pads_with_the_datas_ignore_index(ignored, tmp_path):
    graph = dl.Graph(dl.recipes.segmentation(32)(leaves(tmp_path, ignore_index=ignored)))
    masks = [graph.run([0], epoch=epoch)["mask"][0] for epoch in range(12)]
    assert set(np.unique(masks)) == {1, ignored or 255}
