"""What tables of boxes and tables of labels share: rows, columns and splits."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..readers.classes import ClassNames, check_one_spelling, plain_name, relabel, whole_number
from ..storage.cells import flag_in, is_missing
from ..storage.files import (
    MAX_TABLE_BYTES,
    SPLIT_WORD,
    bad_data,
    choose_split,
    only_file,
    read_text_file,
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
MOST_SPLITS = 100
SPLIT_COLUMNS = ("split", "partition", "set", "subset")
SPLIT_FLAGS = {
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), ("train", "val")),
    **dict.fromkeys(("istrain", "istraining"), ("test", "train")),
    "istest": ("train", "test"),
}
"""For a column of flags such as `is_valid`, the splits that 0 and 1 stand for."""


class Header(NamedTuple):
    line: int
    """The number of lines before the rows."""
    delimiter: str
    names: list[str]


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
    rest, lines, count = io.StringIO(text, newline=None), [], len(header.names)
    for _ in range(header.line):
        next(rest)
    reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True)
    try:
        for written in reader:
            cells = [cell.strip() for cell in written] + [""] * (count - len(written))
            cells = cells if any(cells[count:]) else cells[:count]
            # Files that are joined end to end repeat the header.
            repeats = cells[1:] == header.names[1:] and cells[0].endswith(header.names[0])
            is_comment = cells[0].startswith("# ") and image_stem(cells[0]) == cells[0]
            if any(cells) and not (repeats and header.line) and not is_comment:
                lines.append((header.line + reader.line_num, cells))
    except csv.Error as error:
        place = f"line {header.line + reader.line_num}"
        raise bad_data(path, str(error), place) from None
    return Table(path, header, lines)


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
    named = None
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
