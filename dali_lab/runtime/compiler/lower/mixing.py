"""Lowers the stages that mix a sample with its partners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ...catalog import stages
from ...catalog.types import RASTERS, TRACKED_ROWS, SampleType
from ...data.schema import OUTLINES, TEXT
from ...geometry import mixing, steps, tiles
from ...geometry.outlines import fit_beside_window
from ...ops import compositing
from ..ir.expressions import SOURCE, Expression, Items, Literal, Operator, RecordField, call
from . import fields, outlines
from .context import SUMMARY, Context, Tensor
from .labels import with_label_vector
from .samples import Pending, SampleState, Tile, Track

_PLACES_AND_CUTS = stages.Traits(cuts=True, reveals=True)
_ROWS_OF_A_RECORD = 2**16


class Mixer:
    """For one node. The first of its `samples` is the node's input, and the partners follow."""

    def __init__(
        self,
        ctx: Context,
        name: str,
        own: SampleState,
        count: int,
        result: SampleType,
        fitted: Callable[[SampleState], SampleState],
    ) -> None:
        """`fitted` stretches a sample's extra rasters to the size of its image."""
        self.ctx, self.name, self.result = ctx, name, result
        partners = [ctx.partner(name, place) for place in range(1, count + 1)]
        ctx.code.node = name
        self.records = [record for record, _ in partners]
        others = [self.renumbered(x, place) for place, (_, x) in enumerate(partners, 1)]
        self.samples = [fitted(own), *(fitted(fields.with_checks(ctx, x)) for x in others)]
        self.tap_partners()

    def tap_partners(self) -> None:
        ctx = self.ctx
        if ctx.watches(self.name, "args"):
            indices = [
                RecordField(x, "index", in_plan=True) for x in (ctx.record, *self.records) if x
            ]
            sources = ctx.code.let(f"{self.name}_sources", call(mixing.source_indices, *indices))
            ctx.tap(self.name, "args", "sources", sources)
        for place, state in enumerate(self.samples[1:], 1):
            objects = [x for x in state.type.named("object") if x in {"labels", TRACKED_ROWS}]
            for section, names in (("inputs", state.type.fields), (SUMMARY, objects)):
                for name in names if ctx.watches(self.name, section) else ():
                    found, key = fields.port_of(ctx, state, name), f"partner_{place}.{name}"
                    ctx.tap(self.name, section, key, found.code, is_text=found.type.dtype == TEXT)

    def mosaic(self, stage: stages.Mosaic, canvas: Expression, centre: Expression) -> SampleState:
        """The rasters stay pending, as tiles, until later geometry is known."""
        ctx, name, own = self.ctx, self.name, self.samples[0]
        placings = [
            ctx.code.let_many(
                [f"{name}_shift", f"{name}_window"],
                call(tiles.mosaic_tile, state.extent, canvas, centre, Literal(place)),
            )
            for place, state in enumerate(self.samples)
        ]
        placed = [
            self.on_canvas(state, shift)
            for state, (shift, _) in zip(self.samples, placings, strict=True)
        ]
        still = ctx.code.let(name, call(steps.still_step, canvas))
        first = Pending(
            still, stages.Traits(reveals=True), ctx.code.depth, stage.fill, stage.mask_fill
        )
        tracks = self.joined_objects(placed, canvas)
        cut = self.pending(still, stages.Traits(cuts=True))
        tracks |= {n: replace(tracks[n], steps=(cut,)) for n in own.outline_tracks()}
        for field in [each for each in own.type.named(*RASTERS) if each not in tracks]:
            parts = [
                Tile(self.upright(field, fields.settled(ctx, state)), shift, window)
                for state, (shift, window) in zip(placed, placings, strict=True)
            ]
            tracks[field] = Track(parts[0].track.base, (first,), canvas, tiles=tuple(parts))
        areas = [call(tiles.window_area, window) for _, window in placings]
        return self.finished(tracks, areas, first.extent)

    def on_canvas(self, state: SampleState, shift: Expression) -> SampleState:
        """The canvas cuts the outlines only once they are joined, so that the costly fit of the
        boxes is made once, after any geometry that follows."""
        coordinates = state.type.named("boxes", "points", "keypoints")
        state = self.with_steps(state, coordinates, self.pending(shift, _PLACES_AND_CUTS))
        uncut = self.pending(shift, stages.Traits(reveals=True))
        return self.with_steps(state, state.outline_tracks(), uncut)

    def upright(self, name: str, state: SampleState) -> Track:
        """The raster with only such steps pending as a tile can have."""
        track = state.tracks[name]
        if all(step.is_window for step in track.steps):
            return track
        return Track(fields.field_of(self.ctx, state, name), extent=state.extent)

    def blend(self, weight: Expression) -> SampleState:
        own, extent = self.samples[0], self.samples[0].extent
        weight = self.if_same_size(weight)
        tracks = self.with_joined_masks(self.samples, extent)
        for name in own.type.named("picture", "depth"):
            tracks[name] = self.combined(name, compositing.blend, weight, rounds=True)
        return self.finished(tracks, [weight, Operator("-", (Literal(1), weight))], extent)

    def paste_window(self, window: Expression) -> SampleState:
        ctx, name, (own, other), extent = self.ctx, self.name, self.samples, self.samples[0].extent
        window = self.if_same_size(window)
        crop, back = ctx.code.let_many(
            [f"{name}_crop", f"{name}_back"], call(mixing.window_steps, window, extent)
        )
        moves = self.pending(crop, stages.Traits(cuts=True)), self.pending(back, _PLACES_AND_CUTS)
        moving = [*other.type.named("boxes", "points", "keypoints"), *other.outline_tracks()]
        other = self.with_steps(other, moving, *moves)
        own = self.uncovered(own, window) if fields.leading_field(own) else own
        own = self.changed(own, "keypoints", mixing.uncovered_keypoints, window)

        view = ctx.code.let(
            f"{name}_view", call(tiles.window_view, window, call(steps.still_step, extent))
        )
        image = fields.field_of(ctx, self.samples[0], "image").on("gpu")
        cover = ctx.code.let(
            f"{name}_cover", call(compositing.window_cover, view, image.code), "gpu"
        )
        own = self.changed(own, "masks", compositing.masked, cover, Literal(False))
        other = self.changed(other, "masks", compositing.masked, cover, Literal(True))
        area = call(tiles.window_area, window)
        rest = Operator("-", (call(tiles.window_area, call(tiles.whole_window, extent)), area))
        return self.finished(self.pasted(own, other, cover, extent), [rest, area], extent)

    def uncovered(self, state: SampleState, window: Expression) -> SampleState:
        """Without the objects that the window covers, and with the boxes of the rest trimmed."""
        ctx, state = self.ctx, fields.resolved_objects(self.ctx, state)
        boxes = call(mixing.uncovered_boxes, fields.seen_boxes(ctx, state), window)
        if track := state.tracks.get(OUTLINES):
            boxes = call(fit_beside_window, SOURCE, boxes, track.base.code, window)
        trimmed = ctx.code.let(f"{self.name}_uncovered", boxes)
        if "boxes" in state.tracks:
            state = state.with_tracks({"boxes": Track(Tensor(trimmed, state.type.fields["boxes"]))})
        kept = ctx.code.let(f"{self.name}_rows", call(mixing.rows_with_area, trimmed))
        return fields.with_rows(ctx, state, kept)

    def paste_objects(self, share: Expression, uniform: Expression) -> SampleState:
        ctx, name, (own, other), extent = self.ctx, self.name, self.samples, self.samples[0].extent
        uniform = self.if_same_size(uniform)
        other = fields.resolved_objects(self.ctx, other)
        rows = fields.field_of(ctx, other, fields.leading_field(other) or "masks").code
        chosen = ctx.code.let(f"{name}_chosen", call(mixing.some_rows, rows, share, uniform))
        other = fields.with_rows(ctx, other, chosen)
        pasted = fields.field_of(ctx, other, "masks").on("gpu").code
        cover = ctx.code.let(f"{name}_cover", call(compositing.masks_cover, pasted), "gpu")

        own = fields.resolved_objects(self.ctx, own)
        own = own.with_tracks({"masks": Track(fields.field_of(ctx, own, "masks"))})
        given = [own.tracks["masks"].base.on("gpu").code, cover]
        given += [own.tracks["boxes"].base.code] if "boxes" in own.tracks else []
        kept, boxes = ctx.code.let_many(
            [f"{name}_rows", f"{name}_exposed"], call(compositing.exposed_objects, *given)
        )
        if "boxes" in own.tracks:
            own = own.with_tracks({"boxes": Track(Tensor(boxes, own.type.fields["boxes"]))})
        own = self.changed(own, "keypoints", compositing.exposed_keypoints, cover)
        own = fields.with_rows(ctx, own, kept)
        own = self.changed(own, "masks", compositing.masked, cover, Literal(False))
        return self.finished(self.pasted(own, other, cover, extent), [], extent)

    def pasted(
        self, own: SampleState, other: SampleState, cover: Expression, extent: Expression
    ) -> dict[str, Track]:
        tracks = self.with_joined_masks([own, other], extent)
        for name in own.type.named("picture", "depth", "mask"):
            found = own.type.fields[name]
            layout = "HW" if found.ndim == 2 else found.layout or "HWC"
            tracks[name] = self.combined(name, compositing.overlay, cover, Literal(layout))
        return tracks

    def with_joined_masks(
        self, states: Sequence[SampleState], extent: Expression
    ) -> dict[str, Track]:
        tracks = self.joined_objects(states, extent)
        if "masks" in states[0].tracks and "masks" not in tracks:
            masks = [fields.field_of(self.ctx, each, "masks").on("gpu") for each in states]
            tracks["masks"] = self.joined("masks", masks)
        return tracks

    def if_same_size(self, value: Expression) -> Expression:
        """The value, for samples that have the size of their partner."""
        given = [value, *(each.extent for each in self.samples)]
        code = call(mixing.check_same_size, *given, self.records[0])
        planned = self.ctx.code.is_planned(*given)
        return self.ctx.code.let_with_plan(f"{self.name}_checked", code, planned=planned)

    def pending(self, code: Expression, traits: stages.Traits) -> Pending:
        return Pending(code, traits, self.ctx.code.depth)

    def with_steps(self, state: SampleState, names: Sequence[str], *added: Pending) -> SampleState:
        moved = {}
        for name in names:
            track = state.tracks[name]
            extent = track.extent if track.steps else state.extent
            moved[name] = replace(track, steps=(*track.steps, *added), extent=extent)
        return state.with_tracks(moved)

    def changed(
        self, state: SampleState, name: str, function: Callable[..., object], *more: Expression
    ) -> SampleState:
        """With a function applied to a field, if the sample has it."""
        if name not in state.tracks:
            return state
        state = fields.resolved_objects(self.ctx, state)
        old = fields.field_of(self.ctx, state, name)
        old = old.on("gpu") if name == "masks" else old
        code = self.ctx.code.let(f"{self.name}_{name}", call(function, old.code, *more), old.device)
        return state.with_tracks({name: Track(replace(old, code=code))})

    def combined(
        self, name: str, function: Callable[..., object], *more: Expression, rounds: bool = False
    ) -> Track:
        own, other = (fields.field_of(self.ctx, each, name).on("gpu") for each in self.samples)
        wide = "float32" if own.type.dtype == "float16" else None  # which has no arithmetic
        code = call(function, own.cast(wide).code, other.cast(wide).code, *more)
        if wide or (rounds and own.type.dtype != "float32"):
            code = call("fn.cast_like", code, own.code)
        return Track(replace(own, code=self.ctx.code.let(f"{self.name}_{name}", code, "gpu")))

    def joined(self, name: str, parts: Sequence[Tensor]) -> Track:
        device = max(each.device for each in parts)  # "gpu" sorts after "cpu"
        join = mixing.join_polygons if name == "polygons" else mixing.join_objects
        code = call(join, *(each.on(device).code for each in parts))
        return Track(
            Tensor(self.ctx.code.let(f"{self.name}_{name}", code, device), parts[0].type, device)
        )

    def joined_objects(self, states: Sequence[SampleState], extent: Expression) -> dict[str, Track]:
        """All that has a row for each object, but for masks that are pixels already."""
        ctx, sample, tracks = self.ctx, states[0].type, {}
        names = sample.named("boxes", "points", "keypoints", "object") + sample.loose_labels()
        for name in names:
            tracks[name] = self.joined(name, [fields.field_of(ctx, x, name) for x in states])
        for name in states[0].outline_tracks():
            rests = [fields.settled(ctx, state) for state in states]
            moved = [outlines.placed(ctx, x.owner, x.tracks[name]).base.code for x in rests]
            code = ctx.code.let(f"{self.name}_placed", call(mixing.join_polygons, *moved))
            tracks[name] = outlines.outline_track(code, extent, states[0].tracks[name].outlines)
        if "boxes" in tracks:
            tracks["boxes"] = replace(tracks["boxes"], clipped=True)
        elif lead := fields.leading_field(states[0]):  # whose points may lie outside the canvas
            still = ctx.code.let(self.name, call(steps.still_step, extent))
            cut = self.pending(still, stages.Traits(cuts=True))
            tracks[lead] = replace(tracks[lead], steps=(cut,), extent=extent)
        return tracks

    def renumbered(self, state: SampleState, place: int) -> SampleState:
        """A preview tells objects apart by their rows, so each record gets numbers of its own. For
        a partner's partner the shifts add up to its place among all the records."""
        if not (track := state.tracks.get(TRACKED_ROWS)):
            return state
        ctx, paths = self.ctx, [(), *self.ctx.partners]
        shift = paths.index((*ctx.path, (self.name, place))) - paths.index(ctx.path)
        rows = Operator("+", (track.base.code, Literal(shift * _ROWS_OF_A_RECORD)))
        code = ctx.code.let(f"{self.name}_{TRACKED_ROWS}", rows, track.base.device)
        return state.with_tracks({TRACKED_ROWS: Track(replace(track.base, code=code))})

    def finished(
        self, tracks: Mapping[str, Track], weights: Sequence[Expression], extent: Expression
    ) -> SampleState:
        ctx, own, tracks = self.ctx, self.samples[0], dict(tracks)
        if "sources" in own.tracks:
            tracks["sources"] = self.joined(
                "sources", [x.tracks["sources"].base for x in self.samples]
            )
        if self.result.has_mixed_labels:
            labels = [with_label_vector(ctx, x).tracks["labels"].base.code for x in self.samples]
            code = call(mixing.weighted_labels, Items(tuple(labels)), Items(tuple(weights)))
            mixed = ctx.code.let(f"{self.name}_labels", code)
            tracks["labels"] = Track(Tensor(mixed, self.result.fields["labels"]))
        return SampleState(self.name, self.result, {**own.tracks, **tracks}, extent)
