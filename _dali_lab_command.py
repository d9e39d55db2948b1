"""Starts `dali-lab`. It stands outside the package, which cannot be imported without DALI."""

import sys


def main() -> None:
    try:
        from dali_lab.cli import app
    except ImportError as error:
        sys.exit(f"error: {error}")
    app()
