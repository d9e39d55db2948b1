"""Turns an image's label into a vector over the classes, as mixing needs it."""

from dataclasses import replace

from ...errors import GraphError
from ...geometry import mixing
from ..ir.expressions import call
from ..ir.literals import literal
from .context import Context, Tensor
from .samples import SampleState, Track


def with_label_vector(ctx: Context, state: SampleState) -> SampleState:
    """A class becomes one-hot, in the order of the classes' numbers. Floats stay as they are."""
    mixed, label = state.type.with_mixed_labels(), state.tracks["labels"].base.on("cpu")
    if mixed.fields["labels"].ndim != state.type.fields["labels"].ndim:
        if not ctx.classes:
            raise GraphError(
                "mixing labels needs the data set's classes. Open it with classes=[...].",
                node=ctx.code.node,
            )
        code = call(mixing.check_class, label.code, literal(tuple(sorted(ctx.classes))))
        label = Tensor(ctx.code.let(f"{state.owner}_one_hot", code), mixed.fields["labels"])
    return replace(state.with_tracks({"labels": Track(label.cast("float32"))}), type=mixed)
