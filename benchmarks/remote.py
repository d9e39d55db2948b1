"""The first epoch on data in S3, against the same files on disk, webdataset and LitData.

    python -m benchmarks.remote FOLDER [--images 4000] [--delay 30] [--rounds 3] [--only files]

FOLDER holds coco_train50, whose photos are repeated. SeaweedFS serves them on loopback, behind a
proxy that delays each request. The two stand for another machine, so they get half of the cores.
On the other half, each contender runs one shuffled epoch of random crops in a fresh process, with
no cache of the data. A first run builds our index, and is timed apart.
"""

import argparse
import io
import json
import os
import resource
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.timing import ratio

BATCH_SIZE, SHARD_IMAGES, SIDE = 32, 250, 224
ALL_CORES = sorted(os.sched_getaffinity(0))
CORES = len(ALL_CORES)
"""A contender imports this module once it is held to its own cores, and so counts only those."""


def write_data(photos: list[Path], folder: Path, count: int) -> None:
    images = [*islice(cycle([each.read_bytes() for each in photos]), count)]
    for name in ("files", "shards"):
        (folder / name).mkdir(parents=True)
    for start in range(0, count, SHARD_IMAGES):
        with tarfile.open(folder / f"shards/{start // SHARD_IMAGES:04}.tar", "w") as shard:
            for number, image in enumerate(images[start : start + SHARD_IMAGES], start):
                (folder / f"files/{number:07}.jpg").write_bytes(image)
                member = tarfile.TarInfo(f"{number:07}.jpg")
                member.size = len(image)
                shard.addfile(member, io.BytesIO(image))
    chunks = import_module("litdata.streaming").Cache(
        str(folder / "chunks"), chunk_size=SHARD_IMAGES
    )
    for number, image in enumerate(images):
        chunks[number] = {"jpg": image}
    chunks.done()
    chunks.merge()


def ours(place: str) -> Iterable[Any]:
    import dali_lab as dl
    from dali_lab import transforms as T

    crop = T.RandomResizedCrop(SIDE, aspect_ratio=(3 / 4, 4 / 3), sampling="torchvision")
    graph = dl.Graph(crop(dl.read(dl.open_dataset(place), ["image"])))
    batches = graph.loader(BATCH_SIZE, framework="numpy", device="cpu", num_threads=CORES)
    return (batch["image"] for batch in batches)


class Cropping:
    def __init__(self) -> None:
        self.torch, self.io = import_module("torch"), import_module("torchvision.io")
        self.crop = import_module("torchvision.transforms.v2").RandomResizedCrop(SIDE)

    def __call__(self, sample: dict[str, bytes]) -> Any:
        data = self.torch.frombuffer(bytearray(sample["jpg"]), dtype=self.torch.uint8)
        return self.crop(self.io.decode_jpeg(data, self.io.ImageReadMode.RGB))


def webdataset(place: str) -> Iterable[Any]:
    """It streams signed URLs with curl, and shuffles the shards and then 1,000 samples."""
    files = import_module("s3fs").S3FileSystem(config_kwargs={"signature_version": "s3v4"})
    urls = [files.url(name) for name in files.ls(place)]
    data = import_module("webdataset").WebDataset(urls, shardshuffle=len(urls))
    loader = import_module("torch.utils.data").DataLoader
    return loader(data.shuffle(1000).map(Cropping()), BATCH_SIZE, num_workers=CORES)  # type: ignore[no-any-return]


def litdata(place: str) -> Iterable[Any]:
    library = import_module("litdata")
    # It has no public option that allows an endpoint without TLS.
    import_module("litdata.streaming.downloader")._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    names = "aws_access_key_id", "aws_secret_access_key"
    options = {name: os.environ[name.upper()] for name in names}
    options["endpoint_url"] = os.environ["AWS_ENDPOINT_URL"]
    cache = tempfile.mkdtemp(dir=os.environ["DALI_LAB_CACHE"])
    data = library.StreamingDataset(
        place, cache, shuffle=True, storage_options=options, transform=Cropping()
    )
    return library.StreamingDataLoader(data, batch_size=BATCH_SIZE, num_workers=CORES)  # type: ignore[no-any-return]


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


def run_epoch(contender: str, place: str) -> None:
    began = time.perf_counter()
    batches = {"ours": ours, "webdataset": webdataset, "litdata": litdata}[contender](place)
    start, busy = time.perf_counter(), cpu_seconds()
    count = sum(map(len, batches))
    rate, cost = count / (time.perf_counter() - start), 1000 * (cpu_seconds() - busy) / count
    print(
        json.dumps(
            {"count": count, "rate": rate, "cost": cost, "total": time.perf_counter() - began}
        )
    )


def measured(contender: str, place: str, variables: dict[str, str]) -> dict[str, float]:
    code = f"import os; os.sched_setaffinity(0, {ALL_CORES[CORES // 2 :]})\n"
    code += f"from benchmarks.remote import run_epoch; run_epoch({contender!r}, {place!r})"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return dict(json.loads(output.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=4000)
    parser.add_argument("--delay", type=float, default=30, help="in milliseconds")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["files", "shards"])
    given = parser.parse_args()
    if not find_spec("litdata"):
        sys.exit("It compares with LitData. Run: pip install litdata")
    servers = import_module("tests.remote.servers")
    if not servers.weed_program():
        sys.exit(servers.NO_SERVER)
    os.sched_setaffinity(0, ALL_CORES[: CORES // 2] or ALL_CORES)
    with tempfile.TemporaryDirectory() as name, servers.s3_server(Path(name)) as server:
        data = Path(name, "data")
        write_data(sorted((given.folder / "coco_train50").rglob("*.jpg")), data, given.images)
        url, server.proxy.delay = server.serve(data), given.delay / 1000
        variables = server.environment | {"DALI_LAB_CACHE": f"{name}/cache", "OMP_NUM_THREADS": "1"}
        variables |= {"LITDATA_DISABLE_VERSION_CHECK": "1"}
        groups = {
            "files": {
                "Single JPEGs in S3": ("ours", f"{url}/files"),
                "The same on disk": ("ours", str(data / "files")),
            },
            "shards": {
                "Shards in S3": ("ours", f"{url}/shards"),
                "webdataset": ("webdataset", f"{url}/shards"),
                "LitData": ("litdata", f"{url}/chunks"),
            },
        }
        print("| Data | Samples a second | CPU ms a sample | Ours against it | First run |")
        print("|---|---|---|---|---|")
        for group in [groups[given.only]] if given.only else groups.values():
            compare(group, variables, given.rounds, given.images)


def compare(
    group: dict[str, tuple[str, str]], variables: dict[str, str], rounds: int, count: int
) -> None:
    """The first of the group is ours."""
    own = {row: each for row, each in group.items() if each[0] == "ours"}
    indexing = {row: f"{measured(*each, variables)['total']:.1f} s" for row, each in own.items()}
    found = [
        {row: measured(*each, variables) for row, each in group.items()} for _ in range(rounds)
    ]
    assert all(x["count"] == count for each in found for x in each.values())
    rates = {row: [each[row]["rate"] for each in found] for row in group}
    for number, row in enumerate(group):
        cost = statistics.median(each[row]["cost"] for each in found)
        against = ratio(next(iter(rates.values())), rates[row] if number else None)
        cells = (
            f"{statistics.median(rates[row]):.0f}",
            f"{cost:.2f}",
            against,
            indexing.get(row, ""),
        )
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
