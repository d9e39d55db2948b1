"""Awkward values, and ways to damage a file that leave most of its structure."""

import copy
import math
import re

CANARY = "escaped_from_its_quotes"
"""A name that generated code has only if text was pasted into it as it came."""

TEXTS = [
    "", " ", "a'b", 'a"b', "'''", '"""', "\\", "x\ny", "x\ry", "x\u2028y", "\0", "\udc80", "é",
    "\N{LATIN SMALL LIGATURE FI}", "\N{GRINNING FACE}", "{0}", "%s", "#", "a#2", "a/", "/",
    "~nobody_", "class", "None", "__debug__", "_", "self", "name", "replace", "sample", "output",
    "features", "image", "data", "graph", "dl", "T", "np", "fn", "source", "pipeline", "input_01",
    "index", "@code", "2", "x" * 199, "a/" + "x" * 300, "group/input", "group/output",
    "# sha256 of all the above: ",
    "# The graph that this module was exported from, for dali_lab.load:",
    f"'+{CANARY}+'", f'"+{CANARY}+"', f'"""\n{CANARY}\n"""', f"\n{CANARY}\n", f"\r{CANARY} #",
]  # fmt: skip
NUMBERS = [0, 1, -1, 2, 3, 0.5, -0.0, 255, 1e-40, 2**31, -(2**63), 2**64, 1e39, 1e308, 10**400]
NUMERALS = ["0", "-1", "1e999", "nan", "inf", "1,5", "9" * 25, "9" * 5000, "-1e39", "0x1", "٣", "²"]


def any_json(rng):
    match rng.randrange(8):
        case 0 | 1:
            return rng.choice(TEXTS)
        case 2 | 3:
            return rng.choice([*NUMBERS, math.nan, math.inf])
        case 4:
            return [any_json(rng) for _ in range(rng.randrange(3))]
        case 5:
            value = rng.choice([1, "a"])
            for _ in range(rng.choice([2, 40, 70, 400])):
                value = [value]
            return value
    return rng.choice([None, True, False, [], {}, {"a": 1}])


def slots(data):
    """Each container and key in JSON data."""
    waiting = [data]
    while waiting:
        if isinstance(holder := waiting.pop(), list | dict):
            for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
                yield holder, key
                waiting.append(holder[key])


def damaged_json(rng, data):
    data = copy.deepcopy(data)
    places = list(slots(data))
    holder, key = rng.choice(places)
    other, other_key = rng.choice(places)
    match rng.randrange(8):
        case 0:
            del holder[key]
        case 1 | 2:
            holder[key] = copy.deepcopy(other[other_key])
        case 3 if isinstance(holder, dict):
            holder[rng.choice([str(other_key), rng.choice(TEXTS)])] = holder.pop(key)
        case 3:
            holder.append(copy.deepcopy(holder[key]))
        case 4 | 5 if isinstance(holder[key], str | int | float):
            holder[key] = rng.choice(TEXTS if isinstance(holder[key], str) else NUMBERS)
        case _:
            holder[key] = any_json(rng)
    return data


def damaged_bytes(rng, data):
    at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 16])
    match rng.randrange(6):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + size :]
        case 2:
            return data[:at] + data[rng.randrange(len(data) + 1) :][:size] + data[at:]
        case 3:
            return data[:at] + rng.choice([b"\0", b"\xff", b"\x7f"]) * size + data[at + size :]
    return data[:at] + rng.randbytes(size) + data[at + size :]


def damaged_text(rng, data):
    """Changes a word, a number or a line, and now and then any byte."""
    pattern, others = rng.choice(
        [(rb"\d[\d.]*", NUMERALS), (rb"\w+", TEXTS), (rb"[^\w\s]", TEXTS), (rb".+\n", [""])]
    )
    found = list(re.finditer(pattern, data))
    if not found or rng.random() < 0.2:
        return damaged_bytes(rng, data)
    old = rng.choice(found)
    new = rng.choice(others).encode(errors="surrogateescape")
    new = rng.choice(found)[0] if rng.random() < 0.25 else new
    return data[: old.start()] + new + data[old.end() :]
