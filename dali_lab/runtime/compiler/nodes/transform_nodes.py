"""Lowers a transform, stage by stage."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...catalog import stages
from ...catalog.operators.transform_op import MOVED_ROLES, Use, flattened
from ...catalog.params import Param
from ...catalog.types import RASTERS, SampleType
from ...data.schema import OUTLINES, PER_OBJECT
from ...feeding import draws
from ...geometry import mixing, objects, steps
from ...graph.distributions import Choice, Distribution, Uniform
from ...graph.values import Value
from ...ops import colour, resampling
from ...plan import array_ops, tensors
from ..ir.expressions import SOURCE, Expression, Items, Name, call
from ..ir.literals import literal
from ..lower import fields, outlines
from ..lower.arguments import argument, drawn, is_bounded, taken_flag, tap_argument
from ..lower.borders import with_copies
from ..lower.branches import Branches
from ..lower.conditionals import index_conditions
from ..lower.context import Context, Tensor
from ..lower.covering import covered
from ..lower.displacing import displaced, refracted
from ..lower.fusion import can_add, can_fuse
from ..lower.mixing import Mixer
from ..lower.samples import Pending, SampleState, Track, extent_of

_SETTINGS = {"sample", "p", "targets", "shared_draws"}
_PLACES = ("boxes", "points", "keypoints", "masks")


def lower_transform(
    ctx: Context, name: str, use: Use, state: SampleState, result: SampleType
) -> SampleState:
    plan = tuple(use.spec.plan(use))
    if use.spec.gpu_only:
        ctx.gpu_only.append(f"{name} ({use.spec.op})")
    if not all(isinstance(stage, stages.PixelOp) for stage in plan):
        state = fields.with_checks(ctx, state)
    if moves := any(isinstance(stage, stages.Move) for stage in flattened(plan)):
        start = _Transform(ctx, name, use, result).started  # before a branch can skip its check
        wired = [n for n in use.targets("mask", "masks") if state.tracks[n].unchecked]
        state = state.with_tracks({n: start(n, state) for n in wired if not state.tracks[n].steps})
    if use.chance == 1:
        return _Transform(ctx, name, use, result).apply(plan, state)

    if not moves and not any(isinstance(stage, stages.Mosaic) for stage in plan):
        state = _resolved(ctx, state, use.painted() if use.spec.needs == ("image",) else [])
    flag = taken_flag(ctx, name, use.chance)
    ctx.tap(name, "args", "applied", flag)
    if (transform := _Transform(ctx, name, use, result)).is_safe_step(plan):
        return transform.apply_if(flag, plan[0], state)
    branches = Branches(ctx, name, [flag])
    states = branches.each(
        lambda skipped: state if skipped else _Transform(ctx, name, use, result).apply(plan, state)
    )
    return branches.merge_samples(states, result)


def _resolved(ctx: Context, state: SampleState, names: Iterable[str]) -> SampleState:
    """With the pending geometry of these rasters applied."""
    pending = [name for name in names if state.tracks[name].steps]
    return state.with_tracks({name: Track(fields.field_of(ctx, state, name)) for name in pending})


class _Transform:
    def __init__(self, ctx: Context, name: str, use: Use, result: SampleType) -> None:
        self.ctx, self.name, self.use, self.result = ctx, name, use, result
        self.given = {
            param.name: use[param.name]
            for param in use.spec.params
            if param.name not in _SETTINGS
            and (param.name in use or isinstance(param.default, Distribution))
        }
        self.computed: dict[str, Expression] = {}
        """What `Let` stages have named."""

    def apply(self, plan: Iterable[stages.Stage], state: SampleState) -> SampleState:
        state = self.run(plan, state)
        self.tap_arguments()
        return replace(state, type=self.result)

    def is_safe_step(self, plan: Sequence[stages.Stage]) -> bool:
        """Whether the transform is one geometric step that is safe to compute for every sample."""
        match plan:
            case [stages.Move(needs_check=False, refuses=False, sampling=sampling, traits=traits)]:
                alone = self.use.targets("picture", "depth") == ["image"]
                return alone and self.is_bounded() and not sampling and not traits.projective
        return False

    def is_bounded(self) -> bool:
        return all(is_bounded(self.ctx, value) for value in self.given.values())

    def apply_if(self, flag: Expression, stage: stages.Stage, state: SampleState) -> SampleState:
        """Applies the step by per-sample selection. Only the preview's taps need an `if`."""
        assert isinstance(stage, stages.Move)
        state = self.move(stage, state, flag)
        if self.ctx.watches(self.name, "args"):
            Branches(self.ctx, self.name, [flag]).each(
                lambda skipped: None if skipped else self.tap_arguments()
            )
        return replace(state, type=self.result)

    def tap_arguments(self) -> None:
        for key, value in self.given.items():
            if key not in self.computed and key not in self.use.spec.drawn_in_stages(self.use):
                tap_argument(self.ctx, self.name, self.use.spec.param(key), value, self.arg(key))
        for key, code in self.computed.items():
            if not key.startswith("_"):
                self.ctx.tap(self.name, "args", key, code)

    def run(self, plan: Iterable[stages.Stage], state: SampleState) -> SampleState:
        for stage in plan:
            match stage:
                case stages.Move():
                    state = self.move(stage, state)
                case stages.Displace():
                    code = call(stage.function, **self.keywords(stage.args, state))
                    field = self.ctx.code.let(self.name, code)
                    state = displaced(self.ctx, self.name, field, self.fitted(state))
                    state = outlines.with_quads_as_outlines(
                        self.ctx, outlines.without_outlines(state)
                    )
                case stages.Refract():
                    lens = self.expression_of(stage.lens, state, "")
                    state = refracted(self.ctx, self.name, stage, lens, self.fitted(state))
                case stages.Cover():
                    given = (stage.holes, stage.min_visibility)
                    holes, least = (self.expression_of(each, state, "") for each in given)
                    state = covered(self.ctx, self.name, state, holes, least, stage.mask_fill)
                case stages.PixelOp():
                    state = self.apply_pixel_op(stage, state)
                case stages.Let():
                    code = call(stage.function, **self.keywords(stage.args, state))
                    made = self.ctx.code.let_many([f"{self.name}_{n}" for n in stage.names], code)
                    self.computed |= dict(zip(stage.names, made, strict=True))
                case stages.Keep():
                    code = call(stage.function, **self.keywords(stage.args, state))
                    rows = self.ctx.code.let(f"{self.name}_rows", code)
                    state = fields.filtered(self.ctx, state, self.name, rows)
                case stages.Put():
                    state = self.put(stage, state)
                case stages.Fit():
                    state = self.fit(stage.shape, state)
                case stages.Pick():
                    state = self.pick(stage, state)
                case _:
                    state = self.mix(stage, state)
        return state

    def mix(self, stage: stages.Mix, state: SampleState) -> SampleState:
        def given(*values: Value) -> list[Expression]:
            return [self.expression_of(each, state, "") for each in values]

        partners = 3 if isinstance(stage, stages.Mosaic) else 1
        mixer = Mixer(self.ctx, self.name, state, partners, self.result, self.fitted)
        match stage:
            case stages.Mosaic():
                canvas, centre = given(stage.canvas, stage.centre)
                return mixer.mosaic(stage, canvas, centre)
            case stages.Blend():
                return mixer.blend(*given(stage.weight))
            case stages.PasteWindow():
                return mixer.paste_window(*given(stage.window))
            case stages.PasteObjects():
                return mixer.paste_objects(*given(stage.share, stage.uniform))

    def move(
        self, stage: stages.Move, state: SampleState, flag: Expression | None = None
    ) -> SampleState:
        ctx = self.ctx
        code = call(stage.function, state.extent, **self.keywords(stage.args, state))
        needs_check = stage.needs_check or not self.is_bounded()
        code = call(steps.check_step, code) if needs_check else code
        code = call(steps.only_if, flag, code, state.extent) if flag else code
        code = call(steps.check_canvas, code, state.extent) if needs_check or stage.grows else code
        sampling = tuple(sorted(self.keywords(stage.sampling, state).items()))
        pictures = self.use.targets("picture")
        border = stage.border if stage.traits.reveals else ""
        cuts = stage.traits.cuts or bool(border)
        traits = replace(stage.traits, cuts=cuts, has_extra_images=len(pictures) > 1)
        step = Pending(
            ctx.code.let(self.name, code),
            replace(traits, slants=False) if flag else traits,
            ctx.code.depth,
            stage.fill,
            stage.mask_fill,
            sampling,
            flag if stage.traits.slants else None,
            border,
        )
        rasters = self.use.targets("picture", "depth", "mask")
        state = _resolved(ctx, state, [n for n in rasters if not can_add(state.tracks[n], step)])
        if border not in ("", "replicate") and self.use.targets(*_PLACES):
            state = with_copies(ctx, self.name, state, step)
        state = _resolved(
            ctx, state, [n for n in pictures if not can_fuse([*state.tracks[n].own_steps, step])]
        )
        moved, names = {}, self.use.targets(*MOVED_ROLES)
        if track := state.tracks.get(OUTLINES):
            together = {track.outlines, fields.leading_field(state) or track.outlines}
            if together.issubset(names):
                names.append(OUTLINES)
            elif not together.isdisjoint(names):  # so the outlines no longer tell where boxes are
                state = outlines.without_outlines(state)
        for name in names:
            track = state.tracks[name] if state.tracks[name].steps else self.started(name, state)
            moved[name] = replace(track, steps=(*track.steps, step))
        extent = step.extent if "image" in moved else state.extent
        return replace(state.with_tracks(moved), owner=self.name, extent=extent)

    def started(self, name: str, state: SampleState) -> Track:
        """Starts a field's track. An extra image, a depth map or a wired mask may differ in size
        from the main image, so it is first stretched to match."""
        if state.tracks[name].outlines:
            return state.tracks[name]
        track, role = replace(state.tracks[name], extent=state.extent), state.type.role(name)
        foreign = role in {"picture", "depth"} or (role in RASTERS and track.unchecked)
        if name == "image" or not foreign:
            return track
        own = extent_of(self.ctx, f"{state.owner}_{name}", track.base, stacked=role == "masks")
        if role == "picture" and track.base.type.ndim is None:
            own = call(resampling.check_picture_rank, own, track.base.code)
        own = self.ctx.code.let(f"{state.owner}_{name}_extent", call(steps.check_extent, own))
        code = self.ctx.code.let(
            f"{self.name}_{name}_fit", call(steps.stretch_step, own, state.extent)
        )
        return Track(track.base, (Pending(code, stages.Traits(), self.ctx.code.depth),), own)

    def fitted(self, state: SampleState) -> SampleState:
        """Returns the sample with a pending stretch on each raster that may differ in size."""
        names = [name for name in state.type.named(*RASTERS) if not state.tracks[name].steps]
        return state.with_tracks({name: self.started(name, state) for name in names})

    def apply_pixel_op(self, common: stages.PixelOp, state: SampleState) -> SampleState:
        painted, shares_draws = {}, self.use.given.get("shared_draws", True)
        for name in self.use.painted():
            stage = common.by_field.get(name, common)
            if stage.function is None:
                continue
            image = fields.field_of(self.ctx, state, name).on("gpu")
            own = "" if name == "image" or shares_draws else f"@{name}"
            track, hint = (
                state.tracks[name],
                self.name if name == "image" else f"{self.name}_{name}",
            )
            function, source = stage.function, image.code
            if stage.on_planes and track.planes and not track.steps:
                function, source = stage.on_planes, track.planes
            if track.unchecked and not track.steps:
                source = call(steps.check_image, source)
            white = image.type.white_level
            args = {k: white if isinstance(v, stages.White) else v for k, v in stage.args.items()}
            value = call(function, source, **self.keywords(args, state, own))
            code = self.ctx.code.let(hint, value, "gpu")
            planes = code if stage.gives_planes else None
            if planes:
                code = self.ctx.code.let(f"{hint}_hwc", call(colour.channels_last, code), "gpu")
            made = Tensor(code, image.type if stage.is_check else self.result.fields[name], "gpu")
            painted[name] = Track(made, planes=planes, unchecked=stage.resizes)
        types = {name: track.base.type for name, track in painted.items()}
        changed = replace(state.type, fields={**state.type.fields, **types})
        state = replace(state.with_tracks(painted), type=changed)
        if common.resizes and "image" in painted:
            state = replace(state, extent=extent_of(self.ctx, self.name, painted["image"].base))
        return state

    def put(self, stage: stages.Put, state: SampleState) -> SampleState:
        code = call(stage.function, **self.keywords(stage.args, state))
        made = self.ctx.code.let_many([f"{self.name}_{name}" for name in stage.fields], code)
        # The objects take their final form here, so each field of theirs is computed.
        final = {
            n: Track(fields.field_of(self.ctx, state, n)) for n in state.type.named(*PER_OBJECT)
        }
        for name, variable in zip(stage.fields, made, strict=True):
            final[name] = Track(Tensor(variable, self.result.fields[name]))
        return outlines.without_outlines(state.with_tracks(final))

    def fit(self, shape: str, state: SampleState) -> SampleState:
        track = state.tracks["boxes"]
        if shape != "ellipse":
            points = state.tracks[shape]
            if track.clipped:
                limits = fields.outline_of(self.ctx, state, "boxes")
                code = call(mixing.within_boxes, points.base.code, limits)
                held = self.ctx.code.let(f"{self.name}_{shape}_held", code)
                points = replace(points, base=replace(points.base, code=held), clipped=True)
            return state.with_tracks({"boxes": points})
        if track.base.type.ndim == 3:  # fitted before, to something at least as tight
            return state
        code = call(objects.box_ellipses, track.base.on("cpu").code)
        outline = Tensor(self.ctx.code.let(f"{self.name}_ellipses", code), fields.OUTLINE)
        return state.with_tracks({"boxes": replace(track, base=outline)})

    def pick(self, stage: stages.Pick, state: SampleState) -> SampleState:
        count = len(stage.options)
        key = f"{self.name}.{stage.name}"
        index = drawn(self.ctx, key, Choice(range(count)), Param("", "int")).code
        state = _resolved(self.ctx, state, self.use.painted())
        branches = Branches(self.ctx, self.name, index_conditions(index, count))
        outer = self.computed

        def option(number: int) -> SampleState:
            self.computed = dict(outer)
            return self.run(stage.options[number], state)

        merged = branches.merge_samples(branches.each(option), state.type)
        self.computed = {**outer, stage.name: index}
        return merged

    def arg(self, key: str, own: str = "") -> Expression:
        param = self.use.spec.param(key)
        name = f"{self.name}.{key}{own}"
        return argument(self.ctx, name, param, self.use[key], scalar=not param.vector, checked=True)

    def keywords(
        self, args: Mapping[str, Value], state: SampleState, own: str = ""
    ) -> dict[str, Expression]:
        """`own` marks the draws of an extra image that does not share the main one's."""
        return {key: self.expression_of(value, state, own) for key, value in args.items()}

    def expression_of(self, value: Value, state: SampleState, own: str) -> Expression:
        ctx = self.ctx
        match value:
            case stages.Arg():
                return self.computed.get(value.name) or self.arg(value.name, own)
            case stages.Redraws() if (
                isinstance(draw := self.use[value.name], Distribution) and value.count > 1
            ):
                param = self.use.spec.param(value.name)
                return drawn(ctx, f"{self.name}.{value.name}", draw, param, (value.count,)).code
            case stages.Redraws():
                single = call(tensors.as_tensor, self.arg(value.name))
                return call(array_ops.reshape, single, literal((1,)))
            case stages.Uniforms():
                key = f"{self.name}.{value.name}{own}"
                return drawn(ctx, key, Uniform(0, 1), Param("", "float"), value.shape).code
            case stages.Beta():
                key = f"{self.name}.{value.name}"
                code = call(draws.draw_beta, SOURCE, ctx.own_key(key), literal(value.alpha))
                return ctx.code.let_in_place(key, code)
            case stages.Seed():
                ctx.stateful.append(self.name)
                return call("source.seed_of", ctx.own_key(self.name + own))
            case stages.Field():
                return fields.field_of(ctx, state, value.name).on("cpu").code
            case stages.Extent():
                return state.extent
            case stages.ReadsRecords():
                return literal(ctx.record is not None)
            case stages.Outlines():
                return fields.moved_outlines(ctx, state)
            case stages.SeenBoxes():
                return fields.seen_boxes(ctx, state)
            case stages.Constant():
                return Name(value.name, value.function)
            case stages.Call():
                return call(
                    value.function, *(self.expression_of(each, state, own) for each in value.args)
                )
            case tuple():
                return Items(tuple(self.expression_of(each, state, own) for each in value))
        return literal(value)
