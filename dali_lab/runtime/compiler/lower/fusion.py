"""Turns a run of geometric steps into one resampling of an image or a mask."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

from ...data.schema import Kind
from ...ops import regions, resampling
from ..ir.expressions import Expression, Literal, Name, RecordField, call
from ..ir.literals import literal
from .context import Context, Tensor, is_stored
from .samples import Pending, Track, fused, reveals_after_cuts, views_from

NEAREST = ("interp_type", Name("types.INTERP_NN"))
NO_ANTIALIAS = ("antialias", Literal(False))
_REGIONS = (regions.warp_region, regions.window_region)


def can_fuse(steps: Sequence[Pending]) -> bool:
    """Steps fuse when they interpolate alike. Only `fn.resize` has the finer filters."""
    samplings = {step.sampling for step in steps if step.traits.resamples}
    warpable = all(set(sampling) <= {NEAREST, NO_ANTIALIAS} for sampling in samplings)
    return len(samplings) <= 1 and (warpable or all(step.is_window for step in steps))


def can_add(track: Track, step: Pending) -> bool:
    """Whether a raster's pending steps can stay so when this one follows. A warp has one border,
    which continues its whole source. "reflect_101" also depends on the size of the pixels."""
    earlier = [each.traits for each in track.steps]
    if step.border:
        resamples = step.border == "reflect_101" and any(each.resamples for each in earlier)
        return not (track.tiles or resamples or any(x.cuts or x.reveals for x in earlier))
    is_filtered = step.traits.shrinks and not step.sampling
    return not (is_filtered and any(each.border == "reflect_101" for each in track.steps))


def resampled(ctx: Context, hint: str, owner: str, role: Kind, track: Track) -> Tensor:
    if not track.steps:
        return track.base
    base = track.base.on("gpu")
    code: Expression
    has_border = any(step.border for step in track.steps)
    # Only a resize takes uint16, and the warp that has borders takes no int32.
    if role == "picture" and base.type.dtype in ("uint16", "int32" if has_border else ""):
        floats = replace(track, base=base.cast("float32"))
        code = call("fn.cast_like", _picture(ctx, f"{hint}_floats", owner, floats), base.code)
        return replace(base, code=ctx.code.let(hint, code, "gpu"))
    if role == "picture":
        return replace(base, code=_picture(ctx, hint, owner, replace(track, base=base)))

    # DALI warps only some types, and its projective warp fewer still.
    projective = any(step.traits.projective for step in track.steps)
    if role == "masks":  # They have no border, since each copy of an object has its own mask.
        track = replace(track, steps=tuple(replace(each, border="") for each in track.steps))
    as_floats = projective or "float" in (base.type.dtype or ("float" if role == "depth" else ""))
    dtype = base.type.dtype if base.type.dtype == "uint8" else "float32" if as_floats else "int32"
    stack = role == "masks"
    pack = resampling.masks_to_frames if stack else resampling.map_to_image
    unpack = resampling.frames_to_masks if stack else resampling.image_to_map
    fills = [(float(step.mask_fill) if role == "mask" else 0.0,) for step in track.steps]
    border, masked = _fill_plan(track.steps, fills, crisp=True)
    # A GPU cannot cast a batch without any values, so masks are cast while they have their spare
    # frame. Only float64 is cast first, because it cannot be padded.
    early = base.cast(dtype) if base.type.dtype == "float64" else base
    image = replace(early, code=call(pack, early.code)).cast(dtype).code
    view = fused(ctx, owner, track.steps)
    if dtype == "int32" and not stack:
        code = call(resampling.warp_labels, image, view, **border)
    else:
        border |= {"plain": Literal(False)} if dtype == "int32" else {}
        code = call(resampling.warp, image, view, **border, nearest=Literal(True))
    code = _filled(ctx, hint, owner, code, track, {i: fills[i] for i in masked})
    code = code if dtype == base.type.dtype else call("fn.cast_like", code, base.code)
    return replace(base, code=ctx.code.let(hint, call(unpack, code), "gpu"))


def _picture(ctx: Context, hint: str, owner: str, track: Track) -> Expression:
    steps, image = track.steps, track.base
    view = fused(ctx, owner, steps)
    sampling = next((s.sampling for s in steps if s.traits.resamples), (NEAREST, NO_ANTIALIAS))
    # The shortcuts suit only some images, and give slightly different pixels.
    is_alone = not any(step.traits.has_extra_images for step in steps)
    plain = is_alone and image.type.few_channels and image.type.dtype in {"uint8", "float32"}
    is_window = all(step.is_window for step in steps) and image.type.dtype != "int32"
    pixels, extent = image.code, track.extent
    crops = is_alone and any(step.traits.cuts and not step.traits.reveals for step in steps)
    is_detail = any(step.traits.is_detail for step in steps)
    # A perspective other than the detail's own may put a corner of the canvas past the horizon.
    is_flat = not any(x.border or (x.traits.projective and not x.traits.is_detail) for x in steps)
    is_flat &= not any(x.traits.reveals for x in _after_perspective(steps))
    if is_stored(image) and is_flat and (crops or (is_alone and is_detail)):
        assert isinstance(image.code, RecordField)
        reach = {"reach": Literal(3)} if set(sampling) - {NEAREST, NO_ANTIALIAS} else {}
        find = regions.detail_region if is_detail else _REGIONS[is_window]
        region = call(find, image.code.owner, view, **reach if is_window else {})
        hints = [f"{owner}_region{part}" for part in ("", "_extent", "_view")]
        pixels, extent, view = ctx.code.let_many(hints, region, "gpu")
    if is_window:
        if plain and sampling == (NO_ANTIALIAS,):
            return ctx.code.let(hint, call(resampling.sample_window, pixels, view), "gpu")
        if plain and not sampling:
            ctx.conditionals = True
            dtype = {} if image.type.dtype == "uint8" else {"dtype": Name("types.FLOAT")}
            return ctx.code.let(hint, call(resampling.scale_window, pixels, view, **dtype), "gpu")
        return ctx.code.let(
            hint, call(resampling.resize_window, pixels, view, **dict(sampling)), "gpu"
        )

    fills = [step.fill for step in steps]
    options, masked = _fill_plan(steps, fills, crisp=NEAREST in sampling)
    if "fill" in options and NEAREST not in sampling:
        options |= _border(ctx, owner, track)
    options |= {} if plain else {"plain": Literal(False)}
    keeps_pixels = any(step.border == "reflect_101" for step in steps)
    if not (sampling or keeps_pixels) and any(step.traits.shrinks for step in steps):
        ctx.conditionals = True
        options |= {"is_detail": Literal(True)} if is_detail else {}
        code = call(resampling.warp_antialiased, pixels, extent, view, **options)
    elif "border" in options:
        ctx.conditionals = True
        code = call(resampling.warp_with_border, pixels, view, **options)
    else:
        options |= {"nearest": Literal(True)} if NEAREST in sampling else {}
        code = call(resampling.warp, pixels, view, **options)
    filled = _filled(ctx, hint, owner, code, track, {i: fills[i] for i in masked})
    return ctx.code.let(hint, filled, "gpu")


def _after_perspective(steps: Sequence[Pending]) -> list[Pending]:
    return list(dropwhile(lambda step: not step.traits.projective, steps))[1:]


def _border(ctx: Context, owner: str, track: Track) -> dict[str, Expression]:
    """Returns the `border` argument for a warp that slants only some samples, or else {}."""
    first, step = next(each for each in enumerate(track.steps) if each[1].traits.reveals)
    if step.slanted is None:
        return {}
    (rest,) = views_from(ctx, owner, track.steps, [first])
    canvas = call(resampling.canvas_view, track.canvas_before(first), rest)
    return {"border": call(resampling.Border, step.slanted, canvas)}


def _fill_plan(
    steps: Sequence[Pending], fills: Sequence[tuple[float, ...]], *, crisp: bool
) -> tuple[dict[str, Expression], list[int]]:
    """The warp's own border, and the places of the steps whose fill is painted on afterwards.

    The warp's border is free, but blends into the edge pixels. That is right for a slanted edge,
    and would darken a straight one where the image is enlarged.
    """
    revealing = [i for i, step in enumerate(steps) if step.traits.reveals]
    cut_before = set(reveals_after_cuts(steps))
    needed = [
        i
        for i, before in zip(revealing, [None, *revealing], strict=False)
        if before is None or i in cut_before or fills[i] != fills[before]
    ]
    if needed and steps[needed[0]].border:
        return {"border_mode": literal(steps[needed[0]].border)}, needed[1:]
    if needed and needed[0] not in cut_before and len(set(fills[needed[0]])) == 1:
        first = needed[0]
        if crisp or steps[first].traits.slants or steps[first].slanted:
            return {"fill": literal(fills[first][0])}, needed[1:]
    return {}, needed


def filled_later(
    ctx: Context,
    hint: str,
    owner: str,
    code: Expression,
    track: Track,
    fills: Sequence[tuple[float, ...]],
) -> Expression:
    """Paints the later steps' fills onto an image that already has the first step's fill."""
    _, places = _fill_plan(track.steps, fills, crisp=True)
    return _filled(ctx, hint, owner, code, track, {i: fills[i] for i in places if i})


def _filled(
    ctx: Context,
    hint: str,
    owner: str,
    code: Expression,
    track: Track,
    fills: dict[int, tuple[float, ...]],
) -> Expression:
    rests = views_from(ctx, owner, track.steps, list(fills))
    for (position, fill), rest in zip(fills.items(), rests, strict=True):
        image = ctx.code.let(f"{hint}_unfilled", code, "gpu")
        canvas = call(resampling.canvas_view, track.canvas_before(position), rest)
        code = call(resampling.paint_outside, image, canvas, literal(fill))
    return code
