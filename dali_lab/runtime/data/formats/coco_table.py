"""A COCO file as columns, which are kept in the cache folder if the file is large."""

import json
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from ...columns import taken
from ...errors import DataError
from ...memory import without_garbage_collection
from ..readers.classes import whole_number
from ..readers.entries import enclosing_boxes, turned_corners
from ..storage.caching import cached
from ..storage.cells import flag_in
from ..storage.files import (
    MAX_TABLE_BYTES,
    MAX_TEXT_BYTES,
    bad_data,
    check_size,
    decode_text,
    read_limited,
    text_of,
)
from ..storage.paths import is_url, local_copy
from ..storage.watching import stamp_of, watch
from .coco_text import (
    DOCUMENT_KEYS,
    IMAGE_KEYS,
    OBJECT_KEYS,
    captions_by_image,
    is_caption,
    texts_of,
)

# Segmentations are most of a file, and most pipelines never ask for them. Each is
# replaced by its place in the file before parsing, and read from there on demand.
COCO_SEGMENTATION = re.compile(rb'"segmentation"\s*:\s*(\[[^"]*\]|\{[^{}]*\})')
# Smaller files parse in a few milliseconds.
COCO_CACHE_BYTES = 2**20
_BLOCK_BYTES = 2**24
_LENGTH_BITS = 29
NO_BOX: tuple[Any, ...] = (None, [], [0, 0, 0, 0])
UNREAD_KEYS = frozenset({"obb", "poly", "rbbox", "rbox", "segments_info"})
"""Annotation keys from other tools that this reader ignores and reports."""


def without_segmentations(path: Path) -> Iterator[bytes]:
    """The file in pieces, with "@span" in place of each segmentation."""
    with local_copy(path).open("rb") as file:
        start, piece = 0, b""
        while block := file.read(_BLOCK_BYTES):
            piece += block
            # The last segmentation may go on in the next block.
            end = piece.rfind(b'"segmentation"') if len(block) == _BLOCK_BYTES else len(piece)
            end = end if end >= 0 else len(piece) - len(b'"segmentation"')
            yield COCO_SEGMENTATION.sub(partial(span_of, start), piece[:end])
            start, piece = start + end, piece[end:]
        yield COCO_SEGMENTATION.sub(partial(span_of, start), piece)


def span_of(offset: int, match: re.Match[bytes]) -> bytes:
    """The span is one number, which takes far less memory than a start and an end."""
    start, end = match.span(1)
    text = match.string
    # An annotation may end with its polygons. It is faster to look for its brace only here.
    if text[start] == ord("[") and (brace := text.find(b"}", start, end)) > 0:
        end = text.rfind(b"]", start, brace) + 1 or end
    return b'"@span":%d%b' % (
        (offset + start) << _LENGTH_BITS | end - start,
        text[end : match.end()],
    )


def parse_coco(path: Path) -> Any:
    check_size(path, MAX_TABLE_BYTES)
    try:
        with suppress(ValueError), without_garbage_collection():
            return from_json(text_of(path, b"".join(without_segmentations(path))))
        # Python's slower parser allows a little more, and names the true position of a fault.
        return json.loads(text_of(path, read_limited(path, MAX_TABLE_BYTES)))
    except DataError:
        raise
    except ValueError as error:
        raise bad_data(path, f"is not valid JSON: {error}") from None
    except RecursionError:
        raise bad_data(path, "is nested too deeply to be a COCO file") from None


def number_rows(rows: list[Any], width: int) -> NDArray[np.float64]:
    """A [len(rows), width] array, NaN in each row that is not that many numbers."""
    with suppress(ValueError, TypeError, OverflowError):
        return np.array(rows, float).reshape(len(rows), width)
    table = np.full((len(rows), width), np.nan)
    for place, row in enumerate(rows):
        with suppress(ValueError, TypeError, OverflowError):
            table[place] = np.array(row, float).reshape(width)
    return table


