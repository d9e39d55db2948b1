"""Finds the steps that gave a graph its nodes: transforms, choices and functions of a sample."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.graph.model import Node
from dali_lab.runtime.graph.values import Ref, Supplied

_MOST_LEVELS = 16
"""Choices that are nested deeper are written one node at a time."""


@dataclass(frozen=True)
class Step:
    """What a Compose can hold."""

    node: Node
    """The node that gives its result."""
    source: Ref
    """The sample that it is applied to."""
    reads: int = 1
    """How many wires lead from the source into its nodes."""
    options: tuple[tuple["Step", ...], ...] = ()
    """For a choice, the steps of each branch. Those of a `When` are `then` and `otherwise`."""
    body: tuple[Node, ...] = ()
    """For a function, all its nodes. They share a scope, as "MotionBlur/filter" shows it."""

    def nodes(self) -> Iterator[Node]:
        yield from self.body or [self.node]
        for option in self.options:
            for step in option:
                yield from step.nodes()


class Steps:
    def __init__(self, nodes: Mapping[str, Node], samples: Container[str]) -> None:
        """`samples` names the nodes that give a sample."""
        self._nodes, self._samples = nodes, samples
        self._uses = Counter(ref.node for node in nodes.values() for _, ref in node.wires())
        self._body: Mapping[str, Node] | None = None

    def runs(self, function: Step | None = None) -> dict[str, tuple[Step, ...]]:
        """The last node of each statement, of the graph or of a function in it, with the steps that
        the statement applies. There are none if the node is no step."""
        self._body = {node.name: node for node in function.body} if function else None
        runs, within = {}, set()
        for node in reversed(list((self._body or self._nodes).values())):
            if node.name not in within:
                runs[node.name] = run = self._run_up_to(node, 0)
                within |= {each.name for step in run for each in step.nodes()}
        return dict(reversed(runs.items()))

    def _run_up_to(self, node: Node, level: int) -> tuple[Step, ...]:
        """The longest run of steps that ends in the node, and whose inner results nothing else
        uses."""
        run: list[Step] = []
        while step := self._step(node, level):
            run.append(step)
            before = self._nodes[step.source.node]
            if self._uses[before.name] != step.reads or before.bypassed != node.bypassed:
                break
            node = before
        return tuple(reversed(run))

    def _step(self, node: Node, level: int) -> Step | None:
        if self._body and node.name not in self._body:
            return None
        if not self._body and (function := self._function(node)):
            return function
        spec = spec_of(node.op)
        if isinstance(spec, TransformOp):
            return Step(node, node.args["sample"])
        if node.op == "T.KeepInFrame" and not node.bypassed and level < _MOST_LEVELS:
            inner, source = self._branch(node.args["step"], level + 1), node.args["sample"]
            is_whole = inner and inner[0].source == source
            return Step(node, source, inner[0].reads + 1, (inner,)) if is_whole else None
        if node.op not in {"T.When", "T.OneOf"} or node.bypassed or level >= _MOST_LEVELS:
            return None
        assert isinstance(spec, ChoiceOp)
        keys = ["then", "otherwise"] if node.op == "T.When" else spec.options(node.args)
        ends = [node.args[key] for key in keys]
        options = tuple(self._branch(end, level + 1) for end in ends)
        starts = {x[0].source if x else end for x, end in zip(options, ends, strict=True)}
        reads = sum(each[0].reads if each else 1 for each in options)
        return Step(node, starts.pop(), reads, options) if len(starts) == 1 else None

    def _branch(self, end: Ref, level: int) -> tuple[Step, ...]:
        node = self._nodes[end.node]
        is_own = self._uses[end.node] == 1 and not node.bypassed
        return self._run_up_to(node, level) if is_own else ()

    def _function(self, last: Node) -> Step | None:
        """The nodes of a scope that serve only `last`, if they start from one sample."""
        scope, has_scope, _ = last.name.partition("/")
        if not has_scope or last.name not in self._samples or not _fits_a_function(last):
            return None
        body, wanted = [last], Counter(ref.node for _, ref in last.wires())
        for node in reversed(list(self._nodes.values())):
            is_own = node.name.startswith(f"{scope}/") and _fits_a_function(node)
            if is_own and node is not last and wanted[node.name] == self._uses[node.name]:
                body.append(node)
                del wanted[node.name]
                wanted.update(ref.node for _, ref in node.wires())
        match list(wanted.items()):
            case [(source, reads)] if source in self._samples and len(body) > 1:
                return Step(last, Ref(source, "sample"), reads, body=tuple(reversed(body)))
        return None


def _fits_a_function(node: Node) -> bool:
    has_objects = any(isinstance(value, Supplied) for value in node.args.values())
    return not (node.bypassed or has_objects or node.op == "read")
