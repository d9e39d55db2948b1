"""From a graph to the body of a DALI pipeline function."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..catalog.analysis import Analysis
from ..catalog.operators.control_ops import ChoiceOp
from ..catalog.operators.dali_op import DaliOp
from ..catalog.operators.keep_op import KeepOp
from ..catalog.operators.sample_ops import DrawOp, OutputOp, PackOp, ReadOp, sample_type
from ..catalog.operators.transform_op import TransformOp
from ..catalog.registry import spec_of
from ..catalog.types import RASTERS, SampleType, as_frame
from ..data.opening import resolve
from ..data.schema import IMAGE_EXTENT, PER_OBJECT, TEXT
from ..errors import GraphError
from ..graph.data_ref import DataRef
from ..graph.model import OUTPUT, Node
from ..graph.values import Ref, Supplied
from ..ops.frames import frame_of
from . import passes
from .ir.expressions import Variable, call
from .ir.names import GLOBAL_NAMES, PYTHON_NAMES
from .ir.operations import Function
from .lower.arguments import input_tensor
from .lower.code import Code
from .lower.context import SUMMARY, Context, PartnerPath, Tap, Tensor
from .lower.fields import field_of, port_of, with_fields
from .lower.placement import used_on_gpu
from .lower.samples import NO_EXTENT, SampleState
from .lower.scopes import Branch, by_branch
from .nodes.choice_nodes import lower_choice
from .nodes.custom_nodes import lower_custom
from .nodes.keep_node import lower_keep
from .nodes.read_node import lower_read, stored_fields
from .nodes.tensor_nodes import lower_dali_op, lower_math
from .nodes.transform_nodes import lower_transform
from .unrolling import with_all_frames
from .whole_clips import with_whole_clips

SECTIONS = ("inputs", "args", "outputs")
CLASS_MAP = "class map"
"""A watch section with only the sample's `mask`."""

MAX_PARTNERS = 64


@dataclass(frozen=True)
class Program:
    function: Function
    outputs: tuple[str, ...]
    taps: Sequence[Tap]
    supplied: Mapping[str, tuple[str, Supplied]]
    """Maps each further parameter of the function to its node's name and the user's object."""
    data: DataRef | None
    fields: frozenset[str]
    """What is read of each record."""
    gpu_only: tuple[str, ...]
    ragged: tuple[str, ...]
    """The outputs with one row for each object."""
    stateful: tuple[str, ...]
    plugins: tuple[str, ...]
    """A digest of each C++ plugin that it loads."""
    devices: Mapping[str, str]
    """Where each node does its work in the GPU pipeline."""
    has_sources: bool
    """Whether it reads from an external source of the user's, which starts anew each epoch."""
    encodes_labels: bool
    """Whether its labels have been matched to anchors."""
    box_format: str
    """The format of the output boxes. "ltrb" means corners in pixels."""
    partners: tuple[PartnerPath, ...]
    """The other records that it reads for each sample."""
    recent: tuple[str, ...]
    """The nodes whose partners are recent records."""
    batch_draws: tuple[str, ...]
    """The nodes that draw once for a whole batch."""
    texts: tuple[str, ...]
    """The outputs whose numbers stand for text."""


def lower(analysis: Analysis, watch: Mapping[str, Collection[str]] | None = None) -> Program:
    """With `watch`, the function returns nothing, and calls `tap` with those sections of those
    nodes instead. Nodes still run for just the samples that reach them in the whole graph."""
    wanted = [OUTPUT] if watch is None else list(watch)
    analysis.require(wanted)
    # In a half-built graph, valid nodes with no consumers are the roots instead of the output.
    used = {ref.node for node in analysis.nodes.values() for _, ref in node.wires()}
    ends = [name for name in analysis.nodes if name not in used]
    feeds_output = {node.name for node in analysis.model.upstream([OUTPUT])}
    roots = [OUTPUT] if OUTPUT in analysis.nodes and feeds_output >= set(wanted) else ends
    return _Lowering(analysis, roots, wanted, watch).program()


