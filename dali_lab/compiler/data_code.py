"""Writes how an exported module opens its data."""

from collections.abc import Iterator

from dali_lab import datasets
from dali_lab.compiler.printer import call_text
from dali_lab.graph.data_ref import DataRef

_FILES_DOC = "The data at export, or other data in its format, with classes matched by name."
_MEMORY_DOCS = {
    "records": "`data` is the records, as dicts.",
    "items": "`data` gives dicts by index, or is a pair of any items and their to_record.",
}


def data_constants(ref: DataRef) -> Iterator[str]:
    leaves = _leaves(ref)
    if len(leaves) > 1:
        yield f"DATA = {[datasets.opener_of(leaf)[1].path for leaf in leaves]!r}"
    elif not ref.is_in_memory:
        _, leaf = datasets.opener_of(leaves[0])
        paths = {"DATA": leaf.path, "IMAGES": leaf.images, "MASKS": leaf.masks, "SPLIT": leaf.split}
        yield from (f"{name} = {value!r}" for name, value in paths.items() if value)


def data_parameters(ref: DataRef) -> dict[str, str]:
    """Those of `build` and `loader`, each with what follows its name."""
    if ref.is_in_memory:
        return {"data": "object"}
    names = ["images", "split"] if len(_leaves(ref)) == 1 else []
    names += ["masks"] if len(_leaves(ref)) == 1 and _leaves(ref)[0].masks else []
    return {"data": "object = None", **dict.fromkeys(names, "str | None = None")}


def open_data(ref: DataRef) -> Iterator[str]:
    parameters = [f"{k}: {v.partition(' =')[0]}" for k, v in data_parameters(ref).items()]
    leaves = _leaves(ref)
    yield f"def open_data({', '.join(parameters)}) -> LoaderRecords:"
    if len(leaves) > 1:
        yield '    """`data` has an item for each joined data set. None is as at export."""'
    else:
        yield f'    """{_MEMORY_DOCS.get(leaves[0].format, _FILES_DOC)}"""'
    if ref.parts:
        yield "    if records := given_records(data, CLASSES):"
        yield "        return records"
    if len(leaves) > 1:
        yield "    data = data_for_parts(data, DATA)"
        names = [f"part_{number}" for number in range(len(leaves))]
        for number, leaf in enumerate(leaves):
            given = {} if leaf.is_in_memory else {"images": leaf.images, "split": leaf.split}
            given |= {"masks": leaf.masks} if leaf.masks else {}
            own = {
                name: f"{value!r} if data[{number}] == DATA[{number}] else None"
                if value and name != "split"
                else repr(value)
                for name, value in given.items()
            }
            yield f"    {names[number]} = {_opened(leaf, f'data[{number}]', own)}"
    else:
        names, own = ["records"], {name: name for name in list(data_parameters(ref))[1:]}
        yield from () if ref.is_in_memory else _defaults(datasets.opener_of(leaves[0])[1])
        opened = _opened(leaves[0], "data", own, "" if ref.parts else "CLASSES")
        yield f"    records = {opened}" if ref.parts else f"    return {opened}"
    if ref.parts:
        by_key = dict(zip(map(datasets.key_of, leaves), names, strict=True))
        yield f"    return {_derived(ref, by_key)}"
    yield f"CLASSES = {datasets.resolve(ref).classes!r}"


def _leaves(ref: DataRef) -> list[DataRef]:
    """The data sets that it is made of, each once."""
    return list({datasets.key_of(leaf): leaf for leaf in ref.leaves()}.values())


def _defaults(leaf: DataRef) -> Iterator[str]:
    if leaf.images or leaf.split:
        yield "    if data is None and split is None:"
        yield from ["        images = images or IMAGES"] if leaf.images else []
        yield from ["        split = SPLIT"] if leaf.split else []
    if leaf.masks:
        yield "    masks = masks or (MASKS if data is None else None)"
    yield "    data = DATA if data is None else data"


def _opened(leaf: DataRef, data: str, given: dict[str, str], classes: str = "") -> str:
    reader, _ = datasets.opener_of(leaf)
    options = {key: repr(value) for key, value in sorted(leaf.options.items()) if key != "classes"}
    classes = classes or repr(datasets.resolve(leaf).classes)
    return call_text("open_records", reader.__name__, data, classes, **given, **options)


def _derived(ref: DataRef, names: dict[str, str]) -> str:
    if not ref.parts:
        return names[datasets.key_of(ref)]
    parts = ", ".join(_derived(part, names) for part in ref.parts)
    options = {key: repr(value) for key, value in ref.options.items()}
    first = f"[{parts}]" if ref.format == "concat" else parts
    return call_text(datasets.deriver_of(ref).__name__, first, **options)
