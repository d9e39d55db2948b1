"""Merges the samples that the branches of an `if` give. Pending geometry stays pending."""

from collections.abc import Sequence
from dataclasses import fields, replace

from ...catalog.stages import Traits
from ...catalog.types import RASTERS, SampleType, TensorType
from ...data.schema import OUTLINES, Kind
from ...geometry import steps as runtime
from ...geometry import tiles
from ...ops import compositing
from ...plan import choices
from ...plan.tensors import as_flag
from ..ir.expressions import Expression, Literal, call, variables_in
from . import outlines
from .conditionals import Conditional, Selector
from .context import Context, Tensor, is_stored
from .fields import OUTLINE, field_of, outline_of, settled
from .fusion import can_fuse
from .labels import with_label_vector
from .samples import NO_EXTENT, Pending, SampleState, Tile, Track
from .tiling import rendered


class Branches(Conditional):
    def merge_samples(self, states: Sequence[SampleState], merged: SampleType) -> SampleState:
        if merged.has_mixed_labels:
            states = self.each(lambda i: with_label_vector(self._ctx, states[i]))
        kinds = {
            each.tracks[OUTLINES].outlines if OUTLINES in each.tracks else "" for each in states
        }
        names = [*merged.fields, *([OUTLINES] if len(kinds) == 1 and "" not in kinds else [])]
        if len(kinds) > 1:
            states = self.each(lambda i: _fitted_for_good(self._ctx, states[i]))
        tracks = {name: self._merge_field(name, states, merged) for name in names}
        extent = self.merge(f"{self._owner}_extent", [state.extent for state in states])
        image = tracks.get("image")
        if image and image.steps and not any(s.tracks["image"].steps == () for s in states):
            extent = image.steps[-1].extent
        return SampleState(self._owner, merged, tracks, extent)

    def _merge_field(self, name: str, states: Sequence[SampleState], merged: SampleType) -> Track:
        ctx, hint = self._ctx, f"{self._owner}_{name}"
        tracks = [state.tracks[name] for state in states]
        if all(track == tracks[0] for track in tracks):
            return tracks[0]
        if all(track.outlines for track in tracks):
            hint, select = f"{self._owner}_placed", choices.select_outlines
            result = self._merge_tracks(hint, "points", tracks, outlines.PLACEMENTS, select)
            return replace(result, outlines=tracks[0].outlines)
        if any(track.outlines for track in tracks):
            tracks = self.each(lambda i: self._as_pixels(hint, states[i]))
        role = merged.role(name)
        tracks = [
            t if t.steps else replace(t, extent=s.extent)
            for t, s in zip(tracks, states, strict=True)
        ]
        found, unchecked = merged.fields[name], any(track.unchecked for track in tracks)
        select = choices.select
        aligned = (
            _with_tiles_in_all(tracks, ctx.code.depth) if any(t.tiles for t in tracks) else tracks
        )
        if role in RASTERS and not self._stays_pending(aligned):
            aligned = self.each(
                lambda i: Track(rendered(ctx, hint, states[i].owner, role, tracks[i]))
            )
        elif role == "boxes" and any(track.base.type.ndim == 3 for track in tracks):
            bases = self.each(lambda i: Tensor(outline_of(ctx, states[i], name), OUTLINE))
            aligned = [replace(t, base=base) for t, base in zip(tracks, bases, strict=True)]
            found, select = OUTLINE, choices.select_outlines
        selector = None if unchecked or merged.finalized_by else select
        return replace(
            self._merge_tracks(hint, role, aligned, found, selector), unchecked=unchecked
        )

    def _as_pixels(self, hint: str, state: SampleState) -> Track:
        track = state.tracks["masks"]
        if track.outlines:
            return Track(outlines.drawn(self._ctx, hint, state.owner, track).on("gpu"))
        return track

    def _merge_tracks(
        self, hint: str, role: Kind, tracks: Sequence[Track], found: TensorType, select: Selector
    ) -> Track:
        parts = self._merge_tiles(hint, role, tracks, found) if tracks[0].tiles else ()
        bases = [track.base for track in tracks]
        base = parts[0].track.base if parts else self.merge_tensors(hint, bases, found, select)
        steps = [self._merge_step(tracks, i) for i in range(max(len(t.steps) for t in tracks))]
        extents = [track.extent for track in tracks]
        extent = (
            self.merge(f"{hint}_extent", extents)
            if len(set(extents)) == 1 or NO_EXTENT not in extents
            else NO_EXTENT
        )
        return Track(
            base, tuple(steps), extent, tiles=parts, clipped=any(t.clipped for t in tracks)
        )

    def _merge_tiles(
        self, hint: str, role: Kind, tracks: Sequence[Track], found: TensorType
    ) -> tuple[Tile, ...]:
        """Merges the branches' tiles. The first tile exists in every branch; a tile added inside
        one branch gets an empty window in the others."""

        def merged(options: Sequence[Tile]) -> Tile:
            if len(set(options)) == 1:
                return options[0]
            return Tile(
                self._merge_tracks(hint, role, [x.track for x in options], found, None),
                self.merge(f"{self._owner}_shift", [each.shift for each in options]),
                self.merge(f"{self._owner}_window", [each.window for each in options]),
                any(each.optional for each in options),
            )

        def absent(tile: Tile, own: Tile) -> Tile:
            if role != "masks" and is_stored(tile.track.base) and self._is_hoisted(tile):
                return replace(tile, window=call(tiles.empty_window), optional=True)
            stand_in = compositing.no_masks if role == "masks" else compositing.first_pixel
            base = replace(own.track.base, code=call(stand_in, own.track.base.code))
            track = Track(base, extent=own.track.extent)
            return Tile(track, own.shift, call(tiles.empty_window), optional=True)

        others = dict.fromkeys(each for track in tracks for each in track.tiles[1:])
        options = [[x if x in t.tiles else absent(x, t.tiles[0]) for t in tracks] for x in others]
        return tuple(map(merged, [[track.tiles[0] for track in tracks], *options]))

    def _is_hoisted(self, tile: Tile) -> bool:
        """Whether the tile's geometry is computed before the `if`, for all the samples."""
        steps = [step.code for step in tile.track.steps]
        return self._ctx.code.is_planned(tile.shift, tile.track.extent, *steps)

    def _stays_pending(self, tracks: Sequence[Track]) -> bool:
        """Whether resampling can be deferred past the `if`. It is not if no branch adds geometry,
        because branches that have already resampled would resample twice."""
        steps = [step for track in tracks for step in track.steps]
        inner = [step for step in steps if step.depth > self._ctx.code.depth]
        fills = [
            {
                (t.steps[i].fill, t.steps[i].mask_fill)
                for t in tracks
                if t.steps[i:] and t.steps[i].traits.reveals
            }
            for i in range(max(len(track.steps) for track in tracks))
        ]
        if not _share_a_border(tracks):
            return False
        own = [step for track in tracks for tile in track.tiles[:1] for step in tile.track.steps]
        if tracks[0].tiles and not (self._number and can_fuse(own)):
            return False
        tiled = [step for track in tracks for tile in track.tiles for step in tile.track.steps]
        plain = not any(step.sampling for step in inner)
        plain &= all(_is_fixed(value) for step in tiled for _, value in step.sampling)
        return bool(inner) and plain and can_fuse(steps) and all(len(each) < 2 for each in fills)

    def _merge_step(self, tracks: Sequence[Track], position: int) -> Pending:
        """Merges the branches' steps at `position`. A branch with fewer steps uses the identity."""
        real = [track.steps[position] for track in tracks if position < len(track.steps)]
        if len(real) == len(tracks) and len(set(real)) == 1:
            return real[0]
        claims = {f.name: any(getattr(s.traits, f.name) for s in real) for f in fields(Traits)}
        claims["slants"] = len(real) == len(tracks) and all(step.traits.slants for step in real)
        codes: list[Expression] = []
        for track in tracks:
            step = track.steps[position] if position < len(track.steps) else None
            code = (
                step.code
                if step
                else call(runtime.still_step, track.canvas_before(len(track.steps)))
            )
            lifted = claims["projective"] and not (step and step.traits.projective)
            codes.append(call(runtime.as_projective, code) if lifted else code)
        filler = next((step for step in real if step.traits.reveals), real[0])
        sampling = next((step.sampling for step in real if step.traits.resamples), ())
        code = self.merge(self._owner, codes)
        traits, depth = Traits(**claims), self._ctx.code.depth
        slanted = None if traits.slants else self._merge_slants(tracks, position)
        fills = filler.fill, filler.mask_fill
        return Pending(code, traits, depth, *fills, sampling, slanted, filler.border)

    def _merge_slants(self, tracks: Sequence[Track], position: int) -> Expression | None:
        steps = [track.steps[position] if track.steps[position:] else None for track in tracks]
        if not any(step and (step.traits.slants or step.slanted) for step in steps):
            return None
        flags = [
            (step and step.slanted) or call(as_flag, Literal(bool(step and step.traits.slants)))
            for step in steps
        ]
        return self.merge(f"{self._owner}_slanted", flags)


