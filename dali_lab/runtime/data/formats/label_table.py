"""A table of labels for whole images: one for each or several, and any text."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...errors import DataError
from ..readers.classes import ClassNames, class_table
from ..readers.entries import Entry
from ..readers.texts import is_named_for_text, text_array
from ..storage.files import bad_data, find_files, split_named_in, text_head
from ..storage.locate import UPLOAD_PREFIX, image_stem
from ..storage.splits import all_splits
from .folder import IMAGE_FOLDER, folder_names
from .label_cells import LABEL_COLUMNS, LabelCells, holds_flags, is_aside
from .registry import Format, Listing
from .table_reader import Given, TableReader
from .table_text import text_columns, text_roles, texts_in_rows
from .tables import (
    Header,
    Row,
    Table,
    check_named_columns,
    classes_of_cells,
    columns_of,
    plain_column,
    possible_headers,
    read_table,
    rows_by_image,
    rows_by_role,
    rows_of_split,
    split_column,
    table_of_split,
    with_named_columns,
)

BOX_COLUMN = re.compile(r"[xy](min|max|center|centre|\d)?|c[xy]|b?box.*|left|top")


def file_column(names: Sequence[str]) -> int | None:
    ids = [place for place, name in enumerate(names) if plain_column(name) == "id"]
    return columns_of(names).get("filename", ids[0] if ids else None)


def label_header(text: str) -> Header | None:
    for header in possible_headers(text):
        line, delimiter, names = header[:3]
        while len(names) > 2 and not names[-1]:
            names = names[:-1]
        if len(names) == 2 and image_stem(names[0]) != names[0]:
            return with_named_columns(Header(line - 1, delimiter, ["filename", "label"]))
        named = with_named_columns(header) if len(names) > 1 else None
        if named and ("filename" in named.chosen or file_column(names) is not None):
            return named
    return None


def find_label_tables(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    tables = find_files(root, {".csv", ".tsv"}, depth=2)
    return [x for x in tables if "submission" not in x.name and label_header(text_head(x))]


class LabelTable:
    """A class may have any name, so a column of flags has no other role."""

    def __init__(self, table: Table) -> None:
        self.table, self.path, names = table, table.path, table.header.names
        cells = [Counter(table.column(place)) for place in range(len(names))]
        others = ["" if holds_flags(x) else n for n, x in zip(names, cells, strict=True)]
        file = file_column(others if file_column(others) is not None else names) or 0
        chosen, given_texts = table.header.chosen, table.header.texts.values()
        self.roles = {x: n for x, n in table.header.roles(others).items() if x != "class"}
        self.roles["filename"] = file = chosen.get("filename", file)
        named = [n for n, x in enumerate(names) if plain_column(x) in LABEL_COLUMNS]
        named = [chosen["class"]] if "class" in chosen else [*{*named} - {*given_texts}]
        self.split = split_column(table, [file, *named], any(others[n] for n in named))
        # Among the flags of classes, one that is called "split" is a class too.
        if self.split is not None and plain_column(names[self.split]) == "split":
            self.split = self.split if named or others[self.split] else None
        corners = [x for x in names if BOX_COLUMN.fullmatch(plain_column(x))]
        has_sizes = not {"w", "width"}.isdisjoint(map(plain_column, others))
        are_numbers = has_sizes and len(corners) > 1
        self.box_columns = [x for x in corners if x in others or are_numbers]
        self.free = [
            n for n, x in enumerate(names) if x and n not in (*self.roles.values(), self.split)
        ]
        flags = [n for n in self.free if not others[n] and not is_aside(names[n], cells[n])]
        texts = {n for n in self.free if is_named_for_text(names[n])} | {*given_texts}
        texts -= {*flags} - {*given_texts} if len(flags) > 1 else set()
        # Beside text, a column is not taken for labels merely because it is the only other one.
        has_labels = not texts or named or len({*flags} - texts) > 1
        places = named if "class" in chosen else [n for n in self.free if n not in texts]
        self.has_text = bool(texts)
        self.places = {
            plain_column(names[n]) if n in named and others[n] else names[n]: n
            for n in (places if has_labels else ())
        }
        """The columns that may hold labels."""
        self.cells = {name: cells[place] for name, place in self.places.items()}

    def read_labels(self, splits: Sequence[Self] = (), known: Collection[str] = ()) -> "Labelled":
        """Each row's "class" holds its labels, a line for each, or "fault" says why it
        has none. The cells of the other `splits` are read by the same rules."""
        if self.box_columns:
            needed = "filename, class, xmin, ymin, xmax and ymax"
            message = f"has the column {self.box_columns[0]!r}, but boxes need {needed}"
            raise bad_data(self.path, message)
        if self.has_text and not self.places:
            texts, rows = self.rows_with_text(())
            return Labelled(None, [(line, row | {"class": ""}) for line, row in rows], texts)
        columns: dict[str, Counter[str]] = {}
        for table in splits or [self]:
            for name in table.cells if table.cells.keys() & self.cells.keys() else ():
                columns.setdefault(name, Counter()).update(table.cells[name])
        reading = LabelCells(self.path, columns, known, "class" in self.table.header.chosen)
        if self.places.keys().isdisjoint([reading.column, *reading.flags]):
            raise bad_data(self.path, "lacks the column of labels that its splits have")
        texts, rows = self.rows_with_text([reading.column, *reading.flags])
        for (_, row), (_, cells) in zip(rows, self.table.lines, strict=True):
            try:
                own = {name: cells[place] for name, place in self.places.items()}
                row["class"] = "\n".join(reading.labels_in(own))
            except ValueError as error:
                row |= {"class": "", "fault": str(error)}
        return Labelled(reading, rows, texts)

    def rows_with_text(self, labels: Collection[str]) -> tuple[dict[str, int], list[Row]]:
        """The places of the text fields beside these columns of labels, and the rows."""
        for line, cells in self.table.lines:
            if len(cells) > len(self.table.header.names):
                raise bad_data(self.path, "has more cells than the header", f"line {line}")
        taken = {self.split, *self.roles.values(), *map(self.places.get, labels)}
        texts = text_columns(self.table, taken, per_object=False)
        for name in [name for name in texts if name.startswith("object_")][:1]:
            raise bad_data(self.path, f"has no boxes, so it cannot give the field {name!r}")
        return texts, rows_by_role(self.table, self.roles | text_roles(texts))


class Labelled(NamedTuple):
    reading: LabelCells | None
    """None if the table has only text."""
    rows: list[Row]
    texts: dict[str, int]


def has_several(labelled: Labelled) -> bool:
    """Whether some image has several labels, or has a 0 for every class."""
    reading, rows, _ = labelled
    if not reading:
        return False
    sound = [(line, row) for line, row in rows if "fault" not in row]
    counts = {len(labels_in(own)) for own in rows_by_image(sound).values()}
    has_none = bool(reading.declared) and 0 in counts
    return max(counts, default=1) > 1 or has_none or reading.length > 0


def labels_in(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(x for _, row in rows for x in row["class"].splitlines()))


class LabelRecords(TableReader):
    """`labels` is a number, or a 0 or a 1 for each class if any image has several."""

    def read(self, root: Path, given: Given) -> None:
        images, split, classes, contiguous_labels = given
        self.path = self.annotation_file(
            root,
            lambda: table_of_split(root, find_label_tables(root), split, "table of labels"),
        )
        found = [read_table(each, label_header) for each in all_splits(self.path)]
        tables = [LabelTable(each) for each in found if each]
        if not (own := next((x for x in tables if x.path == self.path), None)):
            check_named_columns(self.path)
            message = "has no header that names the columns filename and label"
            raise bad_data(self.path, f"{message}. Name others with columns=")
        known = set(class_table(classes or ()).values())
        readings = [own.read_labels(tables, known)]
        for table in tables:
            with suppress(DataError):  # A test split may have no labels.
                readings += [table.read_labels(tables, known)] if table != own else []
        reading, rows, texts = readings[0]
        self.report_unread(own, readings[0])
        self.groups = rows_by_image(rows_of_split(root, own.table, rows, own.split, split))
        self.folder = self.image_folder(root, self.path, list(self.groups), images)
        self.sources = [root, self.folder.path, *(table.path for table in tables)]
        self.offer()
        if reading:
            self.offer_labels(readings, classes, contiguous_labels)
        groups = (
            [x for each in readings for x in rows_by_image(each.rows).values()] if texts else []
        )
        for name in texts:
            self.offer_text({name: int(any(len(texts_in_rows(name, x)) > 1 for x in groups))})
        self.start(self.path, list(self.groups))

    def offer_labels(
        self, readings: Sequence[Labelled], classes: ClassNames | None, contiguous: bool
    ) -> None:
        cells = Counter(x for each in readings for row in each.rows for x in labels_in([row]))
        # A class that has a column is no slip, however rare it is.
        cells.update(2 * [name for x in readings if x.reading for name in x.reading.declared])
        self.classes, self.labels = classes_of_cells(self.path, cells, classes, contiguous)
        self.fields["labels"] = ("float32", 1) if any(map(has_several, readings)) else ("int32", 0)

    def report_unread(self, table: LabelTable, labelled: Labelled) -> None:
        reading, rows, texts = labelled
        for line, row in rows:
            if "filename" not in row:
                has_content = row["class"] or not row.keys().isdisjoint(text_roles(texts))
                report = self.refuse if has_content else self.leave_out
                report(self.path, "has no file name", f"line {line}")
        labels = (reading.column, *reading.flags) if reading else ()
        read = {*texts.values(), *map(table.places.get, labels)}
        unread = [table.table.header.names[place] for place in table.free if place not in read]
        if table.places and not table.table.header.chosen and unread:  # They may be labels.
            names = ", ".join(map(repr, unread[:32]))
            self.leave_out(self.path, f"these columns are not read: {names}")
        else:
            self.list_unread(self.path, "columns", unread)

    def entry(self, row: int) -> Entry:
        rows = self.groups[name := self.names[row]]
        for line, cells in rows:
            if "fault" in cells:
                raise bad_data(self.path, cells["fault"], f"line {line}")
        entry = Entry(str(self.path), self.folder.find(name))
        entry.place = lambda _: f"line {rows[0][0]}"
        for field, rank in self.text_ranks.items():
            texts = texts_in_rows(field, rows)
            entry.values[field] = text_array(texts if rank else "".join(texts), rank)
        if "labels" not in self.fields:
            return entry
        entry.label(labels_in(rows), self.labels)
        labels = entry.values["labels"]
        if self.fields["labels"][1]:
            entry.values["labels"] = np.isin(sorted(self.classes), labels)
        elif len(labels):
            entry.values["labels"] = labels.reshape(())
        else:
            entry.report(0, "has no label")
        return entry


def formats_in(listing: Listing) -> list[str]:
    """A table counts if it names the images. Where those are in folders that may be their
    classes, the folders are read if the table agrees with them, and else the user chooses."""
    root, images, _, image_folder = listing
    if not (tables := find_label_tables(root)):
        return []
    folders = folder_names(root, images)
    classes = {x for x in folders if not IMAGE_FOLDER.fullmatch(x) and not split_named_in([x])}
    names = {name for image in images for name in (image.name, image.stem)}
    for path in tables:
        cells = re.split(r'[,;\t|"/\\\r\n]', text_head(path))
        cells += [UPLOAD_PREFIX.sub("", cell) for cell in cells]
        if not image_folder and names.isdisjoint(map(str.strip, cells)):
            continue
        table = read_table(path, label_header)
        with suppress(DataError):
            reading, rows, _ = LabelTable(table).read_labels() if table else (None, [], {})
            if rows and len(classes) < 2:
                return ["labels"]
            if rows:
                agrees = reading and agrees_with_folders(rows, images)
                return [] if agrees else ["labels", "folder"]
    return []


def agrees_with_folders(rows: list[Row], images: list[Path]) -> bool:
    """Whether each folder has the images of one label, and each label one folder."""
    stems = Counter(image.stem for image in images)
    folders = {image.stem: image.parent.name for image in images if stems[image.stem] == 1}
    named = ((Path(row.get("filename", "")).stem, row["class"]) for _, row in rows)
    pairs = {(folders[stem], label) for stem, label in named if stem in folders and label}
    return len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


FORMAT = Format(name="labels", reader=LabelRecords, formats_in=formats_in, precedence=4)
