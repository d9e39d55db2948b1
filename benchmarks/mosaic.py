"""YOLO's recipe against Ultralytics' own loader, on the same cores of a CPU.

    python -m benchmarks.mosaic FOLDER [--only boxes|cache|masks] [--quick]

FOLDER holds coco_train50. Ultralytics' loader gives whole levels and ours gives floats, so it is
timed both as it is and with the conversion that its trainer makes. In the row with a cache, it is
also timed with its own `cache="ram"`, on the same smaller set.
"""

from benchmarks import sets
from benchmarks.options import parse
from benchmarks.yolo_rows import Row, print_table

ROWS = [
    Row("Boxes"),
    Row('Later epochs with `cache="ram"`', cached=True),
    Row("Masks", masks=True),
]


def main() -> None:
    options = parse(__doc__)
    with sets.scratch_folder() as scratch:
        print_table(ROWS, options, scratch)


if __name__ == "__main__":
    main()
