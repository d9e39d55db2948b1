"""What one of Pascal VOC's XML files holds."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXParseException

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


class _LineTree(ContentHandler):
    """Builds a tree with tags in lower case, and each element's line number as its "line"."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.builder, self.depth = path, TreeBuilder(), 0

    def setDocumentLocator(self, locator: Any) -> None:  # noqa: N802
        self.locator = locator

    def startElement(self, name: str, _: Any) -> None:  # noqa: N802
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise bad_data(self.path, f"is nested deeper than the limit of {MAX_NESTING}")
        self.builder.start(
            name.rpartition(":")[2].lower(), {"line": str(self.locator.getLineNumber())}
        )

    def endElement(self, name: str) -> None:  # noqa: N802
        self.depth -= 1
        self.builder.end(name.rpartition(":")[2].lower())

    def characters(self, content: str) -> None:
        self.builder.data(content)


def parse_voc(path: Path) -> Element:
    from defusedxml import EntitiesForbidden, sax

    data, tree = read_limited(path, MAX_TEXT_BYTES), _LineTree(path)
    declared = re.search(rb"""encoding=["'](?!(?i:utf))([\w-]+)""", data[:100])
    try:
        text = data.decode(declared[1].decode()) if declared else text_of(path, data)
        # A declaration is allowed only at the very start, where editors put blanks.
        text = re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).rstrip("\0\x1a")
        sax.parseString(text.encode(), tree, forbid_external=False)
    except EntitiesForbidden:
        raise bad_data(path, "declares XML entities, which are never expanded") from None
    except SAXParseException as error:
        place = f"line {error.getLineNumber()}, column {error.getColumnNumber()}"
        raise bad_data(path, f"is not valid XML: {error.getMessage()}: {place}") from None
    except (LookupError, UnicodeError) as error:
        raise bad_data(path, f"is not valid XML: {error}") from None
    root = tree.builder.close()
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
