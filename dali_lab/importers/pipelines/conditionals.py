"""Finds the `if` statements again in the splits and merges that DALI made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import groupby

from dali_lab.importers.pipelines.listing import Edge, Operator, upstream
from dali_lab.runtime.errors import GraphError

SPLIT, MERGE = "_conditional__Split", "_conditional__Merge"

Scope = tuple[tuple[Operator, int, bool], ...]
"""The branches that a batch has been narrowed by: each one's predicate, and its side."""


@dataclass(eq=False)
class If:
    """The merges that end one `if`, one for each variable that it assigns."""

    predicate: Edge
    merges: list[Operator]

    def side(self, taken: bool) -> list[Edge]:
        return [merge.inputs[not taken] for merge in self.merges]

    @property
    def edges(self) -> list[Edge]:
        return [self.predicate, *self.side(True), *self.side(False)]


class Structure:
    """A pipeline's `steps`, each after those that feed it, and the branch that each is in."""

    def __init__(self, outputs: Sequence[Edge]) -> None:
        operators = sorted(upstream(outputs), key=lambda each: (each.serial, each.name or ""))
        self._ifs = {merge: found for found in _ifs(operators) for merge in found.merges}
        feeds = {
            step: [self.step_of(edge.source) for edge in step.edges]
            for step in map(self.step_of, operators)
        }
        self.steps = list(TopologicalSorter(feeds).static_order())
        self.scopes: dict[Operator | If, Scope] = {}
        for step in self.steps:
            self.scopes[step] = self._scope_of_step(step)
        if any(map(self._scope_of, outputs)):
            raise GraphError(
                "fn._conditional.split: an output is split and never merged. Every output of a "
                "graph has a value for every sample."
            )

    def step_of(self, operator: Operator) -> Operator | If:
        return self._ifs.get(operator, operator)

    def one_sided(self, statement: If) -> list[Operator | If]:
        """The steps before the `if` that only one of its branches needs."""
        first, second = (
            {self.step_of(each) for each in upstream([statement.predicate, *statement.side(taken)])}
            for taken in (True, False)
        )
        found, scope = first ^ second, self.scopes[statement]
        return [step for step in self.steps if step in found and self.scopes[step] == scope]

    def within(self, statement: If) -> list[Operator]:
        """The operators in the branches of an `if`, however deep."""
        depth = len(self.scopes[statement])
        feeding = upstream(statement.edges)
        return [each for each in feeding if len(self.scopes[self.step_of(each)]) > depth]

    def _scope_of(self, edge: Edge) -> Scope:
        scope = self.scopes[self.step_of(edge.source)]
        if edge.source.schema != SPLIT:
            return scope
        predicate = edge.source.keywords["predicate"]
        return (*scope, (predicate.source, predicate.index, edge.index == 0))

    def _scope_of_step(self, step: Operator | If) -> Scope:
        if isinstance(step, Operator):
            return max(map(self._scope_of, step.edges), key=len, default=())
        predicate = step.predicate
        scope = self._scope_of(predicate)
        for taken in (True, False):
            branch = (*scope, (predicate.source, predicate.index, taken))
            if any(self._scope_of(edge) != branch for edge in step.side(taken)):
                raise GraphError(
                    "fn._conditional.merge: its inputs are not the two sides of a split by the "
                    "same predicate. Write it as an `if`, with enable_conditionals=True."
                )
        return scope


def _ifs(operators: Sequence[Operator]) -> list[If]:
    """Groups consecutive merges with the same predicate into one `If`. A split ends the group."""
    found: list[If] = []
    marks = [operator for operator in operators if operator.schema in {SPLIT, MERGE}]
    for (schema, predicate), run in groupby(marks, lambda m: (m.schema, m.keywords["predicate"])):
        if schema == MERGE:
            found.append(If(predicate, list(run)))
    return found
