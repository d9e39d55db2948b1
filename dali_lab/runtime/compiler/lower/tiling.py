"""Resamples each tile of a mosaic straight to its place on the final canvas."""

from collections.abc import Sequence
from dataclasses import replace

from ...catalog.stages import Traits
from ...data.schema import Kind
from ...geometry import mixing, tiles
from ...ops import compositing, gathering, resampling
from ..ir.expressions import Attribute, Expression, Items, Literal, RecordField, call
from ..ir.literals import literal
from .conditionals import Conditional
from .context import Context, Tensor, is_stored
from .fusion import NO_ANTIALIAS, can_fuse, filled_later, resampled
from .samples import Pending, Tile, Track, fused

_PASTED_TYPES = {"uint8", "int16", "int32", "float32"}


def rendered(ctx: Context, hint: str, owner: str, role: Kind, track: Track) -> Tensor:
    """The raster of any track, with its pending geometry applied."""
    if not track.tiles:
        return resampled(ctx, hint, owner, role, track)
    return _Tiling(ctx, hint, owner, role, track).result()


class _Tiling:
    """If no later step turns, each tile is resampled to just the pixels that show it. Otherwise
    each is resampled to the whole canvas, and laid over the others."""

    def __init__(self, ctx: Context, hint: str, owner: str, role: Kind, track: Track) -> None:
        self.ctx, self.hint, self.owner, self.role, self.track = ctx, hint, owner, role, track
        self.view = fused(ctx, owner, track.steps)
        self.extent = Attribute(self.view, "extent")
        self.is_upright = not any(step.traits.turns for step in track.steps)
        self.type = track.base.type
        is_float = "int" not in (self.type.dtype or "")
        self.pasted_type = self.type.dtype
        if self.type.dtype not in _PASTED_TYPES and role != "masks":
            self.pasted_type = "float32" if is_float else "int32"

    def gathered(self) -> Expression | None:
        """The picture from one operation, which a GPU runs as one kernel. It takes tiles that are
        the records' own images, and plain warps that the plan knows."""
        ctx, tiles = self.ctx, self.track.tiles
        images = [tile.track.base.code for tile in tiles if is_stored(tile.track.base)]
        steps = [*self.track.steps, *(step for tile in tiles for step in tile.track.steps)]
        places = [code for tile in tiles for code in (tile.shift, tile.window)]
        if not (
            (self.type.dtype, self.type.channels, len(images)) == ("uint8", None, len(tiles))
            and _is_plain_warp(steps)
            and not ctx.frames
            and not any(step.traits.projective or step.traits.has_extra_images for step in steps)
            and ctx.code.is_planned(*places, *(step.code for step in steps))
        ):
            return None
        to_canvas = [
            fused(ctx, f"{self.owner}_tile", [*x.track.steps, Pending(x.shift, Traits(), 0)])
            for x in tiles
        ]
        records = [image.owner for image in images if isinstance(image, RecordField)]
        lists = (Items(tuple(x)) for x in (records, to_canvas, [tile.window for tile in tiles]))
        turns = {} if self.is_upright else {"turns": Literal(True)}
        code = call(gathering.lay_tiles, *lists, self.view, literal(self.fills()[0]), **turns)
        ctx.conditionals = True
        layout = ctx.code.let_with_plan(f"{self.owner}_tiles", code, planned=True)
        return call(gathering.gather_tiles, layout)

    def result(self) -> Tensor:
        if gathered := self.gathered():
            return Tensor(
                self.ctx.code.let(self.hint, self.filled(gathered), "gpu"), self.type, "gpu"
            )
        ctx, find = self.ctx, tiles.upright_spot if self.is_upright else tiles.window_view
        spots = [
            ctx.code.let(f"{self.owner}_spot", call(find, tile.window, self.view))
            for tile in self.track.tiles
        ]
        pieces: list[Expression] = []
        for tile, spot in zip(self.track.tiles, spots, strict=True):
            pieces.append(self.piece(tile, spot, pieces[0] if pieces else None))
        if self.role == "masks":
            code = self.stacked(pieces, spots)
        else:
            code = self.filled(self.pasted(pieces, spots))
            code = code if self.role == "picture" else call(resampling.image_to_map, code)
        if self.pasted_type != self.type.dtype:
            code = call("fn.cast_like", code, self.track.base.on("gpu").code)
        return Tensor(ctx.code.let(self.hint, code, "gpu"), self.type, "gpu")

    def piece(self, tile: Tile, spot: Expression, first: Expression | None) -> Expression:
        """A tile that some samples lack is decoded and resampled only for those that show it."""
        if not (tile.optional and first) or self.role == "masks":
            return self.resampled(tile, spot)
        choice = Conditional(self.ctx, f"{self.owner}_tile", [Attribute(spot, "visible")])
        options = choice.each(
            lambda hidden: (
                call(compositing.first_pixel, first) if hidden else self.resampled(tile, spot)
            )
        )
        return choice.merge(f"{self.hint}_tile", options, "gpu", None)

    def resampled(self, tile: Tile, spot: Expression) -> Expression:
        ctx, later, own, hint = self.ctx, self.track.steps, tile.track, f"{self.hint}_tile"
        sampling = next((step.sampling for step in later if step.traits.resamples), ())
        traits = Traits(
            cuts=True,
            resamples=any(step.traits.resamples for step in later),
            shrinks=any(step.traits.shrinks for step in later),
            turns=not self.is_upright,
            projective=any(step.traits.projective for step in later),
            has_extra_images=any(step.traits.has_extra_images for step in later),
        )
        view = Attribute(spot, "view") if self.is_upright else self.view
        last = Pending(view, traits, ctx.code.depth, sampling=sampling)
        if self.role == "picture" and not can_fuse([*own.steps, last]):
            base = resampled(ctx, f"{hint}_before", self.owner, self.role, own)
            own = Track(base, extent=own.canvas_before(len(own.steps)))
        steps = (*own.steps, Pending(tile.shift, Traits(), ctx.code.depth), last)
        if _is_plain_warp(steps):  # which is faster than a resize, on the CPU
            steps = (*steps[:-1], replace(last, traits=replace(traits, turns=True)))
        piece = resampled(ctx, hint, self.owner, self.role, replace(own, steps=steps))
        code = piece.cast(self.pasted_type).code
        is_map = self.role in {"mask", "depth"}
        return ctx.code.let(hint, call(resampling.map_to_image, code), "gpu") if is_map else code

    def pasted(self, pieces: Sequence[Expression], spots: Sequence[Expression]) -> Expression:
        fill = literal(self.fills()[0])
        if self.is_upright:
            given = Items(tuple(pieces)), Items(tuple(spots))
            return call(compositing.paste_tiles, *given, self.extent, fill)
        code: Expression = call(compositing.blank_like, pieces[0], self.extent, fill)
        for piece, spot in zip(pieces, spots, strict=True):
            cover = call(compositing.window_cover, spot, piece)
            code = call(compositing.overlay, code, piece, cover, Literal("HWC"))
            code = self.ctx.code.let(f"{self.hint}_laid", code, "gpu")
        return code

    def stacked(self, pieces: Sequence[Expression], spots: Sequence[Expression]) -> Expression:
        parts = [
            call(compositing.place_masks, piece, spot, self.extent)
            if self.is_upright
            else call(
                compositing.masked,
                piece,
                call(compositing.window_cover, spot, piece),
                Literal(True),
            )
            for piece, spot in zip(pieces, spots, strict=True)
        ]
        frames = call(resampling.masks_to_frames, masks := call(mixing.join_objects, *parts))
        filled = self.filled(frames)
        return masks if filled is frames else call(resampling.frames_to_masks, filled)

    def fills(self) -> list[tuple[float, ...]]:
        if self.role == "picture":
            return [step.fill for step in self.track.steps]
        return [(float(s.mask_fill) if self.role == "mask" else 0.0,) for s in self.track.steps]

    def filled(self, code: Expression) -> Expression:
        return filled_later(self.ctx, self.hint, self.owner, code, self.track, self.fills())


def _is_plain_warp(steps: Sequence[Pending]) -> bool:
    return {step.sampling for step in steps if step.traits.resamples} <= {(NO_ANTIALIAS,)}
