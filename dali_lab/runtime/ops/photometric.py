"""The draws of `PhotometricDistort`."""

from itertools import permutations

import numpy as np
from nvidia.dali.data_node import DataNode

from ..plan.array_ops import Math, cast, take
from ..plan.planned import Planned
from ..plan.tensors import Scalar, as_tensor, as_vector


def photometric_factors(
    brightness: Scalar,
    contrast: Scalar,
    saturation: Scalar,
    hue: Scalar,
    p: Scalar,
    uniform: DataNode,
) -> tuple[DataNode, DataNode]:
    """The brightness, early contrast, saturation, hue and late contrast, each of which
    changes nothing if it was not drawn, and the order of the channels."""
    taken, early = (uniform < p) | (as_tensor(p) >= 1), uniform[5] < 0.5
    factors = as_vector(
        Math.where(taken[0], as_tensor(brightness), 1.0),
        Math.where(taken[1] & early, as_tensor(contrast), 1.0),
        Math.where(taken[2], as_tensor(saturation), 1.0),
        Math.where(taken[3], as_tensor(hue), 0.0),
        Math.where(taken[1] & (early == 0), as_tensor(contrast), 1.0),
    )
    orders = Planned(np.array([*permutations(range(3))], np.int32)[..., None])
    place = Math.min(Math.floor(uniform[6] * 6), 5.0) * taken[4]
    return factors, take(orders, cast(place, "int32"))
