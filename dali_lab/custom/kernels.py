"""CuPy kernels: compiled even with no GPU, so that their errors show at once."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from dali_lab.runtime.errors import GraphError


def is_kernel(value: Any) -> bool:
    return type(value).__name__ == "RawKernel" and type(value).__module__.startswith("cupy")


def kernel_source(kernel: Any) -> str:
    options = tuple(kernel.options)
    _compile(kernel.code, kernel.name, options)
    code = repr(kernel.code)
    if not any(mark in kernel.code for mark in ('"""', "\r")) and kernel.code.endswith("\n"):
        code = f'r"""{kernel.code}"""'
    return f"cupy.RawKernel({code}, {kernel.name!r}{f', {options!r}' if options else ''})"


@cache
def _compile(code: str, name: str, options: tuple[str, ...]) -> None:
    """CuPy's own `compile` needs a driver. NVRTC does not."""
    pathfinder = import_module("cuda.pathfinder")
    pathfinder.load_nvidia_dynamic_lib("nvrtc")
    nvrtc = import_module("cupy_backends.cuda.libs.nvrtc")
    cupy = Path(import_module("cupy").__path__[0])
    folders = [cupy / "_core/include", pathfinder.find_nvidia_header_directory("cudart")]
    program = nvrtc.createProgram(code, f"{name}.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, *(f"-I{each}" for each in folders if each)])
        if f".entry {name}(".encode() not in bytes(nvrtc.getPTX(program)):
            raise GraphError(f'its CUDA source has no extern "C" __global__ function {name}.')
    except nvrtc.NVRTCError:
        raise GraphError(
            f"its CUDA source does not compile:\n{nvrtc.getProgramLog(program).strip()}"
        ) from None
    finally:
        nvrtc.destroyProgram(program)
