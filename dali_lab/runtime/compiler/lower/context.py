"""What the parts of lowering share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ... import devices
from ...catalog.analysis import Analysis
from ...catalog.params import DALI_DTYPES
from ...catalog.types import TensorType
from ...graph.values import Ref, Supplied, Value
from ...plan import array_ops
from ..ir.expressions import (
    DEVICE,
    Attribute,
    Expression,
    Literal,
    Name,
    RecordField,
    Variable,
    call,
)
from .code import Code

SUMMARY = "summary"
"""A watch section with a sample's `extent` and the fields that need no pixel work."""

PartnerPath = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Tensor:
    """The expression for a tensor, and where DALI has it when the pipeline runs on the GPU."""

    code: Expression
    type: TensorType
    device: str = "cpu"

    def on(self, device: str) -> "Tensor":
        if device == self.device:
            return self
        to_gpu = call(devices.to_device, self.code, DEVICE)
        moved = to_gpu if device == "gpu" else call(Attribute(self.code, "cpu"))
        return replace(self, code=moved, device=device)

    def cast(self, dtype: str | None) -> "Tensor":
        if dtype in {None, self.type.dtype}:
            return self
        if self.code.planned and dtype in {"float32", "int32", "int64"}:
            code = call(array_ops.cast, self.code, Literal(dtype))
        else:
            code = call("fn.cast", self.code, dtype=Name(f"types.{DALI_DTYPES.get(dtype, dtype)}"))
        return Tensor(code, replace(self.type, dtype=dtype), self.device)

    def with_layout(self, layout: str | None) -> "Tensor":
        if layout in {None, self.type.layout}:
            return self
        code = call("fn.reshape", self.code, layout=Literal(layout))
        return Tensor(code, replace(self.type, layout=layout), self.device)


@dataclass(frozen=True)
class Tap:
    """One thing to report of a node: a tensor, or a `fixed` value wherever the node ran."""

    node: str
    section: str
    name: str
    fixed: Value = None
    is_text: bool = False


@dataclass
class Context:
    analysis: Analysis
    code: Code
    watch: Mapping[str, Collection[str]] | None
    """The sections to tap, by node. None in an export."""
    tensor: Callable[[Ref], Tensor]
    partner: Callable[[str, int], tuple[Variable, Any]]
    """Lowers a mixing node's upstream graph again for the partner with the given number. Returns
    the partner's record and its `SampleState`."""
    path: PartnerPath = ()
    """The partner that operations are being made for. Empty for the sample itself."""
    partners: list[PartnerPath] = field(default_factory=list)
    classes: dict[int, str] = field(default_factory=dict)
    batch_draws: list[str] = field(default_factory=list)
    """The nodes that draw once for a whole batch."""
    taps: list[Tap] = field(default_factory=list)
    supplied: dict[str, tuple[str, Supplied]] = field(default_factory=dict)
    """Maps each further parameter of the function to its node's name and the user's object."""
    gpu_only: list[str] = field(default_factory=list)
    stateful: list[str] = field(default_factory=list)
    """The nodes whose results depend on earlier batches, as DALI's random operators do."""
    operators: dict[str, Name] = field(default_factory=dict)
    """The user's own operators that it calls, by their names in the catalog."""
    plugins: dict[str, str] = field(default_factory=dict)
    """The digest of each C++ library that it needs, by path."""
    conditionals: bool = False
    enclosing_conditions: int = 0
    """The total number of conditions in the `if` statements that enclose the current code."""
    record: Variable | None = None
    """What `dl.read` gives."""
    frames: int = 0
    """How many frames the records have, if they are clips."""
    is_video: bool = False
    attempt: str = ""
    """Tells apart the draws of each try of a `KeepInFrame`."""

    def own_key(self, key: str) -> Literal:
        """The key of a draw or a seed, which differs for each partner."""
        return Literal(
            "".join(f"{node}[{place}] " for node, place in self.path) + self.attempt + key
        )

    def watches(self, node: str, section: str) -> bool:
        return section in (self.watch or {}).get(node, ())

    def tap(
        self,
        node: str,
        section: str,
        name: str,
        code: Expression | None,
        fixed: Value = None,
        *,
        is_text: bool = False,
    ) -> None:
        if self.watches(node, section):
            self.code.make((), call("tap", Literal(len(self.taps)), code or Literal(None)))
            self.taps.append(Tap(node, section, name, fixed, is_text))


def is_stored(tensor: Tensor, name: str = "image") -> bool:
    """Whether it is that field of the record, as the data has it and its reader checked it."""
    return isinstance(tensor.code, RecordField) and tensor.code.name == name
