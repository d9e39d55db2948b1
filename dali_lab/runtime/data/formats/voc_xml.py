"""What one of Pascal VOC's XML files holds."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from ..readers.entries import UNREAD_ANGLE, enclosing_boxes, turned_corners
from ..storage.cells import flag_in
from ..storage.files import (
    MAX_NESTING,
    MAX_TEXT_BYTES,
    bad_data,
    parse_number,
    read_limited,
    text_of,
)


def parse_voc(path: Path) -> Element:
    """The file's tree, with each element's line number as its attribute "line"."""
    data = read_limited(path, MAX_TEXT_BYTES)
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, _: Any) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            raise bad_data(path, f"is nested deeper than the limit of {MAX_NESTING}")
        line = parser.CurrentLineNumber
        builder.start(tag.rpartition(":")[2].lower(), {"line": str(line)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2].lower())

    def refuse(*_: Any) -> None:
        raise bad_data(path, "declares XML entities, which are never expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse
    declared = re.search(rb"""encoding=["'](?!(?i:utf))([\w-]+)""", data[:100])
    try:
        text = data.decode(declared[1].decode()) if declared else text_of(path, data)
        # A declaration is allowed only at the very start, where editors put blanks.
        parser.Parse(re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).rstrip("\0\x1a"), True)
    except (expat.ExpatError, LookupError, UnicodeError) as error:
        raise bad_data(path, f"is not valid XML: {error}") from None
    root = builder.close()
    if root.tag != "annotation":
        raise bad_data(path, f"is not Pascal VOC: it starts with <{root.tag}>")
    return root


def xml_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def xml_numbers(element: Element, *paths: str) -> list[float]:
    numbers = []
    for path in paths:
        try:
            numbers.append(parse_number(xml_text(element, path)))
        except ValueError as error:
            raise ValueError(f"<{path.rpartition('/')[2]}>: {error}") from None
    return numbers


def voc_angle(item: Element) -> float:
    """Degrees clockwise, as CVAT and roLabelImg write them for a turned box."""
    if item.find("robndbox") is not None:
        return float(np.degrees(xml_numbers(item, "robndbox/angle")[0]))
    for attribute in item.findall("attributes/attribute"):
        if xml_text(attribute, "name") == "rotation":
            return xml_numbers(attribute, "value")[0]
    return 0


def voc_shape(item: Element) -> tuple[NDArray[Any], NDArray[Any]]:
    """An object's box, and its four corners. A lone polygon gets a box around it."""
    polygon = item.find("polygon")
    if item.find("robndbox") is not None:
        sides = (f"robndbox/{name}" for name in ("cx", "cy", "w", "h"))
        x, y, width, height = xml_numbers(item, *sides)
        box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif polygon is not None and item.find("bndbox") is None:
        axes = [[x for x in polygon.iter() if re.fullmatch(rf"{a}\d*", x.tag)] for a in "xy"]
        if len(axes[0]) != len(axes[1]) or not axes[0]:
            raise ValueError("<polygon> needs an x and a y for each point")
        points = np.array([[xml_numbers(x, ".")[0] for x in axis] for axis in axes])
        box = enclosing_boxes(points.T).tolist()
    else:
        box = xml_numbers(item, *(f"bndbox/{x}" for x in ("xmin", "ymin", "xmax", "ymax")))
    others = (f"{x}{name}" for x in ("", "bndbox/") for name in ("angle", "rotation", "theta"))
    if any(flag_in(xml_text(item, path)) != 0 for path in others):
        raise ValueError(f"{UNREAD_ANGLE} in DOTA's format, or use <robndbox>")
    angle = voc_angle(item)
    corners = turned_corners(np.array([box]), np.array([angle]))[0]
    return enclosing_boxes(corners) if angle else np.array(box), corners
