"""`verify=True`. On the CPU, a second run on the CPU stands in for the GPU's."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.feeding.decoding import Decoding
from dali_lab.runtime.loader import verifying
from dali_lab.runtime.loader.comparing import as_planes, difference_between
from tests.helpers import exported, imported, noise


def photo(seed=0):
    coarse = Image.fromarray(noise(12, 16, seed)).resize((160, 120), Image.BICUBIC)
    return np.clip(np.array(coarse) + noise(120, 160, seed) // 16.0, 0, 255).astype(np.uint8)


def sheared(image):
    """As if its rows were read with another pitch."""
    return np.resize(image, (120, 161, 3))[:, :160]


HARMLESS = {
    "another decoder": lambda x: np.clip(x - 4.0 + noise(120, 160, 1) % 9, 0, 255),
    "ties that fall the other way": lambda x: np.pad(x, [(1, 0), (1, 0), (0, 0)], "edge")[:-1, :-1],
    "a few pixels on a seam": lambda x: np.where(np.eye(120, 160, 110, bool)[..., None], 0, x),
}
WRONG = {
    "a wrong pitch": sheared,
    "a blank canvas": lambda x: np.full_like(x, 114),
    "a missing tile": lambda x: np.pad(x[:, :150], [(0, 0), (0, 10), (0, 0)]),
    "swapped channels": lambda x: x[..., ::-1],
    "a shift of three pixels": lambda x: np.roll(x, 3, 1),
    "a brighter image": lambda x: x + 7.0,
    "another size": lambda x: x[1:],
    "not a number": lambda x: x * np.nan,
}


@pytest.mark.parametrize("scale", [1, 1 / 255])
@pytest.mark.parametrize("name", [*HARMLESS, *WRONG])
def test_only_what_rounding_cannot_explain_is_a_difference(name, scale):
    pair = photo(), (HARMLESS | WRONG)[name](photo())
    found = difference_between(*(as_planes(each * scale, "HWC") for each in pair), is_picture=True)
    assert bool(found) == (name in WRONG)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(6):
        Image.fromarray(photo(number)).save(folder / f"{number}.jpg")
    box = {"boxes": [(10, 10, 90, 70)], "labels": [0]}
    return [{"image": folder / f"{number}.jpg", **box} for number in range(6)]


class Elsewhere(str):
    """The CPU, under a name by which the test tells its run from the reference."""

    __slots__ = ()


def verify(steps, records, broken, tmp_path, monkeypatch):
    """`broken` is the node whose first result is black on the other device."""
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path))
    graph = dl.Graph(T.Compose(steps)(dl.read(dl.from_records(records))))
    options = {"device": "cpu", "framework": "numpy"}
    loader = graph.loader(2, **options)
    compare, compared = verifying.ComparingSource.compare, []

    def offered(source, node, *values):
        if isinstance(source.decoding.device, Elsewhere):
            compared.append(node)
            values = [values[0] * 0] if node == broken else values
        compare(source, node, *values)

    monkeypatch.setattr(verifying.ComparingSource, "compare", offered)
    verifying.verify_device(loader._spec, loader._records, Decoding(Elsewhere("cpu")))
    return compared


LATE = [
    T.Resize(64),
    T.Brightness(brightness=1.1),
    T.When(dl.epoch >= 300, T.OneOf([T.Hue(hue=20), T.Equalize(name="rare")], [20, 1])),
    T.When(dl.epoch < 1, T.Contrast(contrast=2, name="early", p=0.03)),
]


@pytest.mark.parametrize("broken", ["resize", "rare", "early"])
def test_the_first_wrong_node_is_named_in_any_branch_and_epoch(
    broken, records, tmp_path, monkeypatch
):
    with pytest.raises(RuntimeError, match=rf"^{broken}: on this GPU.*verify=False"):
        verify(LATE, records, broken, tmp_path, monkeypatch)
    assert not list(tmp_path.glob("*.txt"))


def test_a_pass_is_remembered_for_that_graph_alone(records, tmp_path, monkeypatch):
    recipe = dl.recipes.yolo(64, close_mosaic_at=90, mixup=0.1)
    assert "to_tensor" in verify([recipe], records, None, tmp_path, monkeypatch)
    assert not verify([recipe], records, None, tmp_path, monkeypatch)
    assert verify([dl.recipes.yolo(32)], records, None, tmp_path, monkeypatch)


def test_what_dali_draws_for_itself_is_not_compared(records, tmp_path, monkeypatch):
    steps = [T.Resize(64), T.GaussianNoise(stddev=30, name="noise"), T.Hue(hue=9, name="later")]
    assert verify(steps, records, "later", tmp_path, monkeypatch) == ["resize", "noise", "later"]


def test_an_export_is_verified_again_when_its_graph_changes(records, tmp_path, monkeypatch):
    graph = dl.Graph(T.Compose(LATE)(dl.read(dl.from_records(records))))
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path))
    path = Path(exported(graph, tmp_path).__file__)
    for count, edit in ((1, "return dl"), (1, "return  dl"), (2, "return dl.Graph(read) or dl")):
        path.with_stem("edited").write_text(
            path.read_text().replace("return dl.Graph", f"{edit}.Graph")
        )
        module = imported(path.with_stem("edited"))
        loader = module.loader(2, data=records, device="cpu", framework="numpy")
        verifying.verify_device(loader._spec, loader._records, Decoding())
        assert len(list(tmp_path.glob("*.txt"))) == count


@pytest.mark.gpu
def test_an_operator_that_is_wrong_on_the_gpu_is_refused(records, tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path))

    @dl.array_operator
    def invert(image, xp):
        return 255 - image if xp is np else image

    sample = T.Resize(64)(dl.read(dl.from_records(records)))
    graph = dl.Graph(T.Hue(hue=9)(sample.replace(image=invert(sample.image))))
    with pytest.raises(RuntimeError, match=r"^invert: on this GPU"):
        next(iter(graph.loader(2, framework="numpy", device="gpu")))
    assert next(iter(graph.loader(2, framework="numpy", device="gpu", verify=False)))
