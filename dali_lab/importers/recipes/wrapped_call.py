"""Calls a transform of Albumentations on one sample's arrays.

A graph file or an export carries a copy of this function's source, so it imports what it needs.
"""

from typing import Any

import numpy as np


def call_albumentations(
    transform: Any, metadata: Any, seed: int, roles: dict[str, str], arrays: dict[str, Any]
) -> Any:
    """`transform` is the object, or what Albumentations saves of it. Each object keeps its row."""
    import albumentations as A

    rasters = {k: v for k, v in roles.items() if v in ("picture", "mask", "depth")}
    pointed = [name for name, role in roles.items() if role in ("points", "keypoints")]
    cache, key = vars(call_albumentations), repr((id(transform), roles))
    if key not in cache:
        box_params = A.BboxParams("pascal_voc", clip=True, filter_invalid_bboxes=True)
        others = {k: "image" if v == "picture" else "mask" for k, v in rasters.items()}
        cache[key] = A.Compose(
            [A.from_dict(transform) if isinstance(transform, dict) else transform],
            box_params if "boxes" in roles else None,
            A.KeypointParams("xy", remove_invisible=False) if pointed else None,
            {k: v for k, v in others.items() if k not in ("image", "mask")},
        )
    cache[key].set_random_seed(int(seed))

    # OpenCV takes few types, and all of its functions take float32.
    given = {k: np.array(arrays[k], None if v == "picture" else "f4") for k, v in rasters.items()}
    if len(arrays.get("masks", ())):
        given["masks"] = arrays["masks"].copy()
    if "boxes" in roles:
        given["bboxes"] = np.column_stack([arrays["boxes"], np.arange(len(arrays["boxes"]))])
    if pointed:  # Albumentations puts the centres of pixels on whole numbers.
        points = np.concatenate([arrays[name][..., :2].reshape(-1, 2) for name in pointed]) - 0.5
        given["keypoints"] = np.column_stack([points, np.arange(len(points))])
    result = cache[key](**given, **metadata)

    found = {name: np.asarray(result[name], arrays[name].dtype) for name in rasters}
    height, width = found["image"].shape[:2]
    if "masks" in roles:
        found["masks"] = np.asarray(result.get("masks", np.zeros((0, height, width))), np.uint8)
    if "boxes" in roles:  # A box that is gone is empty, and one that was cut up holds its pieces.
        pieces, found["boxes"] = np.reshape(result["bboxes"], (-1, 5)), arrays["boxes"] * 0
        for row in np.unique(pieces[:, 4]):
            own = pieces[pieces[:, 4] == row]
            found["boxes"][int(row)] = [*own[:, :2].min(axis=0), *own[:, 2:4].max(axis=0)]
    if pointed:
        moved = np.reshape(result["keypoints"], (-1, 3))[::-1]
        shows, numbers = np.zeros(len(points), bool), moved[:, 2].astype(int)
        points[numbers] = moved[:, :2]
        shows[numbers] = ((moved[:, :2] >= -0.5) & (moved[:, :2] + 0.5 <= (width, height))).all(1)
        start = 0
        for name in pointed:
            found[name] = own = arrays[name].copy()
            places = slice(start, start := start + own[..., 0].size)
            own[..., :2] = points[places].reshape(own[..., :2].shape) + 0.5
            own[..., 2:] *= shows[places].reshape(*own.shape[:2], 1)
    return tuple(found[name] for name in roles)
