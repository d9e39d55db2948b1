"""CSV: a row for each box, with its image's name, its class and its corners."""

import csv
import io
import re
from pathlib import Path

import numpy as np

from dali_lab.runtime.readers.base import Entry, Reader
from dali_lab.runtime.readers.classes import ClassNames, relabel, whole_number
from dali_lab.runtime.readers.files import (
    MAX_TABLE_BYTES,
    PathName,
    Problem,
    bad_data,
    decode_text,
    find_files,
    only_file,
    parse_number,
    read_limited,
)
from dali_lab.runtime.readers.locate import locate_images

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


def find_csv_header(text: str) -> tuple[int, str, dict[str, int]] | None:
    """The header's line number, the delimiter, and the place of each column."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[: 2**16])[:20], 1):
        for delimiter in ",;\t|":
            cells = [
                re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)
            ]
            columns = {
                role: cells.index(found[0])
                for role, names in CSV_COLUMNS.items()
                if (found := [name for name in names if name in cells])
            }
            if columns.keys() >= {"filename", *CSV_CORNERS}:
                return number, delimiter, columns
    return None


def find_csv_files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    found = []
    for path in find_files(root, {".csv", ".tsv"}, depth=2):
        with path.open("rb") as file:
            if find_csv_header(decode_text(file.read(2**16))):
                found.append(path)
    return found


class CsvRecords(Reader):
    """A row without corners stands for an image without objects."""

    def __init__(
        self,
        path: PathName,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
        contiguous_labels: bool = False,
        **checks: str,
    ) -> None:
        super().__init__(**checks)
        root = Path(path).absolute()
        self.path = only_file(root, find_csv_files(root), split, "CSV file of boxes")
        self.groups = self.read_rows()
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
        # No box is within one pixel of the origin, so such numbers are shares.
        ends = [row[name] for row in rows for name in CSV_CORNERS[2:] if name in row]
        self.relative = all(
            re.fullmatch(r"0?[.,].*|0|1([.,]0\d*)?|.*[eE]-\d+", end) for end in ends
        )
        self.start(self.path, names)

    def read_rows(self) -> dict[str, list[tuple[int, dict[str, str]]]]:
        """Each image's rows, with their line numbers and without their empty cells."""
        text = decode_text(read_limited(self.path, MAX_TABLE_BYTES)).rstrip("\0\x1a")
        if not (found := find_csv_header(text)):
            needed = "filename, class, xmin, ymin, xmax and ymax"
            raise bad_data(self.path, f"has no header that names the columns {needed}")
        first, self.delimiter, self.columns = found
        lines = io.StringIO(text, newline=None)
        header = [next(lines) for _ in range(first)][-1].split(self.delimiter)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        groups: dict[str, list[tuple[int, dict[str, str]]]] = {}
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
                if "filename" not in row:
                    message = "has no file name; left out"
                    self.strays.append(
                        Problem(str(self.path), f"line {line}", message, False)
                    )
                    continue
                groups.setdefault(row["filename"].replace("\\", "/"), []).append(
                    (line, row)
                )
        except csv.Error as error:
            raise bad_data(
                self.path, str(error), f"line {first + reader.line_num}"
            ) from None
        return groups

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

        boxes = np.array([numbers(*r, CSV_CORNERS) for r in rows]).reshape(-1, 4)
        if group[0][1].keys() >= {"height", "width"}:
            height, width = numbers(*group[0], ("height", "width"))
            # Some tools give the box's size under these names.
            if not (rows and np.allclose(boxes[0, 2:] - boxes[0, :2], (width, height))):
                entry.size = height, width
        entry.values["boxes"] = boxes
        if "labels" in self.fields:
            entry.label([cells.get("class", "") for _, cells in rows], self.labels)
        return entry
