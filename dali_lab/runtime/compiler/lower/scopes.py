"""Finds the branch that each node belongs in, so that a sample pays only for its own path."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ...catalog.analysis import Analysis
from ...catalog.operators.control_ops import ChoiceOp
from ...catalog.operators.keep_op import KeepOp
from ...catalog.registry import spec_of
from ...catalog.spec import type_of_value
from ...catalog.types import TensorType
from ...graph.model import Node

Branch = tuple[str, str]
"""A branch, given as (choice node, name of the input that the branch feeds)."""


def is_typed(analysis: Analysis, node: Node, spec: ChoiceOp) -> bool:
    """Whether a choice's inputs are known to match. If not, all are computed, to compare them."""
    options = [type_of_value(node.args[key], analysis.type_of) for key in spec.options(node.args)]
    return not any(isinstance(o, TensorType) and None in (o.dtype, o.ndim) for o in options)


def by_branch(
    analysis: Analysis, nodes: Sequence[Node], roots: Collection[str]
) -> dict[Branch | None, list[Node]]:
    """Groups the nodes by the innermost branch that holds all their uses. None is the top level."""
    paths: dict[str, tuple[Branch, ...]] = dict.fromkeys(roots, ())
    for node in reversed(nodes):
        spec = spec_of(node.op)
        lazy = isinstance(spec, ChoiceOp) and is_typed(analysis, node, spec)
        options = spec.options(node.args) if isinstance(spec, ChoiceOp) and lazy else []
        options = ["step"] if isinstance(spec, KeepOp) else options
        for key, ref in node.wires():
            path = paths[node.name] + (((node.name, key),) if key in options else ())
            paths[ref.node] = _common(paths.get(ref.node, path), path)
    branches: dict[Branch | None, list[Node]] = defaultdict(list)
    for node in nodes:
        # A node with no inputs runs for the whole batch wherever it stands.
        path = paths[node.name] if node.wires() else ()
        branches[path[-1] if path else None].append(node)
    return branches


def _common(first: tuple[Branch, ...], second: tuple[Branch, ...]) -> tuple[Branch, ...]:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return first[: next(differing, min(len(first), len(second)))]