def rotation_of(annotation: dict[str, Any]) -> Any:
    """Returns the angle in degrees. CVAT stores a rotated box as an unrotated box plus
    a `rotation` attribute."""
    attributes = annotation.get("attributes")
    own = attributes if isinstance(attributes, dict) else {}
    return own.get("rotation") or annotation.get("rotation") or 0


def has_unread_angle(annotation: dict[str, Any]) -> bool:
    """Tools differ in the unit and direction of an `angle`, or a box's fifth number."""
    box = annotation.get("bbox")
    if isinstance(box, list) and len(box) == 5:
        return True
    angle = annotation.get("angle") or annotation.get("theta")
    return bool(angle) and flag_in(str(angle)) != 0 and "quad" not in annotation


def oriented_columns(objects: list[Any], boxes: NDArray[Any]) -> dict[str, Any]:
    """Returns boxes and quads for all objects if any is rotated or has a quad."""
    angles = number_rows([rotation_of(o) for o in objects], 1)[:, 0]
    given = np.array(["quad" in o for o in objects], bool)
    if not (angles.any() or given.any()):
        return {}
    quads = turned_corners(boxes, angles)
    boxes = np.where(angles[:, None] != 0, enclosing_boxes(quads), boxes)
    rows = number_rows([o["quad"] for o in objects if "quad" in o], 8)
    quads[given] = rows.reshape(-1, 4, 2)
    return {"boxes": boxes, "quads": quads.astype(np.float32)}


