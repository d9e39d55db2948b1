"""Writes how an exported module opens its data."""

from collections.abc import Iterator

from dali_lab import datasets
from dali_lab.compiler.export.destination import Destination
from dali_lab.compiler.ir.printer import call_text
from dali_lab.graph.data_ref import DataRef

_FILES_DOC = "The data at export, or other data in its format, with classes matched by name."
_MEMORY_DOCS = {
    "records": "`data` is the records, as dicts.",
    "items": "`data` gives dicts by index, or is a pair of any items and their to_record.",
}


class DataCode:
    def __init__(self, ref: DataRef, destination: Destination) -> None:
        self._ref, self._destination, self._prefix = ref, destination, destination.prefix
        self._leaves = list({datasets.key_of(leaf): leaf for leaf in ref.leaves()}.values())
        """The data sets that it is made of, each once."""

    def constants(self) -> Iterator[str]:
        yield f"CLASSES = {datasets.resolve(self._ref).classes!r}"
        for number, leaf in enumerate(self._leaves):
            for name, path in self._paths(number).items():
                yield f"{self._constant(name, number)} = {path!r}"
            if leaf.split:
                yield f"{self._constant('split', number)} = {leaf.split!r}"

    def variables(self) -> list[str]:
        """The environment variables that it reads, with a placeholder for the module's name."""
        return [
            f"<NAME>_{self._constant(name, number)}"
            for number, leaf in enumerate(self._leaves)
            for name in (["data"] if leaf.format == "demo" else self._paths(number))
        ]

    def parameters(self) -> dict[str, str]:
        """Maps each data parameter of `build` and `loader` to its annotation and default."""
        if self._ref.is_in_memory:
            return {"data": "object"}
        names = ["images", "split"] + ["masks"] * bool(self._leaves[0].masks)
        own = dict.fromkeys(names if len(self._leaves) == 1 else [], "str | None = None")
        return {"data": "object = None", **own}

    def open_data(self) -> Iterator[str]:
        leaves, prefix = self._leaves, self._prefix
        parameters = [f"{k}: {v.partition(' =')[0]}" for k, v in self.parameters().items()]
        yield f"def open_data({', '.join(parameters)}) -> {prefix}LoaderRecords:"
        if len(leaves) > 1:
            yield '    """`data` has an item for each joined data set. None is as at export."""'
        else:
            yield f'    """{_MEMORY_DOCS.get(leaves[0].format, _FILES_DOC)}"""'
        if self._ref.parts:
            yield f"    if records := {prefix}given_records(data, CLASSES):"
            yield "        return records"
        if len(leaves) > 1:
            yield f"    data = {prefix}data_for_parts(data, {len(leaves)})"
            yield from (line for number in range(len(leaves)) for line in self._part(number))
        else:
            yield from () if self._ref.is_in_memory else self._defaults()
            own = {name: name for name in list(self.parameters())[1:]}
            opened = self._opened(leaves[0], "data", own, "" if self._ref.parts else "CLASSES")
            yield f"    part_0 = {opened}" if self._ref.parts else f"    return {opened}"
        if self._ref.parts:
            yield f"    return {self._derived(self._ref)}"

    def _paths(self, number: int) -> dict[str, str]:
        leaf = self._leaves[number]
        paths = {"data": leaf.path, "images": leaf.images, "masks": leaf.masks}
        return {name: self._destination.portable(path) for name, path in paths.items() if path}

    def _constant(self, name: str, number: int) -> str:
        return name.upper() + f"_{number}" * (len(self._leaves) > 1)

    def _found(self, name: str, number: int) -> str:
        constant = self._constant(name, number)
        arguments = [repr(constant), *["__file__"] * bool(self._destination.path)]
        if self._leaves[number].format == "demo":
            return call_text(f"{self._prefix}find_demo_data", *arguments)
        return call_text(f"{self._prefix}find_data", constant, *arguments)

    def _defaults(self) -> Iterator[str]:
        leaf = self._leaves[0]
        if leaf.images or leaf.split:
            yield "    if data is None and split is None:"
            yield from (
                [f"        images = images or {self._found('images', 0)}"] if leaf.images else []
            )
            yield from ["        split = SPLIT"] if leaf.split else []
        yield "    if data is None:"
        yield f"        data = {self._found('data', 0)}"
        yield from [f"        masks = masks or {self._found('masks', 0)}"] if leaf.masks else []

    def _part(self, number: int) -> Iterator[str]:
        leaf, data = self._leaves[number], f"data[{number}]"
        own = {}
        if not leaf.is_in_memory:
            folders = [name for name in self._paths(number) if name != "data"]
            own = {
                "images": "None",
                "split": self._constant("split", number) if leaf.split else "None",
            }
            own |= {x: f"{self._found(x, number)} if {data} is None else None" for x in folders}
            data = f"{self._found('data', number)} if {data} is None else {data}"
        yield f"    part_{number} = {self._opened(leaf, data, own)}"

    def _opened(self, leaf: DataRef, data: str, given: dict[str, str], classes: str = "") -> str:
        reader = self._prefix + datasets.opener_of(leaf)[0].__name__
        options = {key: repr(x) for key, x in sorted(leaf.options.items()) if key != "classes"}
        classes = classes or repr(datasets.resolve(leaf).classes)
        return call_text(f"{self._prefix}open_records", reader, data, classes, **given, **options)

    def _derived(self, ref: DataRef) -> str:
        if not ref.parts:
            return f"part_{list(map(datasets.key_of, self._leaves)).index(datasets.key_of(ref))}"
        parts = ", ".join(map(self._derived, ref.parts))
        options = {key: repr(value) for key, value in ref.options.items()}
        first = f"[{parts}]" if ref.format == "concat" else parts
        return call_text(self._prefix + datasets.deriver_of(ref).__name__, first, **options)
