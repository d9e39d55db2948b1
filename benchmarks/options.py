"""The command line that the tunable parts share, and the cores that they run on."""

import argparse
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sets import RECORDS

QUICK_RECORDS = 2048


@dataclass(frozen=True)
class Options:
    folder: Path
    only: str
    device: str
    cores: int
    records: int
    rounds: int
    seconds: float
    batch_size: int
    size: int

    def wants(self, row: str) -> bool:
        return self.only.lower() in row.lower()


def parse(about: str | None, **defaults: object) -> Options:
    """Each part gives its own defaults. Only a part whose device is "gpu" takes `--device`."""
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", default="", help="the rows whose name has this")
    parser.add_argument(
        "--quick", action="store_true", help=f"one round, and on a CPU {QUICK_RECORDS} records"
    )
    parser.add_argument("--cores", type=int, default=len(usable_cores()), help="for all alike")
    parser.add_argument("--records", type=int, default=RECORDS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4.0, help="of each turn in a round")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--size", type=int, default=640, help="of the images of YOLO's recipe")
    if defaults.get("device") == "gpu":
        parser.add_argument("--device", choices=["cpu", "gpu"], help="cpu tries the rows' code")
    parser.set_defaults(**{"device": "cpu"} | defaults)
    if (given := parser.parse_args()).quick:
        parser.set_defaults(rounds=1)
        # A GPU finishes a short epoch before the clock can measure it.
        if given.device == "cpu":
            parser.set_defaults(records=QUICK_RECORDS)
    found = vars(parser.parse_args())
    del found["quick"]
    return Options(**found)


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def hold_to_cores(count: int) -> int:
    """Holds every thread of this process to the first cores, and returns how many those are.

    Threads and processes that start later inherit them.
    """
    cores = usable_cores()[:count]
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)
    return len(cores)
