"""Nodes that choose, sample by sample, among their inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ...errors import GraphError
from ...graph.distributions import Bernoulli, Choice, checked_weights
from ...graph.values import Ref, Value
from ..arguments import TypeOf
from ..params import Param
from ..spec import Args, NodeSpec, tensor_type, type_of_value
from ..types import SampleType, TensorType, Type, sample_ports

GROUP = "Control flow"
Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class ChoiceOp(NodeSpec):
    """`When`, `OneOf` and `select` differ only in how they come by the option's number."""

    chooser: str

    def options(self, args: Args) -> list[str]:
        """The inputs to choose among, by their number."""
        return self.numbered_inputs(args) if self.extra else ["otherwise", "then"]

    def index(self, args: Args) -> Value:
        if self.chooser in args:
            return args[self.chooser]
        return Choice(range(len(self.options(args))), args.get("weights"))

    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        names = self.options(args)
        if "weights" in args:
            checked_weights(args["weights"], len(names))
        index = self.index(args)
        if isinstance(index, int) and index >= len(names):
            raise GraphError(f"index {index} is past the last of its {len(names)} inputs.")
        if isinstance(index, Ref) and tensor_type(index, type_of).ndim:
            raise GraphError(
                f"{self.chooser} needs one value a sample, not a wire of {type_of(index)}. "
                "Index it, or reduce it with one of fn.reductions."
            )
        merged = merge_types([type_of_value(args[name], type_of) for name in names], names)
        return sample_ports(merged) if isinstance(merged, SampleType) else {"output": merged}


def merge_types(options: Sequence[Type], names: Sequence[str]) -> Type:
    tensors = [option for option in options if isinstance(option, TensorType)]
    samples = [option for option in options if isinstance(option, SampleType)]
    if tensors and samples:
        raise GraphError("its inputs mix samples and tensors.")
    if tensors:
        return _merge_tensors(tensors, names, "")
    _agreed("fields", [", ".join(sample.fields) for sample in samples], names)
    if any(sample.has_mixed_labels for sample in samples):
        samples = [x.with_mixed_labels() if x.has_image_label() else x for x in samples]
    _agreed("box format", [(sample.box_format, sample.relative_boxes) for sample in samples], names)
    fields = {
        field: _merge_tensors([sample.fields[field] for sample in samples], names, f"{field}'s ")
        for field in samples[0].fields
    }
    finalized_by = next((sample.finalized_by for sample in samples if sample.finalized_by), None)
    known = all(x.flip_pairs_known and x.flip_order == samples[0].flip_order for x in samples)
    return replace(samples[0], fields=fields, finalized_by=finalized_by, flip_pairs_known=known)


def _merge_tensors(options: list[TensorType], names: Sequence[str], owner: str) -> TensorType:
    layouts = [option.layout for option in options]
    if owner:  # relabelling a field would scramble it
        _agreed(f"{owner}layout", [layout or None for layout in layouts], names)
    return TensorType(
        _agreed(f"{owner}dtype", [option.dtype for option in options], names),
        _agreed(f"{owner}rank", [option.ndim for option in options], names),
        next(filter(None, layouts), None if None in layouts else ""),
        few_channels=all(option.few_channels for option in options),
        white=options[0].white if len({option.white for option in options}) == 1 else None,
        channels=options[0].channels,
        is_normalized=all(option.is_normalized for option in options),
    )


def _agreed(what: str, values: list[Item | None], names: Sequence[str]) -> Item | None:
    known = [(name, value) for name, value in zip(names, values, strict=True) if value is not None]
    for name, value in known:
        if value != known[0][1]:
            raise GraphError(
                f"{what} must be the same for every sample, but is {known[0][1]} for "
                f"{known[0][0]} and {value} for {name}."
            )
    return known[0][1] if known else None


def control_operators() -> Iterator[NodeSpec]:
    yield ChoiceOp(
        op="T.When",
        group=GROUP,
        doc="Takes `then` for the samples where the condition holds, and `otherwise` for the rest.",
        params=(
            Param("then", "sample", required=True),
            Param("otherwise", "sample", required=True),
            Param("condition", "bool", required=True, per_sample=True, suggested=Bernoulli(0.5)),
        ),
        chooser="condition",
    )
    yield ChoiceOp(
        op="T.OneOf",
        group=GROUP,
        doc="Takes one of its inputs at random for each sample.",
        params=(
            Param("input_0", "sample", required=True),
            Param("weights", "float", vector=True, low=0, doc="How likely each input is."),
        ),
        extra=Param("input_#", "sample"),
        chooser="choice",
    )
    yield ChoiceOp(
        op="select",
        group=GROUP,
        doc="Takes the input that `index` names. A negative index gives an empty tensor.",
        params=(
            Param("input_0", "wire", required=True),
            Param("index", "int", required=True, per_sample=True, suggested=0),
        ),
        extra=Param("input_#", "wire"),
        chooser="index",
    )
