"""The statements of a pipeline function, and the clean-up that makes them pleasant to read."""

import ast
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from cachetools import LRUCache, cached


@dataclass
class Statement:
    """`targets = expression`. One without targets is kept for its effect."""

    targets: tuple[str, ...]
    expression: str
    node: str
    prefix: str = ""


@dataclass
class Branching:
    """`if conditions[0]`, `elif` for each further one, and `else` for the last block."""

    conditions: list[str]
    node: str
    blocks: list["Block"] = field(default_factory=list)


Block = list[Statement | Branching]


class Namer:
    """Hands out `stem`, `stem_2` and so on, never one that is `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._last: dict[str, int] = {}

    def take(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self._last[stem] = self._last.get(stem, 1) + 1
            name = f"{stem}_{self._last[stem]}"
        self.taken.add(name)
        return name


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def finish(
    block: Block, movable: Collection[str], stems: Mapping[str, str], taken: Collection[str]
) -> list[tuple[str, str]]:
    """The lines of what the last statement needs, each with its node.

    A `movable` variable that is read once is written out there. `stems` gives the name that each
    variable wanted, which it gets after all if the one that had it is gone.
    """
    reads: Counter[str] = Counter()
    block = _without_copies(_pruned(block, reads), reads)
    assigned = {name: item for item in _statements(block) for name in item.targets if name != "_"}
    moved = {
        name: assigned[name].expression for name in assigned if name in movable and reads[name] == 1
    }
    used = set(taken) - set(stems) | set(reads) - set(assigned)
    namer = Namer(used)
    names = {name: namer.take(stems[name]) for name in assigned if name not in moved}
    return list(_lines(block, partial(_rewritten, moved | names), moved, depth=0))


@cached(LRUCache(2**20, lambda pieces: sum(map(len, pieces))), lock=threading.Lock())
def _pieces(source: str) -> tuple[str, ...]:
    """The expression in Python's own spelling, cut so that every second piece is a variable.
    Up to a million characters are kept, since an edit leaves most expressions as they were."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = f"\0{node.id}\0"
    return tuple(ast.unparse(tree).split("\0"))


def _reads(source: str) -> tuple[str, ...]:
    return _pieces(source)[1::2]


def _statements(block: Block) -> Iterator[Statement]:
    for item in block:
        if isinstance(item, Statement):
            yield item
        else:
            for inner in item.blocks:
                yield from _statements(inner)


def _pruned(block: Block, reads: Counter[str]) -> Block:
    """The statements whose results are read. Counts what those read in turn."""
    kept: Block = []
    for item in reversed(block):
        if isinstance(item, Branching):
            blocks = [_pruned(inner, reads) for inner in item.blocks]
            if any(blocks):
                kept.append(replace(item, blocks=blocks))
                reads.update(name for condition in item.conditions for name in _reads(condition))
        elif not item.targets or any(reads[name] for name in item.targets):
            kept.append(replace(item, targets=tuple(n if reads[n] else "_" for n in item.targets)))
            reads.update(_reads(item.expression))
    return kept[::-1]


def _without_copies(block: Block, reads: Counter[str]) -> Block:
    """Turns `a = f(x)` and then `b = a` into `b = f(x)`, where nothing else reads `a`."""
    made = {item.targets: item for item in block if isinstance(item, Statement)}
    kept: Block = []
    for item in block:
        if isinstance(item, Branching):
            kept.append(replace(item, blocks=[_without_copies(b, reads) for b in item.blocks]))
        elif item.targets and (item.expression,) in made and reads[item.expression] == 1:
            made[item.expression,].targets = item.targets
            del reads[item.expression]
        else:
            kept.append(item)
    return kept


def _rewritten(replacements: Mapping[str, str], source: str) -> str:
    pieces = enumerate(_pieces(source))
    return "".join(replacements.get(each, each) if place % 2 else each for place, each in pieces)


def _lines(
    block: Block, rewrite: Callable[[str], str], moved: Collection[str], depth: int
) -> Iterator[tuple[str, str]]:
    indent = "    " * depth
    for item in block:
        if isinstance(item, Branching):
            heads = [
                f"{'elif' if i else 'if'} {rewrite(c)}:" for i, c in enumerate(item.conditions)
            ]
            for head, inner in zip([*heads, "else:"], item.blocks, strict=True):
                if inner or head != "else:":
                    yield indent + head, item.node
                    yield from list(_lines(inner, rewrite, moved, depth + 1)) or [
                        (f"{indent}    pass", item.node)
                    ]
        elif not (item.targets and item.targets[0] in moved):
            left = f"{', '.join(map(rewrite, item.targets))} = " if item.targets else item.prefix
            yield indent + left + rewrite(item.expression), item.node
