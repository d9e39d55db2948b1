"""What tables of boxes and tables of labels share: rows, columns and splits."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...errors import DataError, did_you_mean
from ..readers.classes import ClassNames, check_one_spelling, plain_name, relabel, whole_number
from ..readers.texts import can_name_text
from ..storage.cells import flag_in, is_missing
from ..storage.files import (
    MAX_TABLE_BYTES,
    SPLIT_WORD,
    bad_data,
    choose_split,
    only_file,
    read_text_file,
    text_head,
)
from ..storage.locate import image_stem

Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by their roles, without the empty ones."""

# What each column may be called, in lower case and without punctuation.
CSV_COLUMNS = {
    "filename": (
        *("filename", "file", "imagename", "imagepath", "image", "path", "imageid"),
        *("filepath", "fname", "img"),
    ),
    "xmin": ("xmin", "x1", "left"),
    "ymin": ("ymin", "y1", "top"),
    "xmax": ("xmax", "x2", "right"),
    "ymax": ("ymax", "y2", "bottom"),
    "class": (
        "class",
        "classname",
        "label",
        "labelname",
        "category",
        "name",
        "classid",
    ),
    "height": ("height", "imageheight"),
    "width": ("width", "imagewidth"),
}
CSV_CORNERS = ("xmin", "ymin", "xmax", "ymax")
CSV_QUAD = (*CSV_CORNERS, "x3", "y3", "x4", "y4")
"""Beside these, x1 to y2 are the first two points of four."""
CSV_EXTRAS = {
    **{name: (name,) for name in CSV_QUAD[4:]},
    "folder": (
        *("folder", "directory", "dir", "path", "filepath", "imagepath"),
        *("video", "clip"),
    ),
    "angle": (
        *("angle", "rotation", "theta", "rot", "angledeg", "angledegrees", "anglerad"),
        *("rotationdeg", "rotationangle", "degrees"),
    ),
    "shape": ("polygon", "segmentation", "keypoints", "mask", "rle", "encodedpixels"),
}
_SERVED_FILE = "/data/local-files/?d="
"""How Label Studio names a file on its own disk."""
MOST_SPLITS = 100
SPLIT_COLUMNS = ("split", "partition", "set", "subset")
SPLIT_FLAGS = {
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), ("train", "val")),
    **dict.fromkeys(("istrain", "istraining"), ("test", "train")),
    "istest": ("train", "test"),
}
"""For a column of flags such as `is_valid`, the splits that 0 and 1 stand for."""

NamedColumns = Mapping[str, str | Sequence[str]]
NAMED_COLUMNS: ContextVar[NamedColumns | None] = ContextVar("columns", default=None)
"""What the user gave as `columns=`, which also decides whether a file is such a table."""
_ROLES_OF_FIELDS = {
    **{role: (role,) for role in ("height", "width", "folder", "split", *CSV_CORNERS)},
    **dict.fromkeys(("image", "filename", "file"), ("filename",)),
    **dict.fromkeys(("labels", "label", "class"), ("class",)),
    "boxes": CSV_CORNERS,
    "quads": CSV_QUAD,
}


@contextmanager
def naming_columns(columns: NamedColumns | None) -> Iterator[None]:
    token = NAMED_COLUMNS.set(columns)
    try:
        yield
    finally:
        NAMED_COLUMNS.reset(token)


class Header(NamedTuple):
    line: int
    """The number of lines before the rows."""
    delimiter: str
    names: list[str]
    chosen: Mapping[str, int] = {}
    """The place of each role that `columns=` names."""
    texts: Mapping[str, int] = {}
    """The place of each text field that it names."""
    dropped: Sequence[str] = ()
    """The file's columns that this table lacks, if it was made of another."""

    def roles(self, names: Sequence[str] = ()) -> dict[str, int]:
        """The place of each column that has a role, going by these names or else by its own."""
        named = {*self.chosen.values(), *self.texts.values()}
        free = ["" if n in named else name for n, name in enumerate(names or self.names)]
        return {**columns_of(free), **self.chosen}


class Table(NamedTuple):
    path: Path
    header: Header
    lines: list[tuple[int, list[str]]]
    """Each line's number and cells. Cells past the header are kept if not empty."""

    def column(self, place: int) -> list[str]:
        return [cells[place] for _, cells in self.lines]


