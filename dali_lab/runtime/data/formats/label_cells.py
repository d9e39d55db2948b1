"""How the cells of a table of labels name an image's classes."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ..readers.classes import whole_number
from ..storage.cells import flag_in, is_missing
from ..storage.files import bad_data
from .tables import CSV_COLUMNS, plain_column

PLURAL_LABEL_COLUMNS = ("labels", "tags", "classes", "target", "targets", "categories")
LABEL_COLUMNS = (*PLURAL_LABEL_COLUMNS, *CSV_COLUMNS["class"])
# Such a column describes a row, though it may hold only 0 and 1, or nothing.
ASIDE_COLUMN = re.compile(r"unnamed\d*|index|idx?|fold|notes?|comments?|remarks?")
# pandas and spreadsheets write these for a missing value, and nobody calls a class so.
NO_LABEL = ("NaN", "#N/A", "<NA>")


def is_minus_one(cell: str) -> bool:
    return bool(whole_number(cell) == -1)


def odd_cells(cells: Collection[str]) -> list[str]:
    """Those that are no flags. Where none is a written 0, -1 means no, as in CelebA."""
    odd = [cell for cell in cells if flag_in(cell) is None]
    has_zero = any(flag_in(cell) == 0 and not is_missing(cell) for cell in cells)
    return odd if has_zero else [cell for cell in odd if not is_minus_one(cell)]


def holds_flags(cells: Counter[str]) -> bool:
    """Whether flags outnumber the other cells, or there is just one other."""
    odd = sum(cells[cell] for cell in odd_cells(cells))
    written = sum(count for cell, count in cells.items() if not is_missing(cell)) - odd
    return not odd or odd < written or odd == 1 == written


def is_aside(name: str, cells: Counter[str]) -> bool:
    """A class may be called "fold" or "note" too, and its column then holds flags."""
    counts_two_rows = cells == {"0": 1, "1": 1} and name != "fold"
    is_class = any(map(flag_in, cells)) and not odd_cells(cells) and not counts_two_rows
    return bool(ASIDE_COLUMN.fullmatch(plain_column(name))) and not is_class


def flags_in_cell(cell: str) -> list[int | None]:
    """For cells such as "[1, 0, 0]", "1 0 0" and "100"."""
    parts = re.findall(r"""[^\[\](),;|\s"']+""", cell)
    is_joined = re.fullmatch(r"[01]{3,}", cell)
    return [*map(flag_in, cell if is_joined else parts)]


def vector_length(cells: Collection[str]) -> int:
    """The number of flags in each cell, or 0 if the cells are not lists of flags."""
    vectors = [flags_in_cell(cell) for cell in cells if cell]
    lengths = Counter(len(each) for each in vectors if None not in each)
    length, count = lengths.most_common(1)[0] if lengths else (0, 0)
    # Ids may be written with leading zeros, or happen to be 100 and 101.
    if all(cell.isdecimal() for cell in cells if cell):
        is_whole = count == len(vectors) and {x[0] for x in vectors} == {0, 1}
        return length if is_whole else 0
    # "0;1" beside "1" lists classes by their ids, and no such list repeats one.
    repeats = any(len(x) > len(set(x)) for x in vectors if None not in x)
    is_vector = count == len(vectors) or (repeats and 2 * count >= len(vectors))
    return length if length > 1 and is_vector else 0


