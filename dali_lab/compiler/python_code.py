"""Writes a graph back as the dali_lab code that builds it."""

import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from dali_lab.catalog import bypassing
from dali_lab.catalog.analysis import Analysis
from dali_lab.catalog.operators.tensor_ops import parse_subscript
from dali_lab.catalog.operators.transform_op import TransformOp
from dali_lab.catalog.params import Param
from dali_lab.catalog.registry import spec_of
from dali_lab.compiler.export.module import formatted
from dali_lab.compiler.ir.library import names_in
from dali_lab.compiler.ir.literals import literal
from dali_lab.compiler.ir.names import PYTHON_NAMES, Namer, stem_of
from dali_lab.compiler.ir.printer import call_text, printed
from dali_lab.datasets import arguments_of
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.distributions import Choice, Distribution, Epoch, Expression, Uniform
from dali_lab.graph.model import OUTPUT, Node, free_name
from dali_lab.graph.operators import SYMBOLS, spell
from dali_lab.graph.values import Ref, Supplied, Value, Vector

_IMPORTS = {
    "np": "import numpy as np",
    **{name: f"from nvidia.dali import {name}" for name in ("tfrecord", "types")},
    "dl": "import dali_lab as dl",
    "T": "from dali_lab import transforms as T",
}


def python_code(analysis: Analysis) -> str:
    if not analysis.model.nodes[OUTPUT].args:
        return "import dali_lab as dl\n\ngraph = dl.Graph()\n"
    analysis.require([OUTPUT])
    body = "\n".join(_Writer(analysis).statements())
    imports = [line for name, line in _IMPORTS.items() if name in names_in(body)]
    return formatted("\n".join([*imports, "", body, ""]))


