"""`@dl.operator` and `@dl.array_operator`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from dali_lab.custom.capture import capture
from dali_lab.runtime.authoring.pending_nodes import blamed
from dali_lab.runtime.authoring.signatures import declared_outputs, spec_for
from dali_lab.runtime.catalog.operators.custom_op import Captured
from dali_lab.runtime.catalog.registry import register
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.transforms._operators import caller_of

Function = Callable[..., Any]


def operator(function: Function) -> Function:
    """Makes a node of a function of DALI's operators, in which `if` works sample by sample.

    A parameter called `sample`, or hinted `dl.Sample`, takes a sample. One that is a float, an
    int or a bool, by its hint or default, is an argument, and may get a DALI node. Any other is
    a tensor input. The function returns a tensor, a tuple of them, or a sample.
    """
    name = getattr(function, "__name__", "operator")
    with blamed(name):
        call = _registered("operator", function, lambda: capture({name: function}, name))
    call._plain_function = function  # type: ignore[attr-defined]
    return call


def array_operator(
    function: Function | None = None,
    *,
    outputs: int | None = None,
    batch: bool = False,
    layouts: Sequence[str] = (),
    gpu: Function | None = None,
) -> Any:
    """Makes a node of a function on arrays: NumPy's on the CPU, and CuPy's on the GPU.

    Parameters called `xp` and `rng` get the array module and the sample's own random generator.
    `outputs` defaults to the length of the return hint's tuple. With `batch`, inputs, drawn
    arguments, `rng` and outputs are lists with an item for each sample. `gpu` is a function with
    the same parameters that runs on the GPU instead, such as one that launches a `RawKernel`.
    """
    if function is None:
        return functools.partial(
            array_operator, outputs=outputs, batch=batch, layouts=layouts, gpu=gpu
        )
    name = getattr(function, "__name__", "array_operator")
    functions = {name: function, **({gpu.__name__: gpu} if gpu else {})}
    options = {
        "gpu": gpu and gpu.__name__,
        "outputs": outputs or declared_outputs(function),
        "batch": batch,
        "layouts": [layouts] if isinstance(layouts, str) else list(layouts),
    }
    result = f"ArrayFunction({', '.join([name, *(f'{k}={v}' for k, v in options.items() if v)])})"
    with blamed(name):
        if len(options["layouts"]) > options["outputs"]:  # type: ignore[arg-type, operator]
            raise GraphError(f"it has more layouts than outputs: {layouts}.")
        if gpu:
            capture({gpu.__name__: gpu}, "None")  # compiles its kernels
        return _registered("array", function, lambda: capture(functions, result))


def _registered(kind: str, function: Function, captured: Callable[[], Captured]) -> Function:
    if not getattr(function, "__name__", "").isidentifier() or not hasattr(function, "__code__"):
        raise GraphError(f"it needs a function made with `def`, not {function!r}.")
    spec = spec_for(kind, function, captured)
    register(spec)
    return functools.wraps(function)(caller_of(spec))
