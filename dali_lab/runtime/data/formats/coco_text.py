"""The keys that a COCO file has beyond the standard's: text is read, and the rest is listed."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from ...columns import Ragged, text_column
from ..readers.texts import text_array, text_field_name, text_rank

# These are either read as something else, or are COCO's own bookkeeping.
DOCUMENT_KEYS = frozenset({"images", "annotations", "categories", "info", "licenses", "type"})
IMAGE_KEYS = frozenset(
    {"id", "file_name", "height", "width", "license", "coco_url", "flickr_url", "date_captured"}
)
OBJECT_KEYS = frozenset(
    {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "@span"}
    | {"keypoints", "num_keypoints", "quad", "rotation", "angle", "theta"}
)
MOST_KEYS = 256
"""Each key takes a pass over all the entries. Those past this many are listed as unread."""


class Texts(NamedTuple):
    ranks: dict[str, int]
    columns: dict[str, Ragged]
    """For each field, a list of strings for each entry."""
    unread: list[str]


def texts_of(
    entries: Sequence[dict[str, Any]], keys: set[str], known: Collection[str], *, per_object: bool
) -> Texts:
    """`keys` has all those of the entries. What is in `attributes` counts as the entry's own."""
    sources = [(key, key, entries) for key in sorted(keys - {*known, "attributes"})]
    found = Texts({}, {}, [])
    if "attributes" in keys:
        given = [each.get("attributes") for each in entries]
        inner = [each if isinstance(each, dict) else {} for each in given]
        names = sorted(set().union(*inner) - {"rotation"})
        sources += [(f"attributes.{key}", key, inner) for key in names]
        if any(each and not isinstance(each, dict) for each in given):
            found.unread.append("attributes")
    for shown, key, holders in sources[:MOST_KEYS]:
        values = [each.get(key) for each in holders]
        name, rank = text_field_name(key, per_object=per_object), text_rank(key, values)
        is_misnamed = name.startswith("object_") != per_object
        if rank is None or not name or name in found.ranks or is_misnamed or (rank and per_object):
            found.unread.append(shown)
            continue
        found.ranks[name] = 1 if per_object else rank
        found.columns[name] = text_column([text_array(x, rank).ravel().tolist() for x in values])
    found.unread.extend(shown for shown, _, _ in sources[MOST_KEYS:])
    return found


def is_caption(annotation: dict[str, Any]) -> bool:
    """Whether it describes the whole image, and no object."""
    return "caption" in annotation and "category_id" not in annotation and "bbox" not in annotation


def captions_by_image(captions: Sequence[Any], owners: Iterable[int], images: int) -> Ragged:
    """`owners` has each caption's image, or -1."""
    lists: list[list[str]] = [[] for _ in range(images + 1)]
    for caption, owner in zip(captions, owners, strict=True):
        lists[owner] += text_array(caption["caption"], 1).tolist()
    return text_column(lists[:-1])
