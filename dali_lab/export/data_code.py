"""Writes how an exported module opens its data."""

from collections.abc import Iterator

from dali_lab.export.destination import Destination
from dali_lab.export.python_code import derived_data
from dali_lab.runtime.compiler.ir.printer import call_text
from dali_lab.runtime.data.keeping import key_of
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.graph.data_ref import DataRef

_FILES_DOC = "The data at export, or other data in its format, with classes matched by name."
_MEMORY_DOCS = {
    "records": "`data` is the records, as dicts.",
    "items": "`data` gives dicts by index, or is a pair of any items and their to_record.",
}


class DataCode:
    def __init__(self, ref: DataRef, destination: Destination) -> None:
        self._ref, self._destination = ref, destination
        self._leaves = list({key_of(leaf): leaf for leaf in ref.leaves()}.values())
        """The data sets that it is made of, each once."""

    def constants(self) -> Iterator[str]:
        yield f"CLASSES = {resolve(self._ref).classes!r}"
        for number, leaf in enumerate(self._leaves):
            for name, path in self._paths(number).items():
                yield f"{self._constant(name, number)} = {path!r}"
            if leaf.split:
                yield f"{self._constant('split', number)} = {leaf.split!r}"
            if layout := resolve(leaf)._ref.layout:
                yield f"{self._constant('layout', number)} = {layout!r}"

    def variables(self) -> list[str]:
        """The constants that environment variables can replace."""
        return [
            self._constant(name, number)
            for number, leaf in enumerate(self._leaves)
            for name in (["data"] if leaf.format == "demo" else self._paths(number))
        ]

    def parameters(self) -> dict[str, str]:
        """Maps each data parameter of `build` and `loader` to its annotation and default."""
        remote = {"storage_options": "dict | None = None"} if self._ref.urls() else {}
        if self._ref.is_in_memory:
            return {"data": "object", **remote}
        names = ["images", "split", "masks"] if self._leaves[0].masks else ["images", "split"]
        own = dict.fromkeys(names if len(self._leaves) == 1 else [], "str | None = None")
        return {"data": "object = None", **own, **remote}

    def open_data(self) -> Iterator[str]:
        leaves = self._leaves
        parameters = [f"{k}: {v.partition(' =')[0]}" for k, v in self.parameters().items()]
        yield f"def open_data({', '.join(parameters)}) -> dl.Dataset:"
        if len(leaves) > 1:
            yield '    """`data` has an item for each joined data set. None is as at export."""'
        else:
            yield f'    """{_MEMORY_DOCS.get(leaves[0].format, _FILES_DOC)}"""'
        if self._ref.parts:
            yield "    if given := dl.given_dataset(data, CLASSES):\n        return given"
        if len(leaves) > 1:
            yield f"    data = dl.data_for_parts(data, {len(leaves)})"
            yield from map(self._part, range(len(leaves)))
        else:
            yield from () if self._ref.is_in_memory else self._defaults()
            own = {name: name for name in list(self.parameters())[1:]}
            own |= {"layout": "layout"} if resolve(leaves[0])._ref.layout else {}
            opened = self._opened(leaves[0], "data", own)
            yield f"    part_0 = {opened}" if self._ref.parts else f"    return {opened}"
        if self._ref.parts:
            yield f"    return {self._derived(self._ref)}"

    def _paths(self, number: int) -> dict[str, str]:
        leaf = self._leaves[number]
        paths = {"data": leaf.path, "images": leaf.images, "masks": leaf.masks}
        return {name: self._destination.portable(path) for name, path in paths.items() if path}

    def _constant(self, name: str, number: int) -> str:
        return f"{name.upper()}_{number}" if len(self._leaves) > 1 else name.upper()

    def _found(self, name: str, number: int) -> str:
        constant = self._constant(name, number)
        arguments = [repr(constant), *self._destination.own_file]
        if self._leaves[number].format == "demo":
            return call_text("dl.find_demo_data", *arguments)
        return call_text("dl.find_data", constant, *arguments)

    def _defaults(self) -> Iterator[str]:
        leaf = self._leaves[0]
        if resolve(leaf)._ref.layout:
            yield "    layout = LAYOUT if data is None and split is None else None"
        if leaf.images or leaf.split:
            yield "    if data is None and split is None:"
        if leaf.images:
            yield f"        images = images or {self._found('images', 0)}"
        if leaf.split:
            yield "        split = SPLIT"
        yield f"    if data is None:\n        data = {self._found('data', 0)}"
        if leaf.masks:
            yield f"        masks = masks or {self._found('masks', 0)}"

    def _part(self, number: int) -> str:
        leaf, data = self._leaves[number], f"data[{number}]"
        own = {"split": self._constant("split", number)} if leaf.split else {}
        own |= {"storage_options": "storage_options"} if leaf.urls() else {}
        if not leaf.is_in_memory:
            folders = [name for name in self._paths(number) if name != "data"]
            own |= {x: f"{self._found(x, number)} if {data} is None else None" for x in folders}
            if resolve(leaf)._ref.layout:
                own["layout"] = f"{self._constant('layout', number)} if {data} is None else None"
            data = f"{self._found('data', number)} if {data} is None else {data}"
        return f"    part_{number} = {self._opened(leaf, data, own)}"

    def _opened(self, leaf: DataRef, data: str, given: dict[str, str]) -> str:
        options = {key: repr(x) for key, x in sorted(leaf.options.items()) if key != "classes"}
        own = resolve(leaf).classes
        classes = "CLASSES" if own == resolve(self._ref).classes else repr(own)
        kind = repr("coco" if leaf.format == "demo" else leaf.format)
        return call_text("dl.open_as", kind, data, classes, **given, **options)

    def _derived(self, ref: DataRef) -> str:
        if not ref.parts:
            return f"part_{list(map(key_of, self._leaves)).index(key_of(ref))}"
        return derived_data(ref, list(map(self._derived, ref.parts)))
