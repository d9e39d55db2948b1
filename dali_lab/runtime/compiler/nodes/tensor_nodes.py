"""Lowers DALI's own operators and arithmetic."""

from collections.abc import Collection, Mapping, Sequence

from ...catalog.operators.dali_op import DaliOp
from ...catalog.operators.hints import WRONG_ON_A_GPU
from ...catalog.operators.tensor_ops import parse_subscript
from ...catalog.spec import NodeSpec, tensor_type
from ...catalog.types import TensorType
from ...data.formats.tfrecord_io import tfrecord_indexes
from ...devices import decoder_device
from ...graph.model import Node
from ...graph.operators import SYMBOLS
from ...graph.values import Ref, Supplied
from ...ops import slicing
from ...ops.plugins import file_digest
from ..ir.expressions import (
    DEVICE,
    Attribute,
    Expression,
    Literal,
    Name,
    Operator,
    Variable,
    call,
    is_call_of,
)
from ..ir.literals import literal
from ..lower.arguments import argument, arithmetic, input_tensor, tap_argument
from ..lower.context import Context, Tensor
from ..lower.placement import place

_WHOLE_AXIS = Operator(":", (Literal(None), Literal(None)))
_SOURCE_SETTINGS = ("batch", "cycle", "parallel")
_READS_OUTSIDE = ("readers", "io", "inputs", "external_source")


def lower_dali_op(
    ctx: Context, node: Node, spec: DaliOp, on_gpu: Collection[Ref]
) -> dict[str, Tensor]:
    ports = _ports(ctx, node)
    inputs = _inputs(ctx, node, spec)
    wanted = any(Ref(node.name, port) in on_gpu for port in ports)
    device = place(spec, node, list(inputs.values()), wanted_on_gpu=wanted)
    placed = [t.on(spec.input_device(i, t.device, device)) for i, t in enumerate(inputs.values())]

    keywords = _keywords(ctx, node, spec)
    implied = "gpu" if any(each.device == "gpu" for each in placed) else "cpu"
    if device != implied:
        choices = {"cpu": Literal("cpu"), "gpu": DEVICE, "mixed": call(decoder_device, DEVICE)}
        keywords["device"] = choices[device]
    if device == "mixed" and any(param.name == "hw_decoder_load" for param in spec.params):
        keywords.setdefault("hw_decoder_load", Name("source.hw_decoder_load"))
    if device == "mixed" and spec.path.endswith("decoders.image"):
        keywords.setdefault("jpeg_fancy_upsampling", Literal(True))  # as the CPU always does
    if code := spec.code():
        ctx.plugins[code.path] = file_digest(code.path)
    if spec.gpu_only:
        ctx.gpu_only.append(f"{node.name} ({spec.op})")

    value = call(spec.op, *(each.code for each in placed), **keywords)
    result = "cpu" if device == "cpu" else "gpu"
    pure = not spec.runs_python and set(spec.path.split(".")).isdisjoint(_READS_OUTSIDE)
    codes: list[Expression]
    if "features" in node.args or (len(ports) == 1 and "output" not in ports):
        (whole,) = ctx.code.make([node.name], value, result, pure=pure)
        keys = ports if "features" in node.args else [0]
        codes = [Operator("[]", (whole, Literal(key))) for key in keys]
    else:
        hints = [node.name] if len(ports) == 1 else [f"{node.name}_{i}" for i in range(len(ports))]
        codes = list(ctx.code.make(hints, value, result, pure=pure))
    made = {port: Tensor(c, ports[port], result) for port, c in zip(ports, codes, strict=True)}
    if spec.path in WRONG_ON_A_GPU and node.args.get("device") == "gpu":
        return {port: tensor.on("gpu") for port, tensor in made.items()}
    return made


def lower_math(ctx: Context, node: Node, spec: NodeSpec) -> dict[str, Tensor]:
    inputs = _inputs(ctx, node, spec)
    operator, output = spec.default_name, _ports(ctx, node)["output"]
    code: Expression
    if operator == "shape":
        dtype = {"dtype": Name(f"types.{node.args['dtype']}")} if "dtype" in node.args else {}
        code, device = call(Attribute(inputs["input"].code, "shape"), **dtype), "cpu"
    elif operator == "index":
        whole, parts = inputs["input_0"], parse_subscript(node.args["at"])
        # Indexing a random draw can be planned. Indexing anything else is left to DALI.
        drawn = tensor_type(node.args["input_0"], ctx.analysis.type_of).draw is not None
        planned = drawn and len(inputs) == 1
        indices = [_subscript(part, inputs) for part in parts]
        code, device = _indexed(whole, indices, planned=planned), whole.device
    else:
        # Plain numbers read better, but DALI needs one operand to be a node.
        plain = {k: literal(v) for k, v in node.args.items() if isinstance(v, int | float)}
        plain = {} if len(plain) == len(inputs) else plain
        operands = [plain.get(name, tensor.code) for name, tensor in inputs.items()]
        if operator in SYMBOLS:
            code = arithmetic(operator, operands, scalar=output.ndim == 0)
        else:
            code = call(spec.op, *operands)
        device = max(tensor.device for tensor in inputs.values())  # "gpu" sorts after "cpu"
    return {"output": Tensor(ctx.code.let(node.name, code, device), output, device)}


