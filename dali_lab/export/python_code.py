"""Writes a graph back as the dali_lab code that builds it."""

import copy
import keyword
import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dali_lab.export.formatting import IMPORTS, with_imports
from dali_lab.export.steps import Step, Steps
from dali_lab.runtime.catalog import bypassing
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.tensor_ops import parse_subscript
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.params import Param
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.compiler.ir.literals import literal
from dali_lab.runtime.compiler.ir.names import PYTHON_NAMES, Namer, stem_of
from dali_lab.runtime.compiler.ir.printer import call_text, printed
from dali_lab.runtime.data.options import arguments_of
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.distributions import (
    Bernoulli,
    Choice,
    Distribution,
    Epoch,
    Expression,
    Uniform,
)
from dali_lab.runtime.graph.model import OUTPUT, Model, Node, free_name
from dali_lab.runtime.graph.operators import SYMBOLS, spell
from dali_lab.runtime.graph.values import Ref, Supplied, Value, Vector

_IMPORTS = {"dl": "import dali_lab as dl", "T": "from dali_lab import transforms as T"}
_GLOBALS = {*_IMPORTS, "np", "tfrecord", "types", "data"}


def python_code(analysis: Analysis) -> str:
    if not analysis.model.nodes[OUTPUT].args:
        return "import dali_lab as dl\n\ngraph = dl.Graph()\n"
    analysis.require([OUTPUT])
    model = analysis.normalized()
    unsound = {n for n, node in model.nodes.items() if node.bypassed} - analysis.bypassed.keys()
    nodes = bypassing.without(model, unsound).upstream([OUTPUT])
    left_out = [node.name for node in model.upstream([OUTPUT]) if node.name in unsound]
    lines = [f"# {x!r} is bypassed and could not run, so it is left out." for x in left_out]
    lines += [f"# {x!r} feeds no output, so it is left out." for x in loose_nodes(model)]
    objects = {x.label for node in nodes for x in node.args.values() if isinstance(x, Supplied)}
    objects |= {node.op.partition(".")[2] for node in nodes if node.op.startswith("custom.")}
    writer = CodeWriter(analysis, nodes, objects)
    statements = writer.statements()
    lines += [*writer.functions, *statements]
    groups = defaultdict(list)
    for node in nodes:
        if node.group:
            groups[node.group].append(node.name)
    if groups:
        lines.append(f"graph = graph.grouped({dict(groups)!r})")
    return with_imports("\n".join(lines), _IMPORTS)


def loose_nodes(model: Model) -> list[str]:
    """The nodes that feed no output, which neither code nor an export has."""
    kept = {node.name for node in model.upstream([OUTPUT])}
    return [name for name in model.nodes if name not in kept]


