"""Label Studio's CSV of rectangles, in which one cell has all of an image's regions as JSON."""

import json
import re
from typing import Any

import numpy as np

from ..storage.files import bad_data
from .tables import (
    NAMED_COLUMNS,
    Header,
    Table,
    naming_columns,
    possible_headers,
    with_named_columns,
)

_REGION = re.compile(r'\[\s*\{[^{}]*"original_width"')
_NAMES = ["filename", "width", "height", "class"]


def regions_header(text: str) -> Header | None:
    """`columns=` may name the regions' column as "boxes" or "labels"."""
    if not _REGION.search(text[: 2**16].replace('""', '"')):
        return None
    named = dict(NAMED_COLUMNS.get() or {})
    if isinstance(named.get("boxes"), str):
        named["labels"] = named.pop("boxes")
    with naming_columns(named):
        headers = filter(None, map(with_named_columns, possible_headers(text)))
        return next((x for x in headers if len(x.names) > 1 and "filename" in x.roles()), None)


def _corners_of(region: dict[str, Any]) -> Any:
    """Its place and size are percentages, and it turns clockwise about its top left corner."""
    scale = np.array([region["original_width"], region["original_height"]] * 2, float) / 100
    x, y, width, height = np.array([region[k] for k in ("x", "y", "width", "height")]) * scale
    sides = np.array([0, width, width + 1j * height, 1j * height])
    corners = x + 1j * y + sides * np.exp(1j * np.radians(region.get("rotation") or 0))
    return np.stack([corners.real, corners.imag], 1).round(6)


def _objects_in(cell: str, texts: list[str]) -> list[tuple[list[Any], Any, list[str]]]:
    """Each region's size and class, its corners, and its strings from these further cells."""
    regions = json.loads(cell or "[]")
    lists = [json.loads(x) if len(regions) > 1 and x else [x] * len(regions) for x in texts]
    objects = []
    for region, *own in zip(regions, *lists, strict=True):
        (name,) = region.get("rectanglelabels") or region["labels"]
        size = [region["original_width"], region["original_height"]]
        objects.append(([*size, name], _corners_of(region), own))
    return objects


def with_a_row_for_each_region(table: Table) -> Table:
    """The same data as a plain table of boxes, or of quads if any region is turned."""
    path, header, lines = table
    places = [n for n in range(len(header.names)) if any(map(_REGION.match, table.column(n)))]
    if "class" not in header.chosen and len(places) != 1:
        raise bad_data(path, 'has several columns of regions. Name one: columns={"boxes": ...}')
    column, file = header.chosen.get("class", places[0]), header.roles()["filename"]
    texts = {name: place for name, place in header.texts.items() if name.startswith("object_")}
    found: dict[str, tuple[int, list[Any]]] = {}
    for line, cells in lines:
        if cells[file] in found:
            fault = f"is a second annotation of {cells[file]}. Keep one row for each image"
            raise bad_data(path, fault, f"line {line}")
        try:
            found[cells[file]] = (
                line,
                _objects_in(cells[column], [cells[n] for n in texts.values()]),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            fault = "its regions are not rectangles that each have one label, and any text"
            raise bad_data(path, fault, f"line {line}") from None
    quads = (corners for _, own in found.values() for _, corners, _ in own)
    kept = [0, 1, 2, 3] if any(x[0, 1] != x[1, 1] or x[0, 0] > x[1, 0] for x in quads) else [0, 2]
    points = [f"{axis}{n + 1}" for n in range(len(kept)) for axis in "xy"]
    others = [n for n in range(len(header.names)) if n not in (column, file, *texts.values())]
    names = [*_NAMES, *points, *texts]
    rows = [
        (line, [*map(str, cells)])
        for name, (line, own) in found.items()
        for cells in [[name, *x, *corners[kept].flat, *y] for x, corners, y in own]
        or [[name, *[""] * (len(names) - 1)]]
    ]
    chosen = {name: names.index(name) for name in texts}
    unread = [header.names[place] for place in others]
    return Table(path, Header(header.line, ",", names, {}, chosen, unread), rows)
