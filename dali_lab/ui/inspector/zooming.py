"""One picture at full size, and what lies under the mouse."""

from typing import Any

from dali_lab.preview.report.colours import NO_REGION
from dali_lab.preview.report.levels import channels_last
from dali_lab.preview.report.scenes import Scene
from dali_lab.preview.report.wording import describe
from dali_lab.runtime.errors import LabError
from dali_lab.ui.inspector.pictures import Shown, legend_of, scene_view


def zoomed_scene(shown: Shown | None, *, before: bool, partner: int | None) -> Scene:
    scene = None if shown is None else shown.before if before else shown.after
    if shown and partner is not None:
        scene = dict(enumerate(shown.partners)).get(partner)
    if scene is None or scene.picture is None:
        raise LabError("The sample has no such picture here.")
    return scene


def full_view(scene: Scene) -> dict[str, Any]:
    about = {"index": scene.index, "file": scene.file, "caption": scene.caption}
    return {**about, "scene": scene_view(scene, None), "legend": legend_of([scene])}


def pixel_view(scene: Scene, x: int, y: int) -> dict[str, list[str]]:
    """The tensor's own values, which for a normalised image are not those of its picture. The
    classes are that of the mask, and those of the objects whose boxes lie around the pixel."""
    at = slice(y, y + 1), slice(x, x + 1)
    values = channels_last(scene.values[scene.pictured], scene.layout)[at].ravel()
    places = [] if scene.regions is None else scene.regions[at].ravel().tolist()
    classes = [f"mask: {scene.classes[scene.region_labels[n]]}" for n in places if n != NO_REGION]
    boxes = [*scene.boxes] or [[*quad.min(axis=0), *quad.max(axis=0)] for quad in scene.quads]
    for (left, top, right, bottom), tag in zip(boxes, scene.tags, strict=False):
        classes += [tag] if tag and left <= x + 0.5 < right and top <= y + 0.5 < bottom else []
    return {"values": list(map(describe, values)), "classes": list(dict.fromkeys(classes))}
