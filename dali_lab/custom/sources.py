"""Rewrites the captured source of an operator, and runs none of it."""

import re
from dataclasses import replace

from dali_lab.runtime.catalog.operators.custom_op import FACTORY
from dali_lab.runtime.graph.values import Code


def renamed(code: Code, old: str, new: str) -> Code:
    """With another name for the function that the factory defines and returns."""
    name = re.escape(old)
    heads = rf"^(    def |    return |    return ArrayFunction\(){name}\b(?=[(,)]|$)"
    return replace(code, source=re.sub(heads, rf"\g<1>{new}", code.source, flags=re.MULTILINE))


def definition(name: str, code: Code) -> str:
    """Statements for a notebook that define the operator as the variable `name`. The factory
    stays, since two operators may refer to different helpers of one name."""
    head, *body, result = code.source.strip().split("\n")
    body = [re.sub(r"^    (\w+) = lab_names$", r"    import dali_lab as \1", x) for x in body]
    if any("lab_names" in line for line in body):
        body.insert(0, "    import dali_lab as lab_names")
    made = result.removeprefix("    return ")
    made = made.removeprefix("ArrayFunction") if code.kind == "array" else f"({made})"
    decorator = "array_operator" if code.kind == "array" else "operator"
    factory = f"{FACTORY}_{name}"
    lines = [head.replace(FACTORY, factory), *body, f"    return dl.{decorator}{made}"]
    return "\n".join([*lines, "", "", f"{name} = {factory}()"])
