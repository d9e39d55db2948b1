"""A table of labels for whole images: one for each, or several."""

import csv
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.runtime.formats.box_table import (
    Row,
    columns_of,
    plain_column,
    rows_by_image,
    rows_of_split,
    table_of_split,
)
from dali_lab.runtime.readers.classes import ClassNames, relabel, whole_number
from dali_lab.runtime.readers.entries import Entry
from dali_lab.runtime.readers.reader import Reader
from dali_lab.runtime.storage.files import (
    MAX_TABLE_BYTES,
    SPLIT_WORD,
    PathName,
    bad_data,
    find_files,
    read_text_file,
    text_head,
)
from dali_lab.runtime.storage.locate import image_stem, locate_images
from dali_lab.runtime.storage.records import BadDataError

LABEL_COLUMNS = ("labels", "tags", "classes", "target", "targets", "categories")
BOX_COLUMN = re.compile(r"[xy](min|max|center|centre|\d)?|c[xy]|b?box.*|left|top")


def label_header(text: str) -> tuple[int, str, list[str]] | None:
    """The number of lines before the rows, the delimiter, and the columns' names."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[: 2**16])[:20], 1):
        for delimiter in ",;\t|":
            cells = [cell.strip(' "\xa0') for cell in line.split(delimiter)]
            if len(cells) == 2 and image_stem(cells[0]) != cells[0]:
                return number - 1, delimiter, ["filename", "label"]
            if "filename" not in columns_of(cells):
                cells = ["filename" if plain_column(x) == "id" else x for x in cells]
            if len(cells) > 1 and "filename" in columns_of(cells):
                return number, delimiter, cells
    return None


def find_label_tables(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    tables = find_files(root, {".csv", ".tsv"}, depth=2)
    return [
        x for x in tables if "submission" not in x.name and label_header(text_head(x))
    ]


class LabelTable:
    """Each row's "class" holds its labels, a line for each."""

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[tuple[str, str]]()
        text = read_text_file(path, MAX_TABLE_BYTES).rstrip("\0\x1a")
        if not (header := label_header(text)):
            raise bad_data(
                path, "has no header that names the columns filename and label"
            )
        first, delimiter, self.names = header
        if boxes := [x for x in self.names if BOX_COLUMN.fullmatch(plain_column(x))]:
            needed = "filename, class, xmin, ymin, xmax and ymax"
            raise bad_data(
                path, f"has the column {boxes[0]!r}, but boxes need {needed}"
            )
        self.columns = columns_of(self.names)
        self.lines = self.read_lines(text, first, delimiter)
        self.declared: list[str] = []
        """The classes that have a column."""
        self.rows: list[Row] = [
            (line, {role: cells[n] for role, n in self.columns.items() if cells[n]})
            for line, cells in self.lines
        ]
        for (_, row), labels in zip(self.rows, self.labels_of_lines(), strict=True):
            row["class"] = "\n".join(labels)

    def read_lines(
        self, text: str, first: int, delimiter: str
    ) -> list[tuple[int, list[str]]]:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        found, count = [], len(self.names)
        try:
            for written in reader:
                line, cells = reader.line_num, [cell.strip() for cell in written]
                if line <= first or not any(cells) or cells == self.names:
                    continue
                if any(cells[count:]):
                    raise csv.Error("has more cells than the header")
                cells += [""] * (count - len(cells))
                if cells[self.columns["filename"]]:
                    found.append((line, cells))
                else:
                    self.notes.append(("has no file name; left out", f"line {line}"))
        except csv.Error as error:
            raise bad_data(self.path, str(error), f"line {reader.line_num}") from None
        return found

    def labels_of_lines(self) -> list[list[str]]:
        """From the column that is named for them, else from a column of 0 and 1 for
        each class, else from the only other column."""
        names, taken = self.names, self.columns.values()
        free = [n for n, name in enumerate(names) if n not in taken and name]
        named = [n for n in free if plain_column(names[n]) in LABEL_COLUMNS]
        named += [self.columns["class"]] if "class" in self.columns else []
        values = {n: {whole_number(cells[n]) for _, cells in self.lines} for n in free}
        flags = [n for n in free if values[n] <= {0, 1}]
        if len(flags) > 1 and not named:
            self.declared = [names[n] for n in flags]
            self.note_unread([n for n in free if n not in flags])
            return [
                [names[n] for n in flags if whole_number(x[n])] for _, x in self.lines
            ]
        if not named and len(free) != 1:
            message = "has no column called label, and none of 0 and 1 for each class"
            raise bad_data(self.path, message)
        column = (named or free)[0]
        self.note_unread([n for n in free if n != column])
        cells = [each[column] for _, each in self.lines]
        if any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", cell) for cell in cells):
            raise bad_data(
                self.path, f"its column {names[column]!r} has fractions, not classes"
            )
        return self.parted(cells, plain_column(names[column]) in LABEL_COLUMNS)

    def note_unread(self, columns: list[int]) -> None:
        if columns:
            names = ", ".join(repr(self.names[n]) for n in columns[:8])
            self.notes.append((f"these columns are not read: {names}", ""))

    def parted(self, cells: list[str], plural: bool) -> list[list[str]]:
        """A name may hold a comma or a space. So those part labels only in a list in
        brackets, or under a plural heading where some part is a whole cell too."""
        pattern, distinct = r"[;|]", set(cells)
        if all(re.fullmatch(r"(\[.*\])?", cell) for cell in distinct):
            pattern = r"""[\[\],]|(?<=[\[, ])['"]|['"](?=[\], ])"""
        elif not any(re.search(pattern, cell) for cell in distinct):
            for mark in [x for x in ", " if any(x in cell for cell in distinct)][:1]:
                parts = {
                    x.strip()
                    for cell in distinct
                    if mark in cell
                    for x in cell.split(mark)
                }
                if parts & distinct and plural:
                    pattern = mark
                elif parts & distinct:
                    hint = (
                        "If they are several, call the column labels, or part them by ;"
                    )
                    self.notes.append(
                        (f"labels with {mark!r} are read as one. {hint}", "")
                    )
        return [
            [x.strip() for x in re.split(pattern, cell) if x.strip()] for cell in cells
        ]

    def keys(self) -> set[str]:
        used = {key for _, row in self.rows for key in row["class"].splitlines()}
        return used.union(self.declared)

    def has_several(self) -> bool:
        """Whether some image has several labels, or has a 0 in every class's column."""
        counts = {len(labels_in(rows)) for rows in rows_by_image(self.rows).values()}
        return max(counts, default=1) > 1 or (bool(self.declared) and 0 in counts)


