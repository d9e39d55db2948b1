"""Copies of unsaved canvas work, which outlive the kernel.

Each editor writes a file of its own, so new edits never replace work that is yet to be recovered.
"""

import hashlib
import os
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_data_path

from dali_lab.errors import GraphError
from dali_lab.graph import file
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.model import Model, Node
from dali_lab.graph.values import CODE, Supplied, Value
from dali_lab.ui.wiring import data_of

_MOST_KEPT = 200
_MOST_OFFERED = 5


class Drafts:
    def __init__(self, marks: Collection[str]) -> None:
        """`marks` tell what the editor was opened on. Its forerunners' drafts share one."""
        home = os.environ.get("DALI_LAB_DRAFTS") or user_data_path("dali_lab") / "drafts"
        self._folder = Path(home)
        self._marks = [hashlib.sha256(os.fsencode(mark)).hexdigest()[:16] for mark in marks]
        self._own = self._folder / f"{'-'.join([*self._marks, secrets.token_hex(4)])}.dalilab"

    def write(self, model: Model) -> None:
        first = not os.path.exists(self._own)  # noqa: PTH110 (never raises)
        file.save(detached(model), self._own)
        for path, _ in self._newest_first()[_MOST_KEPT:] if first else ():
            with suppress(OSError):
                path.unlink()

    def clear(self) -> None:
        with suppress(OSError):  # a draft that is older than its file is never offered
            self._own.unlink()

    def earlier(self, model: Model, since: float = 0) -> dict[Path, float]:
        """The forerunners' drafts that differ from `model`, each with its time."""
        found = {}
        for path, time in self._newest_first():
            if time > since and path != self._own and set(path.stem.split("-")) & set(self._marks):
                with suppress(GraphError):  # unreadable, so there is nothing to offer
                    if outline(file.load(path)) != outline(model):
                        found[path] = time
        return dict(list(found.items())[:_MOST_OFFERED])

    def _newest_first(self) -> list[tuple[Path, float]]:
        times = []
        for path in self._folder.glob("*.dalilab"):
            with suppress(OSError):  # another kernel has just removed it
                times.append((path, path.stat().st_mtime))
        return sorted(times, key=lambda item: -item[1])


def detached(model: Model) -> Model:
    """Without what lives in the notebook: records in memory, and Python objects."""

    def strip(_: Node, __: str, value: Value) -> Value:
        if isinstance(value, DataRef):
            return value.detached()
        return replace(value, content=None) if isinstance(value, Supplied) else value

    return _mapped(model, strip)


def outline(model: Model) -> str:
    """Text that is the same for the same nodes, wherever they lie and whatever code they carry."""
    nodes = [
        (node.name, node.op, sorted((k, v) for k, v in node.args.items() if k != CODE))
        for node in detached(model).nodes.values()
    ]
    return repr(sorted(nodes))


def reattached(model: Model, live: Model) -> Model:
    """With the records and Python objects that no text holds taken from `live`."""
    data = data_of(live)

    def attach(node: Node, key: str, value: Value) -> Value:
        if isinstance(value, DataRef) and value.lacks_content:
            return data if data and data.is_in_memory and not data.lacks_content else value
        twin = live.nodes[node.name].args.get(key) if node.name in live.nodes else None
        return twin if isinstance(value, Supplied) and isinstance(twin, Supplied) else value

    return _mapped(model, attach)


def _mapped(model: Model, change: Callable[[Node, str, Value], Value]) -> Model:
    nodes = [
        replace(node, args={key: change(node, key, value) for key, value in node.args.items()})
        for node in model.nodes.values()
    ]
    return Model(nodes, model.layout)
