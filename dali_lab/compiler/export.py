"""Writes the standalone module."""

import re
import subprocess
from collections.abc import Iterator

from ruff import find_ruff_bin

from dali_lab import datasets
from dali_lab.compiler import library
from dali_lab.compiler.code import names_in
from dali_lab.compiler.lowering import Program

_DOCSTRING = '''"""A DALI pipeline, exported by dali_lab. It does not need dali_lab to run.

pipe = build(batch_size=32)
batch = dict(zip(OUTPUTS, pipe.run()))
"""'''

_BUILD_DOCSTRING = '''    """The pipeline, which runs epoch after epoch without end.

    device="auto" takes the GPU, or else warns and takes the CPU. device="gpu" with
    device_id=None makes the GPU graph without a driver, for checking.{data}
    """'''
_OTHER_DATA = """ `data`, `images`
    and `split` read other data in the same format, with classes matched by name."""
_RECORDS = """ `data` is the
    records, as dicts."""

_SUPPRESSION = re.compile(r" +# (noqa|type: ignore)\b.*")


def module_text(program: Program) -> str:
    """The user's pipeline, then `build`, then the helpers that those two reach."""
    constants, build = _constants(program), _build(program)
    main = "\n\n".join(["\n".join(constants), _spaced(program), "\n".join(build)])
    in_order = [name for name in dict.fromkeys(re.findall(r"\w+", main)) if name in names_in(main)]
    imports, helpers = library.inlined(in_order)
    parts = [
        _DOCSTRING,
        "from __future__ import annotations",
        "\n".join(imports),
        main,
        "# What follows is dali_lab's runtime, as far as this pipeline uses it.",
        *(_SUPPRESSION.sub("", helper) for helper in helpers),
    ]
    return formatted("\n\n".join(parts) + "\n")


def formatted(source: str) -> str:
    """With its imports sorted and its layout as Ruff's defaults have it."""
    for command in (["check", "--select=I", "--fix-only", "--quiet"], ["format"]):
        source = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"],
            input=source, capture_output=True, encoding="utf-8", check=True,
        ).stdout  # fmt: skip
    return source


def _spaced(program: Program) -> str:
    """The pipeline function, with an empty line around each node of more than one line."""
    groups: list[list[str]] = []
    previous = None
    for text, node in program.lines:
        nested = text.startswith((" " * 8, "    elif ", "    else:"))
        if node != previous and not nested:
            groups.append([])
            previous = node
        groups[-1].append(text)
    lines = [*groups[0], *groups[1]]
    for before, group in zip(groups[1:], groups[2:], strict=False):
        lines += [""] * (len(before) > 1 or len(group) > 1) + group
    return "\n".join(lines)


def _constants(program: Program) -> Iterator[str]:
    yield f"OUTPUTS = {program.outputs!r}"
    if program.data:
        _, ref = datasets.opener_of(program.data)
        if ref.format != "records":
            yield f"DATA = {ref.path!r}"
            yield from [f"IMAGES = {ref.images!r}"] if ref.images else []
            yield from [f"SPLIT = {ref.split!r}"] if ref.split else []
        yield f"CLASSES = {datasets.resolve(program.data).classes!r}"


def _build(program: Program) -> Iterator[str]:
    reader, ref = datasets.opener_of(program.data) if program.data else (None, None)
    from_files = ref is not None and ref.format != "records"
    yield (
        'def build(batch_size: int, *, device: str = "auto", device_id: int | None = 0, '
        "num_threads: int = 4, seed: int = 0, shuffle: bool = True, shard_id: int = 0, "
        "num_shards: int = 1, "
    )
    if from_files:
        yield "data: object = None, images: str | None = None, split: str | None = None, "
    yield from (f"{name}: object, " for name in ["data"] * bool(ref and not from_files))
    yield from (f"{name}: object, " for name in program.supplied)
    yield ") -> Pipeline:"
    yield _BUILD_DOCSTRING.format(data=_OTHER_DATA if from_files else _RECORDS if ref else "")

    gpu_only = f", gpu_only={list(program.gpu_only)!r}" if program.gpu_only else ""
    yield f"    device, device_id = choose_device(device, device_id{gpu_only})"
    if reader and ref:
        options = {k: repr(v) for k, v in sorted(ref.options.items()) if k != "classes"}
        if from_files:
            options = {"images": "images", "split": "split", **options}
            if ref.images or ref.split:
                yield "    if data is None and split is None:"
                yield from ["        images = images or IMAGES"] if ref.images else []
                yield from ["        split = SPLIT"] if ref.split else []
            yield "    data = DATA if data is None else data"
        keywords = "".join(f", {key}={value}" for key, value in options.items())
        yield f"    records = open_records({reader.__name__}, data, CLASSES{keywords})"
        yield "    schedule = endless_epochs(len(records), batch_size, seed, shuffle, shard_id, num_shards)"
        yield "    source = Source(schedule, records, seed, shard_id, num_shards)"
    else:
        yield "    source = Source(endless_stream(batch_size), None, seed, shard_id, num_shards)"
    arguments = ", ".join(["source", "device", *program.supplied])
    yield (
        f"    return pipeline({arguments}, batch_size=batch_size, num_threads=num_threads, "
        "device_id=device_id, seed=seed)"
    )
