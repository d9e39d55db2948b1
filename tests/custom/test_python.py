"""Operators written in Python: of DALI's operators, and on arrays."""

import functools
import threading
from typing import Literal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvidia.dali import fn, types

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.catalog.registry import spec_of
from tests.helpers import assert_same_batch, flat, gpu_form, read_all, run_standalone

RECORDS = [
    {
        "image": flat(20, 30, 30 * n),
        "boxes": [(1, 2, 3 + k, 9) for k in range(n % 4)],
        "labels": list(range(n % 4)),
    }
    for n in range(8)
]
LIMIT = 100
TABLE = {"gains": np.float32([0.5, 1.0]), "type": types.UINT8, "note": "two\n  lines"}


@functools.cache
def limit():
    return (
        LIMIT
        + len("""a
    b""")
        - 7
    )


@dl.operator
def darken_bright(sample: dl.Sample, gain: float = 0.5, by: Literal["mean", "max"] = "mean"):
    """Darkens the bright ones."""
    level = getattr(fn.reductions, by)(sample.image).cpu()
    if level > limit():
        sample = sample.replace(image=dl.fn.brightness(sample.image, brightness=gain))
    return sample


@dl.operator
def widths(boxes, image, clip=(0.0, 4.0)):
    scaled = (boxes[:, 2] - boxes[:, 0]) * TABLE["gains"][1].item()
    return dl.math.clamp(scaled, clip[0], clip[1]), fn.cast(image[0, 0, 0], dtype=TABLE["type"])


@dl.array_operator(layouts=["HWC"])
def speckle(
    image, boxes, *, xp, rng, min_width: float = 0, tag="x"
) -> tuple[np.ndarray, np.ndarray]:
    noise = rng.integers(0, len(tag) + 1, image.shape).astype(xp.uint8)
    return image + noise, boxes[boxes[:, 2] - boxes[:, 0] >= min_width]


@dl.array_operator(batch=True)
def rank_in_batch(level, offset=0):
    return list(np.argsort(np.argsort([-int(each) for each in level])) + offset)


@pytest.fixture
def sample():
    return read_all(RECORDS)


