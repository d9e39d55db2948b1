"""Words Pydantic's complaints like the project's own errors."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_WANTED = {
    "greater_than": "above {gt:,}",
    "greater_than_equal": "at least {ge:,}",
    "less_than": "below {lt:,}",
    "less_than_equal": "at most {le:,}",
    "literal_error": "{expected}",
    "finite_number": "a finite number",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
}
_KINDS = {
    "int": "a whole number", "float": "a number", "bool": "True or False", "string": "text",
    "list": "a list", "tuple": "a list", "dict": "a dict", "model": "a dict",
}  # fmt: skip


def complaint(error: "ValidationError", name: str = "") -> str:
    """The first fault as a sentence, such as "seed must be at least 0, not -1." `name` is that of
    the whole value that was checked."""
    first = error.errors()[0]
    # Pydantic also lists which member of a union it tried, such as "constrained-int".
    path = [x for x in map(str, first["loc"]) if not x.startswith("constrained-")]
    kind, subject = first["type"], ".".join([*filter(None, [name]), *path])
    if kind == "missing":
        return f"{subject} is missing."
    if kind == "extra_forbidden":
        return f"{subject} is not a known setting."
    wanted = _WANTED.get(kind) or _KINDS.get(kind.partition("_")[0], "another value")
    return f"{subject} must be {wanted.format(**first.get('ctx', {}))}, not {first['input']!r:.60}."
