"""The source of the GPU's gathering kernel, run on the host, against DALI's operators.

Everything but CuPy's launch is the GPU's own path: the plan's table, the pool and the kernel.
"""

import colorsys
import ctypes
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from nvidia.dali.tensors import TensorCPU, TensorListCPU
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.ops import gathering
from dali_lab.runtime.ops.gather_kernel import GATHER_SOURCE, THREADS_A_BLOCK
from tests.helpers import gpu_form, noise


class HostKernel:
    """Takes the place of `GatherKernel`."""

    def __init__(self, program):
        self.program, self.styles = program, []

    def run(self, inputs, numbers, shapes, dtype, layout):
        sizes = [math.prod(shape) for shape in shapes]
        head = [len(shapes), *numbers, THREADS_A_BLOCK, sum(sizes) * np.dtype(dtype).itemsize]
        places = [row for row in inputs[1].reshape(-1, 3).tolist() if row[0]]
        buffers = [each.tobytes() for each in inputs]
        buffers += [ctypes.string_at(at, height * width * 3) for at, height, width in places]
        given = np.int64(head).tobytes() + b"".join(np.int64(len(x)).tobytes() + x for x in buffers)
        options = {"ASAN_OPTIONS": "detect_leaks=0:max_malloc_fill_size=1000000000"}
        done = subprocess.run(
            [self.program], input=given, capture_output=True, env=os.environ | options, check=False
        )
        assert done.returncode == 0, done.stderr.decode()
        self.styles.append(inputs[3][-2:].tolist())
        parts = np.split(np.frombuffer(done.stdout, dtype).copy(), np.cumsum(sizes)[:-1])
        arrays = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
        return TensorListCPU([TensorCPU(each, layout) for each in arrays])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "gather.cu").write_text(GATHER_SOURCE)
    flags = ["-O1", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    source = Path(__file__).with_name("host.cc")
    subprocess.run(["g++", *flags, "-I", folder, source, "-o", folder / "gather"], check=True)
    return folder / "gather"


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Of many sizes, down to one pixel. They are smooth, since the CPU rounds positions."""
    folder, found = tmp_path_factory.mktemp("images"), []
    sizes = [(60, 80), (72, 31), (64, 64), (1, 1), (90, 70), (2, 50), (66, 83), (80, 1), (33, 47)]
    for number, (height, width) in enumerate(sizes):
        image = Image.fromarray(noise(5, 6, number)).resize((width, height), Image.BICUBIC)
        image.save(folder / f"{number}.png")
        found.append({"image": folder / f"{number}.png"})
    return found


def images_of(graph, epochs=2, **options):
    loader = graph.loader(4, framework="numpy", device="cpu", **options)
    return [image for _ in range(epochs) for batch in loader for image in batch["image"]]


def with_kernel(monkeypatch, program):
    kernel = HostKernel(program)
    monkeypatch.setattr(gathering, "gather_kernel_for", lambda _device: kernel)
    return kernel


ZOOM = {"scale": (0.5, 1.5), "translate_x": (-0.2, 0.2), "size": (70, 90), "antialias": False}
HSV = T.HueSaturationValue(hue=(-180, 180), saturation=(0, 2), value=(0.5, 1.5))
SIDES = dl.Choice([24, 37, 64])
# Each has its steps, the levels by which the two may differ, and which colour steps are fused.
CASES = {
    "the canvas": ([T.Mosaic(100, fill_value=(1, 2, 3))], 0, [0, 0]),
    "crops and flips": (
        [
            T.RandomCrop(30, out_of_bounds_policy="trim_to_shape"),
            T.Mosaic(70),
            T.Flip(horizontal=True, p=0.5),
        ],
        0,
        [0, 0],
    ),
    "sizes that differ": ([T.Mosaic(SIDES, p=0.7), T.Pad(1, 2, 3, 4, fill_value=9)], 0, [0, 0]),
    "a zoom": ([T.Mosaic(128, fill_value=114), T.Affine(**ZOOM, fill_value=114)], 3, [0, 0]),
    "a turn": ([T.Mosaic(128), T.Affine(**ZOOM, rotate=(-90, 90), shear_x=9)], 3, [0, 0]),
    "normalising": (
        [T.Mosaic(64), T.CropMirrorNormalize(mean=(1, 2, 3), std=(0.5, 1, 2))],
        1e-4,
        [0, 1],
    ),
    "HSV": ([T.Mosaic(128), HSV, T.CropMirrorNormalize(std=1.0, mean=2.0)], 1.001, [1, 1]),
    "yolo": ([dl.recipes.yolo(104, close_mosaic_at=1)], 5 / 255, [1, 1]),
    "yolo with MixUp": ([dl.recipes.yolo(104, mixup=0.5)], 6 / 255, [0, 0]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_gives_what_dali_s_operators_give(name, records, program, monkeypatch):
    steps, levels, fused = CASES[name]
    records = [{**each, "boxes": [(0, 0, 1, 1)]} for each in records]
    graph = dl.Graph(T.Compose(steps)(dl.read(dl.from_records(records))))
    assert not any(
        operator.startswith(("decoders", "MultiPaste")) for operator, _ in gpu_form(graph)
    )
    expected = images_of(graph)
    kernel = with_kernel(monkeypatch, program)
    for found, right in zip(images_of(graph), expected, strict=True):
        assert (found.shape, found.dtype) == (right.shape, right.dtype)
        # On a slanted seam, a pixel's centre may lie within rounding of both tiles.
        assert (np.abs(found - right.astype(float)) > levels).sum() <= 3 * (name == "a turn")
    assert kernel.styles[0] == fused


def test_its_hsv_is_that_of_colorsys(program, monkeypatch):
    image = noise(20, 20)
    image[0, :3] = [[0, 0, 0], [255, 255, 255], [90, 90, 90]]
    steps = [T.Mosaic(20, center=1), T.HueSaturationValue(hue=-100, saturation=1.3, value=1.2)]
    steps.append(T.CropMirrorNormalize(std=1.0, mean=0.0))
    with_kernel(monkeypatch, program)
    (found,) = images_of(
        dl.Graph(T.Compose(steps)(dl.read(dl.from_records([{"image": image}])))), 1
    )

    def shifted(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel.astype(float))
        hsv = (hue - 100 / 360) % 1, min(saturation * 1.3, 1), min(value * 1.2, 255)
        return colorsys.hsv_to_rgb(*hsv)

    expected = np.apply_along_axis(shifted, 2, image)
    np.testing.assert_allclose(found.transpose(1, 2, 0), expected, atol=0.501)


def test_the_kernel_s_result_is_the_same_with_any_pool(records, program, monkeypatch):
    sample = dl.read(dl.from_records(records))
    graph = dl.Graph(T.Compose([T.Mosaic(99, partners="recent"), T.Affine(**ZOOM)])(sample))
    with_kernel(monkeypatch, program)
    np.testing.assert_equal(images_of(graph, cache="ram"), images_of(graph))


def test_nvrtc_compiles_the_kernel():
    from cuda.pathfinder import load_nvidia_dynamic_lib

    load_nvidia_dynamic_lib("nvrtc")
    from cupy_backends.cuda.libs import nvrtc

    compiled = nvrtc.createProgram(GATHER_SOURCE, "gather.cu", [], [])
    nvrtc.compileProgram(compiled, ["--gpu-architecture=compute_75"])
    assert b".entry gather" in nvrtc.getPTX(compiled)
    assert not nvrtc.getProgramLog(compiled).strip("\0")
