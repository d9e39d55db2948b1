"""Our readers of image headers and of COCO files, against the library calls that could do the job.

python -m benchmarks.parsers FOLDER
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.open_coco import write_coco
from benchmarks.timing import ratio
from dali_lab.runtime.data.formats.coco_table import parse_coco
from dali_lab.runtime.data.readers.images import image_header

ROUNDS = 5
COCO_IMAGES = 11_800


def pillow_header(path: str, *, decode: bool) -> tuple[int, int]:
    """Pillow notices that a file is cut short only when it decodes, here at its smallest scale."""
    with Image.open(path) as image:
        image.getexif()
        if decode:
            image.draft(None, (1, 1))
            image.load()
        return image.size


def parse_whole_coco(path: Path) -> Any:
    """It drops each segmentation as soon as it is parsed, which is the library's best case."""
    return json.loads(path.read_bytes(), object_hook=lambda x: (x.pop("segmentation", 0), x)[1])


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    seconds: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for laps, work in zip(seconds, (theirs, ours), strict=True):
            start = time.process_time()
            work()
            laps.append(time.process_time() - start)
    print(f"{name}: the library takes {ratio(*seconds)} as long")


def main() -> None:
    photos = [str(path) for path in Path(sys.argv[1], "coco_train50/train2017").iterdir()] * 10
    for decode, name in ((False, "Size and orientation"), (True, "Also whether it is cut short")):
        compare(
            name,
            lambda: [image_header(path) for path in photos],
            lambda: [pillow_header(path, decode=decode) for path in photos],  # noqa: B023
        )
    with tempfile.TemporaryDirectory() as scratch:
        path = write_coco(Path(scratch), COCO_IMAGES)
        compare("Parsing a COCO file", lambda: parse_coco(path), lambda: parse_whole_coco(path))


if __name__ == "__main__":
    main()
