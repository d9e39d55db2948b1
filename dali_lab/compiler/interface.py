"""Writes what users call in an exported module: `build` and `loader`."""

from collections.abc import Iterator

from dali_lab.compiler import data_code
from dali_lab.compiler.lowering import Program
from dali_lab.compiler.printer import call_text
from dali_lab.runtime.source_frame import to_source

_BUILD_DOC = '''    """The pipeline, which runs epoch after epoch without end.

    device="auto" takes the GPU, or else warns and takes the CPU. device="gpu" with
    device_id=None makes the GPU graph without a driver, for checking.

    cache="gpu" keeps decoded images there, in cache_size MiB or else a quarter of its
    free memory. hw_decoder_load replaces the share chosen for the hardware decoder.
    Any other keyword is one of DALI's own pipeline options.
    """'''
_LOADER_DOC = '''    """Iterates dicts of tensors, one epoch a pass. "auto" goes by the rank.

    last_batch is "partial", "drop" or "pad". collate gives the objects as a "list",
    or "padded" with a count. It can also be "torchvision", "yolo" or "detr" for the
    batches of those trainers, or a function that gets each batch of lists.
    annotations="gpu" puts them on the images' device. first_label=1 numbers the classes
    from 1, as `loader.classes` then shows. The rest is as for `build`.
    """'''

_COMMON = "num_threads: int = 4, seed: int = 0, shuffle: bool = True"
_BUILD = f"device_id: int | None = 0, {_COMMON}, shard_id: int = 0, num_shards: int = 1"
_LOADER = (
    f'device_id: int | str | None = "auto", {_COMMON}, '
    'shard_id: int | str = "auto", num_shards: int | str = "auto"'
)
_DECODING = {"cache": "str", "cache_size": "int", "hw_decoder_load": "float"}
_PASSED_ON = (
    "framework", "last_batch", "collate", "device", "device_id", "num_threads", "seed", "shuffle",
    "shard_id", "num_shards", "annotations",
)  # fmt: skip


def constants(program: Program) -> Iterator[str]:
    names = ["CLASSES"] * bool(program.data) + ["OUTPUTS", "build", "loader"]
    yield f"__all__ = {[*names, *helpers_offered(program)]!r}"
    yield f"OUTPUTS = {program.outputs!r}"
    yield from data_code.data_constants(program.data) if program.data else ()


def helpers_offered(program: Program) -> list[str]:
    """The runtime's functions that the module has for its user, and not for its pipeline."""
    return [to_source.__name__] if "matrix" in program.outputs else []


def functions(program: Program) -> Iterator[str]:
    """The keyword of one of the user's objects can be any name in lower case that is not among
    `NUMBERED_KEYWORDS`. So these functions use no such global, and give way to such a keyword."""
    decoding = {name: name for name in _DECODING if name not in program.supplied}
    more = "options_" if "options" in program.supplied else "options"
    last = [*(f"{name}: {_DECODING[name]} | None = None" for name in decoding), f"**{more}: object"]
    own, records = [f"{name}: object" for name in program.supplied], "None"
    if program.data:
        parameters = data_code.data_parameters(program.data)
        own = [*(f"{name}: {rest}" for name, rest in parameters.items()), *own]
        records = call_text("open_data", *parameters)
    gpu_only = {"gpu_only": repr(list(program.gpu_only))} if program.gpu_only else {}

    yield _head("build", ['device: str = "auto"', _BUILD, *own, *last], "Pipeline")
    yield _BUILD_DOC
    yield "    pool_host_memory()"
    yield f"    device, device_id = {call_text('choose_device', 'device', 'device_id', **gpu_only)}"
    decoder = call_text("Decoding", "device", "device_id", "num_threads", **decoding)
    rest = f"seed, shard_id, num_shards, decoding={decoder}"
    if program.data:
        order = "seed, shuffle, shard_id, num_shards"
        yield f"    records = {records}"
        yield f"    schedule = endless_epochs(len(records), batch_size, {order})"
        yield f"    source = Source(schedule, records, {rest})"
    else:
        yield f"    source = Source(endless_stream(batch_size), None, {rest})"
    options = {name: name for name in ("batch_size", "num_threads", "device_id")}
    options["seed"] = 'source.seed_of("")'
    arguments = call_text("pipeline", "source", "device", *program.supplied, **options)[:-1]
    yield f"    return {arguments}, **PipelineOptions({more}))"

    choices = ['framework: str = "torch"', 'last_batch: str = "auto"', 'collate: object = "list"']
    choices += ['annotations: str = "cpu"']
    labels = {} if "first_label" in program.supplied else {"first_label": "first_label"}
    choices += [f"{name}: int | None = None" for name in labels]
    yield _head("loader", [*choices, 'device: str = "auto"', _LOADER, *own, *last], "Loader")
    yield _LOADER_DOC
    recipe = {
        **({"ragged": repr(list(program.ragged))} if program.ragged else {}),
        **({"arguments": f"[{', '.join(program.supplied)}]"} if program.supplied else {}),
        **gpu_only,
        **({"stateful": "True"} if program.stateful or program.has_sources else {}),
        **({"has_sources": "True"} if program.has_sources else {}),
        **({"encodes_labels": "True"} if program.encodes_labels else {}),
        **({"box_format": repr(program.box_format)} if program.box_format != "ltrb" else {}),
    }
    yield f"    recipe = {call_text('Recipe', 'pipeline', 'OUTPUTS', **recipe)}"
    options = {name: name for name in _PASSED_ON} | labels | decoding | {"options": more}
    yield f"    return {call_text('Loader', 'recipe', records, 'batch_size', **options)}"
    yield from data_code.open_data(program.data) if program.data else ()


def _head(name: str, keywords: list[str], result: str) -> str:
    return f"def {name}(batch_size: int, *, {', '.join(keywords)}) -> {result}:"
