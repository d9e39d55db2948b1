"""Transforms that carry a sample's annotations along with its pixels.

Each of DALI's operators that maps an image to an image is one too: `ColorTwist`, `GaussianBlur`,
`Hsv` and so on. `dir(T)` lists them all.
"""

# They are defined in the runtime, because exports use them too.
from dali_lab.runtime.transforms import *  # noqa: F403
from dali_lab.runtime.transforms import __all__, __dir__, __getattr__  # noqa: F401
