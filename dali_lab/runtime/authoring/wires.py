"""Tensor wires and sample wires: what operators take and give while a graph is being built."""

import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NoReturn

from nvidia.dali import newaxis

from ..catalog.registry import spec_of
from ..catalog.types import SampleType
from ..data.dataset import Dataset
from ..errors import GraphError, UnknownNameError, did_you_mean
from ..graph.distributions import Distribution
from ..graph.operators import Operators
from ..graph.values import Ref, Value, map_leaves
from .conversion import to_value
from .pending_nodes import Draft, blamed, new_draft


class Wire(Operators["Wire"]):
    """One tensor for each sample, with DALI's arithmetic, comparisons and indexing."""

    def __init__(self, draft: Draft, port: str) -> None:
        self._draft, self._port = draft, port

    def shape(self, *, dtype: Any = None, name: str | None = None) -> "Wire":
        """The shape of each sample, as int64 unless `dtype` says otherwise."""
        return wire_of("math.shape", {"input": self, "dtype": dtype}, name=name)

    def _operate(self, operator: str, *operands: Any) -> "Wire":
        names = [param.name for param in spec_of(f"math.{operator}").params]
        return wire_of(f"math.{operator}", dict(zip(names, operands, strict=True)))

    def __eq__(self, other: object) -> "Wire":  # type: ignore[override]
        return self._operate("eq", self, other)

    def __ne__(self, other: object) -> "Wire":  # type: ignore[override]
        return self._operate("ne", self, other)

    def __hash__(self) -> int:
        return id(self)

    def __abs__(self) -> "Wire":
        return self._operate("abs", self)

    def __pos__(self) -> "Wire":
        return self

    def __getitem__(self, index: Any) -> "Wire":
        inputs: dict[str, Any] = {"input_0": self}

        def spelled(part: Any) -> str:
            if isinstance(part, slice):
                ends = (part.start, part.stop) + (() if part.step is None else (part.step,))
                return ":".join("" if end is None else spelled(end) for end in ends)
            if part is None or isinstance(part, type(newaxis)):
                return f"newaxis({part.name!r})" if part and part.name else "newaxis"
            if isinstance(part, Integral):
                return str(int(part))
            if not isinstance(part, Wire | Distribution):
                raise GraphError(f"{part!r} is no index: use whole numbers, slices, None or wires.")
            inputs[name := f"input_{len(inputs)}"] = part
            return name

        at = ", ".join(map(spelled, index if isinstance(index, tuple) else (index,)))
        return wire_of("math.index", {**inputs, "at": at})

    def __iter__(self) -> NoReturn:
        raise GraphError(f"{self!r} is one tensor, so it cannot be unpacked. Index it instead.")

    def __bool__(self) -> bool:
        raise GraphError(
            f"{self!r} differs by sample, so `if`, `and` and `or` cannot test it. "
            "Use T.When or dl.select, and & or | between conditions."
        )

    def gpu(self) -> "Wire":
        """The same wire: tensors are moved for you. To pin a node, give it `device=`."""
        return self

    cpu = gpu

    def __repr__(self) -> str:
        return f"<{self._draft.node.name}.{self._port}: {self._draft.ports[self._port]}>"


class Sample:
    """An image with its annotations. `Sample(image=..., boxes=...)` packs tensor wires into one,
    and `sample.image` takes one out. `flip_pairs=` lists the keypoints that swap in a mirror."""

    _draft: Draft

    def __init__(self, *, name: str | None = None, **fields: Any) -> None:
        self._draft = make_draft("sample", fields, name=name)

    def replace(self, *, name: str | None = None, **fields: Any) -> "Sample":
        """A sample with these fields changed or added."""
        return sample_of("sample", {**fields, "sample": self}, name=name)

    def __getattr__(self, field: str) -> Wire:
        if field.startswith("_"):
            raise AttributeError(field)
        return self[field]

    def __getitem__(self, field: str) -> Wire:
        fields = self._type.fields
        if field not in fields:
            hint = (
                " dl.read(data, fields=[...]) asks for others."
                if self._draft.node.op == "read"
                else ""
            )
            raise UnknownNameError(
                f"its sample has no field {field!r}.{did_you_mean(str(field), fields)} "
                f"It has {', '.join(fields)}.{hint}",
                node=self._draft.node.name,
            )
        return Wire(self._draft, field)

    def __dir__(self) -> list[str]:
        return ["replace", *self._type.fields]

    def __repr__(self) -> str:
        return f"<{self._draft.node.name}: {self._type}>"

    @property
    def _type(self) -> SampleType:
        found = self._draft.ports["sample"]
        assert isinstance(found, SampleType)
        return found


def make_draft(
    op: str, given: Mapping[str, Any], *, name: str | None = None, stem: str | None = None
) -> Draft:
    """A node from the arguments that a user wrote."""
    spec = spec_of(op)
    sources: dict[str, Draft] = {}

    def linked(leaf: Value) -> Value:
        if isinstance(leaf, Distribution) and leaf.name is not None:
            args = {"distribution": replace(leaf, name=None)}
            leaf = Wire(new_draft("draw", args, {}, name=leaf.name, shared=True), "output")
        if not isinstance(leaf, Wire | Sample):
            return leaf
        sources[leaf._draft.key] = leaf._draft
        return Ref(leaf._draft.key, leaf._port if isinstance(leaf, Wire) else "sample")

    with blamed(name or spec.default_name):
        args = {
            key: map_leaves(to_value(spec.param(key), value), linked)
            for key, value in given.items()
            if value is not None
        }
    return new_draft(op, args, sources, name=name, stem=stem)


def results_of(draft: Draft) -> Any:
    """What calling the operator returns: a sample, a wire, or several as DALI gives them."""
    if isinstance(draft.ports.get("sample"), SampleType):
        sample = Sample.__new__(Sample)
        sample._draft = draft
        return sample
    wires = {port: Wire(draft, port) for port in draft.ports}
    if "features" in draft.node.args:
        return wires
    return wires.get("output", list(wires.values()))


def wire_of(op: str, given: Mapping[str, Any], **naming: str | None) -> Wire:
    return Wire(make_draft(op, given, **naming), "output")


def sample_of(op: str, given: Mapping[str, Any], **naming: str | None) -> Sample:
    sample: Sample = results_of(make_draft(op, given, **naming))
    return sample


def read(data: Dataset, fields: list[str] | None = None, *, name: str | None = None) -> Sample:
    """The samples of a data set.

    By default they have `image`, `index`, and whichever of `boxes`, `labels`, `quads` and
    `keypoints` the data has, and the `mask` of a folder of masks.
    `fields` names them exactly; `index` always comes.
    """
    if isinstance(data, str | os.PathLike):
        raise GraphError(
            f"data needs a data set, not a path. Write dl.read(dl.open_dataset({str(data)!r})).",
            node=name or "read",
        )
    return sample_of("read", {"data": data, "fields": fields}, name=name)


def select(index: Any, *inputs: Any, name: str | None = None) -> Any:
    """For each sample, the input that `index` names. The inputs are all tensors or all samples.

    Shapes may differ; rank and dtype may not. A negative index gives an empty tensor.
    """
    numbered = {f"input_{i}": each for i, each in enumerate(inputs)}
    return results_of(make_draft("select", {**numbered, "index": index}, name=name))
