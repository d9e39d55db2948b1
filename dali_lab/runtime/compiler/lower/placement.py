"""Where each of DALI's operators runs in the GPU pipeline.

Images are decoded on "mixed", pixels stay on "gpu", and annotations and argument inputs stay on
"cpu". A tensor is copied only when an operator cannot take it where it is.
"""

from collections.abc import Sequence

from ...catalog.operators.dali_op import DaliOp
from ...catalog.operators.hints import WRONG_ON_A_GPU
from ...catalog.registry import spec_of
from ...graph.model import Node
from ...graph.values import Ref
from .context import Tensor


def used_on_gpu(nodes: Sequence[Node]) -> set[Ref]:
    """The outputs that some consumer could take on the GPU."""
    found = set()
    for node in nodes:
        spec = spec_of(node.op)
        on_cpu = isinstance(spec, DaliOp) and (
            "gpu" not in spec.backends
            or spec.path in WRONG_ON_A_GPU
            or node.args.get("device") == "cpu"
            or "function" in node.args
        )
        found |= {ref for key, ref in node.wires() if spec.param(key).is_input and not on_cpu}
    return found


def place(spec: DaliOp, node: Node, inputs: Sequence[Tensor], *, wanted_on_gpu: bool) -> str:
    if spec.path in WRONG_ON_A_GPU:
        return "cpu"
    if "device" in node.args:
        return str(node.args["device"])
    if spec.gpu_only:
        return spec.backends[0]
    if "mixed" in spec.backends:
        return "mixed" if wanted_on_gpu else "cpu"
    # A Python function is written for one kind of array, so it moves only when it is pinned.
    if "gpu" not in spec.backends or "function" in node.args or not inputs:
        return "cpu"
    needed = [spec.input_device(i, each.device, "cpu") for i, each in enumerate(inputs)]
    stays = all(device == each.device for device, each in zip(needed, inputs, strict=True))
    pixels = spec.on_images and (inputs[0].type.layout or "").count("HW") + bool(spec.layouts) > 0
    return "gpu" if not stays or (pixels and wanted_on_gpu) else "cpu"
