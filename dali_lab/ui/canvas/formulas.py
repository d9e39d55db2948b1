"""Arguments as text that a person can read and type, such as `epoch < 10`. None of it is run."""

import ast
import keyword
import unicodedata
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

from dali_lab.documents import edits
from dali_lab.runtime.errors import GraphError, did_you_mean
from dali_lab.runtime.graph import distributions
from dali_lab.runtime.graph.distributions import Epoch, Expression
from dali_lab.runtime.graph.encoding import decode, encode
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.runtime.graph.operators import spell
from dali_lab.runtime.graph.values import Array, Feature, FilePath, Ref, Value, refs

EPOCH = "epoch"
_MOST_CHARACTERS = 10_000
_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "power", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le",
    ast.Gt: "gt", ast.GtE: "ge", ast.BitAnd: "bitand", ast.BitOr: "bitor", ast.BitXor: "bitxor",
    ast.LShift: "lshift", ast.RShift: "rshift", ast.USub: "neg", ast.Invert: "bitnot",
    ast.And: "bitand", ast.Or: "bitor",
}  # fmt: skip
_MAKERS: dict[str, Callable[..., Value]] = {
    **{
        x: getattr(distributions, x) for x in ("Uniform", "Normal", "Bernoulli", "Choice", "Subset")
    },
    "Epoch": Epoch,
    "Feature": Feature,
    "wire": lambda node, port="output": Ref(node, port),
}
_ON_NUMBERS = {"add": "__add__", "sub": "__sub__", "mul": "__mul__", "div": "__truediv__"}


def hides_wires(value: Value) -> bool:
    """Whether there is more to the argument than the wires that the canvas draws to it."""
    return bool(refs(value)) and not isinstance(value, Ref)


def written(value: Value, *, inner: bool = False) -> str:
    match value:
        case Expression():
            text = spell(value.operator, [written(each, inner=True) for each in value.operands])
            return f"({text})" if inner else text
        case Ref(node, "output"):
            return node if _is_name(node) else f"wire({node!r})"
        case Ref(node, port):
            is_plain = _is_name(node) and _is_name(port)
            return f"{node}.{port}" if is_plain else f"wire({node!r}, {port!r})"
        case Epoch():
            return "Epoch()"
        case Array():
            return repr(value.numpy().tolist())
        case FilePath():
            return repr(value.path)
        case tuple():
            return f"[{', '.join(map(written, value))}]"
    return repr(value)


def parsed(text: str, model: Model) -> tuple[Value, Model]:
    """Names are those of nodes. The model gets a node for `epoch` if the text needs one."""
    if len(text) > _MOST_CHARACTERS:
        raise GraphError(f"a formula has at most {_MOST_CHARACTERS:,} characters.")
    try:
        tree = ast.parse(text.strip() or "None", mode="eval")
        value = decode(encode(_value(tree.body)))  # which checks it as it does a file's values
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise _unreadable(text) from None
    for name in dict.fromkeys(ref.node for ref in refs(value) if ref.node not in model.nodes):
        if name != EPOCH:
            raise GraphError(
                f"there is no node {name!r}.{did_you_mean(name, [*model.nodes, EPOCH])}"
            )
        model = edits.add(model, Node(EPOCH, "draw", {"distribution": Epoch()}))
    return value, model


def _value(node: ast.expr) -> Value:
    match node:
        case ast.Constant(value=int() | float() | str() | None):
            return node.value
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="dl"), attr=name):
            return float(name) if name in {"inf", "nan"} else Ref(name, "output")
        case ast.Attribute(value=ast.Name(id=name), attr=port):
            return Ref(name, port)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _MAKERS:
            keywords = {str(each.arg): _value(each.value) for each in node.keywords}
            return _MAKERS[name](*map(_value, node.args), **keywords)
    return _arithmetic(node)


def _arithmetic(node: ast.expr) -> Value:
    match node:
        case ast.UnaryOp(op=ast.Not()):
            return _applied(ast.Eq(), _value(node.operand), 0)
        case ast.UnaryOp():
            return _applied(node.op, _value(node.operand))
        case ast.BinOp():
            return _applied(node.op, _value(node.left), _value(node.right))
        case ast.BoolOp(op=op):
            return reduce(lambda a, b: _applied(op, a, b), map(_flag, node.values))
        case ast.Compare():
            pairs = pairwise(map(_value, [node.left, *node.comparators]))
            tests = (_applied(op, *pair) for op, pair in zip(node.ops, pairs, strict=True))
            return reduce(lambda a, b: _applied(ast.And(), a, b), tests)
    raise _unreadable(ast.unparse(node))


def _flag(node: ast.expr) -> Value:
    """`and` and `or` become `&` and `|`, which mean the same only for flags."""
    is_flag = isinstance(node, ast.Compare | ast.BoolOp)
    return _value(node) if is_flag else _applied(ast.NotEq(), _value(node), 0)


def _applied(op: ast.AST, *operands: Value) -> Value:
    name = _OPERATORS.get(type(op), "")
    if not all(isinstance(each, int | float) for each in operands):
        if not name or any(isinstance(each, str | tuple | None) for each in operands):
            raise ValueError(name)
        return Expression(name, operands)
    if name == "neg":
        return -operands[0]
    if name not in _ON_NUMBERS:
        raise ValueError(name)
    return getattr(float(operands[0]), _ON_NUMBERS[name])(operands[1])


def _unreadable(text: str) -> GraphError:
    return GraphError(
        f"{text[:60]!r} is no formula. Use numbers, draws and operators, as in epoch < 10 or "
        "2 * Uniform(0, 1)."
    )


def _is_name(word: str) -> bool:
    is_plain = word.isidentifier() and unicodedata.is_normalized("NFKC", word)
    return is_plain and not keyword.iskeyword(word) and word not in {"dl", "inf", "nan"}
