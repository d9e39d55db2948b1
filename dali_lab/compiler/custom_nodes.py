"""Lowers the user's own operators."""

from collections.abc import Callable

from dali_lab.catalog.spec import NodeSpec
from dali_lab.compiler.context import Context, Tensor
from dali_lab.compiler.samples import SampleState
from dali_lab.graph.model import Node
from dali_lab.graph.values import Ref


def lower_custom(
    ctx: Context, node: Node, spec: NodeSpec, sample: Callable[[Ref], SampleState]
) -> SampleState | dict[str, Tensor]:
    raise NotImplementedError
