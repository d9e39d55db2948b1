"""The pipeline function as records: operations, and the branches that hold some of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .expressions import Expression, Name, Variable, substituted, variables_in, walk

UNUSED = Variable("_")


@dataclass(frozen=True)
class Operation:
    """`results = value`, where the value is mostly a function and its arguments. An operation
    without results is kept for its effect."""

    results: tuple[Variable, ...]
    value: Expression
    node: str
    """The node of the graph that it serves."""
    device: str = "cpu"
    """Where its results are in the GPU pipeline: "plan", "cpu" or "gpu"."""
    pure: bool = True
    """False if it reads a file or runs the user's Python, which may give something new."""
    guards: tuple[Expression, ...] = ()
    """The conditions of the branches it was hoisted from. Its checks apply only where they hold."""

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (*self.guards, self.value)


@dataclass(frozen=True)
class Branching:
    """`if conditions[0]`, `elif` for each further one, and `else` for the last block."""

    conditions: tuple[Expression, ...]
    node: str
    blocks: tuple["Block", ...]
    number: Variable | None = None
    """The index of the block that each sample takes, if the plan computes it."""

    @property
    def expressions(self) -> tuple[Expression, ...]:
        inner = (each for block in self.blocks for item in block for each in item.expressions)
        return (*self.conditions, *inner)

    @property
    def results(self) -> tuple[Variable, ...]:
        """The variables that every block assigns, in order to merge them."""
        first, *others = ([v for item in block for v in item.results] for block in self.blocks)
        shared = set(first).intersection(*others) - {UNUSED}
        return tuple(each for each in first if each in shared)

    @property
    def pure(self) -> bool:
        return all(item.pure for block in self.blocks for item in block)


Statement = Operation | Branching
Block = list[Statement]


@dataclass(frozen=True)
class Function:
    """The pipeline function. Its first two parameters are always `source` and `device`."""

    body: Block
    outputs: tuple[Expression, ...]
    parameters: tuple[Variable, ...]
    conditionals: bool
    """Whether it, or a runtime function that it calls, branches on a tensor."""
    plugins: tuple[str, ...]
    """The paths of the C++ libraries that its operators come from."""

    def expressions(self) -> Iterator[Expression]:
        """Every expression in it, with all their parts."""
        for each in [*(e for item in self.body for e in item.expressions), *self.outputs]:
            yield from walk(each)

    def names(self) -> set[Name]:
        return {each for each in self.expressions() if isinstance(each, Name)}


def operations_in(block: Block) -> Iterator[Operation]:
    for item in block:
        if isinstance(item, Operation):
            yield item
        else:
            for inner in item.blocks:
                yield from operations_in(inner)


def variables_read(item: Statement) -> list[Variable]:
    return [variable for each in item.expressions for variable in variables_in(each)]


def rewritten(block: Block, change: Callable[[Operation], Operation | None]) -> Block:
    """With each operation changed, or left out where that gives None."""
    result: Block = []
    for item in block:
        if isinstance(item, Branching):
            result.append(replace(item, blocks=tuple(rewritten(b, change) for b in item.blocks)))
        elif changed := change(item):
            result.append(changed)
    return result


def with_variables(block: Block, change: Callable[[Variable], Expression]) -> Block:
    """With each variable replaced, wherever it is read or assigned."""

    def changed(expressions: tuple[Expression, ...]) -> tuple[Expression, ...]:
        return tuple(substituted(each, change) for each in expressions)

    result: Block = []
    for item in block:
        if isinstance(item, Branching):
            blocks = tuple(with_variables(inner, change) for inner in item.blocks)
            result.append(Branching(changed(item.conditions), item.node, blocks))
        else:
            results = tuple(each for each in changed(item.results) if isinstance(each, Variable))
            *guards, value = changed(item.expressions)
            result.append(replace(item, results=results, value=value, guards=tuple(guards)))
    return result
