"""Edits that wrap nodes in control flow. Each builds the same nodes as the matching `T` class."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from dali_lab.documents import edits
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.distributions import Bernoulli, Choice, Subset
from dali_lab.runtime.graph.model import OUTPUT, Model, Node, free_name, redirect
from dali_lab.runtime.graph.values import Ref, Value
from dali_lab.runtime.transforms._control import MAX_REPEATS


@dataclass
class Section:
    """Nodes that take one sample and give one, while control flow is being built around them."""

    model: Model
    names: Collection[str]

    def __post_init__(self) -> None:
        order = self.model.upstream(self.names)
        self.nodes = [node for node in order if node.name in self.names]
        self.others = self.model.nodes.keys() - set(self.names)
        wires = [ref for node in self.nodes for _, ref in node.wires()]
        entries = {ref for ref in wires if ref.port == "sample" and ref.node in self.others}
        exits = {
            ref.node
            for name in self.others
            for _, ref in self.model.nodes[name].wires()
            if ref.node in self.names
        } or {node.name for node in self.nodes[-1:]}
        if len(entries) != 1 or len(exits) != 1 or OUTPUT in self.names:
            raise GraphError(
                "Select a stretch of nodes that takes one sample in and gives one out."
            )
        self.entry, self.exit = entries.pop().node, exits.pop()

    def steps(self) -> list[str]:
        names = [node.name for node in self.nodes]
        chained = all(
            self.model.nodes[name].args.get("sample") == Ref(source, "sample")
            for source, name in pairwise([self.entry, *names])
        )
        if len(names) < 2 or not chained:
            raise GraphError("Select two or more transforms that follow each other.")
        return names

    def make(self, stem: str, op: str, **args: Value) -> str:
        name = free_name(stem, self.model.nodes)
        self.model = edits.add(self.model, Node(name, op, args))
        return name

    def when(self, stem: str, condition: Value, then: str, otherwise: str) -> str:
        options = {"then": Ref(then, "sample"), "otherwise": Ref(otherwise, "sample")}
        return self.make(stem, "T.When", **options, condition=condition)

    def rewire(self, names: Collection[str], old: str, new: str) -> None:
        self.model = redirect(
            self.model, lambda ref: Ref(new, ref.port) if ref.node == old else ref, names
        )

    def ending_in(self, last: str) -> Model:
        """Rewires the section's consumers to `last`, and clears the layout for the new nodes."""
        self.rewire(self.others, self.exit, last)
        return edits.without_places(self.model)


def when(model: Model, names: Collection[str]) -> Model:
    part = Section(model, names)
    return part.ending_in(part.when("when", Bernoulli(0.5), part.exit, part.entry))


def keep_in_frame(model: Model, names: Collection[str]) -> Model:
    part = Section(model, names)
    ends = {"sample": Ref(part.entry, "sample"), "step": Ref(part.exit, "sample")}
    return part.ending_in(part.make("keep_in_frame", "T.KeepInFrame", **ends))


def one_of(model: Model, names: Collection[str]) -> Model:
    part = Section(model, names)
    steps = part.steps()
    for source, name in pairwise(steps):
        part.rewire([name], source, part.entry)
    options = {f"input_{number}": Ref(name, "sample") for number, name in enumerate(steps)}
    return part.ending_in(part.make("one_of", "T.OneOf", **options))


def some_of(model: Model, names: Collection[str], low: int, high: int) -> Model:
    part = Section(model, names)
    steps, last = part.steps(), part.entry
    flags = part.make("some_of", "draw", distribution=Subset(len(steps), (low, high)))
    for number, (source, name) in enumerate(pairwise([part.entry, *steps])):
        part.rewire([name], source, last)
        flag = part.make("index", "math.index", input_0=Ref(flags, "output"), at=str(number))
        last = part.when(f"some_of_{number + 1}", Ref(flag, "output"), name, last)
    return part.ending_in(last)


def repeat(model: Model, names: Collection[str], low: int, high: int) -> Model:
    whole = isinstance(low, int) and isinstance(high, int)
    if not (whole and 0 <= low <= high and 1 <= high <= MAX_REPEATS):
        raise GraphError(f"Repeat from 0 to {MAX_REPEATS} times, and not from {low} to {high}.")
    part = Section(model, names)
    last, result = part.entry, part.exit
    times = low < high and part.make("repeat", "draw", distribution=Choice(range(low, high + 1)))
    for number in range(high):
        if number:
            part.model, copies = edits.merge(part.model, part.nodes)
            part.rewire(copies.values(), part.entry, last)
            result = copies[part.exit]
        if times and number >= low:
            goes_on = part.make("gt", "math.gt", left=Ref(times, "output"), right=number)
            result = part.when(f"repeat_{number + 1}", Ref(goes_on, "output"), result, last)
        last = result
    return part.ending_in(last)
