"""Puts a copy of the runtime package beside an export."""

import tempfile
from pathlib import Path

from dali_lab.export.checksum import code_digest
from dali_lab.runtime.contents import runtime_files
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.textfile import reason, write_atomically


def write_runtime(folder: Path, *, overwrite: bool) -> None:
    """A file that is there already stays as it is, in whatever format it has been given."""
    try:
        if not folder.exists():
            _write_whole(folder)
        wrong = [name for name in runtime_files() if not is_intact(folder, name)]
        if not overwrite and (edited := [x for x in wrong if (folder / x).exists()]):
            raise LabError(
                f"{folder / edited[0]} was written or edited by hand. Export elsewhere, or pass "
                "overwrite=True."
            )
    except OSError as error:
        raise LabError(f"Cannot write {folder}: {reason(error)}.") from None
    for name in wrong:
        write_atomically(folder / name, runtime_files()[name].decode())


def _write_whole(folder: Path) -> None:
    """No process ever sees a part of the package."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".dali_lab-", folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        for name, content in runtime_files().items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another process has just written it.
                raise


def is_intact(folder: Path, name: str) -> bool:
    ours = runtime_files()[name]
    try:
        theirs = (folder / name).read_bytes()
        return theirs == ours or code_digest(theirs.decode()) == code_digest(ours.decode())
    except (FileNotFoundError, SyntaxError, ValueError):
        return False
