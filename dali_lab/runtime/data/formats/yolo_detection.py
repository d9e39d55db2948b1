"""Tells whether a folder holds YOLO's labels."""

import re
from itertools import islice

from ..readers.class_lists import CLASS_LISTS
from ..storage.files import text_head
from ..storage.locate import is_file
from ..storage.threads import for_each_file
from .dota import is_in_dota_folder
from .registry import SAMPLED_FILES, Listing
from .yolo_labels import is_no_label_file
from .yolo_layout import YOLO_NAME_FILES, find_yolo_settings, yolo_label_files


def has_yolo(listing: Listing) -> bool:
    root, images, others, _ = listing
    if find_yolo_settings(root):
        return True
    stems = {image.stem for image in images}
    texts = [f for f in others if f.suffix == ".txt" and (f.stem in stems or not stems)]
    # Label files may be misnamed, which the reader has to say.
    has_names = any(YOLO_NAME_FILES.fullmatch(file.name) for file in others)
    loose = [f for f in others if f.suffix == ".txt" and (has_names or "labels" in f.parts[-3:-1])]
    texts += [
        f for f in loose[:SAMPLED_FILES] if not (is_no_label_file(f) or f.name in CLASS_LISTS)
    ]
    # The labels of a folder such as images/train are outside it.
    texts += [yolo_label_files(image)[0] for image in images[:: len(images) // SAMPLED_FILES + 1]]
    texts = [file for file in texts if not is_in_dota_folder(file)]
    heads = [*for_each_file(text_head, [*islice(filter(is_file, texts), SAMPLED_FILES)])]
    if any(re.search(r"(?m)^\s*\d+(\.0*)?([\s,;]+[-+\d.eE]+){4,}\s*$", h[:2000]) for h in heads):
        return True
    return has_names and bool(heads) and not "".join(heads).strip()