class _Lowering:
    def __init__(
        self,
        analysis: Analysis,
        roots: list[str],
        wanted: list[str],
        watch: Mapping[str, Collection[str]] | None,
    ) -> None:
        nodes = [analysis.nodes[node.name] for node in analysis.model.upstream(roots)]
        self.branches = by_branch(analysis, nodes, roots)
        self.recent = tuple(node.name for node in nodes if node.args.get("partners") == "recent")
        self.on_gpu = used_on_gpu(nodes)
        # A node inside a branch is lowered only through its choice node, so that is needed too.
        within = {
            n.name: branch[0] for branch, inner in self.branches.items() if branch for n in inner
        }
        for name in wanted:
            wanted += [within[name]] if name in within else []
        self.needed = {node.name for node in analysis.model.upstream(wanted)}
        self.ctx = Context(analysis, Code(), watch, self.tensor, self.partner)
        self.results: dict[str, SampleState | dict[str, Tensor]] = {}
        self.data: DataRef | None = None
        self.fields: set[str] = set()

    def program(self) -> Program:
        ctx = self.ctx
        self.lower_branch(None)
        outputs = self.results[OUTPUT] if ctx.watch is None else {}
        assert isinstance(outputs, dict)
        ref = ctx.analysis.nodes[OUTPUT].args.get("sample") if outputs else None
        sample = self.sample(ref).type if ref else SampleType({})
        function = Function(
            ctx.code.body,
            tuple(tensor.code for tensor in outputs.values()),
            tuple(map(Variable, ctx.supplied)),
            ctx.conditionals,
            tuple(ctx.plugins),
        )
        return Program(
            self.after_passes(function),
            tuple(outputs),
            ctx.taps,
            ctx.supplied,
            self.data,
            frozenset(self.fields),
            tuple(ctx.gpu_only),
            _ragged(sample),
            tuple(dict.fromkeys(ctx.stateful)),
            tuple(ctx.plugins.values()),
            {name: self.device_of(ctx.analysis.nodes[name]) for name in self.results},
            any("source" in ctx.analysis.nodes[node].args for node, _ in ctx.supplied.values()),
            any(ctx.analysis.nodes[name].op == "T.BoxEncoder" for name in self.results),
            sample.box_format + (" relative" if sample.relative_boxes else ""),
            tuple(dict.fromkeys(ctx.partners)),
            self.recent,
            tuple(dict.fromkeys(ctx.batch_draws)),
            tuple(name for name, tensor in outputs.items() if tensor.type.dtype == TEXT),
        )

    def partner(self, name: str, place: int) -> tuple[Variable, SampleState]:
        ctx, ref = self.ctx, self.ctx.analysis.nodes[name].args["sample"]
        path = (*ctx.path, (name, place))
        ctx.partners.append(path)
        _check_partners(ctx, name, ctx.analysis.model.upstream([ref.node]))
        other = _Lowering(ctx.analysis, [ref.node], [ref.node], None)
        other.recent = self.recent
        unwatched: dict[str, Collection[str]] | None = None if ctx.watch is None else {}
        other.ctx = replace(
            ctx, watch=unwatched, tensor=other.tensor, partner=other.partner, path=path
        )
        other.lower_branch(None)
        ctx.conditionals |= other.ctx.conditionals
        assert other.ctx.record
        return other.ctx.record, other.sample(ref)

    def after_passes(self, function: Function) -> Function:
        function = passes.without_dead_code(passes.with_plan_outside_branches(function))
        if self.ctx.watch is None:  # a preview keeps whole images decoded between edits
            function = passes.with_colours_gathered(passes.with_region_decoding(function))
        if self.ctx.is_video:
            function = with_whole_clips(function, self.ctx.code.variable)
        if self.ctx.frames:
            function = with_all_frames(function, self.ctx.frames, self.ctx.code.variable)
        function = passes.without_equal_branches(passes.without_copies(function))
        if self.ctx.watch is None:
            function = passes.with_comparisons(function)
        taken = {*PYTHON_NAMES, *GLOBAL_NAMES, *(each.path for each in function.names())}
        return passes.with_final_names(function, self.ctx.code.stems, self.ctx.code.inline, taken)

    def device_of(self, node: Node) -> str:
        result, spec = self.results[node.name], spec_of(node.op)
        if isinstance(result, SampleState):
            before = self.sample(node.args["sample"]).tracks if "sample" in node.args else {}
            tracks = {name: result.tracks[name] for name in result.type.named(*RASTERS)}
            changed = [track for name, track in tracks.items() if track != before.get(name)]
            on_gpu = any(
                track.steps or track.outlines or track.base.device == "gpu" for track in changed
            )
        else:
            on_gpu = any(tensor.device == "gpu" for tensor in result.values())
        decodes = "mixed" in getattr(spec, "backends", ()) or (
            isinstance(spec, ReadOp) and not node.args["data"].is_in_memory
        )
        return "cpu" if not on_gpu else "mixed" if decodes else "gpu"

    def lower_branch(self, branch: Branch | None) -> None:
        for node in self.branches.get(branch, []):
            if node.name in self.needed:
                self.ctx.code.node = node.name
                result = self.lower_node(node)
                self.results[node.name] = (
                    {"output": result} if isinstance(result, Tensor) else result
                )
                self.tap(node.name, "outputs", "", self.results[node.name])
                if isinstance(result, SampleState) and self.ctx.watches(node.name, SUMMARY):
                    self.tap_summary(node.name, result)
                if isinstance(result, SampleState) and self.ctx.watches(node.name, CLASS_MAP):
                    self.ctx.tap(
                        node.name, CLASS_MAP, "mask", field_of(self.ctx, result, "mask").code
                    )

    def tap_summary(self, node: str, state: SampleState) -> None:
        if state.extent != NO_EXTENT:
            self.ctx.tap(node, SUMMARY, "extent", state.extent)
        for name in state.type.fields:
            is_listed = name == "count" or state.type.role(name) in {"boxes", "points", "object"}
            if is_listed and state.type.fields[name].dtype != TEXT:
                self.ctx.tap(node, SUMMARY, name, field_of(self.ctx, state, name).code)

    def lower_node(self, node: Node) -> SampleState | Tensor | dict[str, Tensor]:
        ctx, spec = self.ctx, spec_of(node.op)
        if isinstance(spec, DaliOp):
            return lower_dali_op(ctx, node, spec, self.on_gpu)
        if isinstance(spec, ChoiceOp):
            return lower_choice(ctx, node, spec, lambda key: self.option(node, key))
        if isinstance(spec, KeepOp):
            inner = [each.name for each in self.branches.get((node.name, "step"), [])]
            before = self.sample(node.args["sample"])
            self.tap(node.name, "inputs", "", before)
            return lower_keep(ctx, node, inner, before, lambda: self.attempt(node))
        if isinstance(spec, DrawOp):
            return input_tensor(ctx, node.name, node.args["distribution"])
        if isinstance(spec, ReadOp):
            return self.read(node)
        if node.op.startswith("math."):
            return lower_math(ctx, node, spec)
        if not isinstance(spec, TransformOp | PackOp | OutputOp):
            return lower_custom(ctx, node, spec, self.sample)

        state = self.sample(node.args["sample"]) if "sample" in node.args else None
        self.tap(node.name, "inputs", "", state or {})
        if isinstance(spec, TransformOp):
            assert state is not None
            use = spec.use(node.args, ctx.analysis.type_of)
            return lower_transform(ctx, node.name, use, state, self.type_after(node))
        given = {
            key: input_tensor(ctx, f"{node.name}.{key}", value)
            for key, value in node.args.items()
            if key != "sample" and spec.param(key).is_input
        }
        self.tap(node.name, "inputs", "", given)
        if isinstance(spec, PackOp):
            return self.pack(node, state, given)
        fields = (
            {n: port_of(ctx, state, n, as_output=True) for n in state.type.fields} if state else {}
        )
        on_gpu = {name for name in fields if state and state.type.role(name) in RASTERS}
        return {name: t.on("gpu") if name in on_gpu else t for name, t in fields.items()} | given

    def read(self, node: Node) -> SampleState:
        if self.data not in (None, node.args["data"]):
            raise GraphError("a graph reads one data set, and this is a second.", node=node.name)
        self.data, found = node.args["data"], self.type_after(node)
        records = resolve(node.args["data"])._table
        self.fields.update([*stored_fields(found, records), IMAGE_EXTENT])
        used = {Ref(node.name, port) for port in ("sample", "image")} & self.on_gpu
        on_gpu = bool(used or self.ctx.path) or self.ctx.watch is not None
        return lower_read(self.ctx, node.name, found, records, self.recent, on_gpu=on_gpu)

    def pack(self, node: Node, base: SampleState | None, given: dict[str, Tensor]) -> SampleState:
        found = self.type_after(node)
        if found.frames and (clip := given.get("image")):
            given = given | {
                "image": Tensor(call(frame_of, clip.code), as_frame(clip.type), clip.device)
            }
        return with_fields(self.ctx, node.name, base, given, found)

    def option(self, node: Node, key: str) -> Tensor | SampleState:
        self.lower_branch((node.name, key))
        self.ctx.code.node, value = node.name, node.args[key]
        if isinstance(value, Ref) and isinstance(self.ctx.analysis.type_of(value), SampleType):
            self.tap(node.name, "inputs", f"{key}.", self.sample(value))
            return self.sample(value)
        tensor = input_tensor(self.ctx, f"{node.name}.{key}", value)
        self.ctx.tap(node.name, "inputs", key, tensor.code)
        return tensor

    def attempt(self, node: Node) -> SampleState:
        self.lower_branch((node.name, "step"))
        self.ctx.code.node = node.name
        return self.sample(node.args["step"])

    def type_after(self, node: Node) -> SampleType:
        return sample_type(Ref(node.name, "sample"), self.ctx.analysis.type_of)

    def sample(self, ref: Ref) -> SampleState:
        state = self.results[ref.node]
        assert isinstance(state, SampleState)
        return state

    def tensor(self, ref: Ref) -> Tensor:
        result = self.results[ref.node]
        return (
            port_of(self.ctx, result, ref.port)
            if isinstance(result, SampleState)
            else result[ref.port]
        )

    def tensors_of(self, result: SampleState | dict[str, Tensor]) -> dict[str, Tensor]:
        if isinstance(result, SampleState):
            return {name: port_of(self.ctx, result, name) for name in result.type.fields}
        return result

    def tap(
        self, node: str, section: str, prefix: str, result: SampleState | dict[str, Tensor]
    ) -> None:
        if self.ctx.watches(node, section):
            for name, tensor in self.tensors_of(result).items():
                is_text = tensor.type.dtype == TEXT
                self.ctx.tap(node, section, prefix + name, tensor.code, is_text=is_text)


def _ragged(sample: SampleType) -> tuple[str, ...]:
    even = {"PadObjects": sample.fields, "BoxEncoder": ("boxes", "labels")}
    return tuple(
        n for n in sample.named(*PER_OBJECT) if n not in even.get(sample.finalized_by or "", ())
    )


def _check_partners(ctx: Context, name: str, upstream: Sequence[Node]) -> None:
    streams = [n.name for n in upstream if ".readers." in n.op or n.op == "fn.external_source"]
    if streams or not any(node.op == "read" for node in upstream):
        given = f", and {streams[0]} cannot give them" if streams else ""
        raise GraphError(f"its partners are records that dl.read gives{given}.", node=name)
    if len(ctx.partners) > MAX_PARTNERS:
        raise GraphError(
            f"a sample can have {MAX_PARTNERS} partners, counting those of its partners.",
            node=name,
        )
