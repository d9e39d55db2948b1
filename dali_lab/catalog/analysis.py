"""Checks a whole graph, which may be half-built."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from dali_lab.catalog.registry import spec_of, specs
from dali_lab.catalog.types import Type
from dali_lab.errors import GraphError, LabError, did_you_mean
from dali_lab.graph.model import Model, Node
from dali_lab.graph.values import CODE, Ref, Value


@dataclass
class Analysis:
    """A node is sound (in `nodes` and `ports`), at fault (in `problems`), or neither: waiting on
    one that is at fault."""

    model: Model
    nodes: dict[str, Node] = field(default_factory=dict)
    """With their arguments in stored form."""
    ports: dict[str, dict[str, Type]] = field(default_factory=dict)
    problems: dict[str, LabError] = field(default_factory=dict)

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

    def normalized(self) -> Model:
        """The model with its sound nodes in stored form, so that equal graphs compare equal."""
        return Model({**self.model.nodes, **self.nodes}.values(), self.model.layout)


def _trusted_args(node: Node) -> dict[str, Value]:
    """A file's own code needs no trust if the user has defined the very same here."""
    if CODE in node.args and (node.op not in specs() or specs()[node.op].code() != node.args[CODE]):
        raise GraphError(
            f"{node.op} is code that came with the file, and runs only if you trust that file: "
            "dl.load(path, trust=True), or --trust."
        )
    return {key: value for key, value in node.args.items() if key != CODE}


def analyse(model: Model) -> Analysis:
    analysis = Analysis(model)
    for node in model.upstream(model.nodes):
        try:
            given = _trusted_args(node)
            spec = spec_of(node.op)
            if all(ref.node in analysis.ports for _, ref in node.wires()):
                args = spec.check_args(given, analysis.type_of)
                analysis.ports[node.name] = spec.infer(args, analysis.type_of)
                analysis.nodes[node.name] = replace(node, args=args)
        except LabError as error:
            analysis.problems[node.name] = type(error)(error.message, node=node.name)
    return analysis
