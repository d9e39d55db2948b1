"""A digest of Python code that an edit changes, and a formatter does not."""

import ast
import hashlib
import io
import json
import tokenize
from itertools import pairwise


def code_digest(source: str) -> str:
    """It covers the syntax tree and the comments, alike in every version of Python."""
    lines = io.StringIO(source, newline=None).readlines()
    ends = sorted({0, len(lines), *(each.end_lineno or 0 for each in ast.parse(source).body)})
    parts = [_summary("".join(lines[start:end])) for start, end in pairwise(ends)]
    imports, code, comments = ([x for part in parts for x in part[kind]] for kind in range(3))
    return hashlib.sha256(json.dumps([sorted(imports), code, comments]).encode()).hexdigest()


def _summary(source: str) -> tuple[list[str], list[str], list[str]]:
    """The imported names, the other statements and the comments of a part of a module."""
    statements = ast.parse(source).body
    imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    tokens = tokenize.generate_tokens(io.StringIO(source).readline) if "#" in source else ()
    return (
        [
            f"{getattr(x, 'module', '')} {name.name} {name.asname}"
            for x in imports
            for name in x.names
        ],
        [json.dumps(_plain(each)) for each in statements if each not in imports],
        ["".join(x.string.split()) for x in tokens if x.type == tokenize.COMMENT],
    )


def _plain(node: object) -> object:
    """Empty fields are left out, since later versions of Python add some."""
    match node:
        case ast.Expr(value=ast.Constant(value=str(docstring))):
            return "".join(docstring.split())
        case ast.Constant(value=value):
            return ascii(value)
        case ast.AST():
            fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value}
            return [type(node).__name__, dict(sorted(fields.items()))]
        case list():
            return [_plain(item) for item in node if getattr(item, "value", None) != ""]
    return node