def coco_columns(document: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Facts about the set, and arrays with a row for each object, sorted by image."""
    images, annotations = document["images"], document.get("annotations") or []
    categories = document.get("categories") or []
    rows = {whole_number(image["id"]): row for row, image in enumerate(images)}
    if len(rows) < len(images):
        twice = next(i for n, i in enumerate(images) if rows[whole_number(i["id"])] != n)
        raise ValueError(f"two images have the id {twice['id']!r}")
    all_owners = np.array([rows.get(whole_number(o["image_id"]), -1) for o in annotations], int)
    objects, places = annotations, np.arange(len(annotations))
    used, captions = set().union(*objects), []
    if "caption" in used:
        captions = [n for n, each in enumerate(annotations) if is_caption(each)]
        places = np.delete(places, captions)
        objects = [annotations[n] for n in places.tolist()]
        used = set().union(*objects)
    owners = all_owners[places]
    keys: dict[Any, int] = {}
    kinds = [keys.setdefault(whole_number(o["category_id"]), len(keys)) for o in objects]
    boxes = number_rows(written := [o.get("bbox") for o in objects], 4)
    spans = np.array([o.get("@span", 0) for o in objects], np.int64)
    crowds = [o.get("iscrowd") for o in objects]
    # A box that is not four numbers may have a fifth, which is an angle.
    doubtful = np.flatnonzero(np.isnan(boxes[:, 0]) | (not used.isdisjoint({"angle", "theta"})))
    has_angle = np.zeros(len(objects), bool)
    has_angle[doubtful] = [has_unread_angle(objects[n]) for n in doubtful.tolist()]
    boxes[:, 2:] += boxes[:, :2]
    columns: dict[str, Any] = {
        "place": places,
        "kind": np.array(kinds, int),
        "boxes": boxes,
        "has box": np.array([box not in NO_BOX for box in written], bool),
        "crowd": np.array([x not in (0, None) and flag_in(str(x)) != 0 for x in crowds], bool),
        "has angle": has_angle,
        "span": np.stack(np.divmod(spans, 2**_LENGTH_BITS), 1).cumsum(1),
    }
    lengths = (len(o.get("keypoints") or ()) for o in (objects if "keypoints" in used else ()))
    if points := max(lengths, default=0) // 3:
        points = max([points, *(len(c.get("keypoints") or ()) for c in categories)])
        lists = [o.get("keypoints") or [] for o in objects]
        lists = [row + [0, 0, 0] * (points - len(row) // 3) for row in lists]
        table = number_rows(lists, 3 * points).astype(np.float32)
        columns["keypoints"] = table.reshape(-1, points, 3)
    if not used.isdisjoint({"attributes", "quad", "rotation"}):
        columns |= oriented_columns(objects, boxes)
    of_objects = texts_of(objects, used, OBJECT_KEYS | UNREAD_KEYS, per_object=True)
    of_images = texts_of(images, set().union(*images), IMAGE_KEYS, per_object=False)
    described = [annotations[n] for n in captions]
    if captions:
        of_images.unread.extend(["text"] if "text" in of_images.ranks else [])
        of_images.ranks["text"] = 1
        of_images.columns["text"] = captions_by_image(described, all_owners[captions], len(images))
        of_objects.unread.extend(sorted(set().union(*described) - {"id", "image_id", "caption"}))
    columns |= {f"text {name}": column for name, column in of_objects.columns.items()}
    order = np.argsort(owners, kind="stable")
    columns = taken(columns, order)
    columns |= {f"text {name}": column for name, column in of_images.columns.items()}
    columns["starts"] = np.searchsorted(owners[order], np.arange(len(images) + 1))
    sizes = [(image.get("height") or 0, image.get("width") or 0) for image in images]
    columns["sizes"] = number_rows(sizes, 2)
    facts = {
        # LVIS gives only a URL.
        "names": [str(i.get("file_name") or i.get("coco_url") or i["file_name"]) for i in images],
        "categories": [{**c, "id": whole_number(c["id"])} for c in categories],
        "ids": list(rows),
        "unread": sorted(UNREAD_KEYS & used),
        "keys": list(keys),
        "texts": of_images.ranks | of_objects.ranks,
        "only captions": bool(captions) and not objects,
        "other keys": {
            "the file": sorted(document.keys() - DOCUMENT_KEYS),
            "its images": of_images.unread,
            "its annotations": of_objects.unread,
        },
        "orphans": [
            (n, annotations[n]["image_id"]) for n in np.flatnonzero(all_owners < 0).tolist()
        ],
        "annotations": len(annotations),
        "shapes": {
            str(places[n]): o["segmentation"]
            for n, o in enumerate(objects if "segmentation" in used else ())
            if o.get("segmentation")
        },
    }
    return facts, columns


def load_coco(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    if path.stat().st_size <= COCO_CACHE_BYTES:
        return read_coco(path)
    return cached(f"coco {path}", lambda: read_coco(path))[:2]


def read_coco(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    stamp = stamp_of(watch(path))
    document = parse_coco(path)
    try:
        with without_garbage_collection():
            facts, columns = coco_columns(document)
    except KeyError as error:
        raise bad_data(path, f"is not valid COCO: an entry lacks {error}") from None
    except (TypeError, AttributeError):
        parts = '"images", "annotations" and "categories" must be lists of objects'
        raise bad_data(path, f"is not valid COCO: {parts}") from None
    except ValueError as error:
        raise bad_data(path, f"is not valid COCO: {error}") from None
    return facts | {"stamp": stamp}, columns


@contextmanager
def _searchable(path: Path) -> Iterator[bytes | mmap.mmap]:
    """Of a remote file only the two ends, where the categories usually are."""
    with path.open("rb") as file:
        if is_url(path):
            head = file.read(COCO_CACHE_BYTES)
            file.seek(-COCO_CACHE_BYTES, 2)
            yield head + b"\0" + file.read()
        else:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


def coco_categories(path: Path) -> list[dict[str, Any]]:
    """Those of another split. A large file is not parsed for the sake of this list."""
    if (watch(path) or path.stat()).st_size > COCO_CACHE_BYTES:
        with (
            _searchable(path) as data,
            suppress(ValueError, TypeError, LookupError, RecursionError),
        ):
            start = data.rfind(b'"categories"')
            text = decode_text(data[start : start + MAX_TEXT_BYTES], "replace")
            found, _ = json.JSONDecoder().raw_decode(text.partition(":")[2].lstrip())
            return [{**each, "id": whole_number(each["id"])} for each in found or [{}]]
    facts, _ = load_coco(path)
    return facts["categories"] or [{"id": key} for key in facts["keys"]]
