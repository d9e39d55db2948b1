"""The benchmarks. FOLDER holds coco_train50 and coco_roboflow_chess."""

import argparse
import subprocess
import sys

TUNABLE_PARTS = ("speed", "mosaic", "decodes", "plan", "masks")
CPU_PARTS = (
    *TUNABLE_PARTS,
    "switching",
    "derived",
    "parquet",
    "host",
    "layouts",
    "parsers",
    "growth",
    "editor",
)
GPU_PARTS = ("gpu", "gpu_yolo")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="Other options, such as --quick, --only masks or --cores 2, go to the parts "
        f"{', '.join(TUNABLE_PARTS + GPU_PARTS)}. See python -m benchmarks.mosaic --help.",
    )
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument(
        "--part", choices=CPU_PARTS + GPU_PARTS, action="append", help="by default, the device's"
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], help="gpu runs the GPU's parts alone")
    options, rest = parser.parse_known_args()
    failed = []
    for part in options.part or (GPU_PARTS if options.device == "gpu" else CPU_PARTS):
        print(f"\n## {part}\n", flush=True)
        # A process each, so that none inherits another's cores, caches or memory.
        command = [sys.executable, "-m", f"benchmarks.{part}", options.folder]
        if part in GPU_PARTS and options.device:
            command += ["--device", options.device]
        if part in TUNABLE_PARTS + GPU_PARTS:
            command += rest
        if subprocess.run(command, check=False).returncode:
            failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
