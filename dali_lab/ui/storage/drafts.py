"""Copies of unsaved canvas work, which outlive the kernel.

Each editor writes a file of its own, so new edits never replace work that is yet to be recovered.
A note beside it has the path that its owner, a notebook or a graph file, had at the time.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from dali_lab.api import relocation
from dali_lab.documents import file, saving
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.textfile import write_atomically
from dali_lab.ui.canvas.detaching import detached, outline
from dali_lab.ui.storage.locations import Location

_MOST_KEPT = 200
_MOST_OFFERED = 5


class Drafts:
    def __init__(self, location: Location) -> None:
        """The drafts of earlier editors on this location share one of its keys."""
        self._location, self._keys = location, _digests(location.draft_keys())
        self.own = self._named(secrets.token_hex(4))

    def _named(self, token: str) -> Path:
        return _folder() / f"{'-'.join([*self._keys, token])}.dalilab"

    def write(self, model: Model) -> None:
        first = not os.path.exists(self.own)  # noqa: PTH110 (never raises)
        saving.save(detached(model), self.own)
        write_atomically(_note(self.own), json.dumps(str(self._location.owner)))
        for path, _ in _newest_first()[_MOST_KEPT:] if first else ():
            _remove(path)

    def load(self, draft: Path) -> Model:
        """Data that has moved along with the owner is read at its new place."""
        old, new = _owner_of(draft), self._location.owner
        model = file.load(draft)
        return relocation.rebased(model, old.parent, new.parent) if old else model

    def clear(self) -> None:
        _remove(self.own)

    def relabel(self, others: Collection[Path]) -> None:
        """Renames this editor's draft and `others` after the graph's file is moved or saved."""
        self._keys = _digests(self._location.draft_keys())
        for path in (self.own, *others):
            with suppress(OSError):
                path.rename(self._named(_token(path)))
        self.own = self._named(_token(self.own))

    def earlier(self, model: Model) -> dict[Path, float]:
        """Earlier editors' drafts that differ from `model` and each other, with their times."""
        found, seen = {}, {_content(model)}
        for path, time, content in self._of_earlier_editors():
            if content not in seen:
                found[path] = time
                seen.add(content)
        return dict(list(found.items())[:_MOST_OFFERED])

    def discard(self, draft: Path) -> None:
        """Removes it, and any other that holds the same."""
        contents = {path: content for path, _, content in self._of_earlier_editors()}
        for path in [path for path in contents if contents[path] == contents.get(draft)]:
            _remove(path)

    def _of_earlier_editors(self) -> Iterator[tuple[Path, float, str]]:
        for path, time in _newest_first():
            if path == self.own or set(path.stem.split("-")).isdisjoint(self._keys):
                continue
            if (owner := _owner_of(path)) is None or self._location.owns(owner):
                with suppress(GraphError):  # unreadable, so there is nothing to offer
                    yield path, time, _content(self.load(path))


def discard_drafts(names: Collection[str]) -> None:
    """Deletes the named drafts, whose editors the user chose to close without saving."""
    tokens = {_token(Path(name)) for name in names}
    for path, _ in _newest_first() if tokens else ():
        if _token(path) in tokens:
            _remove(path)


def _folder() -> Path:
    return Path(os.environ.get("DALI_LAB_DRAFTS") or user_data_path("dali_lab") / "drafts")


def _digests(draft_keys: Collection[str]) -> list[str]:
    return [hashlib.sha256(os.fsencode(mark)).hexdigest()[:16] for mark in draft_keys]


def _token(draft: Path) -> str:
    return draft.stem.rpartition("-")[2]


def _note(draft: Path) -> Path:
    return draft.with_name(f"{_token(draft)}.owner")


def _owner_of(draft: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return Path(json.loads(_note(draft).read_bytes()))
    return None


def _remove(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
        _note(draft).unlink()


def _newest_first() -> list[tuple[Path, float]]:
    times = []
    for path in _folder().glob("*.dalilab"):
        with suppress(OSError):  # another kernel has just removed it
            times.append((path, path.stat().st_mtime))
    return sorted(times, key=lambda item: -item[1])


def _content(model: Model) -> str:
    places = [(key, round(x), round(y)) for key, (x, y) in sorted(model.layout.items())]
    places = [each for each in places if each[0] in model.nodes]
    return f"{outline(model)} {places}"
