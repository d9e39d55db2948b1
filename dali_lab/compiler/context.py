"""What the lowering passes share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dali_lab.catalog.analysis import Analysis
from dali_lab.catalog.params import DALI_DTYPES
from dali_lab.catalog.types import TensorType
from dali_lab.compiler.code import Code
from dali_lab.graph.values import Ref, Supplied, Value


@dataclass(frozen=True)
class Tensor:
    """Source for a tensor, and where it lies when the pipeline runs on the GPU."""

    code: str
    type: TensorType
    device: str = "cpu"

    def on(self, device: str) -> "Tensor":
        if device == self.device:
            return self
        moved = f"to_device({self.code}, device)" if device == "gpu" else f"{self.code}.cpu()"
        return replace(self, code=moved, device=device)

    def cast(self, dtype: str | None) -> "Tensor":
        if dtype in {None, self.type.dtype}:
            return self
        code = call("fn.cast", self.code, dtype=f"types.{DALI_DTYPES.get(dtype, dtype)}")
        return Tensor(code, replace(self.type, dtype=dtype), self.device)

    def with_layout(self, layout: str | None) -> "Tensor":
        if layout in {None, self.type.layout}:
            return self
        code = call("fn.reshape", self.code, layout=repr(layout))
        return Tensor(code, replace(self.type, layout=layout), self.device)


@dataclass(frozen=True)
class Tap:
    """One thing to report of a node: a tensor, or a `fixed` value wherever the node ran."""

    node: str
    section: str
    name: str
    fixed: Value = None


@dataclass
class Context:
    analysis: Analysis
    code: Code
    watch: Mapping[str, Collection[str]] | None
    """The sections to tap, by node. None in an export."""
    tensor: Callable[[Ref], Tensor]
    taps: list[Tap] = field(default_factory=list)
    supplied: dict[str, tuple[str, Supplied]] = field(default_factory=dict)
    """The pipeline function's further parameters: their node, and the object each stands for."""
    gpu_only: list[str] = field(default_factory=list)
    stateful: list[str] = field(default_factory=list)
    """The nodes whose results depend on earlier batches, as DALI's random operators do."""
    definitions: dict[str, str] = field(default_factory=dict)
    """Source that the module needs for the user's own operators, by operator."""
    plugins: list[str] = field(default_factory=list)
    conditionals: bool = False
    tests: int = 0
    """How many conditions the branches around the statements being written have."""
    record: str = ""
    """The variable of what `dl.read` gives."""

    def is_stored(self, tensor: Tensor, field: str = "image") -> bool:
        """Whether it is that field of the record, as the data has it and its reader checked it."""
        return tensor.code == f"{self.record}[{field!r}]"

    def watches(self, node: str, section: str) -> bool:
        return section in (self.watch or {}).get(node, ())

    def tap(
        self, node: str, section: str, name: str, code: str | None, fixed: Value = None
    ) -> None:
        if self.watches(node, section):
            self.code.assign((), f"tap({len(self.taps)}, {code})")
            self.taps.append(Tap(node, section, name, fixed))


def call(function: Callable[..., Any] | str, /, *positional: str, **keywords: str) -> str:
    """Source that calls a runtime function, or whatever the text names."""
    name = function if isinstance(function, str) else function.__name__
    return f"{name}({', '.join([*positional, *(f'{k}={v}' for k, v in keywords.items())])})"
