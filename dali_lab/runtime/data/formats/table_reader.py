"""What the readers of tables of boxes and of labels share: their arguments."""

from pathlib import Path
from typing import Any, NamedTuple

from ..readers.classes import ClassNames
from ..readers.reader import Reader
from ..storage.files import PathName
from ..storage.paths import as_path
from .tables import NamedColumns, naming_columns


class Given(NamedTuple):
    images: PathName | None
    split: str | None
    classes: ClassNames | None
    contiguous_labels: bool


class TableReader(Reader):
    def __init__(
        self,
        path: PathName,
        contiguous_labels: bool = False,
        columns: NamedColumns | None = None,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        with naming_columns(columns):
            self.read(as_path(path), Given(*self.wanted, contiguous_labels))

    def read(self, root: Path, given: Given) -> None:
        raise NotImplementedError
