"""The node of `T.KeepInFrame`."""

from dataclasses import dataclass

from ...errors import GraphError
from ..arguments import TypeOf
from ..params import Param
from ..spec import Args, NodeSpec
from ..types import Type, sample_ports
from .control_ops import GROUP, merge_types
from .sample_ops import sample_type

MOST_TRIES = 30


@dataclass(frozen=True, kw_only=True)
class KeepOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        before, after = (sample_type(args[key], type_of) for key in ("sample", "step"))
        if "image" not in before.fields or not before.named("boxes", "points", "keypoints"):
            raise GraphError("it needs an image, and boxes, quads or keypoints to keep in frame.")
        merge_types([after, before], ["the step's result", "a sample that it leaves as it was"])
        return sample_ports(after)


KEEP_IN_FRAME = KeepOp(
    op="T.KeepInFrame",
    group=GROUP,
    doc="Draws the geometry between `sample` and `step` again until no object leaves the frame. "
    "If no try succeeds, it gives `sample` as it was.",
    params=(
        Param("sample", "sample", required=True),
        Param("step", "sample", required=True),
        Param("tries", "int", 10, "How often it draws at most.", low=1, high=MOST_TRIES),
    ),
)
