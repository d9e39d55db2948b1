"""Starts and compiles a C++ plugin."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from nvidia.dali import fn, sysconfig

from dali_lab.runtime.errors import LabError

_CUDA_PACKAGES = ("cuda_runtime", "cuda_nvcc", "cuda_cccl")


def create(folder: Path, *, gpu: bool) -> list[Path]:
    """Writes an operator named after the folder, and its test."""
    name = folder.name
    if not re.fullmatch(r"[a-z]+(_[a-z]+)*", name):
        raise LabError(
            f"{name!r} cannot name an operator. Use lower-case words, as in rotate_boxes."
        )
    if hasattr(fn, name):
        raise LabError(f"DALI already has fn.{name}. Choose another name.")
    if folder.exists() and any(folder.iterdir()):
        raise LabError(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for template in sorted(files(__package__).joinpath("template").iterdir(), key=str):
        if template.name.endswith(".in") and (gpu or ".cu" not in template.name):
            text = template.read_text().replace("@name@", name)
            written.append(folder / template.name.removesuffix(".in").replace("NAME", name))
            written[-1].write_text(text.replace("@Name@", name.title().replace("_", "")))
    return written


def build(folder: Path, *, gpu: bool) -> Path:
    """Compiles the folder's .cc files, and with `gpu` its .cu files, into lib<folder>.so."""
    folder = folder.absolute()
    sources = sorted(folder.glob("*.cc")) + sorted(folder.glob("*.cu")) * gpu
    if not sources or (gpu and sources[-1].suffix != ".cu"):
        raise LabError(
            f"{folder} has no {'.cu' if sources else '.cc'} file. See `dali-lab plugin new`."
        )
    flags = ["-std=c++20", "-O2", *sysconfig.get_compile_flags()]
    library = folder / f"lib{folder.name}.so"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        objects = [Path(scratch, f"{source.name}.o") for source in sources]
        for source, target in zip(sources, objects, strict=True):
            if source.suffix == ".cu":
                _run(
                    "nvcc",
                    *flags,
                    "-Xcompiler=-fPIC",
                    "-arch=all-major",
                    "-c",
                    source,
                    "-o",
                    target,
                )
            else:
                _run(_cxx(), *flags, "-fPIC", *_cuda_includes(), "-c", source, "-o", target)
        linked = Path(scratch, library.name)
        _run(
            "nvcc" if gpu else _cxx(),
            "-shared",
            *objects,
            "-o",
            linked,
            *sysconfig.get_link_flags(),
        )
        linked.replace(library)  # writing over a library that is loaded would crash its process
    return library


def _cxx() -> str:
    return os.environ.get("CXX", "g++")


def _cuda_includes() -> list[str]:
    """DALI's headers need CUDA's, even for the CPU. They come from a toolkit or from wheels."""
    nvcc = shutil.which("nvcc")
    homes = [
        os.environ.get("CUDA_HOME"),
        nvcc and Path(nvcc).resolve().parents[1],
        "/usr/local/cuda",
    ]
    options = [[Path(home, "include")] for home in homes if home]
    options += [
        [Path(each, "nvidia", name, "include") for name in _CUDA_PACKAGES] for each in sys.path
    ]
    for folders in options:
        if (folders[0] / "cuda_runtime.h").is_file() and all(map(Path.is_dir, folders)):
            return [f"-I{each}" for each in folders] + [f"-I{folders[0]}/cccl"]
    raise LabError(
        "CUDA's headers were not found. Set CUDA_HOME, or pip install nvidia-cuda-runtime-cu12 "
        "nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12."
    )


def _run(program: str, *arguments: str | Path) -> None:
    if not shutil.which(program):
        raise LabError(f"{program} was not found on PATH.")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"{program} failed:\n{done.stderr.strip()}")
