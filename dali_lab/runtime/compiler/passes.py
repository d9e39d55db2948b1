"""The passes that rewrite a lowered pipeline function, in the order in which they run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from ..feeding import partners
from ..graph.model import OUTPUT
from ..ops import colour, gathering, hsv, regions
from .ir.expressions import (
    PLAN,
    Call,
    Expression,
    Items,
    Literal,
    Operator,
    RecordField,
    Variable,
    call,
    is_call_of,
    substituted,
    variables_in,
)
from .ir.names import Namer
from .ir.operations import (
    UNUSED,
    Block,
    Branching,
    Function,
    Operation,
    operations_in,
    rewritten,
    variables_read,
    with_variables,
)


def with_plan_outside_branches(function: Function) -> Function:
    """Hoists planned (NumPy) operations out of `if` branches, because values cannot be planned
    inside a DALI branch. The hoisted operations run for all samples, and their guards keep their
    checks, partners and choices to the samples that take the branch."""
    return replace(function, body=_hoisted(function.body))


def _hoisted(block: Block) -> Block:
    result: Block = []
    for item in block:
        if isinstance(item, Operation) or item.number is None:
            result.append(item)
            continue
        blocks: list[Block] = [[] for _ in item.blocks]
        for number, inner in enumerate(item.blocks):
            for each in _hoisted(inner):
                if isinstance(each, Branching) or each.device != PLAN:
                    blocks[number].append(each)
                else:
                    taken = Operator("==", (item.number, Literal(number)))
                    result.append(replace(each, guards=(taken, *each.guards)))
        result.append(replace(item, blocks=tuple(blocks)))
    return result


def without_dead_code(function: Function) -> Function:
    needed = {variable for each in function.outputs for variable in variables_in(each)}
    return replace(function, body=_pruned(function.body, needed, set()))


def _pruned(block: Block, needed: set[Variable], numbers: set[Variable | None]) -> Block:
    """The statements whose results are needed. Adds what those need in turn, and the `numbers` of
    the branchings that stay."""
    kept: Block = []
    for item in reversed(block):
        if isinstance(item, Branching):
            blocks = tuple(_pruned(inner, needed, numbers) for inner in item.blocks)
            if any(blocks):
                kept.append(replace(item, blocks=blocks))
                needed.update(v for condition in item.conditions for v in variables_in(condition))
                numbers.add(item.number)
        elif numbers.intersection(item.results) - needed:  # the plan notes each choice
            kept.append(replace(item, results=()))
            needed.update(variables_read(item))
        elif not item.results or not needed.isdisjoint(item.results):
            results = tuple(each if each in needed else UNUSED for each in item.results)
            kept.append(replace(item, results=results))
            needed.update(variables_read(item))
    return kept[::-1]


def with_region_decoding(function: Function) -> Function:
    """Has the source decode just a region of the image, if nothing else of it is used."""
    finders = [each.__name__ for each in regions.FINDERS]
    expressions = list(function.expressions())
    reads = [each for each in operations_in(function.body) if is_call_of(each.value, "source.read")]
    own: set[Expression] = {record for each in reads for record in each.results}
    whole = any(
        isinstance(x, RecordField) and x.name == "image" and x.owner in own for x in expressions
    )
    regions_used = sum(is_call_of(x, *finders) and x.operands[1] in own for x in expressions)
    layouts = [x for x in expressions if is_call_of(x, gathering.lay_tiles.__name__)]
    regions_used += sum(record in own for x in layouts for record in x.operands[1].operands)
    if whole or regions_used != 1:
        return function

    def changed(operation: Operation) -> Operation:
        if isinstance(read := operation.value, Call) and is_call_of(read, "source.read"):
            return replace(operation, value=read.with_keyword("whole", Literal(False)))
        return operation

    return replace(function, body=rewritten(function.body, changed))


def with_colours_gathered(function: Function) -> Function:
    """Has the kernel that gathers a mosaic also shift its HSV and normalise it, where those steps
    come next and nothing else reads the image in between."""
    reads, body = _read_counts(function), list(function.body)
    gathers: dict[Expression, Call] = {}
    for place, item in enumerate(body):
        if not (isinstance(item, Operation) and isinstance(value := item.value, Call)):
            continue
        image = value.arguments[0] if value.arguments else None
        if image in gathers and reads[image] == 1 and (both := _joined(gathers[image], value)):
            body[place] = replace(item, value=(value := both))
        if is_call_of(value, gathering.gather_tiles.__name__):
            gathers[item.results[0]] = value
    return without_dead_code(replace(function, body=body))


def _joined(gather: Call, step: Call) -> Call | None:
    given = dict(zip(step.keywords, step.arguments[1:], strict=False))
    normalizers = {(): "fn.crop_mirror_normalize", ("hsv",): colour.normalize_planes.__name__}
    if is_call_of(step, hsv.shift_hsv_to_planes.__name__) and not gather.keywords:
        name, given = "hsv", {k: given[k] for k in ("hue", "saturation", "value") if k in given}
    elif is_call_of(step, normalizers.get(gather.keywords, "")):
        name = "normalize"
        if given.keys() - {"mean", "std"} or any(map(variables_in, given.values())):
            return None
    else:
        return None
    return gather.with_keyword(name, Items(tuple(given.values()), tuple(given)))


def with_comparisons(function: Function) -> Function:
    """Offers each node's results on the GPU to `verify=True`. Values that only the node itself
    reads are left out, since those may differ in form between the devices."""
    users: dict[Variable, set[str]] = defaultdict(set)
    for item in operations_in(function.body):
        for each in variables_read(item):
            is_merged = isinstance(item.value, Variable)
            users[each].add(OUTPUT if is_merged else item.node)
    for each in (x for output in function.outputs for x in variables_in(output)):
        users[each].add(OUTPUT)

    def compared(block: Block) -> Block:
        result: Block = []
        for item in block:
            if isinstance(item, Branching):
                result.append(replace(item, blocks=tuple(map(compared, item.blocks))))
                continue
            result.append(item)
            is_read = is_call_of(item.value, "source.read", partners.read_partner.__name__)
            own = [x for x in item.results if x.device == "gpu" and users[x] - {item.node}]
            if own and not (is_read or isinstance(item.value, Variable)):
                offer = call("source.compare", Literal(item.node), *own)
                result.append(Operation((), offer, item.node))
        return result

    return replace(function, body=compared(function.body))


def without_copies(function: Function) -> Function:
    """Turns `a = f(x)` and then `b = a` into `b = f(x)`, where nothing else reads `a`."""
    reads = _read_counts(function)

    def shortened(block: Block) -> Block:
        kept: Block = []
        places: dict[tuple[Expression, ...], int] = {}
        for item in block:
            if isinstance(item, Branching):
                kept.append(replace(item, blocks=tuple(map(shortened, item.blocks))))
            elif item.results and (item.value,) in places and reads[item.value] == 1:
                first = kept[places[item.value,]]
                assert isinstance(first, Operation)
                kept[places[item.value,]] = replace(first, results=item.results)
            else:
                places[item.results] = len(kept)
                kept.append(item)
        return kept

    return replace(function, body=shortened(function.body))


def without_equal_branches(function: Function) -> Function:
    """Merges adjacent branches that became identical once planned operations were hoisted."""

    def joined(block: Block) -> Block:
        return [item if isinstance(item, Operation) else joined_blocks(item) for item in block]

    def joined_blocks(item: Branching) -> Branching:
        conditions, blocks = list(item.conditions), list(map(joined, item.blocks))
        for place in reversed(range(len(conditions))):
            if blocks[place] == blocks[place + 1] and len(blocks) > 2:
                if place + 1 < len(conditions):
                    conditions[place + 1] = _either(*conditions[place : place + 2])
                del conditions[place], blocks[place]
        return Branching(tuple(conditions), item.node, tuple(blocks))

    return replace(function, body=joined(function.body))


def _either(first: Expression, second: Expression) -> Expression:
    chained = isinstance(second, Operator) and second.symbol == "|"
    return Operator("|", (first, *second.operands) if chained else (first, second))


def with_final_names(
    function: Function, stems: Mapping[str, str], inline: Collection[Variable], taken: set[str]
) -> Function:
    """Renames each variable to its preferred name, numbered if that is taken. Variables in `inline`
    that are read only once are replaced by their expressions."""
    reads, namer = _read_counts(function), Namer(taken)
    new: dict[Variable, Expression] = {UNUSED: UNUSED}
    parameters = tuple(Variable(namer.take(stems[each.name])) for each in function.parameters)
    new |= zip(function.parameters, parameters, strict=True)

    def named(operation: Operation) -> Operation | None:
        for each in operation.results:
            if each in inline and reads[each] == 1:
                new[each] = operation.value
                return None
            if each not in new:
                new[each] = replace(each, name=namer.take(stems[each.name]))
        return operation

    body = with_variables(rewritten(function.body, named), new.__getitem__)
    outputs = tuple(substituted(each, new.__getitem__) for each in function.outputs)
    return replace(function, body=body, outputs=outputs, parameters=parameters)


def _read_counts(function: Function) -> Counter[Expression]:
    return Counter(each for each in function.expressions() if isinstance(each, Variable))
