"""Writes a graph of DALI's own operators as plain DALI, whose `build` needs no runtime."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dali_lab.export.destination import Destination, note_on_moving, readers_folder
from dali_lab.export.formatting import WIDTH, with_imports
from dali_lab.runtime.compiler.ir.expressions import (
    Call,
    Expression,
    Literal,
    Name,
    PathLiteral,
    call,
    is_call_of,
    walk,
)
from dali_lab.runtime.compiler.ir.operations import Function, Operation, rewritten
from dali_lab.runtime.compiler.ir.printer import body_lines, call_text, printed
from dali_lab.runtime.compiler.lowering import Program
from dali_lab.runtime.data.formats.tfrecord_io import is_index_of
from dali_lab.runtime.data.requirements import packages_for
from dali_lab.runtime.exports import facts_of

PURPOSE = """A DALI pipeline, exported by dali_lab.

`loader(batch_size)` goes into a training loop. `build(batch_size)` gives the pipeline
itself, whose outputs are named in OUTPUTS."""

# Each of these does what the runtime's function or method of the same name does in `build`.
_HELPERS = {
    "to_device": """
def to_device(value: Any, device: str) -> Any:
    return value.gpu() if device == "gpu" else value
""",
    "decoder_device": """
def decoder_device(device: str) -> str:
    return "mixed" if device == "gpu" else "cpu"
""",
    "reader_path": """
def reader_path(name: str) -> str:
    stem = os.path.basename(__file__).removesuffix(".py")
    variable = re.sub(r"[^A-Z0-9]|^(?=\\d)", "_", f"{stem}_FILES".upper())
    near = os.path.join(os.path.dirname(os.path.abspath(__file__)), FILES)
    folder = os.environ.get(variable) or os.path.normpath(near)
    if not os.path.exists(folder):
        raise ValueError(f"The files are not at {folder}. Set {variable} to their folder.")
    return os.path.normpath(os.path.join(folder, name))
""",
}
_SOURCE = '''
class Source(NamedTuple):
    """The settings of one run. The loader has a class of its own, which knows the epoch."""

    seed: int
    shard_id: int
    num_shards: int
    hw_decoder_load: float | None

    def seed_of(self, name: str) -> int:
        key = "\\0".join(map(str, [self.seed, 0, self.shard_id, name]))
        digest = hashlib.blake2b(key.encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little") % 2**31
'''
_METHODS = {
    "source.seed_from": """
    def seed_from(self, written: int) -> int:
        return written
""",
    "source.shuffle_seed": """
    def shuffle_seed(self, written: int | None = None) -> int | None:
        return written
""",
    "source.user_source": """
    def user_source(self, given: Any, **_settings: Any) -> Any:
        return given
""",
    "source.reader_shard": """
    def reader_shard(self, shard_id: int, num_shards: int) -> tuple[int, int]:
        if self.num_shards == 1:
            return shard_id, num_shards
        if num_shards not in (1, self.num_shards):
            raise ValueError(f"A reader has num_shards={num_shards} written on it. Clear that.")
        return self.shard_id, self.num_shards
""",
}
_BUILD = '''
def build(batch_size: int, *, {objects} device: str = "auto", device_id: int | None = 0,
          num_threads: int = 4, seed: int = 0, shard_id: int = 0, num_shards: int = 1,
          hw_decoder_load: float | None = None, **options: Any) -> Pipeline:
    """The pipeline, which runs without end. Further keywords are DALI's own."""
    if not 0 <= shard_id < num_shards:
        raise ValueError(f"There is no shard {{shard_id}} among {{num_shards}}.")
    for name in ("shuffle", "cache", "cache_size"):  # These apply only to dl.read.
        options.pop(name, None)
    os.environ.setdefault("DALI_MALLOC_POOL_THRESHOLD", "64k")
    device, device_id = choose_device(device, device_id)
    source = Source(seed, shard_id, num_shards, hw_decoder_load)
    options.update(batch_size=batch_size, num_threads=num_threads, device_id=device_id)
    return pipeline(source, device, {names} seed=source.seed_of(""), **options)


def loader(batch_size: int, {starred} **options: Any) -> Any:
    """Iterates dicts of tensors, one epoch a pass. See `dl.Loader`."""
{runtime}
    make = {make}
    return make(batch_size, **options)


def choose_device(device: str, device_id: int | None) -> tuple[str, int | None]:
    """Without a `device_id`, "gpu" gives a graph that can be checked but not run."""
    if device not in ("auto", "cpu", "gpu"):
        raise ValueError(f"device is 'auto', 'cpu' or 'gpu', not {{device!r}}.")
    if device == "gpu" and device_id is None:
        return "gpu", None
    if device != "cpu" and device_id is not None:
        try:
            if backend.GetCUDADeviceCount() > 0:
                return "gpu", device_id
        except RuntimeError:  # There is no driver.
            pass
        if device == "gpu":
            raise RuntimeError("device='gpu', but no GPU was found. Use device='cpu'.")
        warnings.warn("No GPU was found, so DALI runs on the CPU.", stacklevel=3)
    {on_the_cpu}
