"""What the user's own operators run with."""

from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

from nvidia.dali import fn, math
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from .arrays import call_on_batch


@cache
def sample_class(fields: tuple[str, ...]) -> type:
    """A named tuple, which DALI can merge after an `if`."""

    def replace(sample: Any, **changes: DataNode) -> Any:
        return make_sample(**{**sample._asdict(), **changes})

    base = namedtuple("Sample", fields)  # type: ignore[misc]
    return type("Sample", (base,), {"replace": do_not_convert(replace)})


@do_not_convert
def make_sample(**fields: DataNode) -> Any:
    return sample_class(tuple(sorted(fields)))(**fields)


# What `dl` stands for inside an operator.
lab_names = SimpleNamespace(fn=fn, math=math, Sample=make_sample)


class ArrayFunction(NamedTuple):
    function: Callable[..., Any]
    gpu: Callable[..., Any] | None = None
    outputs: int = 1
    batch: bool = False
    layouts: Sequence[str] = ()


def run_on_arrays(
    operator: ArrayFunction,
    inputs: Mapping[str, DataNode],
    numbers: Mapping[str, DataNode],
    origin: tuple[Any, DataNode] | None = None,
    /,
    **fixed: Any,
) -> Any:
    """On the GPU, DALI hands CuPy its own memory, and makes its own stream current. `origin` has
    the source and each sample's index, with which an error names the sample."""
    nodes = {**inputs, **numbers, **({"": origin[1]} if origin else {})}
    on_gpu = any(node.device == "gpu" for node in inputs.values())
    function = (operator.gpu if on_gpu else None) or operator.function

    def call(*batches: Sequence[Any]) -> Any:
        columns = dict(zip(nodes, batches, strict=True))
        for name in numbers:
            columns[name] = [value.tolist() for value in columns[name]]
        xp = import_module("cupy" if on_gpu else "numpy")
        indices = columns.pop("", ())

        @contextmanager
        def blamed(place: int | None) -> Iterator[None]:
            try:
                yield
            except RuntimeError as error:
                if not origin:
                    raise
                own = indices if place is None else [indices[place]]
                raise origin[0].failed_at([*map(int, own)], error) from error.__cause__

        form = operator.outputs, operator.batch
        results = call_on_batch(function, xp, columns, fixed, *form, blamed)
        return results[0] if operator.outputs == 1 else tuple(results)

    return fn.python_function(
        *[node.gpu() if on_gpu else node for node in nodes.values()],
        function=call,
        num_outputs=operator.outputs,
        batch_processing=True,
        output_layouts=list(operator.layouts) or None,
    )