@pytest.fixture
def graph(sample):
    result = T.Compose(
        [T.Pad(left=1), darken_bright(gain=(0.2, 0.4), p=0.9), T.Flip(vertical=True)]
    )(sample)
    narrow, level = widths(result.boxes, result.image)
    image, wide = speckle(result.image, result.boxes, min_width=sample.index // 2)
    return dl.Graph(
        result.replace(image=image), narrow=narrow, wide=wide, rank=rank_in_batch(level)
    )


def test_hints_and_defaults_make_the_ports():
    described = {
        p.name: (p.kind, p.per_sample, p.default) for p in spec_of("custom.darken_bright").params
    }
    assert described == {
        "sample": ("sample", False, None),
        "gain": ("float", True, 0.5),
        "by": ("str", False, "mean"),
    }
    assert [p.name for p in spec_of("custom.speckle").params if p.is_input] == ["image", "boxes"]
    assert spec_of("custom.speckle").runs_python
    assert not spec_of("custom.widths").runs_python


def test_if_works_sample_by_sample(sample):
    graph = dl.Graph(darken_bright(sample, gain=lambda s: 1 / s.index))
    assert [image[0, 0, 0] for image in graph.run()["image"]] == [0, 30, 60, 90, 30, 30, 30, 30]
    assert graph.inspect("darken_bright", [4]).args == {"gain": [0.25]}
    assert ("Brightness", "gpu") in gpu_form(graph)


def test_fields_that_it_leaves_alone_stay_lazy(sample):
    turns = [T.Rotate(angle) for angle in (30, -30)]
    plain = dl.Graph(T.Compose(turns)(sample)).run()
    ours = dl.Graph(T.Compose([turns[0], darken_bright, turns[1]])(sample)).run()
    assert_allclose(ours["boxes"][3], plain["boxes"][3], atol=1e-3)


def test_an_operator_that_needs_the_cpu_gets_its_inputs_there(sample):
    @dl.operator
    def turn_by_level(image):
        return fn.rotate(image, angle=fn.reductions.mean(image) * 3)

    graph = dl.Graph(image=turn_by_level(sample.image))
    assert ("Rotate", "cpu") in gpu_form(graph)
    assert graph.run()["image"][1].shape == (30, 20, 3)


def test_arrays(sample):
    image, wide = speckle(sample.image, sample.boxes, min_width=sample.index % 4)
    graph = dl.Graph(image=image, wide=wide, rank=rank_in_batch(sample.index, offset=1))
    batch = graph.run()
    assert [len(boxes) for boxes in batch["wide"]] == [0, 1, 2, 2] * 2
    assert batch["rank"] == list(range(8, 0, -1))
    noise = [image - record["image"] for image, record in zip(batch["image"], RECORDS, strict=True)]
    assert len({each.tobytes() for each in noise}) == 8
    assert_array_equal(graph.run([5])["image"][0], batch["image"][5])
    assert {device for name, device in gpu_form(graph) if "Python" in name} == {"gpu", "cpu"}


def test_the_export_carries_the_source(graph, tmp_path):
    assert_same_batch(run_standalone(graph, tmp_path, data=RECORDS), graph.run(device="cpu"))
    assert '"""Darkens the bright ones."""' in (tmp_path / "standalone.py").read_text()
    variables = {"data": dl.from_records(RECORDS), **globals()}
    exec(graph.to_code(), variables)
    assert variables["graph"] == graph


def test_redefining_an_operator_changes_graphs_that_use_it(sample):
    @dl.operator
    def shifted(value):
        return value + 1

    graph = dl.Graph(value=shifted(sample.index))
    assert graph.run([0])["value"] == [1]

    @dl.operator
    def shifted(value):
        return value + 2

    assert graph.run([0])["value"] == [2]


def test_an_exception_shows_the_users_line_and_the_sample(sample):
    @dl.array_operator
    def scribble(image):
        if image.max() > 100:
            image[0] = 0
        return image

    message = (
        r"scribble: sample 4 \(record 4\).*ValueError in scribble, at `image\[0\] = 0`.*read-only"
    )
    with pytest.raises(dl.RunError, match=message):
        dl.Graph(image=scribble(sample.image)).run()

    @dl.operator
    def misspelt(image):
        return fn.rotate(image, angel=3)

    with pytest.raises(
        dl.GraphError, match=r"misspelt: .*angel.*at `return fn.rotate\(image, angel=3\)`"
    ):
        misspelt(sample.image)


def test_what_cannot_be_written_previews_but_does_not_export(sample, tmp_path):
    state = np.random.RandomState(0)

    @dl.array_operator
    def uses_state(index):
        return index + state.get_state()[2]

    graph = dl.Graph(value=uses_state(sample.index))
    assert graph.run([1])["value"] == [625]
    with pytest.raises(dl.GraphError, match=r"uses_state: .*`state`, a RandomState"):
        graph.export(tmp_path / "pipeline.py")
    assert not list(tmp_path.iterdir())


def test_definitions_that_cannot_work_are_explained(sample):
    lock = threading.Lock()

    def locked(image):
        with lock:
            return image

    def nested(sample):
        return T.Flip(vertical=True)(sample)

    def starred(*images):
        return images

    for mistake, message in (
        (lambda: dl.operator(locked)(sample.image), "`lock`, a lock"),
        (lambda: dl.operator(nested)(sample), "cannot use T.Flip"),
        (lambda: dl.operator(starred), r"`\*images` cannot be a port"),
        (lambda: dl.operator(lambda x: x), "made with `def`"),
    ):
        with pytest.raises(dl.GraphError, match=message):
            mistake()


def test_nothing_of_a_file_runs_until_it_is_trusted(sample, tmp_path):
    @dl.operator
    def doubled(value):
        return value * 2

    path, mark = tmp_path / "graph.dalilab", tmp_path / "ran"
    graph = dl.Graph(value=doubled(sample.index))
    graph.save(path)
    assert dl.load(path).run([3])["value"] == [6]  # the same code as the user's own

    touch = f'"    open({str(mark)!r}, \'w\').close()",\n"    return doubled"'
    path.write_text(path.read_text().replace("* 2", "* 5").replace('"    return doubled"', touch))
    stranger = dl.load(path)
    for use in (stranger.run, stranger.to_code, lambda: stranger.export(tmp_path / "out.py")):
        with pytest.raises(dl.GraphError, match=r"doubled: .*trust=True"):
            use()
    stranger.save(tmp_path / "copy.dalilab")
    assert not mark.exists()
    assert dl.load(tmp_path / "copy.dalilab", trust=True).run([3])["value"] == [15]
    assert mark.exists()


KERNEL = r"""
extern "C" __global__ void invert(const unsigned char *in, unsigned char *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = 255 - in[i];
}
"""


def with_kernel(code):
    import cupy

    kernel = cupy.RawKernel(code, "invert")

    def launch(image):
        result = cupy.empty_like(image)
        kernel((-(-image.size // 256),), (256,), (image, result, cupy.int32(image.size)))
        return result

    @dl.array_operator(gpu=launch, layouts="HWC")
    def invert(image):
        return 255 - image

    return invert


def test_a_raw_kernel_is_compiled_at_once_and_has_a_numpy_twin(sample, tmp_path):
    with pytest.raises(
        dl.GraphError, match=r'invert\.cu\(4\): error: identifier "total" is undefined'
    ):
        with_kernel(KERNEL.replace("< count", "< total"))
    with pytest.raises(dl.GraphError, match='no extern "C"'):
        with_kernel(KERNEL.replace('extern "C"', ""))
    graph = dl.Graph(image=with_kernel(KERNEL)(sample.image))
    assert run_standalone(graph, tmp_path, data=RECORDS)["image"][1][0, 0, 0] == 225
    assert KERNEL in (tmp_path / "standalone.py").read_text()


@pytest.mark.gpu
def test_the_kernel_equals_its_twin(sample):
    graph = dl.Graph(image=with_kernel(KERNEL)(sample.image))
    assert_same_batch(graph.run(device="gpu"), graph.run(device="cpu"))