class LabelCells:
    """Decides how labels are read, given the cells of each column in all splits.

    The labels come from the column that is named for them, or else from a column of
    flags for each class, or else from the only column there is. `known` has the class
    names that the user gave. With `is_chosen`, the user has named the one column.
    """

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, Counter[str]],
        known: Collection[str],
        is_chosen: bool = False,
    ) -> None:
        self.path, self.columns, self.known = path, columns, known
        self.flags, self.column = ([], next(iter(columns))) if is_chosen else self.choose_columns()
        self.is_chosen = is_chosen
        self.odd = {name: odd_cells(columns[name]) for name in self.flags}
        cells = set(columns.get(self.column, ())).difference(NO_LABEL)
        self.length = 0 if cells.issubset(known) else vector_length(cells)
        self.declared = self.flags or [*map(str, range(self.length))]
        """The classes that have a flag in each row."""
        self.parted = self.parting(cells - {""})

    def choose_columns(self) -> tuple[list[str], str]:
        columns, plain = self.columns, {x: plain_column(x) for x in self.columns}
        named = [x for each in LABEL_COLUMNS for x in columns if plain[x] == each]
        free = [name for name in columns if not is_aside(name, columns[name])]
        flags = [name for name in free if holds_flags(columns[name])]
        # A class may itself be called "label" or "target".
        pure = [name for name in flags if not odd_cells(columns[name])]
        others = [x for x in pure if x not in named and any(columns[x])]
        if texts := [name for name in named if name not in pure]:
            has_ids = all(whole_number(x) != x for x in odd_cells(columns[texts[0]]))
            is_class = texts[0] in flags and len(others) > 1 and not has_ids
            return (flags, "") if is_class else ([], texts[0])
        if len(others) == 1 == len(named) and plain[named[0]] in ("label", "class"):
            if {*named, *others}.issubset(self.known):
                return flags, ""
            if not self.known:
                raise bad_data(
                    self.path,
                    f"its columns {named[0]!r} and {others[0]!r} both hold flags. If "
                    "each is a class, list both in classes=. If the first holds the "
                    "label, name its 0 and 1 in classes=",
                )
            others = []
        # The column of a rare class may be blank but for one odd cell.
        rare = [x for x in free if columns[x].total() - 1 == columns[x][""] > 0]
        if flags and len({*flags, *rare}) > 1 and (others or len(named) != 1):
            return [*dict.fromkeys([*flags, *rare])], ""
        if not named and len(free) != 1:
            message = "has no column called label, and none of 0 and 1 for each class"
            message += '. Name its column, as in columns={"labels": "choice"}'
            raise bad_data(self.path, message)
        return [], (named or free)[0]

    def parting(self, cells: set[str]) -> Callable[[str], list[str]]:
        """Gives the function from a cell of the label column to its labels."""
        if self.flags or self.length:
            return lambda cell: [cell]
        if any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", x) for x in cells.difference(self.known)):
            raise bad_data(self.path, f"its column {self.column!r} has fractions, not classes")
        is_named = self.is_chosen or plain_column(self.column) in LABEL_COLUMNS
        flags = {flag_in(cell) for cell in cells}
        lacks_zeros = flags == {1} and not is_named
        # "True" and "TRUE" are one class, but "x" and "y" are two.
        spellings = {cell.lower() for cell in cells}
        differ_in_case = len(cells) > len(spellings) == len(flags)
        if None not in flags and (differ_in_case or (lacks_zeros and len(spellings) == 1)):
            return lambda cell: [str(flag_in(cell))] if cell or not is_named else []
        pattern = re.compile(self.separator(cells))

        def parted(cell: str) -> list[str]:
            if cell in self.known:
                return [cell]
            if re.match(r'\{\s*"choices"\s*:\s*\[', cell):  # as Label Studio writes several
                return [*map(str, json.loads(cell)["choices"])]
            if re.match(r'\[?\s*\{\s*"\w+"\s*:', cell):
                raise ValueError(f"its column {self.column!r} holds JSON objects, not classes")
            if quoted := re.fullmatch(r"""[\[({]\s*['"].*['"],?\s*[\])}]""", cell):
                return [x[1] for x in re.findall(r"""(['"])(.+?)\1""", quoted[0])]
            if re.fullmatch(r"\[.*\]", cell):
                is_spaced = re.fullmatch(r"\[[\d\s.]*\]", cell)
                parts = cell[1:-1].split(None if is_spaced else ",")
            else:
                parts = pattern.split(cell) if cell not in NO_LABEL else []
            return [part.strip() for part in parts if part.strip()]

        return parted

    def separator(self, cells: set[str]) -> str:
        """A name may hold a comma or a space, as "hot dog" does. So those part labels
        only where the parts are seen to be classes."""
        cells = {cell for cell in cells if not re.fullmatch(r"[\[({].*[\])}]", cell)}
        marks = [mark for mark in ", " if any(mark in cell for cell in cells)]
        if not marks or any(re.search(r"[;|]", cell) for cell in cells):
            return r"[;|]"
        mark, is_plural = marks[0], plain_column(self.column) in PLURAL_LABEL_COLUMNS
        lists = {x: {*map(str.strip, x.split(mark))} for x in cells if mark in x}
        counts = Counter(part for parts in lists.values() for part in parts)
        whole = {*cells, *self.known}
        if all(isinstance(whole_number(part), int) for part in counts):
            return mark
        if self.known:
            return mark if whole.issuperset(counts) else r"[;|]"
        all_recur = all(part in whole or count > 1 for part, count in counts.items())
        if is_plural and (all_recur or not whole.isdisjoint(counts)):
            return mark
        test = whole.intersection if mark == "," else whole.issuperset
        if doubtful := sorted(cell for cell, parts in lists.items() if test(parts)):
            raise bad_data(
                self.path,
                f"{doubtful[0]!r} may be one class or several. If it is several, call "
                "the column labels, or part them by ;. If it is one, pass classes=",
            )
        return r"[;|]"

    def labels_in(self, row: Mapping[str, str]) -> list[str]:
        """Raises ValueError for a cell that cannot be read."""
        for name in self.flags:
            if row.get(name) in self.odd[name]:
                raise ValueError(f"its column {name!r} has {row[name]!r}, not 0 or 1")
        if self.flags:
            return [name for name in self.flags if flag_in(row.get(name, ""))]
        cell = row[self.column]
        if not self.length:
            return self.parted(cell)
        if None in (flags := flags_in_cell(cell)) or len(flags) != self.length:
            raise ValueError(f"{cell!r} is not {self.length} flags, as the others are")
        return [str(place) for place, flag in enumerate(flags) if flag]