def plain_column(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def columns_of(cells: Sequence[str]) -> dict[str, int]:
    """The place of each column that has a role. Each column has at most one."""
    plain, columns = list(map(plain_column, cells)), dict[str, int]()
    for role, names in (CSV_COLUMNS | CSV_EXTRAS).items():
        places = [plain.index(name) for name in names if name in plain]
        if free := [place for place in places if place not in columns.values()]:
            columns[role] = free[0]
    return columns


def with_named_columns(header: Header) -> Header | None:
    """None if the header lacks a column that `columns=` names."""
    chosen, texts = dict[str, int](), dict[str, int]()
    for field, given in (NAMED_COLUMNS.get() or {}).items():
        names = [given] if isinstance(given, str) else given
        if not {*names} <= {*header.names}:
            return None
        roles = _ROLES_OF_FIELDS.get(field, (field,))
        if field not in _ROLES_OF_FIELDS and not can_name_text(field):
            raise DataError(f"columns: a table cannot give the field {field!r}.")
        if len(roles) != len(names):
            wanted = f"the columns of {', '.join(roles)}" if roles[1:] else "one column"
            raise DataError(f"columns: {field!r} needs {wanted}, not {given!r}.")
        places = zip(roles, map(header.names.index, names), strict=True)
        (chosen if field in _ROLES_OF_FIELDS else texts).update(places)
    return header._replace(chosen=chosen, texts=texts)


def check_named_columns(path: Path) -> None:
    """Raises if the table lacks a column that `columns=` names."""
    given = (NAMED_COLUMNS.get() or {}).values()
    wanted = [name for each in given for name in ([each] if isinstance(each, str) else each)]
    headers = [each.names for each in possible_headers(text_head(path))]
    names = max(headers, key=lambda x: (len({*x} & {*wanted}), len(x)), default=[])
    for name in [name for name in wanted if name not in names][:1]:
        own = f"{did_you_mean(name, names)} Its columns: {', '.join(names[:32])}"
        raise bad_data(path, f"has no column {name!r}.{own}")


def possible_headers(text: str) -> Iterator[Header]:
    """Each of the first lines, parted by each delimiter."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[: 2**16])[:20], 1):
        for delimiter in ",;\t|":
            (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            yield Header(number, delimiter, [cell.strip() for cell in cells])


def read_table(path: Path, find_header: Callable[[str], Header | None]) -> Table | None:
    """Returns None if the file has no such header."""
    text = read_text_file(path, MAX_TABLE_BYTES).rstrip("\0\x1a")
    if not (header := find_header(text)):
        return None
    rest, count = io.StringIO(text, newline=None), len(header.names)
    lines: list[tuple[int, list[str]]] = []
    for _ in range(header.line):
        next(rest)
    reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True)
    try:
        for written in reader:
            cells = [cell.strip() for cell in written] + [""] * (count - len(written))
            cells = cells if any(cells[count:]) else cells[:count]
            if any(holds_rows(cell, header.delimiter) for cell in cells if "\n" in cell):
                place = f"line {lines[-1][0] + 1 if lines else header.line + 1}"
                raise bad_data(path, 'has a " that is not closed. Write it as "" in quotes', place)
            # Files that are joined end to end repeat the header.
            repeats = cells[1:] == header.names[1:] and cells[0].endswith(header.names[0])
            is_comment = cells[0].startswith("# ") and image_stem(cells[0]) == cells[0]
            if any(cells) and not (repeats and header.line) and not is_comment:
                lines.append((header.line + reader.line_num, cells))
    except csv.Error as error:
        place = f"line {header.line + reader.line_num}"
        raise bad_data(path, str(error), place) from None
    return Table(path, header, lines)


def holds_rows(cell: str, delimiter: str) -> bool:
    """Whether a quoted cell has swallowed the rows of further images."""
    rows = [line.split(delimiter) for line in cell.split("\n")[1:] if delimiter in line]
    return any(image_stem(name) != name for row in rows for name in row)


def rows_by_role(table: Table, columns: dict[str, int]) -> list[Row]:
    return [
        (line, {role: cells[n] for role, n in columns.items() if cells[n]})
        for line, cells in table.lines
    ]


def is_split_name(cell: str) -> bool:
    return bool(SPLIT_WORD.fullmatch(cell)) or cell in ("dev", "holdout")


def split_column(
    table: Table, taken: Collection[int | None], flags_are_no_classes: bool = True
) -> int | None:
    """The column that is named for splits, or that holds the names of several."""
    if "split" in table.header.chosen:
        return table.header.chosen["split"]
    named, taken = None, [*taken, *table.header.texts.values()]
    for place, name in enumerate(map(plain_column, table.header.names)):
        is_flag = name in SPLIT_FLAGS or (flags_are_no_classes and f"is{name}" in SPLIT_FLAGS)
        cells = set() if place in taken else {*map(str.lower, {*table.column(place)})}
        cells.discard("")
        if not 0 < len(cells) <= MOST_SPLITS:
            continue
        count = sum(map(is_split_name, cells))
        if count > 1 or (name in SPLIT_COLUMNS and count):
            return place
        if is_flag and None not in map(flag_in, cells):
            return place
        named = place if name in SPLIT_COLUMNS[:2] and len(cells) > 1 else named
    return named


def rows_of_split(
    root: Path, table: Table, rows: list[Row], column: int | None, split: str | None
) -> list[Row]:
    """Goes by the table's own column of splits, if it has one."""
    if column is None:
        only_file(root, [table.path], split, "table")
        return rows
    cells = [cell.lower() for cell in table.column(column)]
    name = plain_column(table.header.names[column]).removeprefix("is")
    if (pair := SPLIT_FLAGS.get(f"is{name}")) and None not in map(flag_in, cells):
        cells = [pair[flag_in(cell) or 0] for cell in cells]
    names = set(cells) - {""}
    are_folds = len(names) > 3 and not any(map(is_split_name, names))
    if not split and (are_folds or len(names) < 2):
        return rows
    chosen = choose_split(table.path.parent, names, split)
    return [row for row, cell in zip(rows, cells, strict=True) if cell == chosen]


def table_of_split(root: Path, files: list[Path], split: str | None, kind: str) -> Path:
    """A lone table may hold all the splits, in a column."""
    return files[0] if len(files) == 1 else only_file(root, files, split, kind)


def rows_by_image(rows: list[Row]) -> dict[str, list[Row]]:
    """A column of folders or paths counts where it tells images of one name apart."""
    rows = [(line, row) for line, row in rows if "filename" in row]
    pairs = {(row.get("folder"), row["filename"]) for _, row in rows}
    by_folder = len(pairs) > len({name for _, name in pairs})
    groups: dict[str, list[Row]] = {}
    for line, row in rows:
        name = row["filename"].replace("\\", "/")
        if name.startswith(_SERVED_FILE):
            name = unquote(name.removeprefix(_SERVED_FILE))
        if by_folder and (folder := row.get("folder", "").replace("\\", "/")):
            is_path = image_stem(Path(folder).name) == image_stem(Path(name).name)
            name = folder if is_path else f"{folder}/{name}"
        groups.setdefault(name, []).append((line, row))
    return groups


def classes_of_cells(
    source: Path, cells: Counter[str], classes: ClassNames | None, contiguous: bool
) -> tuple[dict[int, str], dict[Any, int]]:
    """The classes, and the label for each cell. Cells are ids if all are whole numbers.
    One word among many numbers is a slip, so it gets no label and renumbers nothing."""
    keys = {cell: whole_number(cell) for cell in cells if cell}
    words = [cell for cell, key in keys.items() if not isinstance(key, int)]
    is_slip = len(words) == 1 == cells[words[0]] and len(keys) > 2
    if words and all(map(is_missing, words)) and len(words) < len(keys):
        is_slip = True
    if is_slip and classes is None:
        keys = {cell: key for cell, key in keys.items() if cell not in words}
    elif words and not is_slip:
        keys = {cell: plain_name(cell) for cell in keys}
        check_one_spelling(source, keys if classes is None else ())
    own = {key: str(key) for key in keys.values()}
    table, labels = relabel(own, classes, contiguous)
    return table, {cell: labels[key] for cell, key in keys.items() if key in labels}