def _indexed(whole: Tensor, indices: Sequence[Expression], *, planned: bool) -> Expression:
    """Applies strided slices separately with `with_step`, to avoid a bug in DALI's CPU slice. A
    trailing channel axis is too short to trigger it."""
    code, axis, rest = whole.code, 0, []
    for index in indices:
        ends = index.values if isinstance(index, Operator) and index.symbol == ":" else ()
        stepped = ends[2:] not in {(), (Literal(None),), (Literal(1),)}
        if stepped and axis and (whole.type.layout or "")[axis:] == "C":
            stepped = False
        if stepped:
            code = call(slicing.with_step, code, Literal(axis), *ends)
        rest.append(_WHOLE_AXIS if stepped else index)
        axis += index != Name("newaxis") and not is_call_of(index, "newaxis")
    if code is not whole.code and set(rest) == {_WHOLE_AXIS}:
        return code
    return Operator("[]", (code, *rest), planned)


def _subscript(part: str, inputs: Mapping[str, Tensor]) -> Expression:
    """One of the parts that `parse_subscript` gives."""
    if ":" in part:
        return Operator(":", tuple(_subscript(end, inputs) for end in part.split(":")))
    if part in inputs:
        whole = "int" in (inputs[part].type.dtype or "")
        return inputs[part].on("cpu").cast(None if whole else "int64").code
    if part.startswith("newaxis"):
        axis = part.removeprefix("newaxis").strip("()'\"")
        return call("newaxis", Literal(axis)) if axis else Name("newaxis")
    return Literal(int(part) if part else None)


def _ports(ctx: Context, node: Node) -> dict[str, TensorType]:
    return {k: v for k, v in ctx.analysis.ports[node.name].items() if isinstance(v, TensorType)}


def _inputs(ctx: Context, node: Node, spec: NodeSpec) -> dict[str, Tensor]:
    inputs = {
        k: input_tensor(ctx, f"{node.name}.{k}", node.args[k]) for k in spec.inputs(node.args)
    }
    for name, tensor in inputs.items():
        ctx.tap(node.name, "inputs", name, tensor.code)
    return inputs


def _keywords(ctx: Context, node: Node, spec: DaliOp) -> dict[str, Expression]:
    keywords: dict[str, Expression] = {}
    for name, value in node.args.items():
        param = spec.param(name)
        if param.is_input or name == "device":
            continue
        if isinstance(value, Supplied):
            known = (Variable(k) for k, each in ctx.supplied.items() if each == (node.name, value))
            keywords[name] = parameter = next(known, None) or ctx.code.variable(node.name)
            ctx.supplied[parameter.name] = (node.name, value)
            if name == "source":
                settings = {k: literal(node.args[k]) for k in _SOURCE_SETTINGS if k in node.args}
                keywords[name] = call("source.user_source", parameter, **settings)
            continue
        keywords[name] = argument(ctx, f"{node.name}.{name}", param, value)
        tap_argument(ctx, node.name, param, value, keywords[name])
    if spec.path == "readers.tfrecord":
        given = [keywords[name] for name in ("path", "index_path") if name in keywords]
        keywords["index_path"] = call(tfrecord_indexes, *given)
    if spec.is_seeded:
        ctx.stateful.append(node.name)
        own = call("source.seed_of", ctx.own_key(node.name))
        keywords["seed"] = own
        if "seed" in node.args and not ctx.path:  # a partner would repeat the sample's numbers
            keywords["seed"] = call("source.seed_from", literal(node.args["seed"]))
    if spec.is_reader:
        keywords |= _reader_keywords(ctx, node, keywords)
    return keywords


def _reader_keywords(
    ctx: Context, node: Node, given: Mapping[str, Expression]
) -> dict[str, Expression]:
    # DALI's iterators ask for the size of an epoch by the reader's name.
    keywords: dict[str, Expression] = {"name": Literal(node.name)}
    shard: Sequence[Expression] = Name("source.shard_id"), Name("source.num_shards")
    if "num_shards" in given:
        written = given.get("shard_id", shard[0]), given["num_shards"]
        hints = [f"{node.name}_shard", f"{node.name}_shards"]
        shard = ctx.code.let_many(hints, call("source.reader_shard", *written))
    elif "shard_id" in given and node.args["shard_id"] != 0:
        shard = given["shard_id"], shard[1]
    keywords["shard_id"], keywords["num_shards"] = shard
    if node.args.get("shuffle_after_epoch"):
        seeds = [given[key] for key in given if key == "shuffle_after_epoch_seed"]
        keywords["shuffle_after_epoch_seed"] = call("source.shuffle_seed", *seeds)
    return keywords
