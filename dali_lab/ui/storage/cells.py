"""The notebook cell that an editor was opened in."""

import ast
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython


@dataclass(frozen=True)
class Cell:
    notebook: Path
    """Where the notebook was when its kernel started. Outside Jupyter, no such file exists."""
    id: str
    source: str

    @classmethod
    def running(cls) -> "Cell":
        request: dict[str, Any] = getattr(get_ipython(), "get_parent", dict)()
        notebook = Path(os.environ.get("JPY_SESSION_NAME") or "notebook").absolute()
        cell = request.get("metadata", {}).get("cellId", "")
        return cls(notebook, cell, request.get("content", {}).get("code", ""))

    @property
    def has_lasting_id(self) -> bool:
        """Notebooks before format 4.5 store no ids, so their cells get new ones at each opening."""
        return bool(self.id) and None not in _ids_in(self.notebook)

    def was_in(self, notebook: Path) -> bool:
        """Whether that is this cell's notebook, now or before a move. A copy of a notebook has the
        same ids, and is told from a move by the original, which still has the cell."""
        ids = _ids_in(notebook)
        return notebook == self.notebook or (self.id not in ids and None not in ids)

    def leading_argument(self) -> str | None:
        """The name `g`, if the cell begins with `dl.Lab(g)`. Earlier cells then set it."""
        with suppress(SyntaxError, ValueError):
            match ast.parse(self.source).body:
                case [ast.Assign(value=call) | ast.Expr(value=call), *_]:
                    return _name_given_to_lab(call)
        return None


def variables() -> dict[str, object]:
    """The notebook's own, without IPython's names for earlier results."""
    found = getattr(get_ipython(), "user_ns", {})
    return {name: value for name, value in list(found.items()) if not name.startswith("_")}


def _name_given_to_lab(call: ast.expr) -> str | None:
    match call:
        case ast.Call(
            func=ast.Attribute(attr="Lab") | ast.Name(id="Lab"), args=[ast.Name(id=name)]
        ):
            return name
    return None


def _ids_in(notebook: Path) -> set[str | None]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return {cell.get("id") for cell in json.loads(notebook.read_bytes())["cells"]}
    return set()
