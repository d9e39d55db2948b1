"""Checks a whole graph, which may be half-built."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..data.storage.remote.access import untrusted_message
from ..errors import GraphError, LabError, did_you_mean
from ..graph.model import Model, Node
from ..graph.values import CODE, Ref, Value, map_leaves, refs
from .bypassing import running
from .foreign_urls import untrusted_urls
from .registry import spec_of, specs
from .types import Type


@dataclass
class Analysis:
    """A node is sound (in `nodes` and `ports`), at fault (in `problems`), bypassed, or waiting on
    one that is at fault."""

    model: Model
    """The graph that runs, in which no wire comes from a bypassed node."""
    drawn: Model
    nodes: dict[str, Node] = field(default_factory=dict)
    """With their arguments in stored form."""
    ports: dict[str, dict[str, Type]] = field(default_factory=dict)
    problems: dict[str, LabError] = field(default_factory=dict)
    bypassed: dict[str, tuple[Node, dict[str, Type]]] = field(default_factory=dict)
    """The bypassed nodes that would be sound, in stored form and with their ports."""

    def type_of(self, ref: Ref) -> Type:
        ports = self.ports[ref.node]
        if ref.port not in ports:
            raise GraphError(
                f"{ref.node} has no output {ref.port!r}.{did_you_mean(ref.port, ports)} "
                f"It has {', '.join(ports)}."
            )
        return ports[ref.port]

    def require(self, names: Iterable[str]) -> None:
        """Raises the first problem that keeps one of these nodes from running."""
        for node in self.model.upstream(names):
            if problem := self.problems.get(node.name):
                raise type(problem)(problem.message, node=node.name)
            if node.bypassed:
                raise GraphError("it is bypassed, so it does not run.", node=node.name)

    def normalized(self) -> Model:
        """The drawn graph with its sound nodes in stored form, so that equal ones compare equal."""
        sound = self.nodes | {name: node for name, (node, _) in self.bypassed.items()}
        if self.drawn is not self.model:
            sound = {name: _wired_as(node, self.drawn.nodes[name]) for name, node in sound.items()}
        return Model({**self.drawn.nodes, **sound}.values(), self.drawn.layout)


def _wired_as(node: Node, drawn: Node) -> Node:
    def wired(key: str, value: Value) -> Value:
        sources = iter(refs(drawn.args.get(key)))
        return map_leaves(value, lambda leaf: next(sources) if isinstance(leaf, Ref) else leaf)

    return replace(node, args={key: wired(key, value) for key, value in node.args.items()})


def _trusted_args(node: Node) -> dict[str, Value]:
    """A file's own code needs no trust if the user has defined the very same here."""
    if CODE in node.args and (node.op not in specs() or specs()[node.op].code() != node.args[CODE]):
        raise GraphError(
            f"{node.op} is code that came with the file, and runs only if you trust that file: "
            "dl.load(path, trust=True), or --trust."
        )
    for url in untrusted_urls(node):
        raise GraphError(untrusted_message(url))
    return {key: value for key, value in node.args.items() if key != CODE}


def analyse(drawn: Model) -> Analysis:
    model = running(drawn)
    analysis = Analysis(model, drawn)
    used = {ref.node for node in model.nodes.values() for _, ref in node.wires()}
    for node in model.upstream(model.nodes):
        try:
            if node.bypassed and node.name in used:
                raise GraphError("it is bypassed, and has no input to pass on.")
            given = _trusted_args(node)
            spec = spec_of(node.op)
            if all(ref.node in analysis.ports for _, ref in node.wires()):
                args = spec.check_args(given, analysis.type_of)
                sound, ports = replace(node, args=args), spec.infer(args, analysis.type_of)
                if node.bypassed:
                    analysis.bypassed[node.name] = sound, ports
                else:
                    analysis.nodes[node.name], analysis.ports[node.name] = sound, ports
        except LabError as error:
            if node.name in used or not node.bypassed:
                analysis.problems[node.name] = type(error)(error.message, node=node.name)
    return analysis
