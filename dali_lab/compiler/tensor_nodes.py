"""Lowers DALI's own operators and arithmetic."""

import re
from collections.abc import Collection

from dali_lab.catalog.dali_op import DaliOp
from dali_lab.catalog.spec import NodeSpec
from dali_lab.catalog.tensor_ops import parse_subscript
from dali_lab.catalog.types import TensorType
from dali_lab.compiler.arguments import argument, input_tensor, tap_argument
from dali_lab.compiler.context import Context, Tensor, call
from dali_lab.compiler.literals import literal
from dali_lab.compiler.placement import place
from dali_lab.graph.model import Node
from dali_lab.graph.operators import SYMBOLS, spell
from dali_lab.graph.values import Ref, Supplied
from dali_lab.runtime.plugins import file_digest, load_plugin_once
from dali_lab.runtime.readers.tfrecord_io import tfrecord_indexes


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
        choices = {
            "cpu": '"cpu"',
            "gpu": "device",
            "mixed": '"mixed" if device == "gpu" else "cpu"',
        }
        keywords["device"] = choices[device]
    if code := spec.code():
        ctx.definitions[code.path] = call(load_plugin_once, repr(code.path))
        ctx.plugins.append(file_digest(code.path))
    if spec.gpu_only:
        ctx.gpu_only.append(f"{node.name} ({spec.op})")

    expression = call(spec.op, *(each.code for each in placed), **keywords)
    if not ports:
        ctx.code.assign((), expression)
    if list(ports) == ["output"] and "features" not in node.args:
        codes = [ctx.code.let(node.name, expression, fresh=True)]
    elif "features" in node.args or len(ports) == 1:
        whole = ctx.code.let(node.name, expression, fresh=True)
        codes = [f"{whole}[{port if 'features' in node.args else 0!r}]" for port in ports]
    else:
        hints = [f"{node.name}_{i}" for i in range(len(ports))]
        codes = list(ctx.code.let_many(hints, expression, fresh=True))
    result = "cpu" if device == "cpu" else "gpu"
    return {port: Tensor(c, ports[port], result) for port, c in zip(ports, codes, strict=True)}


def lower_math(ctx: Context, node: Node, spec: NodeSpec) -> dict[str, Tensor]:
    inputs = _inputs(ctx, node, spec)
    operator = spec.default_name
    if operator == "shape":
        dtype = {"dtype": f"types.{node.args['dtype']}"} if "dtype" in node.args else {}
        code, device = call(f"{inputs['input'].code}.shape", **dtype), "cpu"
    elif operator == "index":
        at = ", ".join(parse_subscript(node.args["at"]))
        at = re.sub(r"input_\d+", lambda match: _index(inputs[match[0]]), at)
        code, device = f"{inputs['input_0'].code}[{at}]", inputs["input_0"].device
    else:
        # Plain numbers read better, but DALI needs one operand to be a node.
        plain = {k: literal(v) for k, v in node.args.items() if isinstance(v, int | float)}
        plain = {} if len(plain) == len(inputs) else plain
        operands = [plain.get(name, tensor.code) for name, tensor in inputs.items()]
        code = spell(operator, operands) if operator in SYMBOLS else call(spec.op, *operands)
        device = max(tensor.device for tensor in inputs.values())  # "gpu" sorts after "cpu"
    return {"output": Tensor(ctx.code.let(node.name, code), _ports(ctx, node)["output"], device)}


def _index(tensor: Tensor) -> str:
    whole = "int" in (tensor.type.dtype or "")
    return tensor.on("cpu").cast(None if whole else "int64").code


def _ports(ctx: Context, node: Node) -> dict[str, TensorType]:
    return {k: v for k, v in ctx.analysis.ports[node.name].items() if isinstance(v, TensorType)}


def _inputs(ctx: Context, node: Node, spec: NodeSpec) -> dict[str, Tensor]:
    inputs = {
        k: input_tensor(ctx, f"{node.name}.{k}", node.args[k]) for k in spec.inputs(node.args)
    }
    for name, tensor in inputs.items():
        ctx.tap(node.name, "inputs", name, tensor.code)
    return inputs


def _keywords(ctx: Context, node: Node, spec: DaliOp) -> dict[str, str]:
    keywords = {}
    for name, value in node.args.items():
        param = spec.param(name)
        if param.is_input or name == "device":
            continue
        if isinstance(value, Supplied):
            keywords[name] = ctx.code.variable(node.name)
            ctx.supplied[keywords[name]] = (node.name, value)
            continue
        keywords[name] = argument(ctx, f"{node.name}.{name}", param, value)
        tap_argument(ctx, node.name, param, value, keywords[name])
    if spec.path == "readers.tfrecord":
        given = [keywords[name] for name in ("path", "index_path") if name in keywords]
        keywords["index_path"] = call(tfrecord_indexes, *given)
    if spec.is_seeded:
        ctx.stateful.append(node.name)
        keywords.setdefault("seed", f"source.seed_of({node.name!r})")
    if spec.is_reader:
        keywords["name"] = repr(node.name)  # by which DALI's iterators ask for the epoch's size
        keywords.setdefault("shard_id", "source.shard_id")
        keywords.setdefault("num_shards", "source.num_shards")
    return keywords