class _Writer:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, model = analysis, analysis.normalized()
        unsound = {n for n, node in model.nodes.items() if node.bypassed} - analysis.bypassed.keys()
        self.nodes = {n.name: n for n in bypassing.without(model, unsound).upstream([OUTPUT])}
        self.uses = Counter(ref.node for node in self.nodes.values() for _, ref in node.wires())
        left_out = [node.name for node in model.upstream([OUTPUT]) if node.name in unsound]
        self.notes = [
            f"# {x!r} is bypassed and could not run, so it is left out." for x in left_out
        ]
        objects = {
            v.label for n in self.nodes.values() for v in n.args.values() if isinstance(v, Supplied)
        }
        objects |= {
            n.op.partition(".")[2] for n in self.nodes.values() if n.op.startswith("custom.")
        }
        self.namer = Namer({*PYTHON_NAMES, *_IMPORTS, "data", "graph", *objects})
        self.objects: dict[Supplied, str] = {}
        self.variables: dict[str, str] = {}
        self.unnamed = self.named_by_default()

    def named_by_default(self) -> set[str]:
        """The nodes that get their names again without being told: `rotate`, `rotate#2`, ..."""
        by_stem = defaultdict(list)
        for node in self.nodes.values():
            by_stem[spec_of(node.op).default_name].append(node.name)
        unnamed: set[str] = set()
        for stem, names in by_stem.items():
            plain = [name for name in names if re.fullmatch(rf"{stem}(#\d+)?", name)]
            taken = set(self.nodes) - set(plain)
            for name in plain:
                if free_name(stem, taken) != name:
                    break
                taken.add(name)
            else:
                unnamed.update(plain)
        return unnamed

    def statements(self) -> list[str]:
        lines = []
        for run in self.runs():
            last = run[-1]
            if len(run) > 1:
                steps = "".join(f"{self.transform(node)}," for node in run)
                expression = f"T.Compose([{steps}])({self.value(run[0].args['sample'])})"
            else:
                expression = self.expression(last)
            self.variables[last.name] = (
                "graph" if last.op == OUTPUT else self.namer.take(stem_of(last.name))
            )
            head = "with dl.bypassed():\n    " * bool(last.bypassed)
            lines.append(f"{head}{self.variables[last.name]} = {expression}")
        groups = defaultdict(list)
        for node in self.nodes.values():
            if node.group:
                groups[node.group].append(node.name)
        lines += [f"graph = graph.grouped({dict(groups)!r})"] * bool(groups)
        return [*dict.fromkeys(self.notes), *lines]

    def runs(self) -> list[list[Node]]:
        """The nodes in order, with transforms that just follow each other as one Compose."""
        runs: list[list[Node]] = []
        for node in self.nodes.values():
            last = runs[-1][-1] if runs else node
            chained = (
                node.args.get("sample") == Ref(last.name, "sample") and self.uses[last.name] == 1
            )
            chained &= bool(node.bypassed) == bool(last.bypassed)
            if chained and all(isinstance(spec_of(each.op), TransformOp) for each in (last, node)):
                runs[-1].append(node)
            else:
                runs.append([node])
        return runs

    def expression(self, node: Node) -> str:
        spec, args = spec_of(node.op), node.args
        inputs = [self.value(args[key], spec.param(key)) for key in spec.inputs(args)]
        if isinstance(spec, TransformOp):
            return f"{self.transform(node)}({inputs[0]})"
        rest = self.keywords(node, [key for key in args if key not in spec.inputs(args)])
        match node.op:
            case "read":
                return call_text("dl.read", rest.pop("data"), **rest)
            case "draw":
                return self.draw(node)
            case "sample" | "output":
                fields = self.keywords(node, [key for key in args if key != "sample"])
                if node.op == OUTPUT:
                    return _call("dl.Graph", inputs[:1] if "sample" in args else [], fields)
                return _call(
                    f"{inputs[0]}.replace" if "sample" in args else "dl.Sample", [], fields
                )
            case "select":
                return call_text("dl.select", rest.pop("index"), *inputs, **rest)
            case "T.When":
                then = call_text("T.When", rest.pop("condition"), f"lambda _: {inputs[0]}", **rest)
                return f"{then}({inputs[1]})"
            case "T.OneOf":
                options = f"[{', '.join(f'lambda _: {each}' for each in inputs)}]"
                return f"{call_text('T.OneOf', options, **rest)}({inputs[0]})"
        if node.op.startswith("custom."):
            function = node.op.removeprefix("custom.")
            self.notes.append(f"# `{function}` is an operator of yours.")
            return call_text(function, **self.keywords(node, list(args)))
        if code := spec.code():
            self.notes.append(f"dl.load_plugin({code.path!r})")
        return self.as_syntax(node, inputs) or call_text(f"dl.{node.op}", *inputs, **rest)

    def as_syntax(self, node: Node, inputs: list[str]) -> str | None:
        """`a + b`, `a[0]` or `a.shape()`, where Python would make this very node of them."""
        first = next(iter(node.args.values()), None)
        is_wire = isinstance(first, Ref) and self.nodes[first.node].op != "draw"
        operator = node.op.removeprefix("math.")
        if node.name not in self.unnamed or not is_wire:
            return None
        if operator == "index" and len(inputs) == 1 and "newaxis" not in node.args["at"]:
            at = ", ".join(parse_subscript(node.args["at"]))
            return (
                f"{inputs[0]}[{at}]"
                if at == node.args["at"] and not re.search(r":(,|$)", at.replace(":", "", 1))
                else None
            )
        if operator == "shape" and len(node.args) == 1:
            return f"{inputs[0]}.shape()"
        return spell(operator, inputs) if operator in SYMBOLS else None

    def transform(self, node: Node) -> str:
        spec = spec_of(node.op)
        assert isinstance(spec, TransformOp)
        args = spec.as_written({key: x for key, x in node.args.items() if key != "sample"})
        return call_text(node.op, **self.keywords(replace(node, args=args), list(args)))

    def draw(self, node: Node) -> str:
        draw = node.args["distribution"]
        if isinstance(draw, Epoch):
            return self.value(draw.named(node.name))
        return f"{self.value(draw)[:-1]}, name={node.name!r})"

    def keywords(self, node: Node, keys: list[str]) -> dict[str, str]:
        spec = spec_of(node.op)
        name = {} if node.name in self.unnamed else {"name": repr(node.name)}
        return {key: self.value(node.args[key], spec.param(key)) for key in keys} | name

    def value(self, value: Value, param: Param | None = None) -> str:
        match value:
            case Ref():
                return self.wire(value)
            case Uniform(per=None) if param and param.kind in {"float", "int"} and not param.vector:
                return repr((value.low, value.high))
            case Expression():
                return f"({spell(value.operator, [self.value(each) for each in value.operands])})"
            case Choice():  # which alone may hold numbers that have no literal
                per = {"per": repr(value.per)} if value.per else {}
                lists = map(literal, filter(None, [value.values, value.weights]))
                return call_text("dl.Choice", *map(printed, lists), **per)
            case Distribution():
                return f"dl.{value!r}"
            case DataRef():
                return self.data(value)
            case Supplied():
                if value not in self.objects:
                    taken = {*_IMPORTS, "data", "float", *self.objects.values()}
                    usable = _is_plain(value.label) and value.label not in taken
                    self.objects[value] = value.label if usable else self.namer.take("source")
                self.notes.append(f"# `{self.objects[value]}` is a Python object of yours.")
                return self.objects[value]
            case Vector():
                return call_text("dl.Vector", *map(self.value, value))
            case tuple() if param and param.name == "flip_pairs":
                return repr(list(zip(value[::2], value[1::2], strict=True)))
            case tuple() if param and param.kind != "features":
                return f"[{', '.join(self.value(item, param) for item in value)}]"
        return printed(literal(value, param))

    def wire(self, ref: Ref) -> str:
        variable, source = self.variables[ref.node], self.nodes[ref.node]
        if source.op == "fn.readers.tfrecord":
            return f"{variable}[{ref.port!r}]"
        if "sample" in (self.analysis.ports.get(ref.node) or self.analysis.bypassed[ref.node][1]):
            plain = _is_plain(ref.port) and ref.port != "replace" and ref.port[0] != "_"
            return variable + (
                "" if ref.port == "sample" else f".{ref.port}" if plain else f"[{ref.port!r}]"
            )
        return (
            variable if ref.port == "output" else f"{variable}[{ref.port.removeprefix('output_')}]"
        )

    def data(self, ref: DataRef) -> str:
        if ref.is_in_memory:
            maker = {"records": " from dl.from_records", "items": " from dl.from_dataset"}
            self.notes.append(f"# `data` is your data set{maker.get(ref.format, '')}.")
            return "data"
        if ref.parts:
            return _derived_data(ref, list(map(self.data, ref.parts)))
        if ref.format == "demo":
            return "dl.demo_dataset()"
        given = {name: repr(value) for name, value in arguments_of(ref).items()}
        return call_text("dl.open_dataset", repr(ref.path), **given)


