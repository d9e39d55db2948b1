"""What the pictures of a batch show: levels, colours, masks, labels, text and clips."""

import io

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.colours import colour_of
from dali_lab.ui.inspector.batch_view import inspect_node
from dali_lab.ui.inspector.versus import differences, same_records
from dali_lab.ui.inspector.zooming import pixel_view
from tests.helpers import flat

MEAN, STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
SHARES = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
GREYS = np.tile(np.arange(0, 250, 10, np.uint8)[:, None], (20, 1, 3))


def inspected(graph, node="output", **options):
    return inspect_node(graph._analyse(), node, Selection(), shared_pool(), **options)


def dimmed():
    return T.Brightness(brightness=0.2)(dl.read(dl.from_records([{"image": GREYS}])))


@pytest.mark.parametrize(
    "steps",
    [
        [T.CropMirrorNormalize(mean=MEAN, std=STD)],
        [T.CropMirrorNormalize(mean=MEAN, std=STD, scale=2, shift=1, dtype="FLOAT16")],
        [T.ToTensor(), T.Normalize(**SHARES)],
        [T.Normalize(**SHARES, white=1), T.OneOf([T.Flip(vertical=True), T.Compose([])])],
        [lambda s: s.replace(image=dl.fn.crop_mirror_normalize(s.image, mean=MEAN, std=STD))],
    ],
)
def test_a_normalised_picture_is_as_dark_and_as_grey_as_its_image(steps):
    scene = inspected(dl.Graph(T.Compose(steps)(dimmed())), compare=False).shown(0).after
    np.testing.assert_allclose(scene.picture, GREYS * 0.2, atol=1)
    assert not scene.stretched


def test_a_picture_of_unknown_levels_says_that_it_is_stretched():
    graph = dl.Graph(centred=dimmed().image - 8.0)
    scene = inspected(graph).shown(0).after
    assert (scene.picture.min(), scene.picture.max(), scene.stretched) == (0, 255, "-8 to 40")
    assert "stretched: -8 to 40" in graph.run().plot().axes[0].get_title()


def test_classes_have_colours_of_their_own_that_carry_black_text():
    colours = [colour_of(label) for label in range(-1, 1300)]
    assert len(set(colours[:100])) == 100
    rgb = np.array([to_rgb(colour) for colour in colours])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    contrast = (linear @ (0.2126, 0.7152, 0.0722) + 0.05) / 0.05  # as WCAG defines it
    assert contrast.min() >= 7


@pytest.mark.parametrize("first", ["road", "background"])
def test_a_class_of_id_0_and_ignored_pixels_are_drawn(first):
    mask = np.repeat(np.uint8([0, 1, 255]), 20)[None].repeat(40, axis=0)
    data = dl.from_records([{"image": flat(40, 60), "mask": mask}], classes=[first, "car"])
    seen = inspected(dl.Graph(dl.read(data, ["image", "mask"])), compare=False)
    view = seen.view(256)
    overlay = Image.open(io.BytesIO(view["samples"][0]["after"]["regions"])).convert("RGBA")
    zero, car, ignored = (
        set(map(tuple, x.reshape(-1, 4).tolist())) for x in np.hsplit(np.array(overlay), 3)
    )
    legend = {name: x and (*bytes.fromhex(x[1:]), 255) for name, x in view["legend"]}
    assert set(legend) == {first, "car", "ignored"} - {"background"}
    assert (zero, car) == ({legend.get("road", (0, 0, 0, 0))}, {legend["car"]})
    assert ignored == {(0, 0, 0, 255), (255, 255, 255, 255)}
    assert pixel_view(seen.shown(0).after, 50, 5)["classes"] == ["mask: ignored"]


def test_soft_labels_are_spelled_out():
    records = [{"image": flat(8, 8, 200 * number), "labels": 9 * number} for number in range(2)]
    data = dl.from_records(records, classes=[f"class{number}" for number in range(10)])
    graph = dl.Graph(T.MixUp(4)(dl.read(data)))
    share = graph.run()["labels"][0][9]
    assert share == pytest.approx(graph.run()["image"][0].mean() / 200, abs=0.01)
    view = inspected(graph, "mix_up").view(256)
    labels = next(x for x in view["columns"] if (x["role"], x["name"]) == ("output", "labels"))
    for text in (view["samples"][0]["caption"], labels["cells"][0], repr(graph.inspect("mix_up"))):
        assert f"class9 {share:.2f}" in text
        assert f"class0 {1 - share:.2f}" in text


def test_text_stays_text_in_captions_tags_tables_and_plots():
    plates, note = ["$\\frac{$", "<b>A&B"], "<i>from $5 to $\\x"
    record = {"image": flat(40, 60), "boxes": [(1, 1, 20, 20), (35, 1, 55, 20)], "labels": [0, 0]}
    data = dl.from_records([record | {"object_text": plates, "text": note}], classes=["plate"])
    sample = dl.read(data, ["image", "boxes", "labels", "object_text", "text"])
    graph = dl.Graph(T.Crop(crop=(40, 30), crop_pos_x=1)(sample))
    view = inspected(graph, "crop").view(256)
    (shown,) = view["samples"]
    assert shown["caption"] == note
    assert [x["name"] for x in shown["before"]["objects"]] == [f"plate {x}" for x in plates]
    cells = {(x["role"], x["name"]): x["cells"] for x in view["columns"]}
    assert (cells["output", "text"], cells["output", "object_text"]) == ([note], ['"<b>A&B"'])
    html = graph.inspect("crop")._repr_html_()
    assert "&lt;i&gt;from $5" in html
    assert "<b>" not in html
    batch = dl.Graph(sample).run()
    assert (batch["text"], list(batch["object_text"][0])) == ([note], plates)
    assert batch._repr_jpeg_()  # which would fail on these formulas, if it took them for such
    (axes,) = batch.plot().axes
    assert axes.get_title() == f"0  {note}"
    assert [each.get_text() for each in axes.texts] == [f"plate {x}" for x in plates]


def test_a_and_b_are_paired_by_file_and_their_differences_named():
    data = dl.demo_dataset()
    a = dl.Graph(T.Compose([T.Rotate(angle=5), T.Grayscale()])(dl.read(data[2:6])))._analyse()
    b = dl.Graph(
        T.Compose([T.Flip(vertical=True), T.Rotate(angle=(1, 9))])(dl.read(data))
    )._analyse()
    assert same_records(range(8), b, a) == {2: 0, 3: 1, 4: 2, 5: 3}
    found = dict(differences(a, b))
    assert found.pop("read").startswith("data slice (demo")
    assert found == {
        "flip": "only in B",
        "rotate": "angle 5 \N{RIGHTWARDS ARROW} Uniform(1, 9)",
        "grayscale": "only in A",
    }
