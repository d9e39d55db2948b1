"""Draws samples from the user's external sources, here in the kernel: a generator cannot be
sent to the worker, and a callable may depend on anything in the notebook."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count, islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from nvidia.dali import types

from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import RunError
from dali_lab.runtime.graph.model import Node
from dali_lab.runtime.graph.values import Supplied, Value

Outputs = tuple[np.ndarray, ...]

_NOMINAL_BATCH = 8
_OF_THE_CALLER = {"parallel", "prefetch_queue_depth", "batch_info", "no_copy"}
_drawn: WeakKeyDictionary[Supplied, dict[int, tuple[Iterator[Outputs], list[Outputs]]]] = (
    WeakKeyDictionary()
)
"""What each source has given, by epoch. Every preview of a graph sees the same samples."""


def as_fed(analysis: Analysis) -> Analysis:
    """Without the arguments that no longer apply once the samples have been drawn here."""
    nodes = {
        name: replace(node, args={k: v for k, v in node.args.items() if k not in _OF_THE_CALLER})
        for name, node in analysis.nodes.items()
        if node.op == "fn.external_source"
    }
    return replace(analysis, nodes=analysis.nodes | nodes)


def first_samples(node: Node, wanted: int, epoch: int) -> list[Outputs]:
    """Fewer than wanted, if the source ends before that."""
    supplied: Supplied = node.args["source"]
    content = supplied.content
    told_epoch = callable(content) and not inspect.isgeneratorfunction(content)
    by_epoch = _drawn.setdefault(supplied, {})
    key = epoch if told_epoch else 0
    stream, samples = by_epoch.setdefault(key, (_samples(content, node.args, key), []))
    try:
        samples += islice(stream, max(wanted - len(samples), 0))
    except Exception as error:  # the user's own code may raise anything
        del by_epoch[key]
        raise RunError(
            f"its source raised {type(error).__name__}: {error}", node=node.name
        ) from error
    return samples[:wanted]


def as_source(node: Node, samples: list[Outputs], batch_size: int) -> list[Any]:
    """The samples as an iterable that the node can read, in full batches."""
    samples = samples + samples[-1:] * (-len(samples) % batch_size)
    items: list[Any] = [list(sample) for sample in samples]
    if node.args.get("batch", True):
        batches = (samples[i : i + batch_size] for i in range(0, len(samples), batch_size))
        items = [[list(column) for column in zip(*batch, strict=True)] for batch in batches]
    return items if "num_outputs" in node.args else [item[0] for item in items]


def _samples(source: Any, args: Mapping[str, Value], epoch: int) -> Iterator[Outputs]:
    batched = args.get("batch", True)
    for item in _items(source, args, epoch):
        outputs = item if "num_outputs" in args else [item]
        if len(outputs) != args.get("num_outputs", 1):
            raise ValueError(f"it gave {len(outputs)} outputs, not {args['num_outputs']}")
        for sample in zip(*outputs, strict=True) if batched else [outputs]:
            yield tuple(np.array(each.get() if hasattr(each, "get") else each) for each in sample)


def _items(source: Any, args: Mapping[str, Value], epoch: int) -> Iterator[Any]:
    if inspect.isgeneratorfunction(source) or hasattr(source, "__iter__"):
        while True:
            empty = True
            for item in source() if inspect.isgeneratorfunction(source) else source:
                empty = False
                yield item
            if empty or args.get("cycle") != "quiet":
                return
    takes_argument = bool(inspect.signature(source).parameters)
    for number in count():
        info: Any = types.BatchInfo(number, epoch) if args.get("batch_info") else number
        if not args.get("batch", True):
            info = types.SampleInfo(
                number, number % _NOMINAL_BATCH, number // _NOMINAL_BATCH, epoch
            )
        try:
            item = source(info) if takes_argument else source()
        except StopIteration:
            return
        yield item
