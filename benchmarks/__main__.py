"""The benchmarks. FOLDER holds coco_train50 and coco_roboflow_chess."""

import argparse
import subprocess
import sys

PARTS = ("speed", "host", "mosaic", "layouts", "parsers", "growth", "editor")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="Other options, such as --cores 2, go to benchmarks.speed or benchmarks.gpu.",
    )
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="gpu runs the GPU's rows alone")
    options, rest = parser.parse_known_args()
    failed = []
    for part in ["gpu", "mosaic"] if options.device == "gpu" else options.part or PARTS:
        print(f"\n## {part.title()}\n", flush=True)
        # A process each, so that none inherits another's cores, caches or memory.
        command = [sys.executable, "-m", f"benchmarks.{part}", options.folder]
        command += ["--device", "gpu"] * (part == "mosaic" and options.device == "gpu")
        if subprocess.run(command + rest * (part in {"speed", "gpu"}), check=False).returncode:
            failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
