"""Writes `if` statements, and merges what their branches give. Pending geometry stays pending."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from dali_lab.catalog.stages import Traits
from dali_lab.catalog.types import RASTERS, SampleType, TensorType
from dali_lab.compiler.context import Context, Tensor
from dali_lab.compiler.expressions import Expression, Literal, Operator, call
from dali_lab.compiler.fields import OUTLINE, outline_of
from dali_lab.compiler.fusion import can_fuse, resampled
from dali_lab.compiler.samples import Pending, SampleState, Track
from dali_lab.errors import GraphError
from dali_lab.runtime import choices
from dali_lab.runtime import steps as runtime
from dali_lab.runtime.tensors import as_flag

Result = TypeVar("Result")
Selector = Callable[..., object] | None

MAX_TESTS = 64
"""On the way to one branch. DALI rewrites each `if` and `elif` by recursion."""
MAX_DEPTH = 32


def index_conditions(index: Expression, count: int) -> list[Expression]:
    return [Operator("==", (index, Literal(number))) for number in range(count - 1)]


class Branches:
    """One `if`, with a branch for each condition and a last one for the remaining samples."""

    def __init__(self, ctx: Context, owner: str, conditions: Sequence[Expression]) -> None:
        self._tests = ctx.tests + len(conditions)
        if ctx.code.depth >= MAX_DEPTH or self._tests > MAX_TESTS:
            raise GraphError(
                f"branches have a limit of {MAX_DEPTH} levels, and {MAX_TESTS} options in all "
                "those levels.",
                node=ctx.code.node,
            )
        ctx.conditionals = True
        self._ctx, self._owner = ctx, owner
        self._number = None
        if ctx.code.is_planned(*conditions):
            self._number = ctx.code.let(f"{owner}_branch", call(choices.branch_taken, *conditions))
        self._scopes = ctx.code.branch(conditions, self._number)
        self._merged: dict[tuple[Expression, ...], Expression] = {}

    def each(self, body: Callable[[int], Result]) -> list[Result]:
        """Runs `body` inside each branch, given the branch's number."""
        results, outer = [], self._ctx.tests
        self._ctx.tests = self._tests
        for number, scope in enumerate(self._scopes):
            with self._ctx.code.inside(scope):
                results.append(body(number))
        self._ctx.tests = outer
        return results

    def merge(
        self,
        hint: str,
        codes: Sequence[Expression],
        device: str = "cpu",
        select: Selector = choices.select,
    ) -> Expression:
        """`select` merges them in the plan. It is None if they may differ in shape or type."""
        key, code = tuple(codes), self._ctx.code
        if len(set(key)) == 1:
            return key[0]
        if key in self._merged:
            return self._merged[key]
        if self._number and select and code.is_planned(*codes):
            merged = code.let(hint, call(select, self._number, *codes))
        else:
            merged = code.variable(hint, device)
            self.each(lambda number: code.assign(merged, codes[number]))
        self._merged[key] = merged
        return merged

    def merge_tensors(
        self, hint: str, options: Sequence[Tensor], merged: TensorType, select: Selector = None
    ) -> Tensor:
        if len({option.code for option in options}) == 1:
            return options[0]
        device = max(option.device for option in options)  # "gpu" sorts after "cpu"
        codes = [option.with_layout(merged.layout or None).on(device).code for option in options]
        select = choices.select if merged.ndim == 0 else select
        return Tensor(self.merge(hint, codes, device, select), merged, device)

    def merge_samples(self, states: Sequence[SampleState], merged: SampleType) -> SampleState:
        tracks = {name: self._merge_field(name, states, merged) for name in merged.fields}
        extent = self.merge(f"{self._owner}_extent", [state.extent for state in states])
        image = tracks.get("image")
        if image and image.steps and not any(s.tracks["image"].steps == () for s in states):
            extent = image.steps[-1].extent
        return SampleState(self._owner, merged, tracks, extent)

    def _merge_field(self, name: str, states: Sequence[SampleState], merged: SampleType) -> Track:
        ctx, role, hint = self._ctx, merged.role(name), f"{self._owner}_{name}"
        tracks = [state.tracks[name] for state in states]
        if all(track == tracks[0] for track in tracks):
            return tracks[0]
        found, unchecked = merged.fields[name], any(track.unchecked for track in tracks)
        select: Selector = choices.select
        if role in RASTERS and not self._stays_pending(tracks):
            tracks = self.each(
                lambda i: Track(resampled(ctx, hint, states[i].owner, role, tracks[i]))
            )
        elif role == "boxes" and any(track.base.type.ndim == 3 for track in tracks):
            outlines = self.each(lambda i: Tensor(outline_of(ctx, states[i], name), OUTLINE))
            tracks = [replace(t, base=base) for t, base in zip(tracks, outlines, strict=True)]
            found, select = OUTLINE, choices.select_outlines
        select = None if unchecked or merged.sealed_by else select
        base = self.merge_tensors(hint, [track.base for track in tracks], found, select)
        if not any(track.steps for track in tracks):
            return Track(base, unchecked=unchecked)
        tracks = [
            t if t.steps else replace(t, extent=s.extent)
            for t, s in zip(tracks, states, strict=True)
        ]
        steps = [self._merge_step(tracks, i) for i in range(max(len(t.steps) for t in tracks))]
        extent = self.merge(f"{hint}_extent", [track.extent for track in tracks])
        return Track(base, tuple(steps), extent, unchecked=unchecked)

    def _stays_pending(self, tracks: Sequence[Track]) -> bool:
        """Not if no branch adds geometry: those that have resampled would do so again."""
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
        plain = not any(step.sampling for step in inner)
        return bool(inner) and plain and can_fuse(steps) and all(len(each) < 2 for each in fills)

    def _merge_step(self, tracks: Sequence[Track], position: int) -> Pending:
        """Where a branch has run out of steps, it stands still."""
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
        return Pending(code, traits, depth, filler.fill, filler.mask_fill, sampling, slanted)

    def _merge_slants(self, tracks: Sequence[Track], position: int) -> Expression | None:
        steps = [track.steps[position] if track.steps[position:] else None for track in tracks]
        if not any(step and (step.traits.slants or step.slanted) for step in steps):
            return None
        flags = [
            (step and step.slanted) or call(as_flag, Literal(bool(step and step.traits.slants)))
            for step in steps
        ]
        return self.merge(f"{self._owner}_slanted", flags)
