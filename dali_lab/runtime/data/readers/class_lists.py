"""The files beside masks that give their classes' names, ids and colours."""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..storage.files import bad_data, read_lines, read_text_file
from ..storage.locate import is_file
from .classes import whole_number

Colour = tuple[int, ...]

CLASS_LISTS = (
    *("labelmap.txt", "class_dict.csv", "class_dict_seg.csv", "label_class_dict.csv"),
    *("label_colors.txt", "_classes.csv", "classes.csv", "classes.txt"),
    *("class_names.txt", "id2label.json", "objectInfo150.txt"),
)
COLOUR_IN_TEXT = re.compile(
    r"(?<![^\s:,;(\[])(\d{1,3})[,;\s]+(\d{1,3})[,;\s]+(\d{1,3})(?![^\s:,;)\]])"
    r"|#([0-9a-fA-F]{2})([0-9a-fA-F]{2})([0-9a-fA-F]{2})\b"
)
CLASS_LIST_HEADINGS = {
    "name": r"(class|label|category)?names?|class(es)?|labels?|category",
    "id": r"(class|label|category)?(id|idx|index)|(pixel|gr[ae]y)(values?)?|value",
    "colour": r"(rgb|hex)?colou?r(rgb|hex)?|rgb(values?)?|hex",
    "r": "r|red",
    "g": "g|green",
    "b": "b|blue",
}


class ClassList(NamedTuple):
    names: dict[int, str]
    colours: dict[int, Colour]
    """It is empty if the file gives none."""


def colour_in(text: str) -> tuple[Colour | None, str, str]:
    """The first colour in a text, and what stands before and after it."""
    if not (found := COLOUR_IN_TEXT.search(text)):
        return None, text, ""
    levels = [int(x, 10 if found[1] else 16) for x in found.groups() if x]
    return tuple(levels), text[: found.start()], text[found.end() :]


def class_list_columns(line: str) -> tuple[str, dict[str, int]] | None:
    """The delimiter and the place of each column, if the line is a header."""
    for delimiter in ",;\t|":
        cells = [re.sub(r"[\W_]", "", x.lower()) for x in line.split(delimiter)]
        columns = {
            role: place
            for place, cell in reversed([*enumerate(cells)])
            for role, pattern in CLASS_LIST_HEADINGS.items()
            if re.fullmatch(pattern, cell)
        }
        if "name" in columns and len(columns) > 1:
            return delimiter, columns
    return None


def class_in_row(
    line: str, delimiter: str, columns: dict[str, int]
) -> tuple[str, str, Colour | None]:
    """A class's id, name and colour, from a row under a header."""
    (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    row = {role: cells[n].strip() for role, n in columns.items() if n < len(cells)}
    levels = " ".join(str(whole_number(row.get(x, ""))) for x in "rgb")
    colour = colour_in(levels if "r" in columns else row.get("colour", ""))[0]
    return row.get("id", ""), row.get("name", ""), colour


def class_in_line(line: str) -> tuple[str, str, Colour | None]:
    """For lines such as "cat", "1 cat", "cat:255,0,0::" and "255 0 0 cat"."""
    colour, before, after = colour_in(line)
    name = before.strip(':,;([ \t"') or after.strip(':,;)] \t"')
    if numbered := re.fullmatch(r"(\d+)[:,;\s]+(.+)", name):
        return numbered[1], numbered[2], colour
    return "", name, colour


def class_list_rows(path: Path) -> list[tuple[str, str, Colour | None]]:
    if path.suffix == ".json":
        names = json.loads(read_text_file(path))
        return [(key, str(name), None) for key, name in names.items()]
    lines = [line for _, line in read_lines(path) if line.strip(',;| \t"')]
    lines = [x for x in lines if not x.startswith("#") or COLOUR_IN_TEXT.match(x)]
    for place, line in enumerate(lines[:20]):
        if header := class_list_columns(line):
            return [class_in_row(x, *header) for x in lines[place + 1 :] if x != line]
    rows = list(map(class_in_line, lines))
    # A name may start with a number, so ids count only if each line has its own.
    if len({key for key, _, _ in rows} - {""}) < len(rows):
        return [("", f"{key} {name}".strip(), colour) for key, name, colour in rows]
    return rows


def parse_class_list(path: Path) -> ClassList:
    try:
        rows = class_list_rows(path)
    except (json.JSONDecodeError, AttributeError, RecursionError, csv.Error) as error:
        raise bad_data(path, f"is no list of classes: {error}") from None
    # ADE20K lists its classes from 1, and its masks have 0 for all else.
    found = ClassList({0: "other"} if path.name == "objectInfo150.txt" else {}, {})
    has_ids, has_colours = (any(row[n] for row in rows) for n in (0, 2))
    for place, (written, name, colour) in enumerate(rows):
        key = whole_number(written) if has_ids else place
        if key not in range(2**16) or key in found.names:
            raise bad_data(path, f"{name!r} needs an id of its own, from 0 to 65535")
        if has_colours and (not colour or max(colour) > 255):
            raise bad_data(path, f"{name!r} needs a colour, as the other classes have")
        found.names[key] = name or str(key)
        found.colours.update({key: colour} if colour else {})
    return found


def read_class_list(folders: Iterable[Path]) -> ClassList:
    """The first such file in these folders. It is empty if there is none."""
    paths = (folder / name for folder in folders for name in CLASS_LISTS)
    path = next(filter(is_file, paths), None)
    return parse_class_list(path) if path else ClassList({}, {})
