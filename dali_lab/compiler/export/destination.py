"""Where an export is written, which decides how it names its data and its runtime."""

import os
from dataclasses import dataclass
from pathlib import Path

from dali_lab.graph.values import plain_path


@dataclass(frozen=True)
class Destination:
    path: Path | None = None
    """Without one, the module names its data by absolute paths."""
    prefix: str = ""
    """What goes before the runtime's names, if it is a module of its own."""

    def portable(self, data: str) -> str:
        """Relative to the export if it lies in the export's Git repository, or below its folder."""
        if self.path is None:
            return data
        folder = Path(plain_path(self.path.parent))
        roots = (each for each in (folder, *folder.parents) if os.path.exists(each / ".git"))  # noqa: PTH110
        is_near = Path(data).is_relative_to(next(roots, folder))
        return os.path.relpath(data, folder) if is_near else data
