"""CSV: a row for each box, with its image's name, its class and its corners."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..readers.entries import UNREAD_ANGLE, Entry, enclosing_boxes
from ..readers.texts import text_array
from ..storage.cells import flag_in, is_missing
from ..storage.files import bad_data, decode_text, find_files, parse_number, text_head
from ..storage.splits import all_splits
from .label_studio import regions_header, with_a_row_for_each_region
from .label_table import find_label_tables, label_header
from .registry import Format
from .table_reader import Given, TableReader
from .table_text import text_columns, text_roles, texts_in_rows
from .tables import (
    CSV_CORNERS,
    CSV_QUAD,
    Header,
    Row,
    Table,
    check_named_columns,
    classes_of_cells,
    possible_headers,
    read_table,
    rows_by_image,
    rows_by_role,
    rows_of_split,
    split_column,
    table_of_split,
    with_named_columns,
)

# Matches a number up to about 1.
SHARE_OF_IMAGE = re.compile(r"0?[.,].*|0|1([.,]0\d*)?|.*[eE]-\d+|1([.,]0*)?[eE]\+0+")


def find_csv_header(text: str) -> Header | None:
    return regions_header(text) or plain_header(text)


def read_boxes(path: Path) -> Table | None:
    if regions_header(text_head(path)) and (table := read_table(path, regions_header)):
        return with_a_row_for_each_region(table)
    return read_table(path, plain_header)


def plain_header(text: str) -> Header | None:
    for header in filter(None, map(with_named_columns, possible_headers(text))):
        columns = header.roles()
        if columns.keys() >= {"filename", *CSV_CORNERS}:
            return None if has_flags_for_sides(text, header, columns) else header
    return None


def has_flags_for_sides(text: str, header: Header, columns: dict[str, int]) -> bool:
    """A table of labels may have classes called left, top, right and bottom."""
    if "left" not in header.names[columns["xmin"]].lower():
        return False
    rows = [x.split(header.delimiter) for x in text[: 2**12].splitlines()[header.line :]]
    sides = {
        tuple(flag_in(cells[columns[name]]) for name in CSV_CORNERS)
        for cells in rows
        if len(cells) == len(header.names)
    }
    are_flags = all(None not in each for each in sides)
    return are_flags and not sides <= {(0, 0, 0, 0), (0, 0, 1, 1)}


def find_csv_files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    tables = find_files(root, {".csv", ".tsv"}, depth=2)
    return [path for path in tables if find_csv_header(text_head(path))]


def box_rows(table: Table, texts: Mapping[str, int] | None = None) -> list[Row]:
    """A row whose corners are all missing, as in "NaN,NaN,NaN,NaN", gets none."""
    rows = rows_by_role(table, table.header.roles() | text_roles(texts or {}))
    for (_, row), (_, cells) in zip(rows, table.lines, strict=True):
        if all(is_missing(row.get(name, "")) for name in CSV_CORNERS):
            for name in CSV_CORNERS:
                row.pop(name, None)
        if len(cells) > len(table.header.names):
            row["surplus"] = ""
    return rows


def are_shares(rows: list[Row]) -> bool:
    """Hardly any box ends within a pixel of the origin, so if most do, they are shares
    of the image."""
    ends = [row[name] for _, row in rows for name in CSV_CORNERS[2:] if name in row]
    return 2 * sum(bool(SHARE_OF_IMAGE.fullmatch(end)) for end in ends) > len(ends)


class CsvRecords(TableReader):
    """A row without corners stands for an image without objects."""

    def read(self, root: Path, given: Given) -> None:
        images, split, classes, contiguous_labels = given
        self.path = self.annotation_file(
            root,
            lambda: table_of_split(root, find_csv_files(root), split, "CSV file of boxes"),
        )
        if not (table := read_boxes(self.path)):
            check_named_columns(self.path)
            needed = "filename, class, xmin, ymin, xmax and ymax. Name others with columns="
            raise bad_data(self.path, f"has no header that names the columns {needed}")
        columns = table.header.roles()
        column = split_column(table, [columns["filename"], columns.get("class")])
        texts = text_columns(table, {column, *columns.values()}, per_object=True)
        rows, read = box_rows(table, texts), {column, *columns.values(), *texts.values()}
        names = [name for n, name in enumerate(table.header.names) if name and n not in read]
        self.list_unread(self.path, "columns", [*names, *table.header.dropped])
        self.delimiter, self.relative = table.header.delimiter, are_shares(rows)
        self.report_unread(rows)
        self.groups = rows_by_image(rows_of_split(root, table, rows, column, split))
        names = list(self.groups)
        self.folder = self.image_folder(root, self.path, names, images)
        # All splits count, so that they agree on the labels.
        splits = all_splits(self.path) if classes is None else [self.path]
        self.sources = [root, self.folder.path, *splits]
        others = (read_boxes(x) for x in splits if x != self.path)
        cells = Counter[str]()
        for each in (rows, *(box_rows(other) for other in others if other)):
            cells.update(row.get("class", "") for _, row in each if "xmin" in row)
        self.classes, self.labels = classes_of_cells(self.path, cells, classes, contiguous_labels)
        self.offer("boxes")
        if "class" in columns:
            self.offer("labels")
        self.corners = CSV_QUAD if columns.keys() >= set(CSV_QUAD) else CSV_CORNERS
        if self.corners == CSV_QUAD:
            self.offer("quads")
        for name in texts:
            counts = (len(texts_in_rows(name, group)) for group in self.groups.values())
            self.offer_text({name: int(name.startswith("object_") or max(counts, default=0) > 1)})
        self.start(self.path, names)

    def report_unread(self, rows: list[Row]) -> None:
        for line, row in rows:
            if "filename" not in row:
                report = self.refuse if "xmin" in row else self.leave_out
                report(self.path, "has no file name", f"line {line}")
        if any("shape" in row for _, row in rows):
            self.leave_out(self.path, "its column of shapes is not read")

    def entry(self, row: int) -> Entry:
        name = self.names[row]
        group = self.groups[name]
        rows = [(line, r) for line, r in group if r.keys() & CSV_CORNERS]
        entry = Entry(str(self.path), self.folder.find(name), relative=self.relative)
        entry.place = lambda n: f"line {rows[n][0]}"

        def numbers(line: int, cells: dict[str, str], roles: tuple[str, ...]) -> list[float]:
            try:
                if "surplus" in cells:
                    raise ValueError("has more cells than the header")
                return [parse_number(cells.get(r, ""), self.delimiter == ";") for r in roles]
            except ValueError as error:
                raise bad_data(self.path, str(error), f"line {line}") from None

        boxes = np.array([numbers(*r, self.corners) for r in rows])
        boxes = boxes.reshape(-1, len(self.corners))
        for n, (_, cells) in enumerate(rows):
            if "quads" not in self.fields and flag_in(cells.get("angle", "")) != 0:
                entry.report(n, f"{UNREAD_ANGLE} as the columns x1, y1 to x4, y4")
            if not self.relative and 0 < boxes[n].max() < 1:
                entry.report(n, "has shares of the image, and the other rows pixels")
        if "quads" in self.fields:
            entry.values["quads"] = boxes.reshape(-1, 4, 2)
            boxes = enclosing_boxes(entry.values["quads"])
        if not any(is_missing(group[0][1].get(x, "")) for x in ("height", "width")):
            height, width = numbers(*group[0], ("height", "width"))
            # Some tools give the box's size under these names.
            if not (rows and np.allclose(boxes[0, 2:] - boxes[0, :2], (width, height))):
                entry.size = height, width
        entry.values["boxes"] = boxes
        if "labels" in self.fields:
            entry.label([cells.get("class", "") for _, cells in rows], self.labels)
        for field, rank in self.text_ranks.items():
            if field.startswith("object_"):
                texts = [cells.get(f"text {field}", "") for _, cells in rows]
            else:
                texts = texts_in_rows(field, group)
            entry.values[field] = text_array(texts if rank else "".join(texts), rank)
        return entry


def is_box_table(_: Path, head: bytes) -> bool:
    text = decode_text(head, "replace")
    return not text.lstrip().startswith(("{", "[", "<")) and bool(find_csv_header(text))


def kind_of_tables(path: Path) -> str:
    """Gives "labels" if the tables have labels for whole images, and none has boxes."""
    if any(find_csv_header(text_head(table)) for table in find_csv_files(path)):
        return "csv"
    return "labels" if any(label_header(text_head(x)) for x in find_label_tables(path)) else "csv"


FORMAT = Format(
    name="csv",
    reader=CsvRecords,
    formats_in=lambda listing: ["csv"] if find_csv_files(listing.root) else [],
    precedence=1,
    owns=is_box_table,
    suffixes=[".csv", ".tsv"],
    variant_of=kind_of_tables,
)
