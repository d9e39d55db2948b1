"""The conditions in the runtime that a graph and its data decide for good.

A condition is listed only if it has one value in every call of `build` and `loader`. Those take
any data set of dali_lab's as `data=`, so nothing about how records are stored is listed. Such a
data set brings its own reader, so the options of the export's own readers are.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from dali_lab.compiler.export.folding import Conditions
from dali_lab.compiler.ir import library
from dali_lab.compiler.lowering import Program
from dali_lab.runtime.geometry.steps import ProjectiveStep, as_projective
from dali_lab.runtime.geometry.turning import perspective_step
from dali_lab.runtime.ops.resampling import Border
from dali_lab.runtime.plan.checks import checked
from dali_lab.runtime.storage.records import OUTLINES

_DRAWN_FIELDS = {"mask", "masks", "polygons", OUTLINES}

_Row = tuple[str, str, bool]
"""The names of definitions with spaces between them, a condition in those, and its value."""


def known_conditions(
    program: Program, roots: Collection[str], words: Collection[str]
) -> dict[str, Conditions]:
    """The known conditions of each definition. `roots` are the names in the module's own code, and
    `words` are the attributes and the strings there."""
    known: dict[str, dict[str, bool]] = defaultdict(dict)
    for rows in (_of_graph(program, roots, words), _of_loader(program), _of_data(program, words)):
        for names, condition, value in rows:
            for name in names.split():
                known[name][condition] = value
    return dict(known)


def draws_shapes(program: Program, words: Collection[str]) -> bool:
    """With on_error="skip", bad masks also exclude a record, even if no mask is read."""
    return _has_option(program, "on_error", "skip") or not _DRAWN_FIELDS.isdisjoint(words)


def _has_option(program: Program, name: str, value: str) -> bool:
    leaves = program.data.leaves() if program.data else []
    return any(leaf.options.get(name) == value for leaf in leaves)


def _of_graph(program: Program, roots: Collection[str], words: Collection[str]) -> Iterator[_Row]:
    projective = {ProjectiveStep.__name__, as_projective.__name__}
    if (projective | library.callers_of(perspective_step.__name__)).isdisjoint(roots):
        yield "as_projective move_points determinant", "isinstance(step, ProjectiveStep)", False
        yield "warp warp_antialiased", "isinstance(view, ProjectiveStep)", False
        yield "fuse", "all((isinstance(step, Step) for step in steps))", True
    if Border.__name__ not in roots:
        yield "warp_antialiased", "border is None", True
    if library.callers_of(checked.__name__).isdisjoint(roots):
        yield "Prefetcher", "CHECKS", False
        yield "Source", "self.plan.checks", False
    if "batches" not in words:
        yield "Source", "self.per_batch", False
    for field in ("mask", "source_size", "sources"):
        if field not in words:
            yield "Reading", f"name == {field!r}", False
    for field in ("quads", "keypoints", "masks"):
        if field not in program.outputs:
            yield "yolo_batch", f"{field!r} in batch", False
    if "masks" not in program.outputs:
        yield "detr_batch", "'masks' in target", False


def _of_loader(program: Program) -> Iterator[_Row]:
    has_records = program.data is not None
    yield "Loader", "self._records is not None", has_records
    if not has_records:
        yield "PipelineSpec Pipelines", "records is not None", False
    if not program.gpu_only:
        yield "Loader", "spec.gpu_only", False
        yield "Pipelines", "self.form.spec.gpu_only", False
    if not program.has_sources:
        yield "Loader", "self._spec.has_sources", False


def _of_data(program: Program, words: Collection[str]) -> Iterator[_Row]:
    native = _has_option(program, "pixels", "native")
    skips = _has_option(program, "on_error", "skip")
    if not native:
        yield "Reader", "self.pixels == 'native'", False
    if not skips:
        yield "Reader", "self.on_error == 'skip'", False
    if not native and not skips:
        yield "image_header jpeg_header png_header pillow_header", "thorough", False
    if not draws_shapes(program, words):
        yield "Reader", "self.coding", False
        yield "Reader", "MASK_PLACE in fields", False
        yield "index_part build_index", "masks", False
