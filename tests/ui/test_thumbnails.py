"""Thumbnails are made where the pixels are. The first test runs where DALI is not installed."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

shrunk = runpy.run_path(Path(__file__).parents[2] / "dali_lab/preview/run/thumbnails.py")["shrunk"]


@pytest.mark.parametrize("library", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def test_squares_are_averaged_as_pillow_does(library):
    xp = pytest.importorskip(library)
    image = np.random.default_rng(0).integers(0, 256, (62, 100, 3), np.uint8)
    expected = np.array(Image.fromarray(image[:60, :99]).reduce(3), float)
    np.testing.assert_allclose(shrunk(xp, xp.asarray(image), "HWC", 30).tolist(), expected, atol=1)
    planes = xp.asarray(image.transpose(2, 0, 1), np.float32)
    np.testing.assert_allclose(
        shrunk(xp, planes, "CHW", 30).tolist(), expected.transpose(2, 0, 1), atol=1
    )


def test_a_card_of_a_large_image_keeps_its_true_size():
    import dali_lab as dl
    from dali_lab import transforms as T
    from dali_lab.preview.process.job_builder import Selection
    from dali_lab.preview.process.worker import shared_pool
    from dali_lab.preview.report.accounts import span_of
    from dali_lab.ui.inspector.cards import make_cards

    record = {"image": np.zeros((900, 1500, 3), np.uint8), "boxes": [(300, 90, 600, 450)]}
    steps = T.Compose([T.ToTensor(), T.FormatBoxes(relative=True)])
    analysis = dl.Graph(steps(dl.read(dl.from_records([record]))))._analyse()
    spans = {"format_boxes": span_of(analysis, "format_boxes")}
    (cards,) = make_cards(analysis, spans, Selection(), 0, shared_pool())
    scene = cards["format_boxes"]["scene"]
    assert cards["format_boxes"]["shape"].split("\N{MULTIPLICATION SIGN}") == ["3", "900", "1500"]
    assert (scene["height"], scene["width"]) == (900, 1500)
    assert scene["objects"][0]["box"] == [300, 90, 600, 450]