def _derived_data(ref: DataRef, parts: list[str]) -> str:
    options = {name: repr(value) for name, value in ref.options.items()}
    match ref.format:
        case "concat":
            return call_text("dl.concat", f"[{', '.join(parts)}]", **options)
        case "slice":
            ends = ":".join(options.get(name, "") for name in ("start", "stop", "step"))
            return f"{parts[0]}[{ends.removesuffix(':')}]"
        case "pick":
            return f"{parts[0]}[{options['indices']}]"
        case "split":
            return (
                f"{parts[0]}.split({options['share']}, seed={options['seed']})[{options['part']}]"
            )
    return call_text(f"{parts[0]}.{ref.format}", **options)


def _is_plain(word: str) -> bool:
    """Whether Python reads it as this very name. It folds ligatures and the like."""
    reserved = keyword.iskeyword(word) or word == "__debug__"
    return word.isidentifier() and not reserved and unicodedata.is_normalized("NFKC", word)


def _call(function: str, positional: list[str], keywords: Mapping[str, str]) -> str:
    """A call whose keywords are the user's own words, which may be Python's too."""
    plain = {key: code for key, code in keywords.items() if _is_plain(key)}
    if len(plain) == len(keywords):
        return call_text(function, *positional, **plain)
    return call_text(
        function, *positional, f"**{{{', '.join(f'{k!r}: {v}' for k, v in keywords.items())}}}"
    )
