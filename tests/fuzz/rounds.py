"""Runs a fuzzer: a few fixed seeds, or fresh ones for DALI_LAB_FUZZ_SECONDS seconds.

DALI_LAB_FUZZ_SEED replays the one round that a failure names.
"""

import os
import random
import secrets
import shutil
import time
import warnings


def seeds(quick):
    if seed := os.environ.get("DALI_LAB_FUZZ_SEED"):
        yield int(seed)
    elif seconds := os.environ.get("DALI_LAB_FUZZ_SECONDS"):
        end = time.monotonic() + float(seconds)
        while time.monotonic() < end:
            yield secrets.randbits(32)
    else:
        yield from range(quick)


def fuzzer(quick):
    """Makes a test of a function that plays one round, given its dice and an empty folder."""

    def make(play):
        def test(tmp_path):
            for seed in seeds(quick):
                folder = tmp_path / str(seed)
                folder.mkdir()
                try:
                    with warnings.catch_warnings(action="ignore"):
                        play(random.Random(seed), folder)
                except BaseException as error:
                    error.add_note(f"Replay with DALI_LAB_FUZZ_SEED={seed}. Files: {folder}")
                    raise
                shutil.rmtree(folder)

        return test

    return make
