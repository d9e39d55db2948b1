"""How many images YOLO's recipe decodes for a sample, over a whole first epoch.

    python -m benchmarks.decodes FOLDER [--only "8 shards"]

FOLDER is not read. The images are 8x8, and the pool is as large as a loader makes it by default.
"""

from typing import Any

from benchmarks import sets
from benchmarks.options import parse
from benchmarks.yolo_export import yolo_export

ROWS = {"1 shard": 1, "8 shards": 8}


def decodes(module: Any, batch_size: int, shard: int, shards: int) -> tuple[int, int]:
    """One shard's decodes and samples. The decodes include those for batches made ahead."""
    sharding = {"shard_id": shard, "num_shards": shards}
    loader = module.loader(batch_size, collate="yolo", device="cpu", num_threads=2, **sharding)
    samples = sum(len(batch["img"]) for batch in loader)
    return loader.decoded, samples


def main() -> None:
    options = parse(__doc__)
    print(f"| {options.records:,} records on | Decodes a sample | In the worst shard |")
    print("|---|---|---|")
    with sets.scratch_folder() as scratch:
        module = yolo_export(*sets.tiny_images(scratch, options.records), size=8)
        for name in filter(options.wants, ROWS):
            shards = ROWS[name]
            found = [decodes(module, options.batch_size, n, shards) for n in range(shards)]
            decoded, samples = map(sum, zip(*found, strict=True))
            worst = max(count / own for count, own in found)
            print(f"| {name} | {decoded / samples:.3f} | {worst:.3f} |", flush=True)


if __name__ == "__main__":
    main()
