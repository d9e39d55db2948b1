"""A digest of Python code that an edit changes, and a formatter does not."""

import ast
import hashlib
import io
import json
import tokenize


def code_digest(source: str) -> str:
    """It covers the syntax tree and the comments, alike in every version of Python."""
    statements = ast.parse(source).body
    imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    imported = sorted(
        f"{getattr(each, 'module', '')} {name.name} {name.asname}"
        for each in imports
        for name in each.names
    )
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = ["".join(x.string.split()) for x in tokens if x.type == tokenize.COMMENT]
    rest = [_plain(each) for each in statements if each not in imports]
    return hashlib.sha256(json.dumps([imported, rest, comments]).encode()).hexdigest()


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
