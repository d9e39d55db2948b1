"""How long one rank takes to its first batch on ten million records, and its own memory.

    python -m benchmarks.many_records [--records 10000000] [--folder FOLDER]

The data is generated: Parquet files of tiny images, with a label each. A first process builds the
index, which takes minutes, so `--folder` keeps it for the next time. Each row then runs in a fresh
process, through an exported module. Its time includes the imports. Its own memory is the peak of
what it does not share, so the mapped index does not count.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

ROWS_A_FILE, ROWS_A_GROUP = 100_000, 10_000

_EXPORT = """
import sys, dali_lab as dl
from dali_lab import transforms as T
sample = dl.read(dl.open_dataset("data"))
dl.Graph(T.RandomResizedCrop(8)(sample)).export("plain.py")
dl.Graph(T.Mosaic(16, partners="recent")(sample)).export("mixed.py")
"""
_MEASURED = """
import time
start = time.perf_counter()
import re, threading
peak = 0

def note():
    global peak
    with open("/proc/self/status") as status:
        peak = max(peak, int(re.search(r"RssAnon:\\s*(\\d+)", status.read())[1]))

def watch():
    while True:
        note()
        time.sleep(0.01)

threading.Thread(target=watch, daemon=True).start()
import {module}
loader = {module}.loader(256, device="cpu", framework="numpy", shard_id=0, num_shards={ranks})
{before}
batches = iter(loader)
next(batches)
seconds, cpu = time.perf_counter() - start, time.process_time()
for _ in zip(range(30), batches):  # Meanwhile the next epoch is shuffled.
    time.sleep(0.05)
note()
print(f"{{seconds:.1f}} s | {{cpu:.1f}} s | {{peak * 1024 / 1e6:,.0f}} MB")
"""
_RESUME = "loader.load_state_dict(loader.state_dict() | dict(step=9, num_shards=64))"


def write_tables(folder: Path, count: int) -> None:
    images = []
    for pixels in np.random.default_rng(0).integers(0, 256, (1000, 8, 8, 3), np.uint8):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        images.append(file.getvalue())
    folder.mkdir(parents=True)
    for start in range(0, count, ROWS_A_FILE):
        labels = np.arange(start, min(start + ROWS_A_FILE, count)) % 1000
        table = pa.table({"image": pa.array(images).take(labels), "label": labels})
        path = folder / f"part-{start // ROWS_A_FILE:05}.parquet"
        pq.write_table(table, path, ROWS_A_GROUP, compression=None)


def run(code: str, folder: Path) -> str:
    variables = os.environ | {"DALI_LAB_CACHE": str(folder / "cache")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=variables, cwd=folder, text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.folder or Path(scratch)).absolute() / str(given.records)
        if not (folder / "data").exists():
            write_tables(folder / "data", given.records)
        run(_EXPORT, folder)
        print("| Start | To the first batch | CPU time | Its own memory |\n|---|---|---|---|")
        for row, module, ranks, before in [
            ("The first, which builds the index if there is none", "plain", 1, ""),
            ("One rank alone", "plain", 1, ""),
            ("One of 8 ranks", "plain", 8, ""),
            ("One of 1,000 ranks", "plain", 1000, ""),
            ("One of 8, resuming the epoch of 64", "plain", 8, _RESUME),
            ("One of 8, with recent partners", "mixed", 8, ""),
        ]:
            code = _MEASURED.format(module=module, ranks=ranks, before=before)
            print(f"| {row} | {run(code, folder)} |", flush=True)


if __name__ == "__main__":
    main()
