"""Checks a GPU pipeline against DALI's schemas, with no GPU.

DALI constructs a graph with an operator that has no GPU back end, or with an argument of the
wrong type, and finds out only on the training machine.
"""

import warnings
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from dali_lab import dali_private, datasets
from dali_lab.compiler.apart import apart
from dali_lab.compiler.backends import Placed, verify
from dali_lab.compiler.loading import loaded
from dali_lab.compiler.lowering import Program
from dali_lab.compiler.operations import Function
from dali_lab.errors import GraphError
from dali_lab.runtime.decoding import Decoding
from dali_lab.runtime.schedule import endless_stream
from dali_lab.runtime.source import Source


def verify_program(program: Program) -> list[Placed]:
    excerpt = None
    if program.data:
        records = datasets.resolve(program.data)._records
        excerpt = SimpleNamespace(
            storage=records.storage, fields=records.fields, flip_order=records.flip_order
        )
    arguments = (program.function, excerpt, program.outputs)
    # A plugin is never loaded here: it could not be loaded again once it had been rebuilt.
    return apart(_verify_function, *arguments) if program.plugins else _verify_function(*arguments)


def _verify_function(function: Function, records: Any, names: Sequence[str]) -> list[Placed]:
    # Only the graph is made, so the user's own objects need not be there, and are not touched.
    source = Source(endless_stream(1), records, seed=0, decoding=Decoding("gpu"))
    arguments = [source, "gpu", *[_StandIn()] * len(function.parameters)]
    with loaded(function) as module, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            pipeline = module["pipeline"](*arguments, batch_size=1, num_threads=1, device_id=None)
        except (RuntimeError, TypeError, ValueError) as error:
            raise GraphError(f"DALI cannot make the GPU pipeline: {error}") from error
    outputs = zip(names, dali_private.output_nodes(pipeline), strict=True)
    return verify(pipeline) + [Placed(f"output {name}", node.device) for name, node in outputs]


class _StandIn:
    """Passes for a source, cycling or not, and for a function."""

    def __call__(self, *_: Any) -> None: ...

    def __iter__(self) -> Iterator[None]:
        return iter([None])