def _fitted_for_good(ctx: Context, state: SampleState) -> SampleState:
    """For a sample that loses its outlines, because another branch has none."""
    if not outlines.deciding(ctx, state):
        return state
    boxes = {n: Track(field_of(ctx, state, n), clipped=True) for n in state.type.named("boxes")}
    return settled(ctx, state).with_tracks(boxes)


def _share_a_border(tracks: Sequence[Track]) -> bool:
    """Whether one warp can have the borders of all the branches. That needs the same border at the
    same place, and no fill up to there."""
    steps = [each for track in tracks for each in enumerate(track.steps)]
    if not (borders := {(n, step.border) for n, step in steps if step.border}):
        return True
    place, border = min(borders)
    if len(borders) > 1 or any(track.tiles for track in tracks):
        return False
    others = [(n, step.traits) for n, step in steps if not step.border]
    loses_filter = border == "reflect_101" and any(traits.shrinks for _, traits in others)
    return not (loses_filter or any(traits.reveals for n, traits in others if n <= place))


def _is_fixed(value: Expression) -> bool:
    return not variables_in(value)


def _with_tiles_in_all(tracks: Sequence[Track], depth: int) -> list[Track]:
    """A track without tiles becomes a mosaic of one tile, which fills its canvas."""
    first = next(track.steps[0] for track in tracks if track.tiles)

    def tiled(track: Track) -> Track:
        still = call(runtime.still_step, track.extent)
        tile = Tile(replace(track, steps=()), still, call(tiles.whole_window, track.extent))
        steps = (replace(first, code=still, depth=depth), *track.steps)
        return replace(track, steps=steps, tiles=(tile,))

    return [track if track.tiles else tiled(track) for track in tracks]
