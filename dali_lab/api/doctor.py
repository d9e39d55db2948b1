"""Checks an installation, and with a GPU compares each transform on both devices."""

import platform
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dali_lab import transforms
from dali_lab.api.graph import Graph
from dali_lab.api.packages import Finding, builds_of, conflicts, installed_versions
from dali_lab.runtime.authoring.wires import Sample, read
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.data.opening import demo_dataset, from_records
from dali_lab.runtime.devices import gpu_count
from dali_lab.runtime.errors import GraphError, LabError, counted

_REINSTALL = "Install dali-lab again, from a wheel or with `pip install .`."
_FIELDS = ["image", "boxes", "labels", "quads", "keypoints", "mask"]
_PIXEL_TOLERANCE = 0.01
"""The mean difference between devices, as a share of the values' range."""


def examine() -> Iterator[Finding]:
    python = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield Finding("dali-lab", "ok", f"{metadata.version('dali-lab')}, with {python}")
    yield _dali()
    yield _cupy()
    yield from conflicts()
    gpus = gpu_count()
    if gpus:
        yield Finding("Driver", "ok", counted(gpus, "GPU"))
    else:
        remedy = "For speed, install an NVIDIA driver for CUDA 12, and check that nvidia-smi works."
        yield Finding("Driver", "note", "no GPU was found, so everything runs on the CPU", remedy)
    yield from _front_end()
    if gpus:
        for name in comparable_transforms():
            yield compare_devices(name)


def _dali() -> Finding:
    version = import_module("nvidia.dali").__version__
    try:
        data = from_records([{"image": np.zeros((2, 2, 3), "u1")}])
        Graph(transforms.Flip(horizontal=True)(read(data))).run(device="cpu")
    except LabError as error:
        return Finding(
            "DALI",
            "fault",
            f"{version} does not run: {error}",
            "Install nvidia-dali-cuda120 again.",
        )
    return Finding("DALI", "ok", f"{version}, runs in the preview's worker")


def _cupy() -> Finding:
    if not (builds := builds_of("CuPy", installed_versions())):
        detail = "is missing; on a GPU, the editor, array operators and fast mosaics need it"
        return Finding("CuPy", "note", detail, "pip install cupy-cuda12x, or cupy-cuda13x")
    try:
        cupy = import_module("cupy")
        if find_spec("cuda") and find_spec("cuda.pathfinder"):  # which came with CuPy 14
            import_module("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
        if gpu_count():
            cupy.arange(2).sum().get()
    except Exception as error:  # CuPy has many kinds of its own
        nvrtc = "nvidia-cuda-nvrtc" + ("-cu12" if "12" in builds[0] else "")
        remedy = f"pip install {nvrtc}, or else install {builds[0]} again."
        return Finding("CuPy", "fault", str(error).strip().splitlines()[0], remedy)
    return Finding("CuPy", "ok", cupy.__version__)


def _front_end() -> Iterator[Finding]:
    versions = installed_versions()
    if any((Path(__file__).parents[1] / "ui/static").glob("*.js")):
        yield Finding("Editor", "ok", f"built, with anywidget {versions.get('anywidget')}")
    else:
        yield Finding("Editor", "fault", "its bundle is missing", _REINSTALL)
    if "jupyterlab" not in versions:
        detail = "JupyterLab is missing, which only opening a .dalilab file in a tab needs"
        yield Finding("Extension", "note", detail, "pip install jupyterlab")
        return
    folders = map(Path, import_module("jupyter_core.paths").jupyter_path("labextensions"))
    if any(any(folder.glob("*dali-lab*/**/package.json")) for folder in folders):
        yield Finding("Extension", "ok", f"installed, for JupyterLab {versions['jupyterlab']}")
    else:
        yield Finding("Extension", "fault", "JupyterLab cannot find it", _REINSTALL)


@cache
def _sample() -> Sample:
    """Decoded already, since the two devices' JPEG decoders differ."""
    batch = Graph(read(demo_dataset(), _FIELDS)).run(range(4), device="cpu")
    return read(
        from_records([{name: batch[name][i] for name in _FIELDS} for i in range(4)]),
        _FIELDS,
    )


def _graph_of(name: str) -> Graph:
    spec = specs()[f"T.{name}"]
    args = {param.name: param.suggested for param in spec.params if param.suggested is not None}
    return Graph(getattr(transforms, name)(**args)(_sample()))


def comparable_transforms() -> list[str]:
    """Those that run on both devices with the canvas's starting values, and draw alike on both."""
    names = []
    for op, spec in specs().items():
        if isinstance(spec, TransformOp) and not spec.gpu_only:
            try:
                stateful = lower(_graph_of(op[2:])._analyse()).stateful
            except GraphError:
                continue
            names += [] if stateful else [op[2:]]
    return names


def compare_devices(name: str) -> Finding:
    graph = _graph_of(name)
    try:
        fault = difference(graph.run(device="cpu"), graph.run(device="gpu"))
    except LabError as error:
        fault = str(error)
    if fault:
        return Finding(f"T.{name}", "fault", fault, "Report it, with this output.")
    return Finding(f"T.{name}", "ok", "the GPU agrees with the CPU")


def difference(
    first: Mapping[str, list[np.ndarray]], second: Mapping[str, list[np.ndarray]]
) -> str:
    """How two batches differ by more than rounding, or empty text."""
    for field in first:
        for one, other in zip(first[field], second[field], strict=True):
            if one.shape != other.shape:
                return f"{field} is {one.shape} and {other.shape}"
            gap = np.abs(one.astype(float) - other)
            if field in {"image", "mask"} and gap.mean() > _PIXEL_TOLERANCE * np.ptp(one):
                return f"{field} differs by {gap.mean():.3g} on average"
            if field not in {"image", "mask"} and gap.max(initial=0) > 1e-3:
                return f"{field} differs by {gap.max():.3g}"
    return ""
