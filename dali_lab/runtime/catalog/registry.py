"""Every kind of node, by its operator's name."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import MappingProxyType
from typing import Protocol
from weakref import WeakSet

from ..errors import UnknownNameError, did_you_mean
from .operators.control_ops import control_operators
from .operators.sample_ops import sample_operators
from .operators.schemas import dali_operators
from .operators.tensor_ops import tensor_operators
from .spec import NodeSpec


class Watcher(Protocol):
    def catalog_changed(self, op: str) -> None: ...


watchers: WeakSet[Watcher] = WeakSet()
"""Told whenever an operator is added or defined again."""


@cache
def _specs() -> dict[str, NodeSpec]:
    families = (sample_operators(), control_operators(), tensor_operators(), dali_operators())
    return {spec.op: spec for family in families for spec in family}


_own: ContextVar[dict[str, NodeSpec] | None] = ContextVar("own", default=None)


def specs() -> Mapping[str, NodeSpec]:
    own = _own.get()
    return ChainMap(own, _specs()) if own else MappingProxyType(_specs())


@contextmanager
def own_catalog() -> Iterator[None]:
    """The operators that are registered in this block are known only within it. So those of an
    export never replace the notebook's, or those of another export."""
    token = _own.set({})
    try:
        yield
    finally:
        _own.reset(token)


def register(spec: NodeSpec) -> None:
    if (own := _own.get()) is not None:
        own[spec.op] = spec
        return
    _specs()[spec.op] = spec
    for watcher in list(watchers):
        watcher.catalog_changed(spec.op)


def spec_of(op: str) -> NodeSpec:
    if spec := specs().get(op):
        return spec
    family, last = op.partition(".")[0], op.rpartition(".")[2]
    relatives = [name for name in _specs() if name.startswith(f"{family}.")] or list(_specs())
    moved = [name for name in relatives if name.rpartition(".")[2].lower() == last.lower()]
    hint = f" Did you mean {moved[0]!r}?" if moved else did_you_mean(op, relatives)
    raise UnknownNameError(f"There is no operator {op!r}.{hint}")
