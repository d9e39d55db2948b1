"""Stops an install from source on a platform without DALI, before the bundles are built."""

import runpy
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformCheck(BuildHookInterface[Any]):
    def initialize(self, *_: Any) -> None:
        platforms = runpy.run_path(f"{self.root}/dali_lab/platforms.py")
        if message := platforms["refusal"](platforms["this_platform"]()):
            sys.exit(message)
