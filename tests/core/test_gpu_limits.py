"""An export warns of what only a GPU would refuse."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat, gpu_form, read_all


def halves(sample):
    return T.Cast(dtype="FLOAT16")(sample).image


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda s: dl.fn.gaussian_blur(halves(s), sigma=1), "fn.gaussian_blur gets float16"),
        (lambda s: dl.fn.erase(halves(s), anchor=(0, 0), shape=(2, 2)), "fn.erase gets float16"),
        (lambda s: dl.fn.experimental.median_blur(s.image), "fn.median_blur gets int16"),
        (
            lambda s: dl.fn.experimental.warp_perspective(
                dl.fn.reshape(s.image[None], layout="FHWC", device="gpu"),
                matrix=np.eye(3, dtype="f4"),
                inverse_map=False,
            ),
            "at most 1,024 matrices",
        ),
    ],
)
def test_a_limit_of_the_gpu_is_named(make, message, tmp_path):
    sample = T.Flip(horizontal=True)(T.Cast(dtype="INT16")(read_all([{"image": flat(8, 8)}])))
    with pytest.warns(UserWarning, match=f"would fail on a GPU: .*{message}"):
        dl.Graph(result=make(sample)).export(tmp_path / "pipeline.py")
    assert (tmp_path / "pipeline.py").exists()


def test_the_type_of_the_data_counts(tmp_path):
    sample = read_all([{"image": np.zeros((8, 8, 3), "f4")}])
    graph = dl.Graph(result=dl.fn.equalize(sample.image))
    with pytest.warns(UserWarning, match="fn.equalize gets float32, and on a GPU takes only uint8"):
        graph.export(tmp_path / "pipeline.py")


def test_pasting_that_is_pinned_to_the_cpu_passes():
    image = T.Flip(horizontal=True)(read_all([{"image": flat(8, 8)}])).image
    placed = gpu_form(dl.Graph(result=dl.fn.multi_paste(image, image, device="cpu")))
    assert [device for name, device in placed if name == "MultiPaste"] == ["cpu"]
