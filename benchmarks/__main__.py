"""The benchmarks. FOLDER holds coco_train50 and coco_roboflow_chess."""

import argparse
import subprocess
import sys

PARTS = ("speed", "growth", "editor")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="Other options, such as --device gpu, go to benchmarks.speed.",
    )
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    options, rest = parser.parse_known_args()
    failed = []
    for part in options.part or PARTS:
        print(f"\n## {part.title()}\n", flush=True)
        # A process each, so that none inherits another's cores, caches or memory.
        command = [sys.executable, "-m", f"benchmarks.{part}", options.folder]
        if subprocess.run(command + rest * (part == "speed"), check=False).returncode:
            failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