def labels_in(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(x for _, row in rows for x in row["class"].splitlines()))


class LabelRecords(Reader):
    """`labels` is a number, or a 0 or a 1 for each class if any image has several."""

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
            root, find_label_tables(root), split, "table of labels"
        )
        tables = [table := LabelTable(self.path), *self.other_splits()]
        for message, place in table.notes:
            self.leave_out(self.path, message, place)
        self.groups = rows_by_image(rows_of_split(self, self.path, table.rows, split))
        self.folder = locate_images(self.path, list(self.groups), images)
        self.sources = [root, self.path, self.folder.path]
        kinds = set[str]().union(*(each.keys() for each in tables))
        numbered = all(isinstance(whole_number(kind), int) for kind in kinds)
        keys = {kind: whole_number(kind) if numbered else kind for kind in kinds}
        own = {key: str(key) for key in keys.values()}
        self.classes, labels = relabel(own, classes, contiguous_labels)
        self.labels = {kind: labels[key] for kind, key in keys.items() if key in labels}
        self.offer()
        several = any(each.has_several() for each in tables)
        self.fields["labels"] = ("float32", 1) if several else ("int32", 0)
        self.start(self.path, list(self.groups))

    def other_splits(self) -> list[LabelTable]:
        """The tables whose paths differ only by a split. They count for the classes and
        the form of `labels`, so that the splits agree on those."""
        top = self.path.parents[min(1, len(self.path.parents) - 1)]
        own = str(self.path.relative_to(top))
        tables = []
        pattern = SPLIT_WORD.sub("*", re.sub(r"[*?[]", "?", own))
        for path in sorted(top.glob(pattern)) if "*" in pattern else ():
            other = str(path.relative_to(top))
            if other != own and SPLIT_WORD.sub("", other) == SPLIT_WORD.sub("", own):
                with suppress(BadDataError):
                    tables.append(LabelTable(path))
        return tables

    def entry(self, row: int) -> Entry:
        rows = self.groups[name := self.names[row]]
        entry = Entry(str(self.path), self.folder.find(name))
        entry.place = lambda _: f"line {rows[0][0]}"
        entry.label(labels_in(rows), self.labels)
        labels = entry.values["labels"]
        if self.fields["labels"][1]:
            entry.values["labels"] = np.isin(sorted(self.classes), labels)
        elif len(labels):
            entry.values["labels"] = labels.reshape(())
        else:
            entry.report(0, "has no label")
        return entry