class CodeWriter:
    """Writes the statements that make these nodes, which come each after its sources."""

    def __init__(self, analysis: Analysis, nodes: Sequence[Node], taken: set[str]) -> None:
        self.analysis, self.nodes = analysis, {node.name: node for node in nodes}
        self.globals = {*PYTHON_NAMES, *_GLOBALS, "graph", *taken}
        self.namer = Namer({*self.globals})
        self.notes: list[str] = []
        """The comments and statements that go before the rest."""
        self.objects: dict[Supplied, str] = {}
        self.variables: dict[str, str] = {}
        self.functions: list[str] = []
        """The source of each step that is a function."""
        self.scope = ""
        """That of the function which is being written, with its slash."""
        self.steps = Steps(self.nodes, {name for name in self.nodes if self.gives_sample(name)})
        self.runs = self.steps.runs()
        self.unnamed = self.named_by_default()

    def gives_sample(self, name: str) -> bool:
        ports = self.analysis.ports
        return "sample" in (ports[name] if name in ports else self.analysis.bypassed[name][1])

    def named_by_default(self) -> set[str]:
        """The nodes that get their names again without being told: `rotate`, `rotate#2`, ..."""
        by_stem = defaultdict(list)
        for name, run in self.runs.items():
            if not run:
                by_stem[spec_of(self.nodes[name].op).default_name].append(name)
            for step in _with_inner_steps(run):
                by_stem[_stem(step)].append(step.node.name)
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
        for name, run in self.runs.items():
            node = self.nodes[name]
            code = f"{self.run(run)}({self.value(run[0].source)})" if run else self.expression(node)
            lines.append(self.assignment(node, code))
        return [*dict.fromkeys(self.notes), *lines]

    def assignment(self, node: Node, expression: str) -> str:
        stem = (
            "sample"
            if len(self.runs[node.name]) > 1
            else stem_of(node.name.removeprefix(self.scope))
        )
        self.variables[node.name] = name = "graph" if node.op == OUTPUT else self.namer.take(stem)
        line = f"{name} = {expression}"
        return f"with dl.bypassed():\n    {line}" if node.bypassed else line

    def run(self, steps: Sequence[Step]) -> str:
        return self.step(steps[0]) if len(steps) == 1 else f"T.Compose({self.listed(steps)})"

    def listed(self, steps: Sequence[Step]) -> str:
        """A comma at the end makes Ruff give each step a line."""
        return f"[{', '.join(map(self.step, steps))}{',' if steps[1:] else ''}]"

    def step(self, step: Step, **more: str) -> str:
        node = step.node
        if not step.options:
            return self.function(step) if step.body else self.transform(node)
        if node.op == "T.KeepInFrame":
            rest = self.keywords(node, [key for key in node.args if key == "tries"])
            return call_text(node.op, self.run(step.options[0]), **rest)
        if node.op == "T.OneOf":
            options = f"[{''.join(f'{self.run(each)},' for each in step.options)}]"
            rest = self.keywords(node, [key for key in node.args if key == "weights"])
            return call_text("T.OneOf", options, **rest, **more)
        (then, otherwise), stem = step.options, _stem(step)
        if node.name in self.unnamed and stem == "compose_p":
            return call_text("T.Compose", self.listed(then), p=repr(node.args["condition"].p))
        if stem == "one_of_p" and {node.name, then[0].node.name} <= self.unnamed:
            return self.step(then[0], p=repr(node.args["condition"].p))
        branches = [self.run(then), self.run(otherwise)] if otherwise else [self.run(then)]
        is_named = stem != "when" or node.name not in self.unnamed
        name = {"name": repr(node.name)} if is_named else {}
        return call_text("T.When", self.keyword(node, "condition"), *branches, **name)

    def function(self, step: Step) -> str:
        """Writes the function, and returns its name."""
        scope = step.node.name.partition("/")[0]
        name = self.namer.take(stem_of(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", scope)))
        inner = copy.copy(self)
        inner.scope, inner.runs, inner.notes = f"{scope}/", self.steps.runs(step), []
        inner.namer = Namer({*self.globals, "sample"})
        inner.variables = {step.source.node: "sample"}
        lines = [*inner.statements(), f"return {inner.variables[step.node.name]}"]
        body = textwrap.indent("\n".join(lines), "    ")
        self.functions.append(f"def {name}(sample: dl.Sample) -> dl.Sample:\n{body}")
        return name

    def expression(self, node: Node) -> str:
        spec, args = spec_of(node.op), node.args
        inputs = [self.value(args[key], spec.param(key)) for key in spec.inputs(args)]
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
            case "T.KeepInFrame":
                return f"{call_text(node.op, f'lambda _: {inputs[1]}', **rest)}({inputs[0]})"
            case "T.OneOf":
                options = f"[{', '.join(f'lambda _: {each}' for each in inputs)}]"
                return f"{call_text('T.OneOf', options, **rest)}({inputs[0]})"
        if node.op.startswith("custom."):
            return call_text(self.operator(node), **self.keywords(node, list(args)))
        if code := spec.code():
            self.notes.append(f"dl.load_plugin({self.plugin(code.path)})")
        return self.as_syntax(node, inputs) or call_text(f"dl.{node.op}", *inputs, **rest)

    def operator(self, node: Node) -> str:
        function = node.op.removeprefix("custom.")
        self.notes.append(f"# `{function}` is an operator of yours.")
        return function

    def plugin(self, path: str) -> str:
        return repr(path)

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
        name = {} if node.name in self.unnamed else {"name": repr(node.name)}
        return {key: self.keyword(node, key) for key in keys} | name

    def keyword(self, node: Node, key: str) -> str:
        return self.value(node.args[key], spec_of(node.op).param(key))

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
                    taken = {*_GLOBALS, *IMPORTS, "float", *self.objects.values()}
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
        if self.gives_sample(ref.node):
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
            return derived_data(ref, list(map(self.data, ref.parts)))
        if ref.format == "demo":
            return "dl.demo_dataset()"
        given = {name: repr(value) for name, value in arguments_of(ref).items()}
        return call_text("dl.open_dataset", repr(ref.path), **given)


def _with_inner_steps(run: Sequence[Step]) -> Iterator[Step]:
    """In the order in which their nodes are made."""
    for step in run:
        for option in step.options:
            yield from _with_inner_steps(option)
        yield step


def _stem(step: Step) -> str:
    """The default name of its node. A `When` may stand for the `p` of a OneOf or a Compose."""
    node = step.node
    condition, stem = node.args.get("condition"), node.name.partition("#")[0]
    if step.options and not step.options[-1] and isinstance(condition, Bernoulli):
        is_chance = condition == Bernoulli(condition.p) and condition.p < 1
        is_choice = [each.node.op for each in step.options[0]] == ["T.OneOf"]
        if is_chance and (stem == "compose_p" or (stem == "one_of_p" and is_choice)):
            return stem
    return spec_of(node.op).default_name


def derived_data(ref: DataRef, parts: list[str]) -> str:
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