'''
MODULE_NAMES = {
    *_HELPERS,
    *("backend", "choose_device", "fn", "hashlib", "make", "math", "name", "re", "source"),
    "warnings",
}


def is_plain(program: Program) -> bool:
    """Whether it calls nothing of the runtime that the module cannot say in a few lines. A range or
    a distribution is drawn by the runtime, and so is not plain."""
    function = _without_runtime(program.function, "")
    called = {each.path for each in function.names() if each.value is not None}
    return not (program.data or function.plugins or called - _HELPERS.keys())


def module_text(program: Program, destination: Destination, keywords: Mapping[str, str]) -> str:
    """`keywords` has the argument's name for each node that holds an object of the user's."""
    folder = readers_folder(program.function)
    function = _without_runtime(program.function, folder)
    used = {each.path for each in function.names()}
    outputs = list(map(printed, function.outputs))
    own = "".join(f", {each.name}: object" for each in function.parameters)
    parts = [
        _docstring(destination, has_files=bool(folder)),
        f'__all__ = ["OUTPUTS", "build", "loader"]\nOUTPUTS = {program.outputs!r}',
        f"FILES = {destination.portable(folder)!r}" if folder else "",
        "@pipeline_def(enable_conditionals=True)" if function.conditionals else "@pipeline_def",
        f"def pipeline(source: 'Source', device: str{own}) -> tuple:",
        *body_lines(function.body),
        f"    return {', '.join(outputs)}" if outputs[1:] else f"    return ({outputs[0]},)",
        _entry_points(program, destination, list(keywords.values())),
        _SOURCE,
        *(text for name, text in (_METHODS | _HELPERS).items() if name in used),
    ]
    return with_imports("\n".join(parts))


def _entry_points(program: Program, destination: Destination, keywords: list[str]) -> str:
    facts = {name: repr(value) for name, value in facts_of(program).items()}
    facts |= {"conditionals": "True"} if program.function.conditionals else {}
    objects = "".join(f"{name}: object, " for name in keywords)
    refusal = f"DALI cannot run these on the CPU: {', '.join(program.gpu_only)}."
    return _BUILD.format(
        objects=objects,
        starred=f"*, {objects}" if keywords else "",
        names="".join(f"{name}, " for name in keywords),
        runtime=textwrap.indent(destination.runtime_import(), "    "),
        make=call_text("dl.plain_loader", "pipeline", "OUTPUTS", *keywords, **facts),
        on_the_cpu=f"raise RuntimeError({refusal!r})" if program.gpu_only else 'return "cpu", None',
    )


def _without_runtime(function: Function, folder: str) -> Function:
    """Leaves out what serves only `verify`, and names each path from the folder of the files."""

    def changed(expression: Expression) -> Expression:
        if isinstance(expression, PathLiteral) and folder:
            return call(
                Name("reader_path"), Literal(os.path.relpath(str(expression.value), folder))
            )
        if isinstance(expression, Call) and _has_right_indexes(expression):
            return changed(expression.arguments[1])
        operands = tuple(map(changed, expression.operands))
        return expression.with_operands(operands) if operands else expression

    def kept(operation: Operation) -> Operation | None:
        if is_call_of(operation.value, "source.compare"):
            return None
        return replace(operation, value=changed(operation.value))

    body = rewritten(function.body, kept)
    return replace(function, body=body, outputs=tuple(map(changed, function.outputs)))


def _has_right_indexes(expression: Call) -> bool:
    """Whether it asks for the indexes of TFRecords, and the user's own fit their files."""
    if not is_call_of(expression, "tfrecord_indexes") or len(expression.arguments) < 2:
        return False
    paths, indexes = (list(_paths_in(each)) for each in expression.arguments)
    return len(paths) == len(indexes) and all(map(is_index_of, indexes, paths))


def _paths_in(expression: Expression) -> Iterator[str]:
    return (str(each.value) for each in walk(expression) if isinstance(each, Literal))


def _docstring(destination: Destination, *, has_files: bool) -> str:
    notes = ["`build` needs only DALI.", destination.requirements(packages_for(None), "`loader`")]
    notes.append("A run sets DALI_MALLOC_POOL_THRESHOLD=64k unless that is set.")
    if has_files:
        notes.append(note_on_moving(["FILES"]))
    return f'"""{PURPOSE}\n\n{textwrap.fill(" ".join(notes), WIDTH)}\n"""'
