"""Nodes that code has made but no graph has named yet."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from ..catalog.bypassing import passed_through
from ..catalog.registry import spec_of
from ..catalog.types import Type
from ..errors import GraphError, LabError
from ..graph.model import OUTPUT, Model, Node, check_name, check_size, free_name
from ..graph.values import Ref, Value

_serials = itertools.count()
_scope: ContextVar[str] = ContextVar("scope", default="")
_bypassing: ContextVar[bool] = ContextVar("bypassing", default=False)


@dataclass(frozen=True, eq=False)
class Draft:
    """An uncollected node. Wires refer to it by `key`; `node.name` is only its preferred name."""

    serial: int
    node: Node
    named: bool
    """Whether the user chose the name."""
    sources: Mapping[str, "Draft"]
    ports: Mapping[str, Type]

    @property
    def key(self) -> str:
        return str(self.serial)


@contextmanager
def scoped(scope: str | None) -> Iterator[None]:
    """Puts `scope/` before the names of the nodes made meanwhile."""
    if scope is not None:
        check_name(scope)
    token = _scope.set(_scope.get() + (f"{scope}/" if scope else ""))
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def bypassed() -> Iterator[None]:
    """The nodes that are made in this `with` block pass their input on, and do not run. They stay
    in the graph, and the editor can switch them on."""
    token = _bypassing.set(True)
    try:
        yield
    finally:
        _bypassing.reset(token)


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Names the node in errors that do not name one yet."""
    try:
        yield
    except LabError as error:
        if error.node:
            raise
        raise type(error)(error.message, node=name) from None


def new_draft(
    op: str,
    args: Mapping[str, Value],
    sources: Mapping[str, Draft],
    *,
    name: str | None = None,
    stem: str | None = None,
    shared: bool = False,
) -> Draft:
    """Checks a node. A `shared` one keeps its name in every scope."""
    spec = spec_of(op)
    for given in (name, stem):
        if given is not None:
            check_name(given)
    wanted = ("" if shared or op == OUTPUT else _scope.get()) + (name or stem or spec.default_name)
    with blamed(wanted):
        if wanted == OUTPUT != op:
            raise GraphError("this name is taken by the graph's output.")
        checked = spec.check_args(args, lambda ref: sources[ref.node].ports[ref.port])
        ports = spec.infer(checked, lambda ref: sources[ref.node].ports[ref.port])
    draft = Draft(next(_serials), Node(wanted, op, checked), name is not None, sources, ports)
    return _as_bypassed(draft) if _bypassing.get() and ports else draft


def _as_bypassed(draft: Draft) -> Draft:
    """Marks the draft as bypassed, with its input's types. It is unchanged if it has no input."""
    result = replace(draft, node=replace(draft.node, bypassed="alone"))
    drafts = {each.key: each for each in reachable(result)}
    model = Model(replace(each.node, name=key) for key, each in drafts.items())
    sources = {port: passed_through(model, Ref(draft.key, port)) for port in draft.ports}
    if not (main := next(iter(sources.values()))):
        return draft
    if main.port == "sample":
        return replace(result, ports=drafts[main.node].ports)
    passed = {port: drafts[ref.node].ports[ref.port] for port, ref in sources.items() if ref}
    return replace(result, ports={**draft.ports, **passed})


def placeholder(name: str, ports: Mapping[str, Type]) -> Draft:
    """Stands for an input that is not there yet."""
    return Draft(next(_serials), Node(name, name), named=False, sources={}, ports=ports)


def reachable(last: Draft) -> list[Draft]:
    """A draft and all that feed it, in the order they were made."""
    found, waiting = {last.key: last}, [last]
    while waiting:
        new = {key: draft for key, draft in waiting.pop().sources.items() if key not in found}
        found |= new
        waiting += new.values()
    return sorted(found.values(), key=lambda draft: draft.serial)


def collect(output: Draft) -> Model:
    """The model of all that feeds `output`. Where names clash, the earlier node keeps its own."""
    names: dict[str, str] = {}
    taken: dict[str, Draft] = {}
    drafts = reachable(output)
    # A named distribution has a draft for each use, and one node.
    check_size(sum(draft.node.op != "draw" for draft in drafts))
    for draft in sorted(drafts, key=lambda draft: not draft.named):
        namesake = taken.get(draft.node.name)
        if namesake and draft.named and draft.node.op == "draw":
            if namesake.node != draft.node:
                raise GraphError(
                    "a distribution and another node or distribution share this name.",
                    node=draft.node.name,
                )
            names[draft.key] = draft.node.name
        else:
            names[draft.key] = free_name(draft.node.name, taken)
            taken[names[draft.key]] = draft
    in_order = sorted(taken.items(), key=lambda item: item[1].serial)
    return Model(replace(draft.node.with_sources(names), name=name) for name, draft in in_order)
