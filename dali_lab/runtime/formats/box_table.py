"""CSV: a row for each box, with its image's name, its class and its corners."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.runtime.readers.classes import ClassNames, relabel, whole_number
from dali_lab.runtime.readers.entries import Entry, enclosing_boxes
from dali_lab.runtime.readers.reader import Reader
from dali_lab.runtime.storage.files import (
    MAX_TABLE_BYTES,
    SPLIT_WORD,
    PathName,
    bad_data,
    choose_split,
    find_files,
    only_file,
    parse_number,
    read_text_file,
    text_head,
)
from dali_lab.runtime.storage.locate import image_stem, locate_images

Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by their roles, without the empty ones."""

# What each column may be called, in lower case and without punctuation.
CSV_COLUMNS = {
    "filename": (
        "filename",
        "file",
        "imagename",
        "imagepath",
        "image",
        "path",
        "imageid",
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
        "folder",
        "directory",
        "dir",
        "path",
        "filepath",
        "imagepath",
        "video",
        "clip",
    ),
    "split": ("split", "set", "subset"),
    "angle": ("angle", "rotation", "theta"),
    "shape": ("polygon", "segmentation", "keypoints", "mask", "rle", "encodedpixels"),
}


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


def find_csv_header(text: str) -> tuple[int, str, dict[str, int]] | None:
    """The header's line number, the delimiter, and the place of each column."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[: 2**16])[:20], 1):
        for delimiter in ",;\t|":
            columns = columns_of(line.split(delimiter))
            if columns.keys() >= {"filename", *CSV_CORNERS}:
                return number, delimiter, columns
    return None


def rows_of_split(
    reader: Reader, path: Path, rows: list[Row], split: str | None
) -> list[Row]:
    """By the table's own column of splits, if it has one."""
    names = {row["split"] for _, row in rows if "split" in row}
    if not any(SPLIT_WORD.fullmatch(name.lower()) for name in names):
        return rows
    if split:
        chosen = choose_split(path.parent, names, split)
        return [(line, row) for line, row in rows if row.get("split") == chosen]
    if len(names) > 1:
        message = f"the splits {', '.join(sorted(names))} are read as one. Pass split="
        reader.leave_out(path, message)
    return rows


def rows_by_image(rows: list[Row]) -> dict[str, list[Row]]:
    """A column of folders or paths counts where it tells images of one name apart."""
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


def table_of_split(root: Path, files: list[Path], split: str | None, kind: str) -> Path:
    """One table may hold all the splits, in a column."""
    first_line = text_head(files[0]).partition("\n")[0] if len(files) == 1 else ""
    if "split" in columns_of(re.split(r"[,;\t|]", first_line)):
        return files[0]
    return only_file(root, files, split, kind)


def find_csv_files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    tables = find_files(root, {".csv", ".tsv"}, depth=2)
    return [path for path in tables if find_csv_header(text_head(path))]


class CsvRecords(Reader):
    """A row without corners stands for an image without objects."""

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        contiguous_labels: bool = False,
        **checks: Any,
    ) -> None:
        super().__init__(**checks)
        root = Path(path).absolute()
        self.path = table_of_split(
            root, find_csv_files(root), split, "CSV file of boxes"
        )
        self.groups = rows_by_image(
            rows_of_split(self, self.path, self.read_rows(), split)
        )
        names = list(self.groups)
        self.folder = locate_images(self.path, names, images)
        self.sources = [root, self.path, self.folder.path]
        rows = [row for group in self.groups.values() for _, row in group]
        kinds = {row.get("class", "") for row in rows if "xmin" in row} - {""}
        numbered = all(isinstance(whole_number(kind), int) for kind in kinds)
        keys = {kind: whole_number(kind) if numbered else kind for kind in kinds}
        own = {key: str(key) for key in keys.values()}
        self.classes, labels = relabel(own, classes, contiguous_labels)
        self.labels = {kind: labels[key] for kind, key in keys.items() if key in labels}
        self.offer("boxes", *["labels"] * ("class" in self.columns))
        self.corners = CSV_QUAD if self.columns.keys() >= set(CSV_QUAD) else CSV_CORNERS
        self.offer(*["quads"] * (self.corners == CSV_QUAD))
        if any(whole_number(row.get("angle", 0)) for row in rows):
            self.leave_out(
                self.path, "its angles are not read, and so no box is turned"
            )
        if any("shape" in row for row in rows):
            self.leave_out(self.path, "its column of shapes is not read")
        # No box is within one pixel of the origin, so such numbers are shares.
        ends = [row[name] for row in rows for name in CSV_CORNERS[2:] if name in row]
        self.relative = all(
            re.fullmatch(r"0?[.,].*|0|1([.,]0\d*)?|.*[eE]-\d+", end) for end in ends
        )
        self.start(self.path, names)

    def read_rows(self) -> list[Row]:
        text = read_text_file(self.path, MAX_TABLE_BYTES).rstrip("\0\x1a")
        if not (found := find_csv_header(text)):
            needed = "filename, class, xmin, ymin, xmax and ymax"
            raise bad_data(self.path, f"has no header that names the columns {needed}")
        first, self.delimiter, self.columns = found
        lines = io.StringIO(text, newline=None)
        header = [next(lines) for _ in range(first)][-1].split(self.delimiter)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        rows = []
        try:
            for cells in reader:
                line = first + reader.line_num
                row = {
                    role: cell
                    for role, place in self.columns.items()
                    if place < len(cells) and (cell := cells[place].strip())
                }
                if any(cell.strip() for cell in cells[len(header) :]):
                    row["surplus"] = ""
                # Files joined end to end repeat the header.
                if not row or row.get("xmin", "").lower() in CSV_COLUMNS["xmin"]:
                    continue
                if "filename" in row:
                    rows.append((line, row))
                else:
                    self.leave_out(
                        self.path, "has no file name; left out", f"line {line}"
                    )
        except csv.Error as error:
            raise bad_data(
                self.path, str(error), f"line {first + reader.line_num}"
            ) from None
        return rows

    def entry(self, row: int) -> Entry:
        name = self.names[row]
        group = self.groups[name]
        rows = [(line, r) for line, r in group if r.keys() & CSV_CORNERS]
        entry = Entry(str(self.path), self.folder.find(name), relative=self.relative)
        entry.place = lambda n: f"line {rows[n][0]}"

        def numbers(
            line: int, cells: dict[str, str], roles: tuple[str, ...]
        ) -> list[float]:
            try:
                if "surplus" in cells:
                    raise ValueError("has more cells than the header")
                return [
                    parse_number(cells.get(r, ""), self.delimiter == ";") for r in roles
                ]
            except ValueError as error:
                raise bad_data(self.path, str(error), f"line {line}") from None

        boxes = np.array([numbers(*r, self.corners) for r in rows])
        boxes = boxes.reshape(-1, len(self.corners))
        if "quads" in self.fields:
            entry.values["quads"] = boxes.reshape(-1, 4, 2)
            boxes = enclosing_boxes(entry.values["quads"])
        if group[0][1].keys() >= {"height", "width"}:
            height, width = numbers(*group[0], ("height", "width"))
            # Some tools give the box's size under these names.
            if not (rows and np.allclose(boxes[0, 2:] - boxes[0, :2], (width, height))):
                entry.size = height, width
        entry.values["boxes"] = boxes
        if "labels" in self.fields:
            entry.label([cells.get("class", "") for _, cells in rows], self.labels)
        return entry
